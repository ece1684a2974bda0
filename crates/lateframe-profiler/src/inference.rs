//! The breakdown of the last inference, as firmware has it, on a host.

use std::cell::RefCell;
use std::collections::BTreeMap;

use lateframe::{Name, Run, Span, now_ns, span, stage};
pub use lateframe_core::inference::{Arena, Port, Profile, Profiler, Stage, Step, Summary};

thread_local! {
    /// The stage and the layer that this thread has begun.
    static OPEN: RefCell<Vec<Span>> = const { RefCell::new(Vec::new()) };
}

/// The port for a host: `CLOCK_MONOTONIC`, no arena, and inferences as frames of the run `inference`.
///
/// A stage in the trace ends at its own thread's next mark. The profile is right on any threads.
#[derive(Debug, Default)]
pub struct Host {
    run: Option<Run>,
    /// Made once, so that allocating is no part of a layer's time.
    layers: BTreeMap<u32, Name>,
}

impl Host {
    /// Its run starts with the first inference.
    pub const fn new() -> Self {
        Self { run: None, layers: BTreeMap::new() }
    }
}

impl Port for Host {
    fn now(&mut self) -> Option<(u64, u32)> {
        Some((now_ns(), 1_000_000_000))
    }

    fn trace(&mut self, id: u32, step: Step) {
        let frame = self.run.get_or_insert_with(|| Run::new("inference")).frame(id.into());
        // A thread that is exiting has no spans left to end.
        let _ = OPEN.try_with(|open| {
            let mut open = open.borrow_mut();
            let kept = if matches!(step, Step::BeginLayer(_) | Step::End) { open.len() } else { 0 };
            (kept..open.len()).for_each(|_| drop(open.pop()));
            match step {
                Step::Start => _ = frame.begin(),
                Step::BeginStage(Stage::Preprocess) => open.push(stage!("preprocess", frame)),
                Step::BeginStage(Stage::Npu) => open.push(stage!("npu", frame)),
                Step::BeginStage(_) => open.push(stage!("postprocess", frame)),
                Step::BeginLayer(index) => {
                    let name = || Name::new(format!("layer_{index}"));
                    open.push(span(&*self.layers.entry(index).or_insert_with(name)));
                }
                Step::End => drop(open.pop()),
                Step::Finish => frame.finish(),
                _ => frame.discard("never completed"),
            }
        });
    }
}
