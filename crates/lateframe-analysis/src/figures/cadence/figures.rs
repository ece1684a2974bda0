//! The figures of cadence, as plain data. `docs/cadence.md` describes each field.

use serde::Serialize;

use crate::figures::{Distribution, Summary, wall_clock_time};
use crate::frames::{Hole, HoleKind, Interval};
use crate::model::{CauseRow, FrameId, Kind, Reason, RunId, Tables, Time};

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Intervals {
    pub(crate) count: Option<u64>,
    #[serde(flatten)]
    pub(crate) time: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unavailable: Option<&'static str>,
    #[serde(skip)]
    pub(crate) all: Distribution,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Cadence {
    pub(crate) period_ns: Option<u64>,
    pub(crate) freezes: Option<u64>,
    pub(crate) late_wake_ups: Option<u64>,
    pub(crate) skipped_periods: Option<u64>,
    pub(crate) missing_ids: Option<u64>,
    pub(crate) unjudged: u64,
    #[serde(skip)]
    pub(crate) id_jumps: u64,
    /// How long its process went on after its last frame began, where that is as long as a freeze.
    pub(crate) silence_ns: Option<u64>,
    /// Why those of the counts that are `None` are so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unavailable: Option<&'static str>,
}

impl Cadence {
    /// Each count is the sum over the runs that have it.
    pub(super) fn of_all<'a>(runs: impl Iterator<Item = &'a Self>) -> Self {
        let sum =
            |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        let both = |a: Self, b: Self| {
            let missing_ids = sum(a.missing_ids, b.missing_ids);
            let told = if a.freezes.is_some() { a } else { b };
            Self {
                period_ns: None,
                freezes: sum(a.freezes, b.freezes),
                late_wake_ups: sum(a.late_wake_ups, b.late_wake_ups),
                skipped_periods: sum(a.skipped_periods, b.skipped_periods),
                missing_ids,
                unjudged: a.unjudged.saturating_add(b.unjudged),
                id_jumps: a.id_jumps.saturating_add(b.id_jumps),
                silence_ns: a.silence_ns.max(b.silence_ns),
                unavailable: told.unavailable.filter(|_| missing_ids.is_none()),
            }
        };
        runs.copied().reduce(both).unwrap_or_default()
    }

    /// Each with its name in JSON and in a budget, and its noun.
    pub(crate) fn counts(&self) -> [(&'static str, &'static str, Option<u64>); 4] {
        [
            ("freezes", "freeze", self.freezes),
            ("late_wake_ups", "late wake-up", self.late_wake_ups),
            ("skipped_periods", "skipped period", self.skipped_periods),
            ("missing_ids", "missing id", self.missing_ids),
        ]
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct HoleRow {
    pub(crate) run: String,
    pub(crate) instance: u32,
    /// Those of the frames after it and before it.
    pub(crate) id: u64,
    pub(crate) last_id: u64,
    pub(crate) start_ns: u64,
    pub(crate) time: Option<String>,
    pub(crate) ns: u64,
    pub(crate) period_ns: u64,
    pub(crate) kind: HoleKind,
    pub(crate) freeze: bool,
    pub(crate) skipped_periods: u64,
    pub(crate) missing_ids: Option<u64>,
    #[serde(serialize_with = "serialize_cause")]
    pub(crate) cause: Option<CauseRow>,
    #[serde(skip)]
    pub(crate) frame: FrameId,
    #[serde(skip)]
    pub(crate) hole: Hole,
}

/// Without a row's counts of frames.
fn serialize_cause<S: serde::Serializer>(
    row: &Option<CauseRow>,
    out: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Cause<'a> {
        kind: Option<Kind>,
        name: &'a str,
        stage: Option<&'a str>,
        reason: Option<Reason>,
        subject: Option<&'a str>,
    }
    let cause = row.as_ref().map(|row| Cause {
        kind: row.kind,
        name: &row.name,
        stage: row.stage.as_deref(),
        reason: row.reason,
        subject: row.subject.as_deref(),
    });
    cause.serialize(out)
}

impl HoleRow {
    pub(super) fn new(run: RunId, hole: Hole, first_times: &[Time], tables: &Tables) -> Self {
        let Interval { last, next, .. } = hole.interval;
        Self {
            run: tables[run].name.clone(),
            instance: tables[run].instance,
            id: next.id,
            last_id: last.id,
            start_ns: last.begin.ns_since(first_times[tables[run].source.index()]),
            time: wall_clock_time(run, last.begin, tables),
            ns: hole.ns(),
            period_ns: hole.pace.period_ns,
            kind: hole.kind(),
            freeze: hole.is_freeze(),
            skipped_periods: hole.skipped_periods(),
            missing_ids: hole.missing_ids(),
            cause: None,
            frame: FrameId { run, id: next.id },
            hole,
        }
    }

    /// The times to keep so that it is found and explained again, as far as they have not been discarded.
    pub(crate) fn context(&self, tables: &Tables) -> Option<(Time, Time)> {
        let ((from, to), Interval { last, next, .. }) = (self.hole.context(), self.hole.interval);
        let Some(kept) = &tables.source_of(self.frame.run).kept else { return Some((from, to)) };
        let &(start, end) = kept.reaching(next.woke).filter(|it| it.0 <= last.begin)?;
        Some((from.max(start), to.min(end)))
    }

    /// The id and the begin of the frame whose window shows the cause.
    pub(crate) fn subject(&self) -> (FrameId, Time) {
        let Interval { last, next, .. } = self.hole.interval;
        let own = if self.kind == HoleKind::Overrun { last } else { next };
        (FrameId { id: own.id, ..self.frame }, own.begin)
    }
}
