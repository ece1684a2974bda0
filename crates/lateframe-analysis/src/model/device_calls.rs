//! What the names of calls say about waiting for an accelerator.

/// How the calls start in which a host waits for one, whether they spin or block.
const WAITS: [&str; 18] = [
    "cuCtxSynchronize",
    "cuEventSynchronize",
    "cuStreamSynchronize",
    "cuMemcpy",
    "cudaDeviceSynchronize",
    "cudaEventSynchronize",
    "cudaStreamSynchronize",
    "cudaMemcpy",
    "hipDeviceSynchronize",
    "hipEventSynchronize",
    "hipStreamSynchronize",
    "hipMemcpy",
    "hsa_signal_wait",
    "AscendCL@aclrtSynchronize",
    "AscendCL@aclrtMemcpy",
    "clFinish",
    "clWaitForEvents",
    "vkWaitForFences",
];
/// Any of these in a name, in any case, may be a wait or one round of it.
const WAITING_WORDS: [&str; 9] =
    ["wait", "sync", "query", "poll", "sleep", "yield", "futex", "ioctl", "ready"];

pub(crate) fn is_device_wait(name: &str) -> bool {
    WAITS.iter().any(|start| name.starts_with(start))
}

/// A call of CUDA or HIP.
pub(crate) fn is_driver_call(name: &str) -> bool {
    let rest = ["cuda", "cu", "hip"].iter().find_map(|start| name.strip_prefix(start));
    rest.is_some_and(|it| it.starts_with(char::is_uppercase))
}

/// By its name, a call that waits for something or asks whether it is done.
pub(crate) fn may_be_wait(name: &str) -> bool {
    let lower = name.to_ascii_lowercase().replace("async", "");
    is_device_wait(name) || WAITING_WORDS.iter().any(|word| lower.contains(word))
}
