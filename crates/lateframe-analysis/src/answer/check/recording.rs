//! What the recording as a whole may have missed, and the limits on its health.

use super::bounds::{self, Judgement, Unseen};
use crate::figures::OpenTimes;
use crate::model::Loss;
use crate::model::budget::Figure;
use crate::model::units::{count, number};
use crate::model::{Health, LossCounts, Source, Tables, Time};

/// Each lost event hides at most one frame or span.
pub(super) struct Missed {
    /// What no count of lost events takes in.
    uncounted: Vec<Unseen>,
    pub(super) spans: Vec<Unseen>,
    /// Without the events that cannot have been a frame's begin or end.
    pub(super) frames: Vec<Unseen>,
    lost_events: u64,
}

impl Missed {
    pub(super) fn new(health: &Health, open: &OpenTimes, tables: &Tables) -> Self {
        // What was lost before the last stretch that the caller asked for hides nothing in it.
        let recent = |(source, counts): (&Source, &LossCounts)| {
            let earlier = Loss::events_in(source.losses.iter().filter(|it| it.to < source.since));
            let is_ring_whole = source.whole_from > Time::MIN && source.whole_from <= source.since;
            LossCounts {
                dropped: counts.dropped.saturating_sub(earlier),
                overwritten: if is_ring_whole { 0 } else { counts.overwritten },
                ..*counts
            }
        };
        let sum = |of: fn(&LossCounts) -> u64| {
            let each = tables.sources.iter().zip(&health.by_source).map(recent);
            each.map(|it| of(&it)).fold(0, u64::saturating_add)
        };
        let processes = count(health.unrecorded_processes, "process");
        let uncounted = [
            (
                health.by_source.iter().any(|it| it.is_incomplete),
                "the trace is cut off, damaged or was never closed, so it does not say what it lost",
            ),
            (health.unrecorded_processes > 0, &format!("{processes} could not be recorded")),
            (health.cut_short, "the recording was cut short while a process was still recording"),
        ];
        let uncounted: Vec<_> =
            uncounted.into_iter().filter(|it| it.0).map(|it| Unseen::any_number(it.1)).collect();

        let kinds = [
            (sum(|it| it.dropped), "dropped"),
            (sum(|it| it.overwritten), "overwritten in the ring"),
            (sum(|it| it.unwritten), "never written to the file"),
            (sum(|it| it.missing), "missing from the file"),
        ];
        let lost_events = kinds.iter().map(|it| it.0).fold(0, u64::saturating_add);
        let kinds =
            kinds.iter().filter(|it| it.0 > 0).map(|it| format!("{} {}", number(it.0), it.1));
        let reason = format!("events were lost ({})", kinds.collect::<Vec<_>>().join(", "));
        let with_lost = |lost: u64, unwatched: u64| {
            let unwatched = Unseen::counted(unwatched, |_| {
                "a process died with work open while nothing was watching it, so the trace does not say when".into()
            });
            let lost = Unseen::counted(lost, |_| reason.clone());
            uncounted.iter().cloned().chain(lost).chain(unwatched).collect()
        };
        let losses = tables
            .sources
            .iter()
            .flat_map(|source| source.losses.iter().filter(|it| it.to >= source.since));
        let on_devices = Loss::events_in(losses.filter(|loss| tables[loss.track].thread.is_none()));
        let of_no_frame = on_devices.saturating_add(sum(|it| it.too_deep));
        Self {
            spans: with_lost(lost_events, open.unwatched_spans + open.unwatched_frames),
            frames: with_lost(lost_events.saturating_sub(of_no_frame), open.unwatched_frames),
            uncounted,
            lost_events,
        }
    }

    pub(super) fn judge_health(&self, figure: Figure, most: u64, health: &Health) -> Judgement {
        if figure == Figure::UnfinishedSpans {
            return bounds::at_most(health.unfinished_spans, most, &self.spans);
        }
        let mut unseen = self.uncounted.clone();
        if unseen.is_empty() && health.lost_events.is_none() {
            unseen.push(Unseen::any_number(&health.notes.join("; ")));
        }
        bounds::at_most(self.lost_events, most, &unseen)
    }
}
