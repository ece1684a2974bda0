//! The recorder's one exit handler.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

static HOOK: OnceLock<fn(c_int)> = OnceLock::new();

extern "C" fn call(status: c_int, _: *mut c_void) {
    HOOK.get().inspect(|hook| hook(status));
}

/// Has `exit` call `hook`: with the status where the C library gives that, and else with 0.
///
/// # Safety
/// This code stays loaded for the life of the process.
pub unsafe fn at_exit(hook: fn(c_int)) -> bool {
    // SAFETY: the caller's promise.
    HOOK.set(hook).is_ok() && unsafe { register() } == 0
}

#[cfg(target_env = "gnu")]
unsafe fn register() -> c_int {
    unsafe extern "C" {
        fn on_exit(call: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    // SAFETY: the caller's promise.
    unsafe { on_exit(call, std::ptr::null_mut()) }
}

#[cfg(not(target_env = "gnu"))]
unsafe fn register() -> c_int {
    extern "C" fn without_status() {
        call(0, std::ptr::null_mut());
    }
    // SAFETY: the caller's promise.
    unsafe { libc::atexit(without_status) }
}
