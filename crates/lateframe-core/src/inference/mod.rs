//! The breakdown of the last inference, which `syn_prof.h` gives to C.
//!
//! ```
//! use lateframe_core::inference::{Port, Profiler};
//!
//! /// Each reading is a millisecond after the last.
//! struct Stopwatch(u64);
//!
//! impl Port for Stopwatch {
//!     fn now(&mut self) -> Option<(u64, u32)> {
//!         self.0 += 1;
//!         Some((self.0, 1000))
//!     }
//! }
//!
//! let mut profiler: Profiler<_> = Profiler::new(Stopwatch(0));
//! profiler.enable();
//! profiler.mark_start();
//! profiler.mark_preprocess_done();
//! profiler.mark_npu_done();
//! profiler.mark_end();
//! let last = profiler.last().unwrap();
//! assert_eq!((last.total_us, last.npu_us, last.npu_utilization_pct), (3000, 1000, 33));
//! ```

mod port;
mod text;

pub use port::{Arena, Board, Port, Stage, Step};
pub use text::Summary;

/// One completed inference. Each time is rounded up by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// From the start to the end.
    pub total_us: u32,
    /// Up to the mark after preprocessing.
    pub preprocess_us: u32,
    /// From there to the mark after the NPU.
    pub npu_us: u32,
    /// From there to the end.
    pub postprocess_us: u32,
    /// The round trips to other cores, less the time that those worked.
    pub ipc_overhead_us: u32,
    /// The arena's high-water mark since boot, if the port knows it.
    pub mem_peak_bytes: Option<u32>,
    /// The most that was in use during this inference, if that is known.
    pub inference_peak_bytes: Option<u32>,
    /// Rounded down, and 0 for a total of 0.
    pub npu_utilization_pct: u32,
}

/// Times are ticks.
#[derive(Clone, Copy, Debug)]
struct Inference<const LAYERS: usize> {
    hertz: u32,
    started: u64,
    marked: u64,
    stages: [u64; 3],
    /// The one that the last mark began.
    stage: Stage,
    /// Profiling was enabled or disabled meanwhile, so the next mark abandons it. Only the task that
    /// places the marks can end its stage in the trace, and a shell is another.
    is_void: bool,
    ipc_us: u32,
    /// The arena's peak at the start, and then at the end.
    arena_peak: Option<u32>,
    most_used: Option<u32>,
    /// One more than its time, or 0 for a layer that did not run.
    layers_us: [u32; LAYERS],
    layer: Option<(u32, u64)>,
    ipc_since: Option<u64>,
}

/// Takes marks from whoever runs inferences, and keeps the last completed one.
///
/// It times layers with an index below `LAYERS`. Later ones appear only in the trace.
#[derive(Debug)]
pub struct Profiler<P, const LAYERS: usize = 64> {
    port: P,
    is_enabled: bool,
    traces_layers: bool,
    /// How many have been started.
    count: u32,
    running: Option<Inference<LAYERS>>,
    last: Option<Inference<LAYERS>>,
}

fn micros(ticks: u64, hertz: u32) -> u32 {
    let hertz = u64::from(hertz.max(1));
    let part = (ticks % hertz * 1_000_000).div_ceil(hertz);
    (ticks / hertz).saturating_mul(1_000_000).saturating_add(part).try_into().unwrap_or(u32::MAX)
}

impl<P: Port, const LAYERS: usize> Profiler<P, LAYERS> {
    /// Disabled.
    pub const fn new(port: P) -> Self {
        Self { port, is_enabled: false, traces_layers: false, count: 0, running: None, last: None }
    }

    /// For changing it between inferences.
    pub fn port_mut(&mut self) -> &mut P {
        &mut self.port
    }

    /// Also clears the last result. An inference that is running gives none.
    pub fn enable(&mut self) {
        self.disable();
        (self.is_enabled, self.last) = (true, None);
    }

    /// No inference is profiled from now on, nor one that is running. The last result stays.
    pub fn disable(&mut self) {
        self.running.iter_mut().for_each(|running| running.is_void = true);
        self.is_enabled = false;
    }

    /// Has the marks of layers count from now on.
    pub fn enable_layer_trace(&mut self) {
        self.traces_layers = true;
    }

    /// Starts an inference. One that was running has failed, and is a dropped frame in the trace.
    pub fn mark_start(&mut self) {
        self.mark(Step::Abandon);
        let Some((now, hertz)) = self.is_enabled.then(|| self.port.now()).flatten() else { return };
        let arena = self.port.arena();
        self.running = Some(Inference {
            hertz,
            started: now,
            marked: now,
            stages: [0; 3],
            stage: Stage::Preprocess,
            is_void: false,
            ipc_us: 0,
            arena_peak: arena.map(|arena| arena.peak),
            most_used: arena.map(|arena| arena.used),
            layers_us: [0; LAYERS],
            layer: None,
            ipc_since: None,
        });
        self.count = self.count.wrapping_add(1);
        self.port.trace(self.frame_id(), Step::Start);
        self.port.trace(self.frame_id(), Step::BeginStage(Stage::Preprocess));
    }

    /// Ends the stage that is open, and begins the NPU's.
    pub fn mark_preprocess_done(&mut self) {
        self.mark(Step::BeginStage(Stage::Npu));
    }

    /// Ends the stage that is open, and begins postprocessing.
    pub fn mark_npu_done(&mut self) {
        self.mark(Step::BeginStage(Stage::Postprocess));
    }

    /// Ends the stage that is open, and completes the inference.
    pub fn mark_end(&mut self) {
        self.mark(Step::Finish);
        let Some(mut done) = self.running.take() else { return };
        let peak = self.port.arena().map(|arena| arena.peak);
        // A new record since boot can only have been set during this inference.
        done.most_used = done.most_used.max(peak.filter(|_| peak > done.arena_peak));
        self.last = Some(Inference { arena_peak: peak, ..done });
    }

    /// A layer that runs more than once in an inference has its times added up.
    pub fn mark_layer_start(&mut self, index: u32) {
        self.mark_layer_done();
        let is_timed = self.traces_layers && self.running.is_some();
        if let Some((running, (now, _))) =
            self.running.as_mut().zip(is_timed.then(|| self.port.now()).flatten())
        {
            running.layer = Some((index, now));
            self.port.trace(self.frame_id(), Step::BeginLayer(index));
        }
    }

    /// Ends the layer that was started last.
    pub fn mark_layer_done(&mut self) {
        match self.running.as_ref().is_some_and(|running| running.is_void) {
            true => self.mark(Step::Abandon),
            false => self.end_layer(),
        }
    }

    fn end_layer(&mut self) {
        let Some(running) = &mut self.running else { return };
        let Some((index, since)) = running.layer.take() else { return };
        let us =
            micros(self.port.now().map_or(0, |(now, _)| now.wrapping_sub(since)), running.hertz);
        if let Some(sum) = running.layers_us.get_mut(index as usize) {
            *sum = (*sum).max(1).saturating_add(us);
        }
        self.port.trace(self.frame_id(), Step::End);
        self.sample_arena();
    }

    /// Call it just before asking another core for work.
    pub fn mark_ipc_start(&mut self) {
        if let Some(running) = &mut self.running {
            running.ipc_since = self.port.now().map(|(now, _)| now);
        }
    }

    /// Call it when the answer is there, with how long the other core says that it worked.
    pub fn mark_ipc_done(&mut self, remote_us: u32) {
        let Some(running) = &mut self.running else { return };
        let Some((since, (now, _))) = running.ipc_since.take().zip(self.port.now()) else { return };
        let overhead_us = micros(now.wrapping_sub(since), running.hertz).saturating_sub(remote_us);
        running.ipc_us = running.ipc_us.saturating_add(overhead_us);
    }

    /// For an allocator to call. Otherwise the arena is looked at only at each mark.
    pub fn note_arena_use(&mut self, bytes: u32) {
        if let Some(running) = &mut self.running {
            running.most_used = running.most_used.max(Some(bytes));
        }
    }

    /// The id in the trace of the inference that was started last.
    pub fn frame_id(&self) -> u32 {
        self.count.wrapping_sub(1)
    }

    /// The last completed inference, also while another is running.
    pub fn last(&self) -> Option<Profile> {
        let last = self.last.as_ref()?;
        let total_us = micros(last.marked.wrapping_sub(last.started), last.hertz);
        let [preprocess_us, npu_us, postprocess_us] =
            last.stages.map(|ticks| micros(ticks, last.hertz));
        Some(Profile {
            total_us,
            preprocess_us,
            npu_us,
            postprocess_us,
            ipc_overhead_us: last.ipc_us,
            mem_peak_bytes: last.arena_peak,
            inference_peak_bytes: last.most_used,
            npu_utilization_pct: (u64::from(npu_us) * 100).checked_div(total_us.into()).unwrap_or(0)
                as u32,
        })
    }

    /// The time of a layer of the last completed inference, if it was timed.
    pub fn layer_us(&self, index: u32) -> Option<u32> {
        self.last.as_ref()?.layers_us.get(index as usize)?.checked_sub(1)
    }

    fn sample_arena(&mut self) {
        if let Some(arena) = self.port.arena() {
            self.note_arena_use(arena.used);
        }
    }

    /// A trace names a stage when it begins, so the time goes to that one whichever mark ends it.
    fn mark(&mut self, next: Step) {
        self.end_layer();
        let Some(running) = &mut self.running else { return };
        let now = self.port.now().map_or(running.marked, |(now, _)| now);
        let sum = &mut running.stages[running.stage as usize];
        (*sum, running.marked) = (sum.wrapping_add(now.wrapping_sub(running.marked)), now);
        let next = if running.is_void { Step::Abandon } else { next };
        match next {
            Step::BeginStage(stage) => running.stage = stage,
            Step::Abandon => self.running = None,
            _ => {}
        }
        self.port.trace(self.frame_id(), Step::End);
        self.port.trace(self.frame_id(), next);
        self.sample_arena();
    }
}
