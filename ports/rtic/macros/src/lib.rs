//! The attributes of `lateframe-rtic`, which is the crate to depend on.

mod app;
mod external;
mod software;

use proc_macro::TokenStream;

/// Records every task of the `#[rtic::app]` below it.
///
/// With `monotonic = Mono`, it also adds time asleep, and tells the end of a delay from a device's
/// interrupt. The path is as `init` would write it, and `init` must start that monotonic.
#[proc_macro_attribute]
pub fn record(arguments: TokenStream, module: TokenStream) -> TokenStream {
    app::record(arguments.into(), module.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// [`macro@record`] puts this on each software task, and RTIC copies it to the function it makes.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn software_task(_: TokenStream, function: TokenStream) -> TokenStream {
    software::wrap(function.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
