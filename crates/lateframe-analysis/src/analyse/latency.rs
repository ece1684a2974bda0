//! Counts frames and sums up their latency, for all runs together and for each.

use std::collections::BTreeMap;

use serde::Serialize;

use super::distribution::{Durations, Summary};
use super::extent::covered_apart_ns;
use super::frames::{Frame, Outcome};
use crate::model::{
    Count, NameId, RunId, Sampling, StandIn, Statistic, Subject, Tables, Time, Warmup,
};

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
    pub(crate) overhang: Overhang,
    pub(crate) device: DeviceTime,
    pub(crate) warmup: FramesApart,
    pub(crate) sampled: FramesApart,
    pub(crate) held_up: HeldUp,
    pub(crate) drop_reasons: Vec<DropReason>,
}

impl Frames {
    pub(crate) fn finished_apart(&self) -> u64 {
        self.warmup.count.saturating_add(self.sampled.count).saturating_add(self.held_up.count)
    }

    /// What the figures of spans take in and those of frames do not, as in "Spans, with warm-up".
    pub(crate) fn with_apart(&self) -> &'static str {
        match (self.warmup.count, self.sampled.count) {
            (0, 0) => "",
            (_, 0) => ", with warm-up",
            (0, _) => ", with sampled",
            _ => ", with warm-up and sampled",
        }
    }
}

/// Over the frames whose device work went on after they had finished.
#[derive(Debug, Serialize)]
pub(crate) struct Overhang {
    pub(crate) count: u64,
    #[serde(flatten)]
    pub(crate) time: Summary,
}

/// Over the frames that launched device work, sampled ones included.
#[derive(Debug, Serialize)]
pub(crate) struct DeviceTime {
    pub(crate) count: u64,
    #[serde(flatten)]
    pub(crate) time: Summary,
    pub(crate) utilisation: Option<f64>,
}

#[derive(Debug, Serialize)]
pub(crate) struct HeldUp {
    pub(crate) count: u64,
    pub(crate) latency: Summary,
}

#[derive(Debug, Serialize)]
pub(crate) struct FramesApart {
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
    #[serde(skip)]
    pub(crate) id: RunId,
    pub(crate) name: String,
    pub(crate) instance: u32,
    pub(crate) trace: String,
    #[serde(flatten)]
    pub(crate) frames: Frames,
}

#[derive(Default)]
struct Tally {
    latencies: Durations,
    overhangs: Durations,
    device_times: Durations,
    /// Of those frames: the device's time before they finished, and their latency.
    device_sums: [u64; 2],
    warmup_latencies: Durations,
    warmup_dropped: u64,
    sampled_latencies: Durations,
    sampled_dropped: u64,
    held_up_latencies: Durations,
    late: Option<u64>,
    dropped: BTreeMap<Option<NameId>, u64>,
    unfinished: u64,
    unmeasured: u64,
    /// The first and last finish.
    finishes: Option<(Time, Time)>,
}

impl Tally {
    fn add(&mut self, frame: &Frame, tables: &Tables) {
        let run = &tables[frame.id.run];
        if run.deadline_ns.is_some() {
            *self.late.get_or_insert(0) += u64::from(frame.is_late(tables) == Some(true));
        }
        let measured = frame.latency_ns().filter(|_| !frame.is_warmup);
        if let Some((latency, [all_ns, within_ns])) = measured.zip(frame.device_ns()) {
            self.device_times.add(all_ns);
            self.add_device_sums([within_ns.min(latency), latency]);
        }
        // Where a ring has overwritten other tracks, the frame's end may have gone with them.
        let is_whole = frame.begin.is_some_and(|begin| begin >= tables[run.source].whole_from);
        match (frame.outcome, frame.latency_ns()) {
            (_, Some(latency)) if frame.is_warmup => self.warmup_latencies.add(latency),
            (Outcome::Finished(end), Some(latency)) if frame.is_apart() => {
                match frame.sampling {
                    Some(Sampling::Sampled) => self.sampled_latencies.add(latency),
                    _ => self.held_up_latencies.add(latency),
                }
                self.note_finishes(end, end);
            }
            (Outcome::Finished(end), Some(latency)) => {
                self.latencies.add(latency);
                frame
                    .overhang_ns()
                    .filter(|&ns| ns > 0)
                    .into_iter()
                    .for_each(|ns| self.overhangs.add(ns));
                self.note_finishes(end, end);
            }
            (Outcome::Dropped(..), _) if frame.is_warmup => self.warmup_dropped += 1,
            (Outcome::Dropped(..), _) if frame.is_apart() => self.sampled_dropped += 1,
            (Outcome::Dropped(_, reason), _) => *self.dropped.entry(reason).or_default() += 1,
            (Outcome::Unfinished, _) if is_whole => self.unfinished += 1,
            _ => self.unmeasured += u64::from(!frame.is_remnant(tables)),
        }
    }

    fn add_device_sums(&mut self, more: [u64; 2]) {
        self.device_sums = [0, 1].map(|at| self.device_sums[at].wrapping_add(more[at]));
    }

    /// Those that throughput counts.
    fn finished(&self) -> u64 {
        let all = [&self.latencies, &self.sampled_latencies, &self.held_up_latencies];
        all.into_iter().map(Durations::count).fold(0, u64::saturating_add)
    }

    fn note_finishes(&mut self, first: Time, last: Time) {
        let (from, to) = self.finishes.unwrap_or((first, last));
        self.finishes = Some((from.min(first), to.max(last)));
    }

    fn absorb(&mut self, of: Count, statistic: &Statistic, deadline_ns: Option<u64>) {
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        match of {
            Count::Finished { deadline_ns: recorded } => {
                self.latencies.absorb(statistic);
                if let Some(deadline_ns) = deadline_ns {
                    let above = statistic.buckets.iter().filter(|it| {
                        (*it.0).clamp(statistic.min.min(statistic.max), statistic.max) > deadline_ns
                    });
                    let estimate = || above.fold(0, |sum, (_, &count)| count.saturating_add(sum));
                    add(
                        self.late.get_or_insert(0),
                        if recorded == Some(deadline_ns) { statistic.sum(0) } else { estimate() },
                    );
                }
            }
            Count::Finishes => {
                self.note_finishes(Time(statistic.min as i64), Time(statistic.max as i64))
            }
            Count::Overhang => self.overhangs.absorb(statistic),
            Count::Device => {
                self.device_times.absorb(statistic);
                self.add_device_sums([statistic.sum(0), statistic.sum(1)]);
            }
            Count::Warmup => self.warmup_latencies.absorb(statistic),
            Count::WarmupDropped => add(&mut self.warmup_dropped, statistic.count),
            Count::Sampled => self.sampled_latencies.absorb(statistic),
            Count::SampledDropped => add(&mut self.sampled_dropped, statistic.count),
            Count::HeldUp => self.held_up_latencies.absorb(statistic),
            Count::Dropped(reason) => add(self.dropped.entry(reason).or_default(), statistic.count),
            Count::Unfinished => add(&mut self.unfinished, statistic.count),
            Count::Unmeasured => add(&mut self.unmeasured, statistic.count),
        }
    }

    fn statistics(&self, deadline_ns: Option<u64>) -> impl Iterator<Item = (Count, Statistic)> {
        let finishes = self.finishes.map(|(first, last)| Statistic {
            min: first.0 as u64,
            max: last.0 as u64,
            ..Statistic::default()
        });
        let all = [
            (
                Count::Finished { deadline_ns },
                self.latencies.pooled().statistic([self.late.unwrap_or(0)]),
            ),
            (Count::Overhang, self.overhangs.pooled().statistic([])),
            (Count::Device, self.device_times.pooled().statistic(self.device_sums)),
            (Count::Warmup, self.warmup_latencies.pooled().statistic([])),
            (Count::WarmupDropped, Statistic::counting(self.warmup_dropped)),
            (Count::Sampled, self.sampled_latencies.pooled().statistic([])),
            (Count::SampledDropped, Statistic::counting(self.sampled_dropped)),
            (Count::HeldUp, self.held_up_latencies.pooled().statistic([])),
            (Count::Unfinished, Statistic::counting(self.unfinished)),
            (Count::Unmeasured, Statistic::counting(self.unmeasured)),
        ];
        let dropped = self
            .dropped
            .iter()
            .map(|(&reason, &count)| (Count::Dropped(reason), Statistic::counting(count)));
        all.into_iter().chain(finishes.map(|it| (Count::Finishes, it))).chain(dropped)
    }

    fn finish(
        self,
        deadline_ns: Option<u64>,
        throughput_hz: Option<f64>,
        tables: &Tables,
    ) -> Frames {
        let count = self.latencies.count();
        let reasons = self.dropped.iter().map(|(reason, &count)| DropReason {
            reason: reason.map_or("", |reason| &tables[reason]).into(),
            count,
        });
        let mut drop_reasons: Vec<_> = reasons.collect();
        drop_reasons.sort_by_key(|reason| std::cmp::Reverse(reason.count));
        Frames {
            count,
            late: self.late.or((count == 0).then_some(0)),
            dropped: self.dropped.values().fold(0, |sum, count| count.saturating_add(sum)),
            unfinished: self.unfinished,
            unmeasured: self.unmeasured,
            deadline_ns,
            throughput_hz,
            overhang: Overhang { count: self.overhangs.count(), time: self.overhangs.summary() },
            device: DeviceTime {
                count: self.device_times.count(),
                time: self.device_times.summary(),
                utilisation: (self.device_sums[1] > 0)
                    .then(|| self.device_sums[0] as f64 / self.device_sums[1] as f64),
            },
            latency: self.latencies.summary(),
            warmup: FramesApart {
                count: self.warmup_latencies.count(),
                dropped: self.warmup_dropped,
                latency: self.warmup_latencies.summary(),
            },
            sampled: FramesApart {
                count: self.sampled_latencies.count(),
                dropped: self.sampled_dropped,
                latency: self.sampled_latencies.summary(),
            },
            held_up: HeldUp {
                count: self.held_up_latencies.count(),
                latency: self.held_up_latencies.summary(),
            },
            drop_reasons,
        }
    }
}

/// What is wrong with how frames were recorded.
#[derive(Clone, Copy, Default)]
pub(super) struct Oddities {
    pub(super) repeats: u64,
    pub(super) backward: u64,
    pub(super) first_unfinished: Option<u64>,
    /// Some were counted as late from a histogram.
    pub(super) late_is_estimated: bool,
}

#[derive(Default)]
pub(super) struct Latencies {
    all: Tally,
    runs: BTreeMap<RunId, Tally>,
    pub(super) oddities: Oddities,
}

/// The finishes after each run's first, over the time in which any of them was finishing frames.
fn throughput_hz<'a>(
    runs: impl Iterator<Item = (&'a RunId, &'a Tally)> + Clone,
    tables: &Tables,
) -> Option<f64> {
    let finishes: f64 = runs.clone().map(|(_, run)| run.finished().saturating_sub(1) as f64).sum();
    let windows = runs.filter_map(|(&id, run)| {
        run.finishes.map(|(first, last)| (tables[id].source, first, last))
    });
    Some(covered_apart_ns(windows, tables))
        .filter(|&ns| ns > 0)
        .map(|ns| finishes * 1e9 / ns as f64)
}

/// Whether the run's stand-ins were made before its warm-up was marked, so that all of them are of it.
pub(super) fn was_all_warmup(run: RunId, stand_ins: &[StandIn], tables: &Tables) -> bool {
    let Warmup::Until(mark) = tables[run].warmup else { return false };
    stand_ins
        .iter()
        .any(|it| it.0 == Subject::Frames(run, Count::Finishes) && Time(it.1.min as i64) < mark)
}

impl Latencies {
    pub(super) fn add(&mut self, frame: &Frame, tables: &Tables) {
        self.all.add(frame, tables);
        self.runs.entry(frame.id.run).or_default().add(frame, tables);
        let odd = &mut self.oddities;
        odd.repeats += u64::from(frame.is_repeat);
        let began_and_finished =
            frame.begin.is_some() && matches!(frame.outcome, Outcome::Finished(_));
        odd.backward += u64::from(began_and_finished && frame.latency_ns().is_none());
        odd.first_unfinished =
            odd.first_unfinished.or((self.all.unfinished > 0).then_some(frame.id.id));
    }

    /// `all` are the stand-ins of the same source.
    pub(super) fn absorb(
        &mut self,
        (subject, statistic): &StandIn,
        all: &[StandIn],
        tables: &Tables,
    ) {
        let Subject::Frames(run, of) = *subject else { return };
        let of = match of {
            _ if !was_all_warmup(run, all, tables) => of,
            Count::Finished { .. } | Count::Sampled | Count::HeldUp => Count::Warmup,
            Count::Dropped(_) | Count::SampledDropped => Count::WarmupDropped,
            Count::Finishes | Count::Overhang | Count::Device => return,
            _ => of,
        };
        let deadline_ns = tables[run].deadline_ns;
        self.all.absorb(of, statistic, deadline_ns);
        self.runs.entry(run).or_default().absorb(of, statistic, deadline_ns);
        self.oddities.late_is_estimated |=
            matches!(of, Count::Finished { deadline_ns: recorded } if recorded != deadline_ns);
    }

    pub(super) fn stand_ins(&self, tables: &Tables) -> impl Iterator<Item = StandIn> {
        self.runs.iter().flat_map(|(&run, tally)| {
            tally
                .statistics(tables[run].deadline_ns)
                .map(move |(of, statistic)| (Subject::Frames(run, of), statistic))
        })
    }

    pub(super) fn finish(mut self, tables: &Tables) -> (Frames, Vec<RunFrames>) {
        // A frame that was discarded in flight was unfinished then, and is unmeasured once it ends.
        for (_, tally) in
            self.runs.iter_mut().filter(|(run, _)| tables.source_of(**run).is_sifted())
        {
            let ended = tally.unfinished.min(tally.unmeasured);
            (tally.unfinished, self.all.unfinished) =
                (tally.unfinished - ended, self.all.unfinished - ended);
        }
        let mut deadlines = self.runs.keys().map(|&run| tables[run].deadline_ns);
        let shared_deadline =
            deadlines.next().flatten().filter(|&first| deadlines.all(|it| it == Some(first)));
        let all = self.all.finish(shared_deadline, throughput_hz(self.runs.iter(), tables), tables);
        let runs = self.runs.into_iter().map(|(id, tally)| {
            let (run, pace) = (&tables[id], throughput_hz([(&id, &tally)].into_iter(), tables));
            let (name, trace) = (run.name.clone(), tables[run.source].label.clone());
            RunFrames {
                id,
                name,
                instance: run.instance,
                trace,
                frames: tally.finish(run.deadline_ns, pace, tables),
            }
        });
        (all, runs.collect())
    }
}
