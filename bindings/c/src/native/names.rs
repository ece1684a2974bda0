//! `lateframe_name_t`, which holds a [`Name`] in the program's own memory.

use std::cell::UnsafeCell;
use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use lateframe::Name;

use super::text::Text;

const UNUSED: u64 = 0;
const CLAIMED: u64 = 1;
const READY: u64 = 2;

#[repr(C)]
pub(super) struct KeptName {
    text: *const c_char,
    state: AtomicU64,
    name: UnsafeCell<MaybeUninit<Name>>,
}

const _: () = assert!(size_of::<KeptName>() <= 64 && align_of::<KeptName>() == 8);

impl KeptName {
    /// `None` at the first use, when the caller goes by [`KeptName::prepare`].
    #[inline(always)]
    pub(super) fn ready(this: Option<&Self>) -> Option<&Name> {
        let this = this.filter(|this| this.state.load(Acquire) == READY)?;
        // SAFETY: the name was written before that state was stored, and is not written again.
        Some(unsafe { (*this.name.get()).assume_init_ref() })
    }

    /// Makes the name for later uses, and returns the text for this one. It never waits for a
    /// thread that is doing the same. Text that has to be mended is never kept.
    ///
    /// # Safety
    /// Its text is null or ends in a zero, and stays for as long as it is used.
    #[cold]
    pub(super) unsafe fn prepare(this: Option<&Self>) -> *const c_char {
        let Some(this) = this else { return ptr::null() };
        if this.state.compare_exchange(UNUSED, CLAIMED, Relaxed, Relaxed).is_ok()
            // SAFETY: the caller's promise. The name is reached only through `this`.
            && let Text::Valid(text) = unsafe { Text::new(this.text) }
        {
            // SAFETY: the claim makes this the only writer, and nobody reads before `READY`.
            unsafe { (*this.name.get()).write(Name::new_static(text)) };
            this.state.store(READY, Release);
        }
        this.text
    }
}

/// Defines a function that takes a `lateframe_name_t` and its twin that takes text, from one body.
macro_rules! twins {
    (
        fn $kept:ident / $text:ident
        ($($before:ident: $before_type:ty,)* @$name:ident $(, $after:ident: $after_type:ty)*)
        $(-> $result:ty)? $body:block
    ) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $kept(
            $($before: $before_type,)*
            kept: Option<&$crate::native::names::KeptName>
            $(, $after: $after_type)*
        ) $(-> $result)? {
            use $crate::native::names::KeptName;
            match KeptName::ready(kept) {
                Some($name) => $body,
                // SAFETY: the header asks the same of the text, and of the other arguments.
                None => unsafe { $text($($before,)* KeptName::prepare(kept) $(, $after)*) },
            }
        }

        #[unsafe(no_mangle)]
        #[inline(never)]
        unsafe extern "C" fn $text(
            $($before: $before_type,)*
            text: *const std::ffi::c_char
            $(, $after: $after_type)*
        ) $(-> $result)? {
            // SAFETY: it is null or a string.
            let text = unsafe { $crate::native::text::Text::new(text) };
            let $name: &str = &text;
            $body
        }
    };
}
pub(super) use twins;
