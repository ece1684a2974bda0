//! The kinds of cause, by which late frames are counted. `docs/explain.md` describes each.

use serde::{Deserialize, Serialize};

use super::{NameId, SlowedBy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Run,
    OffCpu,
    Queue,
    OtherWork,
    Gap,
    /// Only ever a cause.
    Overload,
    /// Only ever a cause, of a frame that is held up or dropped.
    Sampling,
}

impl Kind {
    /// Whether it is inside a span of the frame's own.
    pub(crate) fn is_work(self) -> bool {
        matches!(self, Self::Run | Self::OffCpu)
    }
}

/// Why a thread was off its core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Preempted,
    Blocked,
    /// It blocked as often as usual and was preempted too, or its scheduler does not say which.
    BlockedOrPreempted,
    /// With no context switch, the time went to interrupts or to a hypervisor.
    Interrupted,
}

/// How a cause lies in the span that it names. JSON has it as `extent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scope {
    Whole,
    /// It lies outside every span within this one.
    Outside,
    /// It is spread over the spans within this one.
    Spread,
    /// Nothing took longer than it does in other frames. This is only the longest part.
    Usual,
    /// It is a wait for later frames to fill a batch.
    Batch,
    /// It is a stage that most frames skip, at its usual speed.
    Occasional,
    /// The span never ended.
    Open,
    /// The stage's worker spends this time after every frame.
    Between,
}

/// Why the time was lost. `docs/reasons.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reason {
    Repeats,
    Input,
    Gc,
    PageFaults,
    Code,
    Gil,
    Lock,
    Io,
    Sleep,
    Device,
    Preempted,
    Throttled,
    Unknown,
    BatchMate,
    Idle,
    Load,
    BatchFill,
    Paced,
    Profiler,
}

impl Reason {
    pub(crate) const ALL: [Self; 19] = [
        Self::Repeats,
        Self::Input,
        Self::Gc,
        Self::PageFaults,
        Self::Code,
        Self::Gil,
        Self::Lock,
        Self::Io,
        Self::Sleep,
        Self::Device,
        Self::Preempted,
        Self::Throttled,
        Self::Unknown,
        Self::BatchMate,
        Self::Idle,
        Self::Load,
        Self::BatchFill,
        Self::Paced,
        Self::Profiler,
    ];

    /// Where firmware has another cure than a host.
    pub(crate) fn cure_on_board(self) -> Option<&'static str> {
        Some(match self {
            Self::Code => "Make that work shorter, or spread it over frames.",
            Self::Lock => {
                "Have the other task do its slow work outside the lock, or do not wait for it."
            }
            Self::Device => {
                "Start the device earlier, or do other work on the frame while it runs."
            }
            Self::Preempted => {
                "Move that work to a task whose priority is below the frame's, or do less of it."
            }
            _ => return None,
        })
    }

    /// What usually cures it, as a sentence.
    pub(crate) fn cure(self, subject: Option<&str>) -> Option<&'static str> {
        Some(match self {
            Self::Repeats => {
                "Bound the loop or the retries, or share the extra calls among frames."
            }
            Self::Input => "Cap that size, or make the work grow more slowly with it.",
            Self::Gc => {
                "Call gc.freeze() after start-up, or raise gc.set_threshold() and collect between frames."
            }
            Self::PageFaults => "Allocate and touch the memory once, and use it again.",
            Self::Code => "Move that work to another thread, or spread it over frames.",
            Self::Gil => {
                "Move the other thread's work to a process, or to code that releases the GIL."
            }
            Self::Lock => {
                "Have the other thread do its slow work outside the lock, or do not wait for it."
            }
            Self::Io => "Leave the I/O to another thread, or read ahead.",
            Self::Sleep => "Wait for the event itself, or take the sleep out of the frame's path.",
            Self::Device => {
                "Give the device less other work, or give this work a higher priority there."
            }
            Self::Preempted => {
                "Give the thread a core of its own or a higher priority, or run fewer threads."
            }
            Self::Throttled if subject.is_some() => return SlowedBy::cure_of(subject?),
            Self::Throttled => {
                "Raise the CPU limit, or run no more threads than it has cores' worth."
            }
            Self::BatchMate => "Batch like with like, or cut the large item into several steps.",
            Self::Idle => "Keep it warm with a dummy frame, or switch off power saving.",
            Self::BatchFill => "Shorten the batch's timeout, or make the batch smaller.",
            Self::Load => "Add workers, make the stage faster, or take fewer frames.",
            Self::Unknown | Self::Paced | Self::Profiler => return None,
        })
    }
}

/// What causes are grouped by. A trace keeps it as JSON, with the names as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub(crate) struct Class<Name = NameId> {
    pub(crate) kind: Kind,
    pub(crate) name: Option<Name>,
    pub(crate) stage: Option<Name>,
    pub(crate) state: Option<State>,
    pub(crate) scope: Scope,
    pub(crate) reason: Option<Reason>,
    /// What the reason names: a function, for the GIL and a core who had that, or what slowed the clock.
    pub(crate) subject: Option<Name>,
    /// The stage waits on the resource `clock`, and so is held back on purpose.
    pub(crate) is_paced: bool,
}

impl<Name> Class<Name> {
    pub(crate) fn new(kind: Kind, name: Option<Name>, stage: Option<Name>) -> Self {
        Self {
            kind,
            name,
            stage,
            state: None,
            scope: Scope::Whole,
            reason: None,
            subject: None,
            is_paced: false,
        }
    }

    pub(crate) fn map<Other>(self, mut convert: impl FnMut(Name) -> Other) -> Class<Other> {
        let Self { kind, name, stage, state, scope, reason, subject, is_paced } = self;
        let [name, stage, subject] = [name, stage, subject].map(|it| it.map(&mut convert));
        Class { kind, name, stage, state, scope, reason, subject, is_paced }
    }

    /// What it has in common with the classes that are counted as one with it. A reason that names
    /// something is the same wherever it struck, and one that says nothing parts no causes.
    pub(crate) fn group(self) -> Self {
        match (self.reason, &self.subject) {
            _ if self.kind == Kind::Overload => Self { reason: Some(Reason::Load), ..self },
            (Some(Reason::Gc | Reason::Throttled), _) | (_, Some(_)) => Self {
                reason: self.reason,
                subject: self.subject,
                ..Self::new(Kind::Run, None, None)
            },
            (Some(Reason::Code | Reason::Unknown), _) => Self { reason: None, ..self },
            _ if self.scope == Scope::Usual && self.kind == Kind::Run => {
                Self { reason: None, ..self }
            }
            _ => self,
        }
    }
}

/// The frames that were counted and have no cause, since their detail was discarded without one.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct CausesNotKept {
    pub(crate) late: u64,
    pub(crate) dropped: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct FrameName<T> {
    pub(crate) run: T,
    #[serde(skip_serializing_if = "is_one")]
    pub(crate) instance: u32,
    pub(crate) id: u64,
}

impl FrameName<&str> {
    pub(crate) fn owned(self) -> FrameName<String> {
        FrameName { run: self.run.into(), instance: self.instance, id: self.id }
    }
}

fn is_one(count: &u32) -> bool {
    *count == 1
}

/// The frames that have one class of cause.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct CauseRow {
    /// `None` where the trace shows no cause.
    pub(crate) kind: Option<Kind>,
    pub(crate) name: String,
    pub(crate) stage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) state: Option<State>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cure: Option<&'static str>,
    /// Its frames' causes were in more than one stage. The fields above are of the commonest.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) several_stages: bool,
    pub(crate) late: u64,
    pub(crate) dropped: u64,
    /// Those that are in both of the counts above.
    pub(crate) late_dropped: u64,
    /// The frames, or batches, in which it arose.
    pub(crate) occurrences: Option<u64>,
    pub(crate) worst: FrameName<String>,
    pub(crate) worst_latency_ns: Option<u64>,
    #[serde(rename = "extent")]
    pub(crate) scope: Scope,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) paced: bool,
    /// Its subject is then a task or a handler, and no function.
    #[serde(skip)]
    pub(crate) is_on_board: bool,
    /// Where it arose in the worst frame, as a sentence names that.
    #[serde(skip)]
    pub(crate) place: Option<String>,
    #[serde(skip)]
    pub(crate) group: Option<Class>,
}
