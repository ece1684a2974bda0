//! The kinds of cause, by which late frames are counted. `docs/explain.md` describes each.

use serde::{Deserialize, Serialize};

use super::NameId;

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

/// Why the time was lost, where the trace shows that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reason {
    /// A span ran more often than usual, each time about as fast as ever.
    Repeats,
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
    /// The stage waits on the resource `clock`, and so is held back on purpose.
    pub(crate) is_paced: bool,
}

impl<Name> Class<Name> {
    pub(crate) fn new(kind: Kind, name: Option<Name>, stage: Option<Name>) -> Self {
        Self { kind, name, stage, state: None, scope: Scope::Whole, reason: None, is_paced: false }
    }

    pub(crate) fn map<Other>(self, mut convert: impl FnMut(Name) -> Other) -> Class<Other> {
        let Self { kind, name, stage, state, scope, reason, is_paced } = self;
        let (name, stage) = (name.map(&mut convert), stage.map(convert));
        Class { kind, name, stage, state, scope, reason, is_paced }
    }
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
    /// Where it arose in the worst frame, as a sentence names that.
    #[serde(skip)]
    pub(crate) place: Option<String>,
    #[serde(skip)]
    pub(crate) class: Option<Class>,
}
