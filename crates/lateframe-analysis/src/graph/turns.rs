//! Makes each stay on a worker a turn, and works out when it joined the queue and when it was taken.
//!
//! A trace has only when a frame was ready and when its stage started. Between them lie the usual time
//! to hand it over, the wait for the worker, and whatever is left, during which it keeps the worker.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::{WorkerId, quartile};
use super::structure::{Busy, Graph, Slot, Turn, TurnId};
use crate::model::{NameId, Time};
use crate::window::{Form, JobId};

/// A usual time is taken from at least this many turns.
const LEAST_TURNS: usize = 4;
/// A worker that is idle for less than this, or than a tenth of its last turn, went straight on.
const STRAIGHT_ON_NS: i64 = 50_000;
/// Other work belongs to a worker's loop if it comes once in this many turns, or more often.
const ROUTINE_TURNS: usize = 4;

pub(super) fn is_straight_on(idle_ns: i64, last_ns: i64) -> bool {
    idle_ns <= STRAIGHT_ON_NS.max(last_ns / 10)
}

fn add_turn(graph: &mut Graph, job: JobId, worker: WorkerId) -> TurnId {
    let (id, activities) = (graph.turns.len(), graph.activities_of(job));
    let (first, last) = (activities.start, activities.end - 1);
    let (arrived, start, end) =
        (graph.arrived(first), graph.activities[first].start, graph.window[job].end);
    let ready = graph.arrivals[job].ready.clamp(arrived, start);
    (graph.activities[first].begins, graph.activities[last].ends) = (Some(id), Some(id));
    let (other_work_ns, stall_ns, rank_ns, is_held_back, batch, next, unblocked_by) =
        Default::default();
    graph.turns.push(Turn {
        job,
        first,
        last,
        worker,
        queue: 0,
        arrived,
        ready,
        queued: ready,
        taken: start,
        closed: start,
        start,
        end,
        passed: end,
        freed: end,
        other_work_ns,
        stall_ns,
        rank_ns,
        is_held_back,
        lead: id,
        batch,
        next,
        unblocked_by,
        room: usize::MAX,
    });
    id
}

/// Adds the turns of frames. Other work gets its turns from [`time`].
pub(super) fn add(graph: &mut Graph) {
    graph.turns.reserve(graph.workers.iter().map(|worker| worker.jobs.len()).sum());
    let mut batches = FxHashMap::default();
    for worker in 0..graph.workers.len() {
        let mut own: Vec<TurnId> = Vec::new();
        for job in graph.workers[worker].jobs.clone() {
            if let Some(&id) = own.last().filter(|_| graph.arrivals[job].keeps_worker) {
                let (turn, last, end) =
                    (&graph.turns[id], graph.activities_of(job).end - 1, graph.window[job].end);
                (graph.activities[turn.last].ends, graph.activities[last].ends) = (None, Some(id));
                graph.turns[id] = Turn { last, end, passed: end, freed: end, ..turn.clone() };
            } else if graph.window[job].frame.is_some() {
                batches
                    .extend(graph.window[job].batch.map(|(batch, _)| (batch, (worker, own.len()))));
                own.push(add_turn(graph, job, worker));
            }
        }
        graph.worker_turns.push(own);
    }
    let mut members = Vec::new();
    for job in 0..graph.window.jobs.len() {
        let copied = graph.window[job].batch.filter(|_| graph.window[job].is_copy);
        if let Some(&(worker, place)) = copied.and_then(|(batch, _)| batches.get(&batch)) {
            let (member, lead) =
                (add_turn(graph, job, worker), &mut graph.worker_turns[worker][place]);
            members.extend([member, *lead].map(|turn| (turn, worker, place)));
            *lead =
                if graph.turns[member].ready < graph.turns[*lead].ready { member } else { *lead };
        } else if let Some(worker) =
            graph.arrivals[job].worker.filter(|_| graph.window[job].form == Form::Expected)
        {
            add_turn(graph, job, worker);
        }
    }
    for (turn, worker, place) in members {
        graph.turns[turn].lead = graph.worker_turns[worker][place];
    }
}

/// By the name of a job: the usual time to hand a frame to it, and that which its worker takes after it.
#[derive(Default)]
struct UsualLags {
    before: FxHashMap<NameId, i64>,
    after: FxHashMap<NameId, i64>,
}

impl UsualLags {
    fn learn(graph: &Graph) -> Self {
        let window = &graph.window;
        let batched = window.batched_names();
        // Each turn with the one before, and the time from which its worker was in no span.
        let mut pairs = Vec::new();
        for (worker, own) in graph.workers.iter().zip(&graph.worker_turns) {
            let mut others = worker
                .jobs
                .iter()
                .map(|&job| &window[job])
                .filter(|job| job.frame.is_none())
                .peekable();
            for (at, turn) in own.iter().map(|&turn| &graph.turns[turn]).enumerate() {
                let previous = at.checked_sub(1).map(|at| &graph.turns[own[at]]);
                let other = others
                    .peeking_take_while(|job| job.start < turn.start)
                    .last()
                    .map(|job| job.end);
                let idle = other.max(previous.map(|it| it.passed)).unwrap_or(Time::MIN);
                pairs.extend(
                    (!batched.contains(&window[turn.job].name)).then_some((turn, previous, idle)),
                );
            }
        }
        let usual = |lags: Vec<(NameId, i64)>, quarters| {
            let mut by_name = FxHashMap::<_, Vec<_>>::default();
            lags.into_iter()
                .for_each(|(name, ns)| by_name.entry(name).or_default().push(ns.max(0)));
            let each = by_name.into_iter();
            each.filter_map(|(name, mut all)| {
                Some((name, quartile(&mut all, quarters, LEAST_TURNS)?))
            })
            .collect()
        };
        let waited = pairs.iter().filter(|(turn, _, idle)| turn.ready <= *idle);
        let after = waited.filter_map(|&(turn, previous, idle)| {
            Some((window[previous?.job].name, turn.start - idle))
        });
        let lags = Self { after: usual(after.collect(), 1), ..Self::default() };
        let found_idle = pairs.iter().filter(|&&(turn, previous, idle)| {
            turn.ready > idle + previous.map_or(0, |it| lags.after(graph, it))
        });
        let before = found_idle.map(|(turn, ..)| (window[turn.job].name, turn.start - turn.ready));
        Self { before: usual(before.collect(), 2), ..lags }
    }

    fn after(&self, graph: &Graph, turn: &Turn) -> i64 {
        let job = &graph.window[turn.job];
        self.after.get(&job.name).filter(|_| job.frame.is_some()).copied().unwrap_or(0)
    }
}

/// Goes through one worker's turns in order.
struct Timer<'a, 'b> {
    graph: &'a mut Graph<'b>,
    lags: &'a UsualLags,
    turns: Vec<TurnId>,
    /// The last time that the worker stood idle although a frame was ready, which then had to be held back.
    passed_over: Time,
}

impl Timer<'_, '_> {
    /// The worker goes on to `id` at `first_start`. `waiter` is when the first of the later turns was ready.
    fn take(&mut self, id: TurnId, first_start: Time, waiter: Time) {
        let (queued, mut free) = (self.graph.turns[id].queued, Time::MIN);
        if let Some(&last) = self.turns.last() {
            let usual_ns = self.lags.after(self.graph, &self.graph.turns[last]);
            let last = &mut self.graph.turns[last];
            last.freed = (last.freed + usual_ns).min(first_start).max(last.freed);
            if waiter < queued && is_straight_on(queued - last.freed, last.end - last.start) {
                last.freed = last.freed.max(queued);
            }
            free = last.freed;
        }
        if waiter < queued && free < queued {
            self.passed_over = queued;
        }
        let turn = &mut self.graph.turns[id];
        turn.taken = queued.max(free).min(turn.start);
        turn.closed = turn.taken;
        self.turns.push(id);
    }
}

/// Fills in each turn's times, and gives other work a turn or a place in one.
pub(super) fn time(graph: &mut Graph) {
    let lags = UsualLags::learn(graph);
    for worker in 0..graph.workers.len() {
        let own = std::mem::take(&mut graph.worker_turns[worker]);
        let others: Vec<_> = graph.workers[worker]
            .jobs
            .iter()
            .copied()
            .filter(|&job| graph.window[job].frame.is_none())
            .collect();
        graph.busy.push(busy_times(graph, &own, &others));
        let mut counts = FxHashMap::<_, usize>::default();
        others.iter().for_each(|&job| *counts.entry(graph.window[job].name).or_default() += 1);
        let mut waiters = vec![Time::MAX; own.len() + 2];
        (0..own.len())
            .rev()
            .for_each(|at| waiters[at] = waiters[at + 1].min(graph.turns[own[at]].ready));

        let mut timer = Timer { graph, lags: &lags, turns: Vec::new(), passed_over: Time::MIN };
        let mut others = others.into_iter().peekable();
        for at in 0..=own.len() {
            let (id, mut start, mut ready) = (own.get(at).copied(), Time::MAX, Time::MAX);
            if let Some(turn) = id.map(|id| &mut timer.graph.turns[id]) {
                let usual_ns =
                    lags.before.get(&timer.graph.window[turn.job].name).copied().unwrap_or(0);
                turn.is_held_back = timer.passed_over > turn.ready;
                turn.queued = (turn.ready + usual_ns).max(timer.passed_over).min(turn.start);
                (start, ready) = (turn.start, turn.ready.max(timer.passed_over));
            }
            let mut first_start = start;
            while let Some(job) = others.next_if(|&job| timer.graph.window[job].start < start) {
                let other = timer.graph.window[job].clone();
                let is_routine = counts[&other.name] >= LEAST_TURNS.max(own.len() / ROUTINE_TURNS);
                let last = timer.turns.last().copied().filter(|&last| {
                    let last = &timer.graph.turns[last];
                    is_routine
                        && other.is_recorded()
                        && timer.graph.window[last.job].frame.is_some()
                        && first_start == start
                        && is_straight_on(other.start - last.freed, last.end - last.start)
                });
                if let Some(last) = last {
                    timer.graph.turns[last].freed =
                        other.end.min(start).max(timer.graph.turns[last].freed);
                    timer.graph.folded.insert(job, Slot::Tail(last));
                } else if let Some(id) = id.filter(|_| other.start >= ready && other.is_recorded())
                {
                    first_start = first_start.min(other.start);
                    let turn = &mut timer.graph.turns[id];
                    turn.queued = turn.queued.min(other.start);
                    turn.other_work_ns += other.end.min(start) - other.start;
                    timer.graph.folded.insert(job, Slot::Setup(id));
                } else {
                    let alone = add_turn(timer.graph, job, worker);
                    timer.take(alone, other.start, waiters[at + 1]);
                }
            }
            id.inspect(|&id| timer.take(id, first_start, waiters[at + 1]));
        }
        if let Some(&last) = timer.turns.last() {
            let usual_ns = lags.after(timer.graph, &timer.graph.turns[last]);
            timer.graph.turns[last].freed = timer.graph.turns[last].freed + usual_ns;
        }
        graph.worker_turns[worker] = timer.turns;
    }
}

fn busy_times(graph: &Graph, turns: &[TurnId], others: &[JobId]) -> Vec<Busy> {
    let framed = turns.iter().map(|&turn| &graph.turns[turn]).flat_map(|turn| {
        let blocked = turn.unblocked_by.map(|taken| {
            let downstream = &graph.workers[graph.turns[taken].worker].jobs;
            let place = downstream
                .partition_point(|&job| graph.window[job].start < graph.turns[taken].start);
            Busy {
                start: turn.end,
                end: turn.passed,
                job: downstream[place.saturating_sub(1)],
                is_blocked: true,
                frames: 0,
            }
        });
        [Busy { start: turn.start, end: turn.end, job: turn.job, is_blocked: false, frames: 0 }]
            .into_iter()
            .chain(blocked)
    });
    let others = others.iter().map(|&job| Busy {
        start: graph.window[job].start,
        end: graph.window[job].end,
        job,
        is_blocked: false,
        frames: 0,
    });
    let mut all: Vec<_> =
        framed.merge_by(others, |a, b| a.start <= b.start).filter(|it| it.start < it.end).collect();
    all.dedup_by(|next, last| {
        next.start = next.start.max(last.end);
        next.start >= next.end
    });
    let (mut seen, mut frames) = (FxHashSet::default(), 0);
    for busy in &mut all {
        let job = &graph.window[busy.job];
        let is_new = !busy.is_blocked && job.frame.is_some_and(|frame| seen.insert(frame));
        frames += if is_new { job.batch.map_or(1, |(_, size)| size as usize) } else { 0 };
        frames += graph.window.others_in(job).filter(|_| !busy.is_blocked).map_or(0, |it| it.1);
        busy.frames = frames;
    }
    all
}

/// Gives each turn the place in its queue at which it was really served.
pub(super) fn rank(graph: &mut Graph) {
    let turns = &graph.turns;
    let real = (0..turns.len()).filter(|&it| graph.window[turns[it].job].form != Form::Expected);
    let key = |it: TurnId| {
        (turns[it].queue, turns[turns[it].lead].taken, turns[it].lead, turns[it].queued, it)
    };
    let mut last = (0, Time::MIN);
    for (queue, _, _, queued, id) in real.map(key).sorted_unstable() {
        last = (queue, queued).max((last.0, last.1 + 1));
        graph.turns[id].rank_ns = last.1 - queued;
    }
}
