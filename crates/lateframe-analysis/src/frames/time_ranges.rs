//! The stretches of time that traces cover.

use crate::model::{
    Counter, FrameEvent, FrameStep, Marker, Place, PlainSpan, Sink, SourceId, Span, Summed, Tables,
    Time,
};

/// The length of the union of `intervals`, which are sorted in passing.
pub(crate) fn covered_ns(intervals: &mut [(Time, Time)]) -> u64 {
    intervals.sort_unstable();
    let mut covered_to = Time::MIN;
    let uncovered = intervals.iter().map(|&(start, end)| {
        let from = start.max(covered_to);
        covered_to = covered_to.max(end);
        end.ns_since(from)
    });
    uncovered.fold(0, u64::saturating_add)
}

/// As [`covered_ns`], where each interval is on the timeline of its source.
pub(crate) fn covered_apart_ns(
    intervals: impl Iterator<Item = (SourceId, Time, Time)>,
    tables: &Tables,
) -> u64 {
    let mut all: Vec<_> =
        intervals.map(|(source, from, to)| (tables[source].timeline, from, to)).collect();
    all.sort_unstable();
    let each = all.chunk_by(|a, b| a.0 == b.0).map(|same| {
        covered_ns(&mut same.iter().map(|&(_, from, to)| (from, to)).collect::<Vec<_>>())
    });
    each.fold(0, u64::saturating_add)
}

/// The first and last time of each source so far.
#[derive(Default)]
pub(crate) struct TimeRanges(Vec<(Time, Time)>);

impl TimeRanges {
    /// For each source, the earliest time on its timeline, from which reports and exports count.
    pub(crate) fn first_times(&self, tables: &Tables) -> Vec<Time> {
        let mut earliest = vec![Time::MAX; self.0.len()];
        for (source, id) in tables.sources.iter().zip(tables.source_ids()) {
            let (first, _) = self.of(id, tables);
            earliest[source.timeline.index()] = first.min(earliest[source.timeline.index()]);
        }
        let first_times = tables.sources.iter().map(|source| earliest[source.timeline.index()]);
        first_times.map(|time| if time == Time::MAX { Time(0) } else { time }).collect()
    }

    /// The time for which these sources have every track's events, within any last stretch that was asked for.
    pub(crate) fn duration_ns(
        &self,
        sources: impl Iterator<Item = SourceId>,
        tables: &Tables,
    ) -> u64 {
        let whole = |id: SourceId| {
            let (first, last) = self.of(id, tables);
            (id, first.max(tables[id].counted_from()), last.max(tables[id].until.unwrap_or(last)))
        };
        covered_apart_ns(sources.map(whole), tables)
    }

    pub(crate) fn of(&self, source: SourceId, tables: &Tables) -> (Time, Time) {
        let (first, last) = self.0[source.index()];
        tables[source].covered.map_or((first, last), |(from, to)| (first.min(from), last.max(to)))
    }

    fn cover(&mut self, first: Time, last: Time) {
        if let Some(range) = self.0.last_mut() {
            *range = (range.0.min(first), range.1.max(last));
        }
    }
}

impl Sink for TimeRanges {
    fn source(&mut self, _: SourceId) {
        self.0.push((Time::MAX, Time::MIN));
    }

    #[inline]
    fn span(&mut self, span: &Span) {
        self.cover(span.start, span.end);
    }

    fn plain_spans(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        self.summed_spans(place, origin, &Summed::of(spans));
    }

    #[inline]
    fn summed_spans(&mut self, _: Place, origin: Time, summed: &Summed) {
        if let Some((first, last)) = summed.times {
            self.cover(origin.after(first), origin.after(last));
        }
    }

    fn marker(&mut self, marker: &Marker) {
        self.cover(marker.time, marker.time);
    }

    fn counter(&mut self, counter: &Counter) {
        self.cover(counter.time, counter.time);
    }

    fn frame(&mut self, event: &FrameEvent) {
        match event.step {
            FrameStep::Begin { at, .. } | FrameStep::Due(at) => {
                self.cover(at.min(event.time), event.time)
            }
            // One that comes after its frame's end must change no figure.
            FrameStep::Milestone { .. } => {}
            _ => self.cover(event.time, event.time),
        }
    }
}
