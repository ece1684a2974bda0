//! Adds the port's calls to an application's module, before RTIC reads it.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{Attribute, Error, Item, ItemFn, ItemMod, Path, Result, Stmt, parse_quote};

use crate::external;

const MISPLACED: &str = "`lateframe_rtic::record` goes directly above `#[rtic::app]`";

/// What RTIC's attribute makes of a function.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Init,
    Idle,
    Task,
}

impl Role {
    pub(crate) fn of(attributes: &[Attribute]) -> Option<Self> {
        let roles = [("init", Self::Init), ("idle", Self::Idle), ("task", Self::Task)];
        let is_there = |name: &str| attributes.iter().any(|it| it.path().is_ident(name));
        roles.into_iter().find(|&(name, _)| is_there(name)).map(|(_, role)| role)
    }
}

pub(crate) fn record(arguments: TokenStream, module: TokenStream) -> Result<TokenStream> {
    let monotonic = monotonic(arguments)?;
    let misplaced = || Error::new(Span::call_site(), MISPLACED);
    let mut module: ItemMod = syn::parse2(module).map_err(|error| {
        let mut both = misplaced();
        both.combine(error);
        both
    })?;
    let (_, items) = module.content.as_mut().ok_or_else(misplaced)?;
    external::define_in_module(items)?;
    let mut has_init = false;
    for item in items {
        if let Item::Fn(function) = item
            && let Some(role) = Role::of(&function.attrs)
        {
            has_init |= matches!(role, Role::Init);
            add_calls(function, role, monotonic.as_ref());
        }
    }
    // Below RTIC's attribute, this one sees a module from which `#[init]` has gone.
    if has_init { Ok(module.into_token_stream()) } else { Err(misplaced()) }
}

fn monotonic(arguments: TokenStream) -> Result<Option<Path>> {
    let mut monotonic = None;
    let parser = syn::meta::parser(|argument| {
        if !argument.path.is_ident("monotonic") {
            return Err(argument.error("the only argument is `monotonic = PATH`"));
        }
        monotonic = Some(argument.value()?.parse()?);
        Ok(())
    });
    parser.parse2(arguments)?;
    Ok(monotonic)
}

fn add_calls(function: &mut ItemFn, role: Role, monotonic: Option<&Path>) {
    let port: Path = parse_quote!(::lateframe_rtic::export);
    let first: Stmt = match role {
        Role::Init => {
            let monotonic = monotonic.iter();
            parse_quote!({
                #port::install();
                #(#port::follow(&const { #port::Monotonic::of::<#monotonic>() });)*
            })
        }
        Role::Idle => parse_quote!(#port::may_sleep();),
        Role::Task if function.sig.asyncness.is_some() => {
            return function.attrs.push(parse_quote!(#[#port::software_task]));
        }
        Role::Task => {
            let name = function.sig.ident.unraw().to_string();
            parse_quote! {
                let _lateframe_task = #port::HardwareTask::begin(::lateframe_rtic::name!(#name));
            }
        }
    };
    function.block.stmts.insert(0, first);
}
