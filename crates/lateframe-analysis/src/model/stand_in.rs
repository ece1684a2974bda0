//! Statistics that stand in for detail which was discarded on purpose.

use std::collections::BTreeMap;

use super::{DomainId, NameId, RunId, TrackId};

/// `docs/trace-format.md` says what each subject keeps in a statistic's fields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Subject {
    Span { name: NameId, domain: DomainId, stage: Option<NameId> },
    Stage { name: NameId, domain: DomainId },
    Wait { name: NameId, domain: DomainId, resource: Option<NameId> },
    Track(TrackId),
    Marker(NameId),
    Counter(NameId),
    Frames(RunId, Count),
}

/// Which of a run's frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Count {
    /// With the deadline by which they were counted as late.
    Finished {
        deadline_ns: Option<u64>,
    },
    Finishes,
    Overhang,
    Warmup,
    WarmupDropped,
    Dropped(Option<NameId>),
    Unfinished,
    Unmeasured,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Statistic {
    pub(crate) count: u64,
    pub(crate) total: u64,
    /// These two may take in values that were kept as well.
    pub(crate) min: u64,
    pub(crate) max: u64,
    /// They wrap, since a kept span's self time grows when those inside it are discarded.
    pub(crate) sums: Vec<u64>,
    /// The count at the middle of each bucket of a histogram.
    pub(crate) buckets: BTreeMap<u64, u64>,
}

impl Statistic {
    pub(crate) fn counting(count: u64) -> Self {
        Self { count, ..Self::default() }
    }

    pub(crate) fn sum(&self, at: usize) -> u64 {
        self.sums.get(at).copied().unwrap_or(0)
    }
}

pub(crate) type StandIn = (Subject, Statistic);
