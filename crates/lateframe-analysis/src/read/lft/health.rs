//! Squares what was read with the recording's own accounts, and words what is amiss.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;

use lateframe_core::format::{Mode, RecorderId, Totals};

use super::index::{Index, Summary};
use super::input::{Completion, Input};
use super::sifted::{Discarded, StatisticKey};
use super::{Recorder, Source};
use crate::model::quoted;
use crate::model::units::{count, number, printable, tally_warnings};
use crate::model::{Clock, Cost, Health, NameId, SourceId, Statistic, Tables, Time};

/// What decoding counts.
#[derive(Default)]
pub(super) struct Tally {
    events: u64,
    cost_ps: u128,
    pub(super) unfinished_spans: u64,
    pub(super) surplus_ends: u64,
    pub(super) malformed_chunks: u64,
    pub(super) unknown_records: u64,
    pub(super) unknown_runs: bool,
    pub(super) backward_kernels: u64,
    pub(super) distant_kernels: u64,
    pub(super) non_finite_counters: u64,
    pub(super) has_framed_launches: bool,
    /// Device work that was launched outside any stage: before any was inside one, and after.
    pub(super) stray_launches: [u64; 2],
    /// Events that something dropped before they reached a recorder.
    pub(super) missed: BTreeMap<(NameId, RecorderId), u64>,
}

impl Tally {
    pub(super) fn add_events(&mut self, recorder: &Recorder, span_events: u64, other_events: u64) {
        self.events += span_events + other_events;
        if let Some(about) = &recorder.about {
            self.cost_ps += u128::from(span_events) * u128::from(about.span_event_ps)
                + u128::from(other_events) * u128::from(about.other_event_ps);
        }
    }

    /// A span's counter is read at both of its ends.
    pub(super) fn add_reading(&mut self, read_ps: u64, is_of_span: bool) {
        self.cost_ps += u128::from(read_ps) << u32::from(is_of_span);
    }

    pub(super) fn add_usage(&mut self, recorder: &Recorder) {
        self.cost_ps += recorder.about.as_ref().map_or(0, |about| u128::from(about.usage_ps));
    }
}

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
    pub(in crate::read) whole_from: Option<Time>,
    pub(in crate::read) clock: Option<Clock>,
    pub(in crate::read) statistics: Vec<(StatisticKey, Statistic)>,
    pub(in crate::read) warnings: Vec<String>,
    /// For a remote domain, the trace that holds it and whose timeline it is on.
    pub(in crate::read) host: Option<SourceId>,
}

impl BoardAccounts {
    fn assess(&self, tally: &Tally) -> Health {
        let [dropped, overwritten, missing] = self.lost;
        let unfinished_spans = if self.has_all_spans { 0 } else { tally.unfinished_spans };
        let counted = tally_warnings([
            (unfinished_spans, "span", "left out of the statistics, having no end"),
            (tally.unknown_records, "item", "skipped, being from a newer release of lateframe"),
        ]);
        let unknown_runs =
            tally.unknown_runs.then(|| "some frames are of a run whose name is missing".into());
        Health {
            events: self.events,
            discarded_events: self.discarded,
            lost_events: self
                .is_complete
                .then(|| dropped.saturating_add(overwritten).saturating_add(missing)),
            dropped_events: Some(dropped),
            overwritten_events: Some(overwritten),
            unwritten_events: Some(0),
            missing_events: Some(missing),
            unfinished_spans,
            intact: self.intact,
            trace_bytes: Some(self.input_len),
            clocks: self.clock.iter().cloned().collect(),
            warnings: self.warnings.iter().cloned().chain(counted).chain(unknown_runs).collect(),
            // It adds nothing to its host's, which an unknown one would hide.
            cost: self.host.map(|_| Cost { drain_cpu_ns: Some(0), ..Cost::default() }),
            notes: vec![match self.host {
                Some(_) => {
                    "The cost of recording is the host's, and is not measured on a remote domain"
                }
                None => "The cost of recording is not measured on a board",
            }],
            ..Health::default()
        }
    }
}

/// What is known of the file before any event is decoded.
pub(super) struct Condition {
    totals: Option<Totals>,
    /// From the chunks' own counts, for when there are no totals.
    dropped_at_least: u64,
    closed: bool,
    pub(super) is_ring: bool,
    /// Each event that is not in the file was overwritten in a ring, or is in a `Lost` block.
    pub(super) knows_every_loss: bool,
    is_cut_short: bool,
    pool_error: u32,
    intact: bool,
    unknown_blocks: u64,
    discarded: Discarded,
    pub(super) board: Option<BoardAccounts>,
    warnings: Vec<String>,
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

pub(super) fn assess(source: &Source, tally: &Tally, tables: &Tables) -> Health {
    let (condition, discarded) = (&source.condition, source.condition.discarded);
    if let Some(board) = &condition.board {
        return board.assess(tally);
    }
    let mut health = Health {
        events: tally.events,
        discarded_events: discarded.events,
        unfinished_spans: tally.unfinished_spans.saturating_add(discarded.unfinished_spans),
        surplus_ends: tally.surplus_ends,
        intact: condition.intact && tally.malformed_chunks == 0,
        trace_bytes: Some(source.input.len()),
        clocks: source.clocks.iter().map(|clock| clock.describe()).collect(),
        cost: cost(source, tally),
        warnings: condition.warnings.clone(),
        ..Health::default()
    };
    let totals = condition.totals.unwrap_or_default();
    (health.too_deep_events, health.pauses) = (totals.too_deep, totals.pauses);
    (health.unrecorded_processes, health.cut_short) =
        (totals.unrecorded_processes, condition.is_cut_short);
    health.overflowed_names = totals.overflowed_names;
    if condition.totals.is_some() {
        let absent = totals.committed.saturating_sub(tally.events).saturating_sub(discarded.events);
        let unwritten = totals.over_cap.saturating_add(totals.unwritten).min(absent);
        // In a ring that is damaged too, the two causes cannot be told apart.
        let overwritten = if condition.is_ring && health.intact { absent - unwritten } else { 0 };
        // A recording that was never closed went on after its last summary.
        health.lost_events = condition.closed.then_some(absent.saturating_add(totals.dropped));
        health.dropped_events = Some(totals.dropped);
        health.unwritten_events = Some(unwritten);
        health.overwritten_events = Some(overwritten);
        health.missing_events = Some(absent - unwritten - overwritten);
        health.surplus_ends = health.surplus_ends.saturating_add(totals.unmatched_ends);
    }
    let no_room = totals.dropped.saturating_sub(totals.too_deep).max(match condition.totals {
        Some(_) => 0,
        None => condition.dropped_at_least,
    });
    let write_error = io::Error::from_raw_os_error(totals.write_error as i32);
    let no_pool = match condition.pool_error {
        0 => "not recorded, since no pool could be made".into(),
        #[cfg(unix)]
        lateframe_pool::TOO_MANY_POOLS => {
            "not recorded, since too many were recording at once".into()
        }
        error => {
            let cause = io::Error::from_raw_os_error(error as i32);
            format!("not recorded, since no pool could be made: {cause}")
        }
    };
    let unknown = tally.unknown_records + condition.unknown_blocks;
    let counted = [
        (no_room, "event", "dropped because a pool was full; raise --pool-size, or record less"),
        (totals.too_deep, "event", "dropped because spans were nested more than 128 deep"),
        (totals.over_cap, "event", "left out because the file reached its size limit"),
        (totals.unwritten, "event", &format!("left out because writing failed: {write_error}")),
        (health.overwritten_events.unwrap_or(0), "event", "overwritten by newer ones in the ring"),
        (health.missing_events.unwrap_or(0), "event", "recorded but not found in the file"),
        (totals.unrecorded_processes, "process", &no_pool),
        (tally.malformed_chunks, "chunk", "read only up to a malformed record"),
        (unknown, "item", "skipped, being from a newer release of lateframe"),
        (
            totals.overflowed_names,
            "time",
            "a definition found no room in its pool: \"(too many names)\"; raise --pool-size",
        ),
        (health.unfinished_spans, "span", "left out of the statistics, having no end"),
        (health.surplus_ends, "end", "ignored, having no begin"),
        (tally.backward_kernels, "kernel invocation", "left out, for ending before starting"),
        (
            tally.distant_kernels,
            "kernel invocation",
            "over 10 minutes from when recorded; give times on CLOCK_MONOTONIC",
        ),
        (
            tally.stray_launches[1],
            "kernel invocation",
            "of no frame, being launched outside any stage",
        ),
        (tally.non_finite_counters, "counter value", "left out, not being finite"),
        (totals.pauses, "pause", "in the recording, which throughput and utilisation include"),
    ];
    health.warnings.extend(tally_warnings(counted));
    for (&(dropper, _), &total) in &tally.missed {
        let fate = format!("dropped by {}, and never recorded", printable(&tables[dropper]));
        health.warnings.extend(tally_warnings([(total, "event", &*fate)]));
        for sum in [&mut health.lost_events, &mut health.dropped_events] {
            *sum = sum.map(|sum| sum.saturating_add(total));
        }
    }
    let flagged = [
        (
            tally.stray_launches[0] > 0 && !tally.has_framed_launches && !source.runs.is_empty(),
            "no device work belongs to a frame, since none was launched inside a stage",
        ),
        (
            condition.is_cut_short,
            "the recording was cut short: a process was still recording at its end",
        ),
        (tally.unknown_runs, "some frames are of a run that this trace does not define"),
        (
            source.clocks.iter().any(|clock| clock.was_reset),
            "the clock was reset, so later times are wrong",
        ),
        (health.cost.is_none(), "the cost of recording is unknown, since no recorder gave it"),
    ];
    health.warnings.extend(flagged.into_iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned()));
    health
}

fn cost(source: &Source, tally: &Tally) -> Option<Cost> {
    let recorders = || source.recorders.iter().filter_map(|recorder| recorder.about.as_ref());
    let discarded = source.condition.discarded;
    Some(Cost {
        span_ns: recorders().map(|about| about.span_event_ps).max()? as f64 * 2.0 / 1000.0,
        events_ns: (tally.cost_ps / 1000 + u128::from(discarded.events_cost_ns))
            .try_into()
            .unwrap_or(u64::MAX),
        setup_ns: recorders()
            .fold(discarded.setup_ns, |sum, about| about.setup_ns.saturating_add(sum)),
        drain_cpu_ns: source.condition.totals.map(|totals| totals.drain_cpu_ns),
    })
}
