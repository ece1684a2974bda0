//! Statistics that stand in for detail which was discarded on purpose.

use std::collections::BTreeMap;

use super::{Class, CounterKey, DomainId, LegKind, NameId, RunId, TrackId};

/// `docs/trace-format.md` says what each subject keeps in a statistic's fields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Subject {
    Span {
        name: NameId,
        domain: DomainId,
        stage: Option<NameId>,
        operator: Option<NameId>,
    },
    /// An older trace does not say of which run a stage or a wait is.
    Stage {
        run: Option<RunId>,
        name: NameId,
        domain: DomainId,
    },
    Wait {
        run: Option<RunId>,
        name: NameId,
        domain: DomainId,
        resource: Option<NameId>,
    },
    BatchSize {
        run: RunId,
        name: NameId,
        domain: DomainId,
    },
    BatchFill {
        run: RunId,
        name: NameId,
        domain: DomainId,
    },
    Milestone {
        run: RunId,
        name: NameId,
        kind: LegKind,
        /// Otherwise it is of waits that were cut short in good time.
        is_measured: bool,
    },
    /// With the domain of its spans, since layers have that of their provider.
    Track(TrackId, DomainId),
    Marker(NameId),
    Counter(Counted, CounterKey),
    Frames(RunId, Count),
    Intervals(RunId),
    /// From which the interval to the run's next frame counts.
    LastBegin(RunId),
    /// The late and dropped frames that have this cause, or none, by the deadline given.
    Cause {
        run: RunId,
        class: Option<Class>,
        deadline_ns: Option<u64>,
    },
}

/// Which of a counter's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Counted {
    Samples,
    Span(NameId),
    Frames,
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
    Device,
    Warmup,
    WarmupDropped,
    Sampled,
    SampledDropped,
    HeldUp,
    /// With the deadline by which they were counted as late.
    Dropped {
        reason: Option<NameId>,
        deadline_ns: Option<u64>,
    },
    Cancelled {
        deadline_ns: Option<u64>,
    },
    Unfinished,
    Unmeasured,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Statistic {
    pub(crate) count: u64,
    pub(crate) total: u64,
    /// These two may take in values that were kept as well. Where `min` is the greater, neither is known.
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

    /// Of values that are known by nothing else.
    pub(crate) fn of_total(count: u64, total: u64) -> Self {
        let (min, max) = if count == 1 { (total, total) } else { (u64::MAX, 0) };
        Self { count, total, min, max, ..Self::default() }
    }

    pub(crate) fn sum(&self, at: usize) -> u64 {
        self.sums.get(at).copied().unwrap_or(0)
    }
}

/// A statistic that takes the place of discarded detail.
pub(crate) type Aggregate = (Subject, Statistic);

/// The buckets of a histogram, 2^`bits` to each power of two, numbered from 0.
///
/// A float's exponent and leading bits are such a scale. Adding 1 keeps 0 next to the rest.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub(crate) bits: u32,
}

impl Scale {
    /// Each middle is within 0.4% of all that its bucket holds.
    pub(crate) const FINE: Self = Self { bits: 7 };
    pub(crate) const MOST_BITS: u32 = 16;

    #[inline(always)]
    fn dropped_bits(self) -> u32 {
        f64::MANTISSA_DIGITS - 1 - self.bits
    }

    #[inline(always)]
    pub(crate) fn bucket(self, value: u64) -> u64 {
        ((value as i64 as f64 + 1.0).to_bits() - 1f64.to_bits()) >> self.dropped_bits()
    }

    /// Below 2^`bits` a bucket holds at most one whole number, which this gives.
    pub(crate) fn middle(self, bucket: u64) -> u64 {
        let above_one = (2 * bucket.min(64 << self.bits) + 1) << (self.dropped_bits() - 1);
        (f64::from_bits(1f64.to_bits() + above_one) - 1.0) as u64
    }
}
