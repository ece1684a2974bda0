//! Each frame's counts: the sums over its stages, with a batch's shared out evenly.
//!
//! Frames are put together only after the last stage, and an id may be used again. So the sums are
//! kept for each id and second, and where two frames share both, neither has any.

use rustc_hash::FxHashMap;

use crate::frames::Frame;
use crate::model::{CounterMode, DomainId, FrameId, Measure, Role, Span, Tables, Time};

type Sums = Vec<(DomainId, Measure)>;

/// Each comes with the first and the last start of its stages.
#[derive(Default)]
pub(crate) struct FrameCounts(FxHashMap<(FrameId, i64), ([Time; 2], Sums)>);

fn second(time: Time) -> i64 {
    time.0 >> 30
}

fn add_to(sums: &mut Sums, domain: DomainId, more: Measure) {
    match sums.iter_mut().find(|it| (it.0, it.1.name) == (domain, more.name)) {
        Some((_, sum)) => {
            (sum.value, sum.coverage) = (sum.value + more.value, sum.coverage.min(more.coverage));
        }
        None => sums.push((domain, more)),
    }
}

impl FrameCounts {
    #[inline]
    pub(crate) fn add(&mut self, span: &Span, tables: &Tables) {
        for measure in span.measures.iter().filter(|_| span.role == Role::Stage) {
            if tables.counter((span.domain, measure.name)).mode != CounterMode::Delta {
                continue;
            }
            let share = Measure { value: measure.value / span.frames.len() as f64, ..*measure };
            for &frame in span.frames {
                let entry = self.0.entry((frame, second(span.start)));
                let ([first, last], sums) = entry.or_insert(([span.start; 2], Vec::new()));
                (*first, *last) = (span.start.min(*first), span.start.max(*last));
                add_to(sums, span.domain, share);
            }
        }
    }

    /// Each has the least coverage of any of the stages.
    pub(crate) fn take(&mut self, frame: &Frame) -> Sums {
        let (mut all, visits) = (Sums::new(), frame.visits);
        for same in visits.chunk_by(|a, b| second(a.start) == second(b.start)) {
            let (key, own) =
                ((frame.id, second(same[0].start)), same[0].start..=same[same.len() - 1].start);
            match self.0.get(&key).map(|(starts, _)| starts.map(|it| own.contains(&it))) {
                Some([true, true]) => {
                    let sums = self.0.remove(&key).into_iter().flat_map(|it| it.1);
                    sums.for_each(|(domain, more)| add_to(&mut all, domain, more));
                }
                Some(_) => return Sums::new(),
                None => {}
            }
        }
        all
    }
}
