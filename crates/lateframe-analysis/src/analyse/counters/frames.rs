//! Each frame's counts: the sums over its stages, with a batch's shared out evenly.

use rustc_hash::FxHashMap;

use crate::analyse::Frame;
use crate::model::{CounterMode, DomainId, FrameId, Measure, Role, Span, Tables, Time};

/// With its stage's start, since an id may be used again.
type Count = (Time, DomainId, Measure);

/// Each id's counts, and whether they have been sorted.
#[derive(Default)]
pub(crate) struct FrameCounts(FxHashMap<FrameId, (Vec<Count>, bool)>);

impl FrameCounts {
    #[inline]
    pub(crate) fn add(&mut self, span: &Span, tables: &Tables) {
        for measure in span.measures.iter().filter(|_| span.role == Role::Stage) {
            if tables.counter((span.domain, measure.name)).mode != CounterMode::Delta {
                continue;
            }
            let share = Measure { value: measure.value / span.frames.len() as f64, ..*measure };
            for &frame in span.frames {
                self.0.entry(frame).or_default().0.push((span.start, span.domain, share));
            }
        }
    }

    /// Each sum has the least coverage of any of the stages.
    pub(crate) fn take(&mut self, frame: &Frame) -> Vec<(DomainId, Measure)> {
        let mut sums: Vec<(DomainId, Measure)> = Vec::new();
        let ends = frame.visits.first().zip(frame.visits.last());
        let Some(((first, last), (all, is_sorted))) = ends.zip(self.0.get_mut(&frame.id)) else {
            return sums;
        };
        if !std::mem::replace(is_sorted, true) {
            all.sort_by_key(|count| count.0);
        }
        let [from, to] = [
            all.partition_point(|it| it.0 < first.start),
            all.partition_point(|it| it.0 <= last.start),
        ];
        for &(_, domain, count) in &all[from..to] {
            match sums.iter_mut().find(|it| (it.0, it.1.name) == (domain, count.name)) {
                Some((_, sum)) => {
                    (sum.value, sum.coverage) =
                        (sum.value + count.value, sum.coverage.min(count.coverage));
                }
                None => sums.push((domain, count)),
            }
        }
        sums
    }
}
