//! A reason, with the evidence for it.

use lateframe_core::format::Obstacle;

use super::SlowClock;
use crate::model::{FrameId, NameId, Other, Reason, StackId, TrackId};
use crate::window::InputName;

#[derive(Clone, Copy)]
pub(crate) struct Why {
    pub(crate) kind: Reason,
    /// How much of the excess it accounts for.
    pub(crate) ns: u64,
    pub(crate) stack: Option<StackId>,
    /// The one in the stack that a person would look at first.
    pub(crate) function: Option<NameId>,
    pub(crate) detail: Detail,
    /// The frame in the batch that had the large input, or else one of another run that few batches have.
    /// With it comes its number.
    pub(crate) mate: Option<(FrameId, u64)>,
    /// It was a thread that shares the stage's work that had no core.
    pub(crate) is_of_helper: bool,
    /// The function takes as large a share of on-time frames, so it sets no frames apart.
    pub(crate) is_usual_function: bool,
    /// Its core's clock was held down, whether or not that is the reason.
    pub(crate) clock: Option<SlowClock>,
    pub(crate) hint: Option<Hint>,
}

#[derive(Clone, Copy)]
pub(crate) enum Detail {
    None,
    Input {
        name: InputName,
        span: Option<NameId>,
        value: f64,
        typical: f64,
        is_attribute: bool,
    },
    /// With the thread that ran them, where that is another.
    Gc {
        generation: Option<u32>,
        count: usize,
        thread: Option<TrackId>,
    },
    /// The system call, or the kernel.
    Call(NameId),
    Other(Other),
    Board(super::Scheduled),
    Quota {
        quota_us: u64,
        period_us: u64,
    },
    Idle {
        ns: u64,
        typical_ns: u64,
    },
}

/// Why the evidence says no more.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hint {
    NotWatched,
    OnBoard,
    NoSchedule,
    NoWaits,
    IdleWhileReady,
    SharedTrack,
    MayBeMasked,
    NoTrack,
    TooFewSamples,
    Obstacle(Obstacle),
    Awaited,
    NoHolder,
    NoRival,
    Spread,
}

impl Why {
    pub(crate) fn new(kind: Reason, ns: u64) -> Self {
        Self {
            kind,
            ns,
            stack: None,
            function: None,
            detail: Detail::None,
            mate: None,
            is_of_helper: false,
            is_usual_function: false,
            clock: None,
            hint: None,
        }
    }

    pub(crate) fn of_no_track(ns: u64) -> Self {
        Self { hint: Some(Hint::NoTrack), ..Self::new(Reason::Unknown, ns) }
    }

    /// What frames with this kind of reason are grouped by.
    pub(crate) fn subject(&self) -> Option<NameId> {
        match (self.kind, self.detail) {
            (Reason::Gil | Reason::Preempted, Detail::Other(other)) => {
                other.process.or(other.thread)
            }
            (Reason::Preempted | Reason::Lock | Reason::Device, Detail::Board(board)) => {
                board.other
            }
            (Reason::Throttled, _) => self.clock?.subject,
            (Reason::Code, _) if self.is_usual_function => None,
            (
                Reason::Code
                | Reason::Lock
                | Reason::Io
                | Reason::Sleep
                | Reason::Device
                | Reason::PageFaults,
                _,
            ) => self.function,
            _ => None,
        }
    }
}

impl Hint {
    /// What would tell, as a sentence.
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::NotWatched => {
                "The trace has no stacks to say more; lateframe record takes them on Linux."
            }
            Self::NoTrack => "No thread is known to have had it; a stage would tell.",
            Self::OnBoard => {
                "A board has no stacks, so more spans would tell more. A handler without a track of its own counts as the code that it interrupts."
            }
            Self::NoSchedule => {
                "The board's switches do not account for it, as where they were not kept or tasks share a track; a larger buffer or room for more names would tell."
            }
            Self::NoWaits => {
                "The board did not record what the task waited for, if anything; a port for its RTOS would."
            }
            Self::IdleWhileReady => {
                "The task was ready, so look at what the idle task does with interrupts masked, and at the time to wake."
            }
            Self::MayBeMasked => {
                "If that task had interrupts masked, the wait ended late because of it; a span around its critical sections would tell."
            }
            Self::SharedTrack => {
                "The other task shares a track with more; room for more names or tasks would name it."
            }
            Self::TooFewSamples => {
                "Too few samples were taken to say more; a span around the suspect code would tell."
            }
            Self::Obstacle(Obstacle::SWITCHED_OFF) => {
                "Recording without --no-stacks would name the function."
            }
            Self::Obstacle(Obstacle::PERF_REFUSED) => {
                "Perf events were refused, so running code has no stacks; record with --stack-timer, or allow them."
            }
            Self::Obstacle(Obstacle::UNKNOWN_PYTHON) => {
                "Python's stacks could not be read; those of CPython 3.10 to 3.14 can be, up to 4,096 calls deep."
            }
            Self::Obstacle(_) => {
                "The process could not be read; record as its user, or with CAP_SYS_PTRACE."
            }
            Self::Awaited => {
                "Its task was awaiting something while the event loop was free; a span or --stage-function on what it awaits would tell."
            }
            Self::NoHolder => {
                "No one thread was seen to end the wait; a span around each use of the lock would show who had it."
            }
            Self::NoRival => "No rival was seen; one outside this container or machine cannot be.",
            Self::Spread => {
                "No one function accounts for it; export --table samples has the stacks."
            }
        }
    }
}
