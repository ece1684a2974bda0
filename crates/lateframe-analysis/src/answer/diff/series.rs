//! Each figure's values in time order, which is what tells its noise.

use rustc_hash::FxHashMap;

use crate::baseline::mixed;
use crate::figures::FirstPass;
use crate::frames::FrameLog;
use crate::model::{
    DomainId, FrameEvent, LegKind, NameId, RunId, Sink, SourceId, Span, Tables, Time,
};
use crate::{Error, Trace};

/// A series is thinned at random to between this and half of it.
pub(super) const MOST: usize = 1 << 14;

#[derive(Default)]
pub(super) struct Series {
    /// Each with a random draw. Those whose draw has at least `thinned` leading zeros are kept.
    values: Vec<(Time, u64, u32)>,
    thinned: u32,
    seen: u64,
}

impl Series {
    #[inline]
    pub(super) fn add(&mut self, time: Time, value: u64) {
        self.seen += 1;
        let draw = (mixed(self.seen) >> 32) as u32;
        if draw.leading_zeros() >= self.thinned {
            self.values.push((time, value, draw));
        }
        if self.values.len() > MOST {
            self.thinned += 1;
            self.values.retain(|it| it.2.leading_zeros() >= self.thinned);
        }
    }

    pub(super) fn timed(&self) -> impl Iterator<Item = (Time, u64)> {
        self.values.iter().map(|it| (it.0, it.1))
    }

    /// How many values each that is kept stands for.
    pub(super) fn weight(&self) -> f64 {
        2f64.powi(self.thinned as i32)
    }

    pub(super) fn in_time_order(&self) -> Vec<u64> {
        let mut values = self.values.clone();
        values.sort_by_key(|it| it.0);
        values.into_iter().map(|it| it.1).collect()
    }
}

/// Those of one trace, by name and domain.
#[derive(Default)]
pub(super) struct AllSeries<'a> {
    pub(super) spans: FxHashMap<(NameId, DomainId), Series>,
    /// Its time, and the wait before it.
    pub(super) stages: FxHashMap<(Option<&'a str>, NameId, DomainId), [Series; 2]>,
    pub(super) legs: FxHashMap<((RunId, NameId), LegKind), Series>,
}

struct Collector<'a>(AllSeries<'a>, FrameLog<'a>, &'a Tables);

impl Sink for Collector<'_> {
    fn span(&mut self, span: &Span) {
        if span.is_finished() {
            if self.2.is_span_chosen(span) {
                self.0
                    .spans
                    .entry((span.name, span.domain))
                    .or_default()
                    .add(span.start, span.duration_ns());
            }
            self.1.span(span);
        }
    }

    fn frame(&mut self, event: &FrameEvent) {
        self.1.frame(event);
    }
}

impl<'a> AllSeries<'a> {
    /// With `by_name`, the stages of runs with different names are kept apart.
    pub(super) fn of(trace: &'a Trace, pass: &FirstPass, by_name: bool) -> Result<Self, Error> {
        let (mut all, tables) = (
            Collector(Self::default(), FrameLog::new(&trace.tables), &trace.tables),
            &trace.tables,
        );
        trace.replay(&mut all)?;
        pass.verdicts.iter().for_each(|verdict| all.frame(verdict));
        let Collector(mut all, log, _) = all;
        log.for_each_frame(&pass.observation, |frame| {
            if frame.is_apart() || !frame.is_chosen(tables) {
                return;
            }
            let run = &tables[frame.id.run];
            frame.for_each_leg(tables, |leg| {
                if leg.is_measured() {
                    all.legs
                        .entry(((run.service, leg.name), leg.kind()))
                        .or_default()
                        .add(leg.to, leg.ns());
                }
            });
            for (visit, wait) in frame.waits() {
                let [times, waits] = all
                    .stages
                    .entry((by_name.then_some(&*run.name), visit.name, visit.domain))
                    .or_default();
                times.add(visit.start, visit.end.ns_since(visit.start));
                wait.into_iter().for_each(|wait| waits.add(visit.start, wait.ns));
            }
        })?;
        Ok(all)
    }
}

pub(super) fn is_sifted(tables: &Tables) -> bool {
    tables.source_ids().any(|source: SourceId| !tables[source].aggregates.is_empty())
}
