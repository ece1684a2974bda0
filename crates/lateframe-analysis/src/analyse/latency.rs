//! Counts frames and sums up their latency, for all runs together and for each.

use std::collections::BTreeMap;

use serde::Serialize;

use super::distribution::Summary;
use super::frames::{Frame, Outcome};
use crate::model::{NameId, RunId, Tables, Time};

/// `docs/report.md` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct Frames {
    pub(crate) count: u64,
    pub(crate) late: Option<u64>,
    pub(crate) dropped: u64,
    pub(crate) unfinished: u64,
    pub(crate) unmeasured: u64,
    pub(crate) deadline_ns: Option<u64>,
    pub(crate) throughput_hz: Option<f64>,
    pub(crate) latency: Summary,
    pub(crate) warmup: WarmupFrames,
    pub(crate) drop_reasons: Vec<DropReason>,
}

#[derive(Debug, Serialize)]
pub(crate) struct WarmupFrames {
    pub(crate) count: u64,
    pub(crate) dropped: u64,
    pub(crate) latency: Summary,
}

#[derive(Debug, Serialize)]
pub(crate) struct DropReason {
    pub(crate) reason: String,
    pub(crate) count: u64,
}

#[derive(Debug, Serialize)]
pub(crate) struct RunFrames {
    pub(crate) name: String,
    pub(crate) instance: u32,
    #[serde(flatten)]
    pub(crate) frames: Frames,
}

#[derive(Default)]
struct Tally {
    latencies: Vec<u64>,
    warmup_latencies: Vec<u64>,
    warmup_dropped: u64,
    late: Option<u64>,
    dropped: BTreeMap<Option<NameId>, u64>,
    unfinished: u64,
    unmeasured: u64,
    /// The first and last finish.
    finishes: Option<(Time, Time)>,
}

impl Tally {
    fn add(&mut self, frame: &Frame, deadline_ns: Option<u64>) {
        let is_late = frame.latency_ns().zip(deadline_ns).is_some_and(|(took, limit)| took > limit);
        if deadline_ns.is_some() {
            *self.late.get_or_insert(0) += u64::from(is_late && !frame.is_warmup);
        }
        match (frame.outcome, frame.latency_ns()) {
            (_, Some(latency)) if frame.is_warmup => self.warmup_latencies.push(latency),
            (Outcome::Finished(end), Some(latency)) => {
                self.latencies.push(latency);
                let (first, last) = self.finishes.unwrap_or((end, end));
                self.finishes = Some((first.min(end), last.max(end)));
            }
            (Outcome::Dropped(..), _) if frame.is_warmup => self.warmup_dropped += 1,
            (Outcome::Dropped(_, reason), _) => *self.dropped.entry(reason).or_default() += 1,
            (Outcome::Unfinished, _) if frame.begin.is_some() => self.unfinished += 1,
            _ => self.unmeasured += 1,
        }
    }

    fn finish(mut self, deadline_ns: Option<u64>, tables: &Tables) -> Frames {
        let count = self.latencies.len() as u64;
        let window_ns =
            self.finishes.map(|(first, last)| last.ns_since(first)).filter(|&ns| ns > 0);
        let reasons = self.dropped.iter().map(|(reason, &count)| DropReason {
            reason: reason.map_or("", |reason| &tables[reason]).into(),
            count,
        });
        let mut drop_reasons: Vec<_> = reasons.collect();
        drop_reasons.sort_by_key(|reason| std::cmp::Reverse(reason.count));
        Frames {
            count,
            late: self.late.or((count == 0).then_some(0)),
            dropped: self.dropped.values().sum(),
            unfinished: self.unfinished,
            unmeasured: self.unmeasured,
            deadline_ns,
            throughput_hz: window_ns.map(|ns| (count - 1) as f64 * 1e9 / ns as f64),
            latency: Summary::exact(&mut self.latencies),
            warmup: WarmupFrames {
                count: self.warmup_latencies.len() as u64,
                dropped: self.warmup_dropped,
                latency: Summary::exact(&mut self.warmup_latencies),
            },
            drop_reasons,
        }
    }
}

#[derive(Default)]
pub(super) struct Latencies {
    all: Tally,
    runs: BTreeMap<RunId, Tally>,
    pub(super) repeats: u64,
    pub(super) backward: u64,
}

impl Latencies {
    pub(super) fn add(&mut self, frame: &Frame, tables: &Tables) {
        let deadline_ns = tables[frame.id.run].deadline_ns;
        self.all.add(frame, deadline_ns);
        self.runs.entry(frame.id.run).or_default().add(frame, deadline_ns);
        self.repeats += u64::from(frame.is_repeat);
        let began_and_finished =
            frame.begin.is_some() && matches!(frame.outcome, Outcome::Finished(_));
        self.backward += u64::from(began_and_finished && frame.latency_ns().is_none());
    }

    pub(super) fn finish(self, tables: &Tables) -> (Frames, Vec<RunFrames>) {
        let mut deadlines = self.runs.keys().map(|&run| tables[run].deadline_ns);
        let shared_deadline =
            deadlines.next().flatten().filter(|&first| deadlines.all(|it| it == Some(first)));
        let runs = self.runs.into_iter().map(|(id, tally)| {
            let run = &tables[id];
            let frames = tally.finish(run.deadline_ns, tables);
            RunFrames { name: run.name.clone(), instance: run.instance, frames }
        });
        (self.all.finish(shared_deadline, tables), runs.collect())
    }
}
