//! Turns a software task into a plain function that returns its future, wrapped.
//!
//! RTIC accepts only an `async fn`, whose code first runs at its first poll. So this happens after
//! RTIC has read the module. A plain function's code runs in the spawn, wherever that is written.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{FnArg, Ident, ItemFn, Result, Signature, parse_quote};

pub(crate) fn wrap(function: TokenStream) -> Result<TokenStream> {
    let mut task: ItemFn = syn::parse2(function)?;
    // RTIC also copies a local task's attributes to the method that spawns it.
    if task.sig.asyncness.is_none() {
        return Ok(task.into_token_stream());
    }
    let (attributes, mut outer) = (std::mem::take(&mut task.attrs), task.sig.clone());
    let arguments = name_arguments(&mut outer);
    let lifetimes = task.sig.generics.lifetimes().map(|it| &it.lifetime);
    outer.asyncness = None;
    outer.output = parse_quote!(-> impl ::core::future::Future + use<#(#lifetimes),*>);
    let (inner, name) = (&task.sig.ident, task.sig.ident.unraw().to_string());
    Ok(quote! {
        #(#attributes)*
        #outer {
            static LATEFRAME_TASK: ::lateframe_rtic::export::SoftwareTask =
                ::lateframe_rtic::export::SoftwareTask::new(#name);
            #task
            LATEFRAME_TASK.spawned(#inner(#(#arguments),*))
        }
    })
}

/// Replaces each argument's pattern with a name, by which it can be passed on.
pub(crate) fn name_arguments(signature: &mut Signature) -> Vec<Ident> {
    let mut names = Vec::new();
    for input in &mut signature.inputs {
        if let FnArg::Typed(input) = input {
            let name = format_ident!("argument_{}", names.len());
            *input.pat = parse_quote!(#name);
            names.push(name);
        }
    }
    names
}
