//! One kernel invocation, as text and numbers.

use lateframe::{Kernel, Run};

/// Work on an accelerator. Start from `default()`, which leaves every field as not given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInvocation {
    /// On the clock of [`lateframe::now_ns`].
    pub start_ns: u64,
    /// On the same clock.
    pub end_ns: u64,
    /// The processor, which is a device track's domain.
    pub backend: String,
    /// The part of the request that it was, such as loading or running.
    pub phase: String,
    /// Which of the model's inputs it served, or −1.
    pub physical_input_index: i32,
    /// Which of its outputs it filled, or −1.
    pub output_slot: i32,
    /// Its frame, or −1.
    pub frame_id: i64,
    /// The driver's id for the request, or 0.
    pub request_id: u64,
    /// What it moved or processed, or 0.
    pub bytes: u64,
    /// What ran.
    pub kernel_name: String,
    /// The stage that it named, or else the one in which it was recorded.
    pub stage_name: String,
    /// The memory segment that it read.
    pub in_segment: String,
    /// The one that it wrote.
    pub out_segment: String,
    /// In a report, the name of its run.
    pub run: String,
}

impl Default for KernelInvocation {
    fn default() -> Self {
        Self {
            start_ns: 0,
            end_ns: 0,
            backend: String::new(),
            phase: String::new(),
            physical_input_index: -1,
            output_slot: -1,
            frame_id: -1,
            request_id: 0,
            bytes: 0,
            kernel_name: String::new(),
            stage_name: String::new(),
            in_segment: String::new(),
            out_segment: String::new(),
            run: String::new(),
        }
    }
}

impl KernelInvocation {
    /// `None` if it ends before it starts.
    pub fn duration_ms(&self) -> Option<f64> {
        self.end_ns.checked_sub(self.start_ns).map(|ns| ns as f64 / 1e6)
    }

    /// Gives it to the profilers of `run`, and to a recording. A [`lateframe::DeviceTrack`] is faster.
    pub fn record(&self, run: &Run) {
        let texts = [&self.phase, &self.stage_name, &self.in_segment, &self.out_segment];
        Kernel::on_backend(&self.backend, &self.kernel_name, self.start_ns, self.end_ns)
            .routed(
                run,
                self.frame_id,
                [self.physical_input_index, self.output_slot],
                texts.map(|it| &**it),
            )
            .request_id(self.request_id)
            .bytes(self.bytes)
            .record();
    }
}
