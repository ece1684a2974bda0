//! Says which tracks lost events and when, in a bounded number of rows.

use std::cmp::Reverse;

use crate::frames::TimeRanges;
use crate::model::{Health, Loss, LossCounts, LossKind, LossRow, SourceId, Tables, Time};

/// The most tracks of a source that get rows of their own, and the most rows for each.
#[derive(Clone, Copy)]
pub(crate) struct LossDetail {
    tracks: usize,
    periods: usize,
}

impl LossDetail {
    pub(crate) const REPORT: Self = Self { tracks: 100, periods: 4 };
    pub(crate) const TIMELINE: Self = Self { tracks: 1000, periods: 100 };
}

/// Every lost event is in exactly one row. Times count from each source's origin.
pub(crate) fn loss_rows(
    health: &Health,
    ranges: &TimeRanges,
    detail: LossDetail,
    tables: &Tables,
) -> Vec<LossRow> {
    let (first_times, mut rows) = (ranges.first_times(tables), Vec::new());
    for (source, counts) in tables.source_ids().zip(&health.by_source) {
        let since = |time: Time| time.ns_since(first_times[source.index()]);
        let row = |kind, events, from: Option<Time>, to: Option<Time>| LossRow {
            kind,
            events,
            trace: tables[source].label.clone(),
            track: None,
            domain: None,
            pid: None,
            from_ns: from.map(since),
            to_ns: to.map(since),
            source,
            track_id: None,
        };
        let dropped =
            |it: &Loss| row(LossKind::Dropped, Some(it.events), Some(it.from), Some(it.to));
        let mut by_track: Vec<_> =
            tables[source].losses.chunk_by(|a, b| a.track == b.track).collect();
        // Devices are few, and a flood on many threads must not push them out.
        by_track.sort_by_cached_key(|it| {
            (tables[it[0].track].thread.is_some(), Reverse(Loss::events_in(it.iter())))
        });
        let others = by_track.split_off(by_track.len().min(detail.tracks));
        for loss in by_track.into_iter().flat_map(|it| periods(it, detail.periods)) {
            let track = &tables[loss.track];
            rows.push(LossRow {
                track: Some(track.name.clone()),
                domain: Some(tables[track.domain].into()),
                pid: track.process().map(|process| tables[process].pid),
                track_id: Some(loss.track),
                ..dropped(&loss)
            });
        }
        let others = others.into_iter().flatten().copied().reduce(joined);
        rows.extend(
            others.map(|it| LossRow { track: Some("(other tracks)".into()), ..dropped(&it) }),
        );
        let unplaced = of_no_track(source, counts, ranges, tables);
        rows.extend(unplaced.map(|(kind, events, from, to)| row(kind, events, from, to)));
    }
    rows
}

/// Each with its count, and the times from and to which it lasted, where those are known.
fn of_no_track(
    source: SourceId,
    counts: &LossCounts,
    ranges: &TimeRanges,
    tables: &Tables,
) -> impl Iterator<Item = (LossKind, Option<u64>, Option<Time>, Option<Time>)> {
    let known = |time: Time| (time > Time::MIN).then_some(time);
    let (last, whole_from) = (known(ranges.of(source, tables).1), known(tables[source].whole_from));
    let unplaced = counts.dropped.saturating_sub(Loss::events_in(&tables[source].losses));
    let counted = [
        (LossKind::Dropped, Some(unplaced), None, None),
        (LossKind::Overwritten, Some(counts.overwritten), None, whole_from),
        (LossKind::Unwritten, Some(counts.unwritten), last, None),
        (LossKind::Missing, Some(counts.missing), None, None),
    ];
    // A damaged file that still has its summary has counted what is missing.
    let is_truncated = counts.is_incomplete && !counts.has_total;
    let truncated = is_truncated.then_some((LossKind::Truncated, None, last, None));
    counted.into_iter().filter(|it| it.1 > Some(0)).chain(truncated)
}

fn joined(a: Loss, b: Loss) -> Loss {
    Loss {
        events: a.events.saturating_add(b.events),
        from: a.from.min(b.from),
        to: a.to.max(b.to),
        ..a
    }
}

/// Joins one track's losses, which are in order, across all but the longest breaks between them.
fn periods(losses: &[Loss], most: usize) -> Vec<Loss> {
    let length = |at: usize| losses[at].from.ns_since(losses[at - 1].to);
    let mut breaks: Vec<_> = (1..losses.len()).filter(|&at| length(at) > 0).collect();
    breaks.sort_by_key(|&at| Reverse(length(at)));
    breaks.truncate(most - 1);
    breaks.extend([0, losses.len()]);
    breaks.sort_unstable();
    breaks.windows(2).filter_map(|it| losses[it[0]..it[1]].iter().copied().reduce(joined)).collect()
}
