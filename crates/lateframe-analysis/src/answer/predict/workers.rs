//! Gives each queue its workers for a replay, and notes how busy they were.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::graph::{Graph, QueueId, Slot};
use crate::model::{NameId, Time, TrackId};
use crate::replay::Engine;
use crate::window::{Job, JobId};

/// A wait counts if it is at least this part of the turn that follows it.
const WAIT_PART: i64 = 10;
/// Two sets of jobs are compared if each has this many.
const LEAST_JOBS: f64 = 30.0;

/// The workers that mostly run one stage.
#[derive(Clone, Default)]
pub(super) struct Workers {
    pub(super) count: usize,
    /// The time for which they were taken, and that for which they were there, added up.
    busy_ns: f64,
    present_ns: f64,
    /// Their turns, those that waited, and those that the recording shows later ones passing.
    pub(super) turns: u64,
    pub(super) waits: u64,
    pub(super) overtaken: u64,
    /// The count and total time of the recorded jobs that began with few others running, and with many.
    by_crowd: [(f64, f64); 2],
    pub(super) track: Option<TrackId>,
    /// Every stage that they run.
    pub(super) stages: FxHashSet<NameId>,
    pub(super) is_unlimited: bool,
    pub(super) drops_when_full: bool,
}

pub(super) type ByStage = IndexMap<NameId, Workers, FxBuildHasher>;

impl Workers {
    pub(super) fn busy(&self) -> f64 {
        (self.busy_ns / self.present_ns.max(1.0)).min(1.0)
    }

    /// How many times as long a job took if it began with many others running.
    pub(super) fn slowing(&self) -> Option<f64> {
        let [few, many] =
            self.by_crowd.map(|(count, ns)| (count >= LEAST_JOBS).then_some(ns / count));
        Some(many? / few?)
    }

    fn add_crowds(&mut self, graph: &Graph, jobs: &[JobId]) {
        let all = || jobs.iter().map(|&job| &graph.window[job]);
        let starts: Vec<_> = all().map(|it| it.start).sorted().collect();
        let ends: Vec<_> = all().map(|it| it.end).sorted().collect();
        let running = |job: &Job| {
            let [started, ended] =
                [&starts, &ends].map(|all| all.partition_point(|&it| it < job.start));
            started - ended
        };
        let mean = all().map(running).sum::<usize>() as f64 / jobs.len() as f64;
        for &job in jobs.iter().filter(|&&it| graph.window[it].batch.is_none()) {
            let (count, ns) =
                &mut self.by_crowd[usize::from(running(&graph.window[job]) as f64 > mean)];
            *count += 1.0;
            *ns += graph
                .activities_of(job)
                .map(|it| graph.recorded_ns(Slot::Work(it)) as f64)
                .sum::<f64>();
        }
    }
}

#[derive(Default)]
pub(super) struct Pools {
    /// By queue of the present window: how many workers it has, unless there is no limit, and its tracks.
    queues: Vec<(Option<usize>, Vec<TrackId>)>,
    /// When the workers of the queue that each track is in were last freed, the latest first.
    freed: FxHashMap<TrackId, Vec<Time>>,
}

impl Pools {
    /// The workers are as the window before left them. Each stage in `changed` gets one queue.
    pub(super) fn assign(
        &mut self,
        graph: &Graph,
        engine: &mut Engine,
        changed: &[(NameId, usize)],
    ) {
        let window = &graph.window;
        let queues = graph.queues.iter().map(|queue| {
            let tracks = queue.workers.iter().map(|&it| graph.workers[it].track);
            ((!queue.is_unlimited).then_some(queue.workers.len()), tracks.collect())
        });
        self.queues = queues.collect();
        for &(stage, count) in changed {
            let runs_it = |&job: &JobId| {
                window[job].name == stage && window[job].is_recorded()
                    || window[job].launched().is_none()
                        && window.segments_of(job).iter().any(|it| it.stage == stage)
            };
            let own = (0..window.jobs.len()).filter(runs_it).filter_map(|job| graph.queue_of(job));
            let own: Vec<_> = own.map(|queue| engine.served_by[queue]).sorted().dedup().collect();
            let Some(&first) = own.first() else { continue };
            let tracks =
                own.iter().flat_map(|&it| std::mem::take(&mut self.queues[it]).1).collect();
            self.queues[first] = (Some(count), tracks);
            engine
                .served_by
                .iter_mut()
                .filter(|it| own.binary_search(it).is_ok())
                .for_each(|it| *it = first);
        }
        for (id, (count, tracks)) in self.queues.iter().enumerate() {
            let freed = tracks.iter().find_map(|track| self.freed.get(track));
            let times = freed.into_iter().flatten().copied().chain(std::iter::repeat(Time::MIN));
            count.inspect(|&count| engine.set_workers(id, times.take(count)));
        }
    }

    /// Comes after the replay, which covered `elapsed_ns`.
    pub(super) fn note(
        &mut self,
        graph: &Graph,
        engine: &Engine,
        elapsed_ns: f64,
        all: &mut ByStage,
    ) {
        let window = &graph.window;
        let mut stages =
            vec![IndexMap::<NameId, Vec<JobId>, FxBuildHasher>::default(); graph.queues.len()];
        for job in (0..window.jobs.len())
            .filter(|&it| window[it].frame.is_some() && graph.arrivals[it].worker.is_some())
        {
            let name =
                if window[job].launched().is_some() { window[job].stage } else { window[job].name };
            if let Some(queue) = graph.queue_of(job) {
                stages[engine.served_by[queue]].entry(name).or_default().push(job);
            }
        }
        let served = (0..graph.turns.len())
            .filter_map(|it| Some((engine.queue_of(it), engine.served(it)?, it)));
        let served: Vec<(QueueId, _, _)> =
            served.sorted_unstable_by_key(|it| (it.0, std::cmp::Reverse(it.1.1))).collect();
        let mut counts = FxHashMap::<NameId, usize>::default();
        for same in served.chunk_by(|a, b| a.0 == b.0) {
            let (id, (limit, tracks)) = (same[0].0, &self.queues[same[0].0]);
            let count = limit.unwrap_or(tracks.len());
            if limit.is_some() {
                let last: Vec<_> = same.iter().take(count).map(|it| it.1.1).collect();
                self.freed.extend(tracks.iter().map(|&track| (track, last.clone())));
            }
            let total_ns = |jobs: &[JobId]| {
                jobs.iter().map(|&it| window[it].ns()).fold(0, i64::saturating_add)
            };
            let Some((&stage, jobs)) = stages[id].iter().max_by_key(|it| total_ns(it.1)) else {
                continue;
            };
            let (workers, in_window) =
                (all.entry(stage).or_default(), counts.entry(stage).or_default());
            *in_window += count;
            workers.count = workers.count.max(*in_window);
            // The earliest time at which a turn that queued later was taken.
            let mut passed = Time::MAX;
            for &(_, (busy_ns, _), turn) in
                same.iter().sorted_by_key(|it| graph.turns[it.2].queued).rev()
            {
                let (own, least_ns) = (&graph.turns[turn], busy_ns / WAIT_PART);
                workers.busy_ns += busy_ns as f64;
                workers.turns += 1;
                if own.batch.is_none() && window[own.job].frame.is_some() {
                    workers.waits += u64::from(engine.wait_ns(turn) > least_ns);
                    workers.overtaken += u64::from(passed < own.taken + -least_ns);
                    passed = passed.min(own.taken);
                }
            }
            (count > 1).then(|| workers.add_crowds(graph, jobs));
            workers.present_ns += elapsed_ns * count as f64;
            workers.track = workers.track.or(tracks.first().copied());
            workers.stages.extend(stages[id].keys());
            (workers.is_unlimited, workers.drops_when_full) =
                (limit.is_none(), graph.queues[id].overflow.is_some());
        }
    }
}
