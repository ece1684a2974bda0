//! PyTorch's profiler. A device is a process, labelled `GPU 0` or the like, and its streams are threads.

use super::{Event, Kind, Reading, Row};

#[inline(always)]
pub(super) fn read(event: &Event, reading: &mut Reading) {
    let has_correlation = !event.correlation.is_absent();
    let correlation = || event.correlation.scaled(0).and_then(|id| u64::try_from(id).ok());
    let kind = match event.category.bare() {
        b"gpu_memcpy" | b"gpu_memset" | b"mtia_ccp_events" | b"cuda_profiler_range" => Kind::Free,
        // Other writers use these words too, and releases before PyTorch 1.13 capitalised them.
        b"kernel" | b"Kernel" | b"Memcpy" | b"Memset" if has_correlation => Kind::Free,
        // A host annotation drawn again over its kernels, and the device's side of a wait.
        b"gpu_user_annotation" | b"cuda_sync" => Kind::Overlay,
        // The profiler's own span over the whole recording.
        b"Trace" if event.pid.bare() == b"Spans" => Kind::Overlay,
        // Ascend numbers the calls that pass between two threads of the host in this way too.
        b"enqueue" | b"dequeue" => return,
        _ => {
            reading.launch = has_correlation.then(correlation).flatten();
            return;
        }
    };
    (reading.row, reading.kind, reading.details.launch) = (Row::Device(None), kind, correlation());
}
