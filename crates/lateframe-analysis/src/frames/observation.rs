//! Until when a span or a frame that has no end is known to have been open.
//!
//! A thread that hangs records nothing, so its last event says little. What has no end was open for
//! as long as its process was observed, unless the end may be among what the trace lost.

use super::time_ranges::TimeRanges;
use crate::model::{
    DomainId, Health, Loss, LossCounts, NameId, RunId, Shape, SourceId, Span, Tables, Time, TrackId,
};

/// A span that has no end in the trace.
#[derive(Clone, Copy)]
pub(crate) struct OpenSpan {
    pub(crate) track: TrackId,
    pub(crate) domain: DomainId,
    pub(crate) name: NameId,
    pub(crate) start: Time,
    /// The last event on its track.
    last_event: Time,
    is_end_lost: bool,
}

impl OpenSpan {
    pub(crate) fn of(span: &Span) -> Option<Self> {
        let Span { track, domain, name, start, end: last_event, shape, .. } = *span;
        let is_end_lost = shape == Shape::EndLost;
        (!span.is_finished()).then_some(Self {
            track,
            domain,
            name,
            start,
            last_event,
            is_end_lost,
        })
    }
}

#[derive(Clone)]
struct SourceObservation {
    last_event: Time,
    /// No span's end can have been lost.
    has_span_ends: bool,
    /// The format loses nothing that it knows of, so a span with no end never had one.
    is_uncounted: bool,
    /// The end of a frame that began before this time may have been lost.
    has_frame_ends_from: Time,
}

#[derive(Clone)]
pub(crate) struct Observation {
    sources: Vec<SourceObservation>,
    /// By track, as [`Tables::ends`] has them.
    ends: Vec<Option<Time>>,
    /// That of the worst clock that is aligned. No frame crosses between the others.
    pub(crate) clock_error_ns: u64,
}

/// Whether the source may have lost a frame's events at a time that it does not give.
pub(crate) fn has_unplaced_losses(source: SourceId, counts: &LossCounts, tables: &Tables) -> bool {
    let (source, has_drops) = (&tables[source], counts.dropped > counts.too_deep);
    counts.is_incomplete
        || [counts.unwritten, counts.missing, counts.unrecorded_processes] != [0; 3]
        || has_drops && counts.dropped > Loss::events_in(&source.losses)
        || counts.overwritten > 0 && source.whole_from == Time::MIN
}

/// The time after which the source has every frame's end that was recorded.
fn frame_ends_from(id: SourceId, counts: &LossCounts, tables: &Tables) -> Time {
    let (source, has_drops) = (&tables[id], counts.dropped > counts.too_deep);
    if has_unplaced_losses(id, counts, tables) || counts.pauses > 0 && source.paused_until.is_none()
    {
        return Time::MAX;
    }
    let on_threads =
        source.losses.iter().filter(|it| has_drops && tables[it.track].thread.is_some());
    on_threads.map(|loss| loss.to).chain(source.paused_until).fold(source.whole_from, Time::max)
}

impl Observation {
    pub(crate) fn new(health: &Health, ranges: &TimeRanges, tables: &Tables) -> Self {
        // A frame may end in any source of its timeline.
        let mut by_timeline = vec![Time::MIN; tables.sources.len()];
        let sources = || tables.source_ids().zip(&health.by_source);
        for (id, counts) in sources() {
            let from = &mut by_timeline[tables[id].timeline.index()];
            *from = frame_ends_from(id, counts, tables).max(*from);
        }
        let source = |(id, counts): (SourceId, &LossCounts)| {
            // A board that keeps only its worst frames discards ends without a trace.
            let discards_ends = tables[id].keeps_worst_frames();
            let has_span_ends = !counts.is_incomplete
                && !discards_ends
                && counts.dropped <= counts.too_deep
                && [counts.unwritten, counts.missing] == [0; 2];
            SourceObservation {
                last_event: ranges.of(id, tables).1,
                has_span_ends,
                is_uncounted: counts.is_uncounted,
                has_frame_ends_from: match discards_ends {
                    true => Time::MAX,
                    false => by_timeline[tables[id].timeline.index()],
                },
            }
        };
        let tracks = (0..tables.tracks.len() as u32).map(TrackId);
        Self {
            clock_error_ns: health.clocks.iter().filter_map(|it| it.error_ns).max().unwrap_or(0),
            sources: sources().map(source).collect(),
            ends: tracks.map(|track| tables.ends.get(&track).copied()).collect(),
        }
    }

    /// The same, with times that count from each source's origin.
    pub(crate) fn counted_from(mut self, first_times: &[Time], tables: &Tables) -> Self {
        let shift = |time: &mut Time, origin: Time| time.0 = time.0.saturating_sub(origin.0);
        for (source, &origin) in self.sources.iter_mut().zip(first_times) {
            shift(&mut source.last_event, origin);
            shift(&mut source.has_frame_ends_from, origin);
        }
        for (end, track) in self.ends.iter_mut().zip(&tables.tracks) {
            end.iter_mut().for_each(|end| shift(end, first_times[track.source.index()]));
        }
        self
    }

    /// `None` for a span that did end, at a time that is lost.
    pub(crate) fn span_open_until(&self, span: &OpenSpan, tables: &Tables) -> Option<Time> {
        let source = &self.sources[tables[span.track].source.index()];
        let never_ended = !span.is_end_lost || source.is_uncounted && source.has_span_ends;
        let end = self.ends[span.track.index()];
        let end = end.or(source.has_span_ends.then_some(source.last_event));
        never_ended.then(|| end.map_or(span.last_event, |end| end.max(span.last_event)))
    }

    /// When the process of `track`, which begins frames of `run`, was last known to be running.
    pub(crate) fn running_until(
        &self,
        run: RunId,
        track: Option<TrackId>,
        tables: &Tables,
    ) -> Option<Time> {
        self.frame_open_until(run, Time::MAX, track.into_iter(), tables)
    }

    /// For a frame that `tracks` began or worked on. `None` if its end may have been lost.
    pub(super) fn frame_open_until(
        &self,
        run: RunId,
        begin: Time,
        tracks: impl Iterator<Item = TrackId> + Clone,
        tables: &Tables,
    ) -> Option<Time> {
        let own = &self.sources[tables[run].source.index()];
        let of_track = |track: TrackId| self.sources[tables[track].source.index()].last_event;
        let last_event = || tracks.clone().map(of_track).max().unwrap_or(own.last_event);
        let end = tracks.clone().filter_map(|track| self.ends[track.index()]).max();
        (begin >= own.has_frame_ends_from).then(|| end.unwrap_or_else(last_event))
    }
}
