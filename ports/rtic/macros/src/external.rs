//! Tasks that the module declares in `extern "Rust"` and imports from elsewhere.
//!
//! Each becomes a task of the module's own, which calls the imported function under another name.

use quote::format_ident;
use syn::{Error, FnArg, ForeignItem, ForeignItemFn, Ident, Item, Result, UseTree, parse_quote};

use crate::app::Role;
use crate::software::name_arguments;

pub(crate) fn define_in_module(items: &mut Vec<Item>) -> Result<()> {
    let mut declared = Vec::new();
    items.retain_mut(|item| {
        let Item::ForeignMod(block) = item else { return true };
        block.items.retain(|item| match item {
            ForeignItem::Fn(function) if Role::of(&function.attrs).is_some() => {
                declared.push(function.clone());
                false
            }
            _ => true,
        });
        !block.items.is_empty()
    });
    for function in declared {
        let name = &function.sig.ident;
        let alias = format_ident!("lateframe_{}", name);
        let mut is_imported = false;
        for item in items.iter_mut() {
            if let Item::Use(import) = item {
                is_imported |= rename(&mut import.tree, name, &alias);
            }
        }
        if !is_imported {
            let remedy = format!(
                "to record `{name}`, lateframe needs it imported by name in this module: \
                 add `use PATH::{name};`"
            );
            return Err(Error::new(name.span(), remedy));
        }
        items.push(forward(function, &alias));
    }
    Ok(())
}

/// Makes an import of `name` one of `alias`. Returns whether there was one.
fn rename(tree: &mut UseTree, name: &Ident, alias: &Ident) -> bool {
    match tree {
        UseTree::Path(path) => return rename(&mut path.tree, name, alias),
        UseTree::Group(group) => return group.items.iter_mut().any(|it| rename(it, name, alias)),
        UseTree::Name(it) if it.ident == *name => *tree = parse_quote!(#name as #alias),
        UseTree::Rename(it) if it.rename == *name => it.rename = alias.clone(),
        _ => return false,
    }
    true
}

fn forward(function: ForeignItemFn, alias: &Ident) -> Item {
    let ForeignItemFn { attrs, mut sig, .. } = function;
    let (arguments, name) = (name_arguments(&mut sig), sig.ident.clone());
    // A declaration gives the context a lifetime, and a definition must not.
    if let Some(FnArg::Typed(context)) = sig.inputs.first_mut() {
        *context.ty = parse_quote!(#name::Context);
    }
    let wait = sig.asyncness.map(|_| quote::quote!(.await));
    parse_quote!(#(#attrs)* #sig { #alias(#(#arguments),*) #wait })
}
