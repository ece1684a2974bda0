//! `record --cuda`.

use std::env;
use std::num::NonZeroU64;
use std::process::Command;

use anyhow::{Result, bail};
use lateframe_pool::{EVERY_VARIABLE, WATCHER_VARIABLE};
use os_display::Quotable;

pub(super) const COUNTERS: &str = "gpu-power,gpu-energy";
pub(super) const ADVICE: &str = "it launched no CUDA work and marked no NVTX range";

const DRIVER_HOOK: &str = "CUDA_INJECTION64_PATH";
const NVTX_HOOK: &str = "NVTX_INJECTION64_PATH";

pub(super) fn attach(command: &mut Command, every: Option<NonZeroU64>) -> Result<()> {
    let library = super::find("liblateframe_cuda.so")?;
    for hook in [DRIVER_HOOK, NVTX_HOOK] {
        if let Some(other) = env::var_os(hook).filter(|it| !it.is_empty() && *it != library) {
            bail!(
                "another profiler is set to take CUDA's events ({hook} is {}), so they are not \
                 recorded; run without that profiler",
                other.maybe_quote()
            );
        }
    }
    command.env(DRIVER_HOOK, &library).env(NVTX_HOOK, &library);
    if let Some(every) = every.filter(|every| every.get() > 1) {
        command.env(EVERY_VARIABLE, every.to_string()).env(WATCHER_VARIABLE, &library);
    }
    if let Some(problem) = lateframe_counters::missing_gpu() {
        bail!("only NVTX ranges can be recorded: {problem}");
    }
    Ok(())
}
