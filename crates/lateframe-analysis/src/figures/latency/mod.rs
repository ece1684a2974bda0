//! Counts frames and sums up their latency, for all runs together and for each service.

mod drops;
mod figures;
mod tally;
mod throughput;

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

pub(crate) use figures::{DeviceTime, Frames, RunFrames};
use tally::Tally;
use throughput::{Stretch, throughput_hz};

use crate::frames::Frame;
use crate::model::{Aggregate, Count, RunId, Subject, Tables, Time, Warmup};

/// What is wrong with how frames were recorded.
#[derive(Clone, Copy, Default)]
pub(super) struct FrameFaults {
    pub(super) repeats: u64,
    pub(super) backward: u64,
    pub(super) first_unfinished: Option<u64>,
    /// Some were counted as late from a histogram.
    pub(super) late_is_estimated: bool,
}

#[derive(Default)]
pub(crate) struct Latencies {
    /// `None` while there is only one run, whose own tally is the same.
    all: Option<Tally>,
    runs: BTreeMap<RunId, Tally>,
    /// For each service that has had frames of several workers, by its first run.
    services: BTreeMap<RunId, Tally>,
    /// For each service, the first of its runs to have a frame.
    first_workers: BTreeMap<RunId, RunId>,
    /// By service, for those whose throughput is over the last stretch that the caller asked for.
    stretches: BTreeMap<RunId, Stretch>,
    pub(super) faults: FrameFaults,
}

/// The runs whose aggregates were made before their warm-up was marked, so that all are of warm-up.
pub(super) fn all_warmup_runs(aggregates: &[Aggregate], tables: &Tables) -> FxHashSet<RunId> {
    let run = |(subject, statistic): &Aggregate| {
        let Subject::Frames(run, Count::Finishes) = *subject else { return None };
        let first_finish = Time(statistic.min as i64);
        matches!(tables[run].warmup, Warmup::Until(mark) if first_finish < mark).then_some(run)
    };
    aggregates.iter().filter_map(run).collect()
}

impl Latencies {
    /// The tallies that a frame of `run` goes into.
    #[inline]
    fn tallies(&mut self, run: RunId, tables: &Tables) -> impl Iterator<Item = &mut Tally> {
        if self.all.is_none()
            && let Some((_, only)) = self.runs.first_key_value().filter(|it| *it.0 != run)
        {
            self.all = Some(only.clone());
        }
        let service = tables[run].service;
        let first = *self.first_workers.entry(service).or_insert(run);
        if first != run {
            self.services.entry(service).or_insert_with(|| self.runs[&first].clone());
        }
        self.all
            .iter_mut()
            .chain(self.services.get_mut(&service))
            .chain([self.runs.entry(run).or_default()])
    }

    pub(crate) fn add(&mut self, frame: &Frame, tables: &Tables) {
        let mut unfinished = 0;
        for tally in self.tallies(frame.id.run, tables) {
            tally.add(frame, tables);
            unfinished = tally.unfinished;
        }
        let faults = &mut self.faults;
        faults.repeats += u64::from(frame.is_repeat);
        let began_and_finished = frame.begin.is_some() && frame.is_finished();
        faults.backward += u64::from(began_and_finished && frame.lifetime().is_none());
        faults.first_unfinished =
            faults.first_unfinished.or((unfinished > 0).then_some(frame.id.id));
    }

    /// `all_warmup` is as [`all_warmup_runs`] gives for the same source.
    pub(super) fn absorb(
        &mut self,
        (subject, statistic): &Aggregate,
        all_warmup: &FxHashSet<RunId>,
        tables: &Tables,
    ) {
        let Subject::Frames(run, of) = *subject else { return };
        let of = match of {
            _ if !all_warmup.contains(&run) => of,
            Count::Finished { .. } | Count::Sampled | Count::HeldUp => Count::Warmup,
            Count::Dropped { .. } | Count::SampledDropped => Count::WarmupDropped,
            Count::Finishes | Count::Overhang | Count::Device | Count::Cancelled { .. } => return,
            _ => of,
        };
        let deadline_ns = tables[run].deadline_ns;
        self.tallies(run, tables).for_each(|tally| tally.absorb(of, statistic, deadline_ns));
        self.faults.late_is_estimated |=
            matches!(of, Count::Finished { deadline_ns: recorded } if recorded != deadline_ns);
    }

    pub(super) fn aggregates(&self, tables: &Tables) -> impl Iterator<Item = Aggregate> {
        self.runs.iter().flat_map(|(&run, tally)| {
            tally
                .statistics(tables[run].deadline_ns)
                .map(move |(of, statistic)| (Subject::Frames(run, of), statistic))
        })
    }

    /// Where these are the frames of a last stretch, and `whole` those of the trace: a run that has
    /// stopped is still there, and throughput takes in the time since it stopped.
    pub(super) fn cover_last_stretch(&mut self, whole: &Self, tables: &Tables) {
        self.stretches = throughput::stretches(&whole.runs, tables);
        for (service, &worker) in whole.first_workers.iter().filter(|_| !tables.has_conditions()) {
            if self.stretches.contains_key(service) && !self.first_workers.contains_key(service) {
                self.tallies(worker, tables).for_each(drop);
            }
        }
    }

    pub(crate) fn finish(mut self, tables: &Tables) -> (Frames, Vec<RunFrames>) {
        for (&run, tally) in &mut self.runs {
            let pooled = self.all.iter_mut().chain(self.services.get_mut(&tables[run].service));
            pooled.for_each(|all| all.count_once(tally.counted_twice()));
            tally.count_once(tally.counted_twice());
        }
        let mut deadlines = self.runs.keys().map(|&run| tables[run].deadline_ns);
        let shared_deadline =
            deadlines.next().flatten().filter(|&first| deadlines.all(|it| it == Some(first)));
        let all_hz = throughput_hz(self.runs.iter(), &self.stretches, tables);
        let mut workers = BTreeMap::<_, Vec<_>>::new();
        self.runs
            .into_iter()
            .for_each(|it| workers.entry(tables[it.0].service).or_default().push(it));
        let runs = workers.into_iter().filter_map(|(id, mut own)| {
            let (run, pace) = (
                &tables[id],
                throughput_hz(own.iter().map(|it| (&it.0, &it.1)), &self.stretches, tables),
            );
            let (name, trace, workers) =
                (run.name.clone(), tables[run.source].label.clone(), own.len() as u32);
            let ends_stuck = own.iter().any(|it| it.1.ends_stuck());
            let tally = self.services.remove(&id).or_else(|| Some(own.pop()?.1))?;
            let mut frames = tally.finish(run.deadline_ns, pace, tables);
            frames.times.ends_stuck = ends_stuck;
            Some(RunFrames { id, name, instance: run.instance, workers, trace, frames })
        });
        let runs: Vec<_> = runs.collect();
        let all = match (self.all, runs.first()) {
            (None, Some(only)) => only.frames.clone(),
            (all, _) => all.unwrap_or_default().finish(shared_deadline, all_hz, tables),
        };

        (all, runs)
    }
}
