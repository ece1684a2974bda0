//! Squares what was read with the recording's own accounts, and words what is amiss.

use std::collections::BTreeMap;
use std::io;

use lateframe_core::format::RecorderId;

use super::condition::BoardAccounts;
use super::source::{Recorder, Source};
use crate::model::units::{printable, tally_warnings};
use crate::model::{Cost, Health, NameId, Tables};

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
    pub(super) future_kernels: u64,
    pub(super) early_kernels: u64,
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
            tally.early_kernels,
            "kernel invocation",
            "left out, for being stamped before the recording began, or far too long ago; give times in nanoseconds on CLOCK_MONOTONIC",
        ),
        (
            tally.future_kernels,
            "kernel invocation",
            "left out, for being stamped in the future; give times in nanoseconds on CLOCK_MONOTONIC, once the kernel has ended",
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
        ..Cost::default()
    })
}
