//! What opening a trace shows to be wrong with it, or lost from it.

use std::io;
use std::ops::Range;
use std::path::Path;

use lateframe_core::format::{Mode, Totals};

use super::index::{Index, Summary};
use super::input::{Completion, Input};
use super::sifted::{Discarded, StatisticKey};
use crate::model::quoted;
use crate::model::schedule::{BoardName, Schedule};
use crate::model::units::{count, number, printable};
use crate::model::{Clock, SourceId, Statistic, Time};

/// What a board counted, which replaces the accounts of the trace that its recording was turned into.
#[derive(Default)]
pub(in crate::read) struct BoardAccounts {
    pub(in crate::read) events: u64,
    pub(in crate::read) discarded: u64,
    /// Dropped, overwritten and missing.
    pub(in crate::read) lost: [u64; 3],
    /// No chunk is known to have come after the last that was read.
    pub(in crate::read) is_complete: bool,
    pub(in crate::read) intact: bool,
    /// Its statistics have the spans whose ends were not kept.
    pub(in crate::read) has_all_spans: bool,
    pub(in crate::read) input_len: u64,
    pub(in crate::read) busy_ns: u64,
    /// With the text of each of its names.
    pub(in crate::read) schedule: Option<(Schedule, Vec<(BoardName, String)>)>,
    pub(in crate::read) whole_from: Option<Time>,
    pub(in crate::read) clock: Option<Clock>,
    pub(in crate::read) statistics: Vec<(StatisticKey, Statistic)>,
    pub(in crate::read) warnings: Vec<String>,
    /// For a remote domain, the trace that holds it and whose timeline it is on.
    pub(in crate::read) host: Option<SourceId>,
}

/// What is known of the file before any event is decoded.
pub(super) struct Condition {
    pub(super) totals: Option<Totals>,
    /// From the chunks' own counts, for when there are no totals.
    pub(super) dropped_at_least: u64,
    pub(super) closed: bool,
    pub(super) is_ring: bool,
    /// Each event that is not in the file was overwritten in a ring, or is in a `Lost` block.
    pub(super) knows_every_loss: bool,
    pub(super) is_cut_short: bool,
    pub(super) pool_error: u32,
    pub(super) intact: bool,
    pub(super) unknown_blocks: u64,
    pub(super) discarded: Discarded,
    pub(super) board: Option<BoardAccounts>,
    pub(super) warnings: Vec<String>,
}

impl Condition {
    pub(super) fn new(
        path: &Path,
        input: &Input,
        index: &mut Index,
        damage: Vec<Range<u64>>,
    ) -> Self {
        let summary = index.summary.take();
        let mut warnings = faults(input, index, summary.as_ref(), damage);
        let intact = warnings.is_empty();
        let name = quoted(path);
        warnings.extend(input.completion.map(|completion| match completion {
            Completion::StillRunning => {
                "the recording has not ended, so this is what it holds now".to_owned()
            }
            Completion::Killed => format!(
                "the recording was killed, and its last events were read from its pools; \
                 `lateframe recover {name}` moves them into the file"
            ),
        }));
        #[cfg(unix)]
        if let Some(newer) = Some(lateframe_pool::partial_path(path)).filter(|it| it.exists()) {
            warnings.push(format!("a newer recording is in {}", quoted(&newer)));
        }
        let streams = index.recorders.values().flat_map(|recorder| recorder.streams.values());
        let losses = index.recorders.values().flat_map(|recorder| recorder.losses.values());
        let placed = losses.fold(0, |sum, loss| loss.0.saturating_add(sum));
        let is_known = |it: Totals| it.over_cap == 0 && it.unwritten == 0 && it.dropped <= placed;
        Self {
            knows_every_loss: intact && summary.as_ref().is_some_and(|it| is_known(it.totals)),
            is_cut_short: index.is_cut_short,
            pool_error: index.pool_error,
            closed: summary.as_ref().is_some_and(|summary| summary.closed),
            totals: summary.map(|summary| summary.totals),
            dropped_at_least: streams.fold(0, |sum, stream| stream.dropped.saturating_add(sum)),
            is_ring: index.mode == Some(Mode::RING),
            intact,
            board: None,
            unknown_blocks: index.unknown_blocks,
            discarded: index.sifted.discarded.unwrap_or_default(),
            warnings,
        }
    }
}

fn faults(
    input: &Input,
    index: &Index,
    summary: Option<&Summary>,
    mut damage: Vec<Range<u64>>,
) -> Vec<String> {
    let mut faults = Vec::new();
    match summary {
        None => {
            let whole = damage.pop_if(|range| range.end == input.len());
            let whole = whole.map_or(input.len(), |range| range.start);
            faults.push(format!(
                "the file is cut off or damaged after byte {}; what came after is gone, \
                 with the count of lost events",
                number(whole)
            ));
        }
        Some(summary) if !summary.closed => {
            let why = input
                .pool_error
                .as_ref()
                .map_or("they are not on this machine".into(), io::Error::to_string);
            faults.push(format!(
                "the recording was never closed, so its last events are only in its pools, \
                 in {} ({why}); run `lateframe recover` on the file where it was recorded",
                printable(&index.pools)
            ));
        }
        Some(summary) => {
            damage.retain(|range| range.start < summary.range.start);
            if summary.range.end < input.len() {
                let extra = count(input.len() - summary.range.end, "byte");
                faults.push(format!("ignored {extra} after the end of the trace"));
            }
        }
    }
    if let Some(first) = damage.first() {
        faults.push(format!(
            "the file is damaged: skipped {} in {}, first at byte {}",
            count(damage.iter().map(|range| range.end - range.start).sum(), "byte"),
            count(damage.len() as u64, "place"),
            number(first.start)
        ));
    } else if let Some(summary) = summary.filter(|summary| summary.offset != summary.range.start) {
        faults.push(format!(
            "the file is damaged: it should have {} before its end, and has {}",
            count(summary.offset, "byte"),
            number(summary.range.start)
        ));
    }
    faults
}
