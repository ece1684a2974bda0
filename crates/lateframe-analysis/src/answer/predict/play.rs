//! Replays one window after another with a set of changes, and carries each queue's state across.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::changes::Named;
use crate::answer::analysis::Analysis;
use crate::figures::{Frames, Latencies, RunFrames};
use crate::frames::{Ending, FrameSummary};
use crate::graph::{Graph, QueueId, Slot};
use crate::model::{NameId, SourceId, Tables, Time, TrackId};
use crate::replay::{Edit, Engine};
use crate::window::{Form, JobId};

/// The workers that mostly run one stage.
#[derive(Clone, Default)]
pub(super) struct Workers {
    pub(super) count: usize,
    /// The time for which they were taken, and that for which they were there, added up.
    busy_ns: f64,
    present_ns: f64,
    pub(super) track: Option<TrackId>,
    /// Every stage that they run.
    pub(super) stages: FxHashSet<NameId>,
    pub(super) is_unlimited: bool,
    pub(super) drops_when_full: bool,
}

impl Workers {
    pub(super) fn busy(&self) -> f64 {
        (self.busy_ns / self.present_ns.max(1.0)).min(1.0)
    }
}

#[derive(Default)]
pub(super) struct Facts {
    /// By stage, as frames first met them.
    pub(super) workers: IndexMap<NameId, Workers, FxBuildHasher>,
    /// The CPU time of the stages that were metered, and the time that the replay covers.
    pub(super) cpu_ns: f64,
    pub(super) elapsed_ns: f64,
    /// Frames that begin as soon as an earlier one has ended, and dropped ones that no full queue explains.
    pub(super) chained: u64,
    pub(super) unexplained_drops: u64,
    pub(super) has_batches: bool,
}

pub(super) struct Played {
    pub(super) frames: Frames,
    pub(super) runs: Vec<RunFrames>,
    pub(super) facts: Facts,
}

pub(super) struct Player<'a> {
    changes: &'a Named,
    /// The timeline, its first begin, and how far frames that follow each other have moved from their times.
    clock: Option<(SourceId, Time, i64)>,
    /// When the workers of the queue that each track is in were last freed, the latest first.
    freed: FxHashMap<TrackId, Vec<Time>>,
    /// The last end in any window of this timeline.
    reached: Time,
    latencies: Latencies,
    facts: Facts,
}

impl<'a> Player<'a> {
    pub(super) fn new(changes: &'a Named) -> Self {
        let (clock, freed, reached, latencies, facts) = Default::default();
        Self { changes, clock, freed, reached, latencies, facts }
    }

    pub(super) fn finish(self, tables: &Tables) -> Played {
        let (frames, runs) = self.latencies.finish(tables);
        Played { frames, runs, facts: self.facts }
    }

    pub(super) fn play(&mut self, graph: &Graph, analysis: &Analysis) {
        let (window, rate) = (&graph.window, self.changes.rate);
        if self.clock.is_none_or(|it| it.0 != window.timeline) {
            (self.clock, self.freed) =
                (Some((window.timeline, window.frame(0).begin, 0)), FxHashMap::default());
            self.reached = window.frame(0).begin;
        }
        let Some((_, origin, drift_ns)) = self.clock else { return };
        let clock =
            move |time: Time| origin + ((time - origin) as f64 / rate).round() as i64 + drift_ns;
        let mut engine = Engine::new(graph, clock);
        engine.scales_batches = true;
        self.scale(graph, &mut engine);
        let counts = self.hire(graph, &mut engine);
        engine.play_to_the_end();

        let from = self.reached;
        for (number, own) in window.frames.iter().map(|it| it.frame).enumerate() {
            let first = graph.activities_of(window.jobs_of(number).start).start;
            let begin = engine.end(first).unwrap_or(clock(own.begin));
            let (as_recorded, is_dropped) = (
                (begin + (own.end - own.begin), own.ending),
                matches!(own.ending, Ending::Dropped(_)),
            );
            let (end, ending) = match engine.end(graph.finish_of(number)) {
                _ if own.ending != Ending::Finished
                    && !(is_dropped && graph.may_be_served(number)) =>
                {
                    as_recorded
                }
                Some(end) => (end, Ending::Finished),
                None if is_dropped => (begin, own.ending),
                None if graph.queues.iter().any(|it| it.overflow.is_some()) => {
                    (begin, Ending::Dropped(None))
                }
                None => as_recorded,
            };
            self.facts.unexplained_drops += u64::from(is_dropped && !graph.may_be_served(number));
            if !graph.edges_of(first).is_empty()
                && !graph.arrivals[window.jobs_of(number).start].is_paced
            {
                self.facts.chained += 1;
                self.clock = Some((window.timeline, origin, drift_ns + (end - clock(own.end))));
            }
            self.reached = self.reached.max(end);
            let summary = FrameSummary { begin, end, ending, ..own };
            self.latencies
                .add(&summary.to_frame(&analysis.pass.order, analysis.tables), analysis.tables);
        }
        self.facts.elapsed_ns += (self.reached - from) as f64;
        self.facts.has_batches |= !graph.batchings.is_empty();
        self.note_queues(graph, &engine, &counts, (self.reached - from) as f64);
    }

    fn scale(&mut self, graph: &Graph, engine: &mut Engine) {
        let scales = &self.changes.scales;
        let factor = |watched: u32| {
            scales
                .iter()
                .zip(0..)
                .filter(|it| watched >> it.1 & 1 == 1)
                .map(|it| it.0.1)
                .product::<f64>()
        };
        let mut cuts = vec![0.0; graph.activities.len()];
        for (activity, cut) in cuts.iter_mut().enumerate() {
            let (job, own_ns) =
                (graph.job_of(activity), graph.recorded_ns(Slot::Work(activity)) as f64);
            let cut_ns = match job.form {
                Form::Earlier | Form::Others => own_ns,
                _ if job.frame.is_none() => scales
                    .iter()
                    .find(|it| it.0 == job.name)
                    .map_or(0.0, |it| own_ns * (1.0 - it.1)),
                _ if scales.is_empty() => 0.0,
                _ => graph
                    .pieces(activity)
                    .map(|it| (it.end - it.start) as f64 * (1.0 - factor(it.watched)))
                    .sum(),
            };
            *cut = cut_ns;
            let slots = [Slot::Work(activity)]
                .into_iter()
                .chain(graph.folded.get(&graph.activities[activity].job).copied());
            slots.for_each(|slot| engine.edit(Edit { slot, ns: cut_ns.round() as i64 }));
            let cpu_share = job
                .usage
                .filter(|_| !job.is_copy)
                .map_or(0.0, |it| (it.cpu_ns as f64 / job.ns().max(1) as f64).min(1.0));
            self.facts.cpu_ns += (own_ns - cut_ns) * cpu_share;
        }
        // A turn that a frame never reached changes as much as the real ones of its name do.
        let mut totals = FxHashMap::<NameId, [f64; 2]>::default();
        let turns = || {
            graph
                .turns
                .iter()
                .filter(|_| !scales.is_empty())
                .map(|turn| (turn, &graph.window[turn.job]))
        };
        for (turn, job) in turns().filter(|it| it.1.is_recorded()) {
            let [ns, cut_ns] = totals.entry(job.name).or_default();
            *ns += (turn.end - turn.start) as f64;
            *cut_ns += cuts[turn.first..=turn.last].iter().sum::<f64>();
        }
        for (turn, job) in turns().filter(|it| it.1.form == Form::Expected) {
            let share = totals.get(&job.name).map_or(0.0, |[ns, cut_ns]| cut_ns / ns.max(1.0));
            engine
                .edit(Edit { slot: Slot::Work(turn.first), ns: (job.ns() as f64 * share) as i64 });
        }
    }

    /// Gives each queue its workers, as they were left by the window before. Returns how many each has.
    fn hire(&self, graph: &Graph, engine: &mut Engine) -> Vec<Option<usize>> {
        let mut counts: Vec<_> =
            graph.queues.iter().map(|it| (!it.is_unlimited).then_some(it.workers.len())).collect();
        for &(stage, count) in &self.changes.workers {
            let runs_it = |&job: &JobId| {
                graph.window.segments_of(job).iter().any(|it| it.stage == stage)
                    && graph.window[job].launched().is_none()
            };
            let jobs = (0..graph.window.jobs.len()).filter(|job| {
                graph.window[*job].name == stage && graph.window[*job].is_recorded() || runs_it(job)
            });
            jobs.filter_map(|job| graph.queue_of(job))
                .for_each(|queue| counts[queue] = Some(count));
        }
        for (id, count) in counts.iter().enumerate().filter_map(|(id, count)| Some((id, (*count)?)))
        {
            let freed = graph.queues[id]
                .workers
                .iter()
                .find_map(|&it| self.freed.get(&graph.workers[it].track));
            let times = freed.into_iter().flatten().copied().chain(std::iter::repeat(Time::MIN));
            engine.set_workers(id, times.take(count));
        }
        counts
    }

    fn note_queues(
        &mut self,
        graph: &Graph,
        engine: &Engine,
        counts: &[Option<usize>],
        elapsed_ns: f64,
    ) {
        let window = &graph.window;
        let mut stages =
            vec![IndexMap::<NameId, i64, FxBuildHasher>::default(); graph.queues.len()];
        for job in (0..window.jobs.len())
            .filter(|&it| window[it].frame.is_some() && graph.arrivals[it].worker.is_some())
        {
            let name =
                if window[job].launched().is_some() { window[job].stage } else { window[job].name };
            graph
                .queue_of(job)
                .inspect(|&queue| *stages[queue].entry(name).or_default() += window[job].ns());
        }
        let served = (0..graph.turns.len())
            .filter_map(|it| Some((graph.turns[it].queue, engine.served(it)?)));
        let served: Vec<(QueueId, _)> =
            served.sorted_unstable_by_key(|it| (it.0, std::cmp::Reverse(it.1.1))).collect();
        for same in served.chunk_by(|a, b| a.0 == b.0) {
            let (id, queue) = (same[0].0, &graph.queues[same[0].0]);
            let (count, tracks) = (
                counts[id].unwrap_or(queue.workers.len()),
                queue.workers.iter().map(|&it| graph.workers[it].track),
            );
            let last: Vec<_> = same.iter().take(count).map(|it| it.1.1).collect();
            tracks
                .clone()
                .filter(|_| counts[id].is_some())
                .for_each(|track| _ = self.freed.insert(track, last.clone()));
            let Some((&stage, _)) = stages[id].iter().max_by_key(|it| it.1) else { continue };
            let workers = self.facts.workers.entry(stage).or_default();
            workers.count = workers.count.max(count);
            workers.busy_ns += same.iter().map(|&(_, (busy_ns, _))| busy_ns as f64).sum::<f64>();
            workers.present_ns += elapsed_ns * count as f64;
            workers.track = workers.track.or(tracks.clone().next());
            workers.stages.extend(stages[id].keys());
            (workers.is_unlimited, workers.drops_when_full) =
                (counts[id].is_none(), queue.overflow.is_some());
        }
    }
}
