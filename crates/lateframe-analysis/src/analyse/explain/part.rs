//! The pieces into which a frame's latency is cut.

use serde::Serialize;

use super::scene::JobId;
use crate::model::{NameId, Usage};

/// `docs/explain.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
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

/// Why a thread was off its core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Preempted,
    Blocked,
    /// It blocked as often as usual and was preempted too, or its scheduler does not say which.
    BlockedOrPreempted,
    /// With no context switch, the time went to interrupts or to a hypervisor.
    Interrupted,
}

/// What makes parts of different frames the same part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) kind: Kind,
    pub(super) stage: Option<NameId>,
    pub(super) name: Option<NameId>,
}

/// The frames that a queue part waited for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Ahead {
    /// That of the last of them.
    pub(crate) job: JobId,
    pub(crate) count: u32,
    pub(crate) how: Behind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Behind {
    /// On the track that it wanted.
    Track,
    /// That track was held up by a full queue, and they were further down the pipeline.
    Backpressure,
    /// They were to share a batch with it, and were not ready.
    Batch,
}

#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) kind: Kind,
    /// The one that it is in, or waited for. `None` after the last.
    pub(crate) stage: Option<NameId>,
    /// The span that ran, or for a gap what held the frame back. `None` for a queue and other gaps.
    pub(crate) name: Option<NameId>,
    /// The one that it is in, or came before.
    pub(crate) job: Option<JobId>,
    pub(crate) ahead: Option<Ahead>,
    /// For a wait: whether the program said when it began, and what it named as the resource.
    pub(crate) is_recorded: bool,
    pub(crate) resource: Option<NameId>,
    pub(crate) off_cpu: Option<(State, Usage)>,
    pub(crate) ns: u64,
    /// In a long wait: how much of a gap or of other work is blamed on the frame ahead, and on the
    /// queue part, all of that.
    pub(super) passed_ns: u64,
    pub(crate) typical_ns: u64,
}

impl Part {
    pub(super) fn new(kind: Kind, stage: Option<NameId>, job: Option<JobId>) -> Self {
        Self {
            kind,
            stage,
            name: None,
            job,
            ahead: None,
            is_recorded: false,
            resource: None,
            off_cpu: None,
            ns: 0,
            passed_ns: 0,
            typical_ns: 0,
        }
    }

    /// Time off the CPU is measured for a stage, whichever span it is then put in. A gap is one part,
    /// whether or not later frames went by.
    #[inline]
    pub(super) fn key(&self) -> Key {
        let name = self.name.filter(|_| !matches!(self.kind, Kind::OffCpu | Kind::Gap));
        Key { kind: self.kind, stage: self.stage, name }
    }

    /// The time that is blamed through this part.
    #[inline]
    pub(super) fn blamed_ns(&self) -> u64 {
        if self.ahead.is_some() { self.ns + self.passed_ns } else { self.ns - self.passed_ns }
    }

    #[inline]
    pub(super) fn excess_ns(&self) -> u64 {
        self.blamed_ns().saturating_sub(self.typical_ns)
    }
}

impl Kind {
    /// Whether it is inside a span of the frame's own.
    pub(crate) fn is_work(self) -> bool {
        matches!(self, Self::Run | Self::OffCpu)
    }
}
