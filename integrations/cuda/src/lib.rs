//! The library that `lateframe record --cuda` has the driver and NVTX load. `docs/cuda.md` is its
//! manual.
//!
//! It links nothing of NVIDIA's. What it declares of their headers, `layouts.rs` checks against them.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod cupti;
#[cfg(test)]
mod layouts;
mod nvtx;

use std::ffi::c_int;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use lateframe::plug_in::StageProbe;

/// The driver calls this as CUDA starts. Whatever goes wrong, the program goes on.
#[unsafe(export_name = "InitializeInjection")]
extern "C" fn initialize_cuda() -> c_int {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if let Some(Err(problem)) = lateframe::tasks::is_on().then(cupti::start) {
            warn(&format!("CUDA's work is not recorded: {problem}"));
        }
    });
    1
}

/// Each library that has NVTX compiled in calls this at its first range.
#[unsafe(export_name = "InitializeInjectionNvtx2")]
unsafe extern "C" fn initialize_nvtx(get_table: nvtx::GetExportTable) -> c_int {
    // SAFETY: the function is NVTX's.
    unsafe { nvtx::install(get_table) }.is_some().into()
}

/// Each copy of the recorder calls this as it is loaded, where one frame in N is captured.
#[unsafe(no_mangle)]
extern "C" fn lateframe_watch_stages(probe: StageProbe) {
    cupti::sampling::watch(probe);
}

fn warn(text: &str) {
    let _ = std::io::stderr().write_all(format!("lateframe: {text}\n").as_bytes());
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
