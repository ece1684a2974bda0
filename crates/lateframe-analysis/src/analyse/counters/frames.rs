//! Each frame's counts: the sums over its stages, with a batch's shared out evenly.

use rustc_hash::FxHashMap;

use crate::model::{CounterMode, DomainId, FrameId, Measure, Role, Span, Tables};

#[derive(Default)]
pub(crate) struct FrameCounts(FxHashMap<FrameId, Vec<(DomainId, Measure)>>);

impl FrameCounts {
    #[inline]
    pub(crate) fn add(&mut self, span: &Span, tables: &Tables) {
        for measure in span.measures.iter().filter(|_| span.role == Role::Stage) {
            if tables.counter((span.domain, measure.name)).mode != CounterMode::Delta {
                continue;
            }
            let value = measure.value / span.frames.len() as f64;
            for &frame in span.frames {
                let sums = self.0.entry(frame).or_default();
                match sums.iter_mut().find(|it| (it.0, it.1.name) == (span.domain, measure.name)) {
                    Some((_, sum)) => {
                        (sum.value, sum.coverage) =
                            (sum.value + value, sum.coverage.min(measure.coverage));
                    }
                    None => sums.push((span.domain, Measure { value, ..*measure })),
                }
            }
        }
    }

    /// Each has the least coverage of any of the stages.
    pub(crate) fn take(&mut self, frame: FrameId) -> Vec<(DomainId, Measure)> {
        self.0.remove(&frame).unwrap_or_default()
    }
}
