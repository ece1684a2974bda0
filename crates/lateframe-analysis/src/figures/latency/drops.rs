//! The frames that were dropped for one reason, or cancelled. Those that were past their deadline are late too.

use crate::figures::distribution::{Distribution, Durations};
use crate::frames::Frame;
use crate::model::{Scale, Statistic};

#[derive(Clone, Default)]
pub(super) struct Drops {
    pub(super) count: u64,
    /// Of all whose age is known.
    ages: Distribution,
    late: Durations,
    without_deadline: Distribution,
}

impl Drops {
    pub(super) fn add(&mut self, frame: &Frame) {
        self.count += 1;
        let Some(age_ns) = frame.age_ns() else { return };
        self.ages.add(age_ns);
        if frame.is_late() {
            self.late.add(age_ns);
        } else if frame.deadline_ns.is_none() {
            self.without_deadline.add(age_ns);
        }
    }

    pub(super) fn late(&self) -> u64 {
        self.late.count()
    }

    pub(super) fn untimed(&self) -> u64 {
        self.count.saturating_sub(self.ages.count())
    }

    /// Its histogram has every age that is known, so that another deadline can be applied later.
    pub(super) fn statistic(&self) -> Statistic {
        let sums = [self.late.count(), self.late.pooled().total_ns()];
        Statistic { count: self.count, ..self.ages.statistic(sums) }
    }

    /// `recorded` is the deadline by which the statistic counted them as late.
    pub(super) fn absorb(
        &mut self,
        all: &Statistic,
        recorded: Option<u64>,
        deadline_ns: Option<u64>,
    ) {
        self.count = self.count.saturating_add(all.count);
        let timed = slowest(all, all.count);
        self.ages.absorb(&Statistic { total: all.total, ..timed.clone() });
        // With no deadline of the run's, frames may still have missed their own or a milestone's.
        if deadline_ns.is_none() && all.sum(0) == 0 {
            return self.without_deadline.absorb(&timed);
        }
        let (is_as_recorded, deadline_ns) = (recorded == deadline_ns, deadline_ns.unwrap_or(0));
        let late = if is_as_recorded {
            Statistic { total: all.sum(1), ..slowest(all, all.sum(0)) }
        } else {
            let above = all.buckets.iter().filter(|(ns, _)| all.max.min(**ns) > deadline_ns);
            slowest(all, above.map(|it| *it.1).fold(0, u64::saturating_add))
        };
        self.late.absorb(&Statistic { min: late.min.max(deadline_ns.saturating_add(1)), ..late });
    }

    /// Adds the late ones to `latencies`, and those that have no deadline to `ages`.
    pub(super) fn finish(self, latencies: &mut Durations, ages: &mut Distribution) {
        latencies.append(&self.late);
        ages.merge(&self.without_deadline);
    }
}

/// As many of the histogram's greatest values as it has, up to `count`.
fn slowest(all: &Statistic, count: u64) -> Statistic {
    let mut part = Statistic { max: all.max, ..Statistic::default() };
    for (&ns, &there) in all.buckets.iter().rev() {
        let taken = there.min(count - part.count);
        if taken > 0 {
            let is_least = Scale::FINE.bucket(ns) == Scale::FINE.bucket(all.min);
            part.buckets.insert(ns, taken);
            (part.count, part.min) = (part.count + taken, if is_least { all.min } else { ns });
            part.total = part.total.saturating_add(ns.saturating_mul(taken));
        }
    }
    part
}
