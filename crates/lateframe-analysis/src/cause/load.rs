//! How much work each queue was offered, at its usual speed, when each frame came.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::candidate::{Cause, Load};
use crate::graph::{Graph, QueueId, Slot, Turn, TurnId};
use crate::model::{Class, Kind, NameId, Scope, Time};
use crate::window::{Form, FrameNo, JobId};

/// The load is taken over this many frames on each side of one.
const FRAMES: usize = 32;
/// A turn counts for at most this many times the median, since a longer one is a delay and not load.
const MOST_MEDIANS: i64 = 3;
/// At least this many frames that come within one frame's work are a burst.
const LEAST_BURST: usize = 3;
/// Workers that stand still for over this part of their work are held up by another queue.
const HELD_PART: f64 = 10.0;

/// One frame's call on a queue.
struct Demand {
    frame: FrameNo,
    begin: Time,
    /// The work of the frames before it.
    before_ns: f64,
    /// The first of the demands since frames were last skipped.
    stretch: usize,
    /// How many frames came within one frame's work, from this one on.
    together: usize,
}

#[derive(Default)]
struct QueueLoad {
    demands: Vec<Demand>,
    total_ns: f64,
    /// The same with every turn at its median, and how many frames never got theirs.
    usual_ns: f64,
    unserved: usize,
    /// By stage, the time in it. Then that between turns, and the work of no frame there.
    stages: FxHashMap<NameId, f64>,
    between_ns: f64,
    between: Option<NameId>,
    /// The time within turns that was a wait for a clock, and the stage after that.
    paced: (f64, Option<NameId>),
    /// The time for which its workers stood still for other queues, which is not in `total_ns`.
    held_ns: f64,
}

pub(super) struct Loads<'a> {
    graph: &'a Graph<'a>,
    queues: Vec<QueueLoad>,
}

/// By the first job of a turn, for how long it kept its worker while it queued for a call or a lock.
fn inner_waits(graph: &Graph) -> FxHashMap<JobId, i64> {
    let (window, mut waits) = (&graph.window, FxHashMap::<_, i64>::default());
    for frame in 0..window.frames.len() {
        let mut outer = None::<&Turn>;
        for turn in
            window.spans_of(frame).filter_map(|job| graph.turn_of(job)).map(|it| &graph.turns[it])
        {
            let holds = |it: &&Turn| {
                graph.arrivals[turn.job].host.is_some() && turn.end <= it.end
                    || turn.job < graph.activities[it.last].job
            };
            match outer.filter(holds) {
                Some(outer) => *waits.entry(outer.job).or_default() += turn.taken - turn.queued,
                None => outer = Some(turn),
            }
        }
    }
    waits
}

impl<'a> Loads<'a> {
    pub(super) fn new(graph: &'a Graph<'a>) -> Self {
        let window = &graph.window;
        let inner_waits = inner_waits(graph);
        // A queue that cannot keep up has full batches.
        let lengths = |turn: &Turn| {
            let work_ns = (turn.end - turn.start) - inner_waits.get(&turn.job).unwrap_or(&0);
            let batching = turn.batch.map(|batch| &graph.batchings[batch.batching]);
            let (own_ns, size) =
                batching.map_or((work_ns.max(0), 1), |it| (it.ns(it.most), it.most));
            [own_ns, (turn.freed - turn.passed) - turn.stall_ns].map(|ns| ns / size as i64)
        };
        let real = graph.turns.iter().filter(|turn| window[turn.job].is_recorded());
        let by_name = real
            .map(|turn| (window[turn.job].name, lengths(turn)))
            .sorted_unstable()
            .collect::<Vec<_>>();
        let medians: FxHashMap<_, _> =
            by_name.chunk_by(|a, b| a.0 == b.0).map(|same| same[same.len() / 2]).collect();
        let skips = window.frames.iter().scan(0, |count, it| {
            Some(*count + usize::from(it.follows_skip)).inspect(|&new| *count = new)
        });
        let skips: Vec<_> = skips.collect();

        let mut queues: Vec<_> = graph.queues.iter().map(|_| QueueLoad::default()).collect();
        for (turn, frame) in graph
            .turns
            .iter()
            .filter_map(|it| Some((it, window[it.job].frame?)))
            .sorted_by_key(|it| it.1)
        {
            let (job, queue) = (&window[turn.job], &mut queues[turn.queue]);
            let median = medians.get(&job.name).copied().unwrap_or(lengths(turn));
            let own = if job.form == Form::Expected { median } else { lengths(turn) };
            let [ns, between_ns] =
                [0, 1].map(|at| own[at].min(median[at].saturating_mul(MOST_MEDIANS)) as f64);
            if queue.demands.last().is_none_or(|last| last.frame != frame) {
                let stretch = queue
                    .demands
                    .last()
                    .filter(|last| skips[last.frame] == skips[frame])
                    .map_or(queue.demands.len(), |it| it.stretch);
                queue.demands.push(Demand {
                    frame,
                    begin: window.frame(frame).begin,
                    before_ns: queue.total_ns,
                    stretch,
                    together: 0,
                });
            }
            (queue.total_ns, queue.between_ns) =
                (queue.total_ns + ns + between_ns, queue.between_ns + between_ns);
            queue.held_ns += (turn.passed - turn.end)
                .saturating_add(*inner_waits.get(&turn.job).unwrap_or(&0))
                as f64;
            queue.usual_ns += (median[0] + median[1]) as f64;
            queue.unserved +=
                usize::from(job.form == Form::Expected && window.frame(frame).is_dropped());
            // A worker that stays with its frame is put down to the stage that it spends longest in.
            // A frame that never got its turn has only the first of those.
            let stages = (turn.job..=graph.activities[turn.last].job)
                .filter(|&it| graph.arrivals[it].worker == Some(turn.worker));
            for (last, job) in
                stages.clone().tuple_windows().filter(|&(_, it)| graph.waits_on_clock(it))
            {
                queue.paced = (
                    queue.paced.0 + (window[job].start - window[last].end) as f64,
                    Some(window[job].stage),
                );
            }
            let longest =
                stages.filter(|&it| window[it].is_recorded()).max_by_key(|&it| window[it].ns());
            longest.inspect(|&it| *queue.stages.entry(window[it].stage).or_default() += ns);
        }
        for (QueueLoad { demands, total_ns, .. }, queue) in queues.iter_mut().zip(&graph.queues) {
            let (each_ns, mut end) =
                ((*total_ns / (demands.len() * queue.workers.len()) as f64) as i64, 0);
            for at in 0..demands.len() {
                let limit = demands[at].begin + each_ns;
                end += demands[end..].iter().take_while(|it| it.begin <= limit).count();
                demands[at].together = end - at;
            }
        }
        for (&job, slot) in &graph.folded {
            if let &Slot::Tail(turn) = slot {
                queues[graph.turns[turn].queue].between = Some(window[job].name);
            }
        }
        Self { graph, queues }
    }

    /// For a frame that waited `wait_ns` in `queue`.
    pub(super) fn at(&self, queue: QueueId, frame: FrameNo, wait_ns: i64) -> Load {
        let (all, workers) = (&self.queues[queue].demands, self.graph.queues[queue].workers.len());
        let at = all.partition_point(|it| it.frame < frame).min(all.len() - 1);
        let first = at.saturating_sub(FRAMES).max(all[at].stretch);
        let last = (at..all.len().min(at + FRAMES + 1))
            .rfind(|&it| all[it].stretch == all[at].stretch)
            .unwrap_or(at);
        let (frames, ns) =
            ((last - first) as f64, (all[last].begin - all[first].begin).max(1) as f64);
        let each_ns = self.queues[queue].total_ns / all.len() as f64;

        // The most that came within one frame's work, of those that this one can have waited behind.
        let since = all[..=at]
            .partition_point(|it| all[at].begin - it.begin > wait_ns.saturating_mul(4))
            .max(at.saturating_sub(8 * FRAMES));
        let ahead = wait_ns as f64 * workers as f64 / each_ns;
        let largest = (since..=at)
            .step_by((at - since) / FRAMES + 1)
            .map(|it| all[it].together)
            .max()
            .filter(|_| wait_ns > 0);
        let share = (all[last].before_ns - all[first].before_ns) / ns / workers as f64;
        // Under steady overload, `share` frames come within each frame's work.
        let is_burst = |count: f64| 2.0 * count >= ahead && count >= 2.0 * share;
        let burst = largest.filter(|&count| count >= LEAST_BURST && is_burst(count as f64));
        Load { share, workers, arrivals_hz: frames * 1e9 / ns, burst }
    }

    /// Whether frames wait in this queue mostly because its workers wait for another.
    pub(super) fn is_held(&self, queue: QueueId) -> bool {
        self.queues[queue].held_ns > self.queues[queue].total_ns / HELD_PART
    }

    /// Whether the frame met a queue that could not keep up even at its usual speed, and dropped frames.
    pub(super) fn is_shedding(&self, frame: FrameNo) -> bool {
        let turns =
            self.graph.window.jobs_of(frame).take(64).filter_map(|job| self.graph.turn_of(job));
        turns.map(|turn| self.graph.turns[turn].queue).any(|id| {
            let QueueLoad { demands, usual_ns, unserved, .. } = &self.queues[id];
            let share = |load: Load| {
                load.arrivals_hz * usual_ns / 1e9 / (demands.len() * load.workers) as f64
            };
            *unserved > 0 && share(self.at(id, frame, 0)) >= 1.0
        })
    }

    /// The queue's heaviest stage, or the time that its workers spend between frames if that is more.
    pub(super) fn cause(&self, turn: TurnId, frame: FrameNo, load: Load) -> Cause {
        let (graph, job) = (self.graph, self.graph.turns[turn].job);
        let queue = &self.queues[graph.turns[turn].queue];
        let heaviest = queue.stages.iter().max_by(|a, b| a.1.total_cmp(b.1).then(a.0.cmp(b.0)));
        let stage = Some(heaviest.map_or(graph.window[job].stage, |it| *it.0));
        let each = |ns: f64| (ns / queue.demands.len() as f64) as u64;
        let (class, times) = match queue.between_ns > queue.total_ns / 2.0 {
            _ if queue.paced.0 > queue.total_ns / 2.0 => (
                Class { is_paced: true, ..Class::new(Kind::Gap, None, queue.paced.1) },
                [each(queue.paced.0), 0],
            ),
            true if graph.waits_on_clock(job) => (
                Class { is_paced: true, ..Class::new(Kind::Gap, None, stage) },
                [each(queue.between_ns), 0],
            ),
            true => {
                let kind = queue.between.map_or(Kind::Gap, |_| Kind::OtherWork);
                (
                    Class { scope: Scope::Between, ..Class::new(kind, queue.between, stage) },
                    [each(queue.between_ns), 0],
                )
            }
            false => {
                // No one of the kernels that share a stream is what frames queue for.
                let (own, tables) = (&graph.window[job], graph.window.tables);
                let is_stream = own.launched().is_some() && queue.stages.len() > 1;
                let device = is_stream.then(|| tables.device_name(own.track)).flatten();
                (Class::new(Kind::Overload, device.or(stage), stage), [each(queue.total_ns); 2])
            }
        };
        Cause { load: Some(load), ..Cause::new(graph, class, frame, job, times) }
    }
}
