//! What `finalize` gives.

use lateframe_analysis::in_process::{self, Durations, Invocation};

use super::KernelInvocation;

/// Durations summed up. All is exact, but that percentiles of over 2,048 are within 0.4%.
///
/// With none, each `Option` is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Times {
    pub count: u64,
    pub total_ns: u64,
    pub min_ns: Option<u64>,
    pub mean_ns: Option<u64>,
    pub p50_ns: Option<u64>,
    pub p90_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub p999_ns: Option<u64>,
    pub max_ns: Option<u64>,
}

impl Times {
    pub(super) fn of(all: &Durations) -> Self {
        let [min_ns, mean_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns] = all.figures();
        let (count, total_ns) = (all.count(), all.total_ns());
        Self { count, total_ns, min_ns, mean_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns }
    }
}

/// What became of the frames.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EndToEnd {
    /// The run's name, or empty for all runs together.
    pub run: String,
    /// Frames that began.
    pub inputs_enqueued: u64,
    /// Those discarded before any stage.
    pub inputs_dropped: u64,
    /// Those discarded after one.
    pub outputs_dropped: u64,
    /// Those that finished.
    pub outputs_pulled: u64,
    /// Those that have not ended yet.
    pub unfinished: u64,
    /// Finished frames with no latency: their begin was not seen, or lies after their finish.
    pub unmeasured: u64,
    /// Frames that outlasted their run's deadline, whether they then finished, were discarded or are
    /// still open. `None` where no run has one.
    pub late: Option<u64>,
    /// From each frame's begin to its own finish. A late frame that did not finish counts by its age.
    pub latency: Times,
}

/// The waits at the two ends of the pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputStream {
    /// From a frame's begin to its first stage.
    pub push_wait: Times,
    /// From the end of its last stage to its finish.
    pub pull_wait: Times,
}

/// One stage, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageStats {
    /// As it was recorded.
    pub stage_name: String,
    /// A batch counts once.
    pub time: Times,
    /// For each frame: since `ready_for`, or else since its last stage ended or it began.
    pub queue_wait: Times,
    /// From one begin of the stage to the next, in one run.
    pub inter_arrival: Times,
    /// Those of its kernel invocations.
    pub bytes: u64,
}

/// The invocations that agree in these six fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct KernelAggregate {
    pub backend: String,
    pub phase: String,
    pub kernel_name: String,
    pub stage_name: String,
    pub physical_input_index: i32,
    pub output_slot: i32,
    pub time: Times,
    pub bytes: u64,
}

/// The copies of one name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct MemcpySite {
    pub site_name: String,
    pub time: Times,
    pub total_bytes: u64,
}

/// Kernel invocations and their aggregates are those since the last report. All else is since the
/// warm-up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// For all runs together.
    pub end_to_end: EndToEnd,
    /// For each, as they were attached.
    pub runs: Vec<EndToEnd>,
    /// For all runs together.
    pub input_stream: InputStream,
    /// As frames first met them.
    pub stages: Vec<StageStats>,
    /// The newest, as many as the ring holds, oldest first.
    pub kernel_invocations: Vec<KernelInvocation>,
    /// The most time first. They include what the ring dropped.
    pub kernel_aggregates: Vec<KernelAggregate>,
    /// The most time first.
    pub memcpy_sites: Vec<MemcpySite>,
    /// Invocations that were captured.
    pub profiler_emits: u64,
    /// Those that the ring dropped before a report took them.
    pub profiler_dropped: u64,
    /// Those that end before they start, which are in no aggregate.
    pub backward_invocations: u64,
    /// Frames that began, warm-up included.
    pub frames_total: u64,
    /// Those that were warm-up.
    pub warmup_frames: u64,
    /// Yours to set. `to_text` shows it.
    pub model_path: String,
    /// Yours to set. `to_text` shows it.
    pub description: String,
}

impl Report {
    /// Tables for a terminal, within 100 columns.
    pub fn to_text(&self) -> String {
        super::text::render(self)
    }

    /// Its invocations as Chrome trace JSON, which Perfetto and `lateframe report` open.
    pub fn to_chrome_trace(&self) -> String {
        let invocations = self.kernel_invocations.iter().map(|it| Invocation {
            backend: &it.backend,
            name: &it.kernel_name,
            start_ns: it.start_ns,
            end_ns: it.end_ns,
            numbers: [
                ("frame_id", it.frame_id),
                ("physical_input_index", it.physical_input_index.into()),
                ("output_slot", it.output_slot.into()),
                ("request_id", it.request_id.cast_signed()),
                ("bytes", it.bytes.cast_signed()),
            ],
            texts: [
                ("run", &it.run),
                ("phase", &it.phase),
                ("stage", &it.stage_name),
                ("in_segment", &it.in_segment),
                ("out_segment", &it.out_segment),
            ],
        });
        in_process::chrome_trace(invocations, &super::text::warnings(self))
    }
}
