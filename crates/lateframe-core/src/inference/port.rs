//! What a profiler needs from where it runs.

use crate::firmware::{self, Name, Run};
use crate::name;

/// The bytes in use in a tensor arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arena {
    /// Now.
    pub used: u32,
    /// At the most, since boot.
    pub peak: u32,
}

impl Arena {
    /// From the bytes in use now, and at the most.
    pub const fn new(used: u32, peak: u32) -> Self {
        Self { used, peak }
    }
}

/// A part of every inference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// `preprocess` in a trace.
    Preprocess,
    /// `npu` in a trace.
    Npu,
    /// `postprocess` in a trace.
    Postprocess,
}

/// What a trace needs to know of an inference, which is a frame of the run `inference`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// The frame begins.
    Start,
    /// A stage begins.
    BeginStage(Stage),
    /// The layer with this index begins, inside the stage.
    BeginLayer(u32),
    /// The innermost stage or layer ends.
    End,
    /// The frame is finished.
    Finish,
    /// The frame is dropped, since it never got its last mark.
    Abandon,
}

/// A clock, and optionally an arena and a trace.
pub trait Port {
    /// Ticks that never wrap, and their rate. With `None`, no inference is profiled.
    fn now(&mut self) -> Option<(u64, u32)>;

    /// `None` where that is not known.
    fn arena(&mut self) -> Option<Arena> {
        None
    }

    /// Passes a step of the inference with this id on to a recorder.
    fn trace(&mut self, _id: u32, _step: Step) {}
}

/// The port for firmware: the clock of this core's recording, into which inferences go as frames.
#[derive(Clone, Copy, Debug, Default)]
pub struct Board {
    arena: Option<fn() -> Arena>,
}

impl Board {
    /// With no arena.
    pub const fn new() -> Self {
        Self { arena: None }
    }

    /// With one whose use `arena` gives.
    pub const fn with_arena(arena: fn() -> Arena) -> Self {
        Self { arena: Some(arena) }
    }
}

impl Port for Board {
    fn now(&mut self) -> Option<(u64, u32)> {
        firmware::now()
    }

    fn arena(&mut self) -> Option<Arena> {
        self.arena.map(|arena| arena())
    }

    fn trace(&mut self, id: u32, step: Step) {
        static RUN: Run = Run::new("inference");
        let frame = RUN.frame(id);
        match step {
            Step::Start => _ = frame.begin(),
            Step::BeginStage(Stage::Preprocess) => {
                firmware::begin_stage(name!("preprocess"), frame)
            }
            Step::BeginStage(Stage::Npu) => firmware::begin_stage(name!("npu"), frame),
            Step::BeginStage(Stage::Postprocess) => {
                firmware::begin_stage(name!("postprocess"), frame)
            }
            Step::BeginLayer(index) => {
                let mut text = *b"layer_0000000000";
                let len = "layer_".len() + index.checked_ilog10().unwrap_or(0) as usize + 1;
                let text = text.get_mut(..len).unwrap_or_default();
                let digits =
                    core::iter::successors(Some(index), |rest| (*rest >= 10).then_some(rest / 10));
                text.iter_mut()
                    .rev()
                    .zip(digits)
                    .for_each(|(place, rest)| *place = b'0' + (rest % 10) as u8);
                firmware::begin(&Name::from_bytes(text));
            }
            Step::End => firmware::end(),
            Step::Finish => frame.finish(),
            Step::Abandon => frame.discard(name!("never completed")),
        }
    }
}
