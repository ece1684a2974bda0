//! The recorder's hooks in `exit`.

use std::cell::Cell;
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

/// Has `exit` call `hook` before every handler, if both this call and that are on the main thread.
/// Only glibc can: it first runs the destructors of the thread that calls `exit`.
pub fn before_exit_handlers(hook: fn()) {
    struct Early(Cell<Option<fn()>>);
    impl Drop for Early {
        fn drop(&mut self) {
            self.0.get().inspect(|hook| hook());
        }
    }
    thread_local!(static EARLY: Early = const { Early(Cell::new(None)) });
    if cfg!(target_env = "gnu") && super::thread_id() == u64::from(std::process::id()) {
        let _ = EARLY.try_with(|early| early.0.set(Some(hook)));
    }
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
