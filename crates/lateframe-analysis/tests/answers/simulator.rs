//! Plays a pipeline event by event. It shares no code with the replay that it judges.
//!
//! All chance is drawn beforehand, so a second play with one thing changed differs only by that.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, Stage};
use crate::{capture, span};

/// Frames between faults that are far apart, which is long enough for a backlog to drain.
const CALM: u64 = 50;
const KINDS: [&str; 3] = ["run", "other_work", "gap"];

/// A frame's place among those of all runs, and a stage's in the list.
type Job = (usize, usize);

/// The chance in one job.
#[derive(Clone, Copy)]
struct Draw {
    lag: f64,
    speed: f64,
    /// Its kind, its layer and its length.
    fault: Option<(&'static str, usize, f64)>,
}

#[derive(Clone)]
pub(crate) struct Draws {
    /// In periods.
    arrivals: Vec<f64>,
    jobs: Vec<Vec<Draw>>,
}

impl Draws {
    pub(crate) fn without(&self, (frame, stage): Job) -> Self {
        let mut rest = self.clone();
        rest.jobs[frame][stage].fault = None;
        rest
    }
}

pub(crate) struct Fault {
    pub(crate) job: Job,
    pub(crate) time: f64,
    /// The fields that `explain` should give as the cause.
    pub(crate) cause: Value,
}

#[derive(Default)]
pub(crate) struct Played {
    /// Empty unless they were asked for.
    pub(crate) events: Vec<Value>,
    pub(crate) faults: Vec<Fault>,
    /// By frame.
    pub(crate) latencies: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// By its place in `Simulation::tasks`.
    Ended(usize),
    Ready(Job),
    Timeout(usize),
}

/// One stage's work on a batch.
struct Task {
    stage: usize,
    frames: Vec<usize>,
    worker: usize,
    start: f64,
    /// For a stage that calls another: when it does, and its time after that returns.
    called: f64,
    rest: f64,
}

#[derive(Default)]
struct Pool {
    idle: VecDeque<usize>,
    waiting: VecDeque<(Job, f64)>,
    /// The pools and workers that wait for room here.
    blocked: VecDeque<(usize, usize)>,
}

struct Simulation<'a> {
    pipeline: &'a Pipeline,
    draws: &'a Draws,
    is_traced: bool,
    now: f64,
    agenda: BinaryHeap<Reverse<(u64, Event)>>,
    pools: Vec<Pool>,
    tasks: Vec<Task>,
    /// By frame: the stages that are done, a bit each, and the task that waits for a call.
    done: Vec<(u32, Option<usize>)>,
    played: Played,
}

impl Pipeline {
    pub(crate) fn tag(&self, frame: usize) -> (&'static str, u64) {
        (self.runs[frame % self.runs.len()], (frame / self.runs.len()) as u64)
    }

    pub(crate) fn draw(&self, seed: u64) -> Draws {
        let (mut random, mut drift) =
            (fastrand::Rng::with_seed(seed), vec![0.0; self.stages.len()]);
        let (runs, mut time) = (self.runs.len(), 0.0);
        let (mut arrivals, mut jobs) = (Vec::new(), Vec::new());
        for frame in 0..self.frames as usize * runs {
            if frame > 0 && (frame as u64).is_multiple_of(self.burst) {
                let periods = if self.is_random { -(1.0 - random.f64()).ln() } else { 1.0 };
                time += periods * self.burst as f64 / runs as f64;
            }
            let (id, count) = (self.tag(frame).1, self.stages.len());
            let turn = (id / CALM) as usize;
            let struck = match self.fault_chance {
                0.0 => (id % CALM == CALM / 2 && frame % runs == turn % runs)
                    .then_some((turn % count, 1.0)),
                chance => {
                    (random.f64() < chance).then(|| (random.usize(..count), 0.5 + random.f64()))
                }
            };
            let draw = |(at, stage): (usize, &Stage)| {
                let shock = (2.0 * random.f64() - 1.0) * self.spread;
                drift[at] = drift[at] * self.memory + shock * (1.0 - self.memory.powi(2)).sqrt();
                let (kind, layer) = (KINDS[random.usize(..3)], random.usize(..stage.layers.max(1)));
                // With no span around a call, a gap before it looks the same as a slow caller.
                let is_hidden = |it: &Stage| it.calls == Some(at) && it.call_span.is_none();
                let kind =
                    if kind == "gap" && self.stages.iter().any(is_hidden) { "run" } else { kind };
                let size = struck.filter(|it| it.0 == at && self.fault > 0.0).map(|it| it.1);
                let fault = size.map(|size| (kind, layer, (size * self.fault).round()));
                Draw { lag: random.u8(5..60).into(), speed: 1.0 + drift[at], fault }
            };
            arrivals.push(time);
            jobs.push(self.stages.iter().enumerate().map(draw).collect());
        }
        Draws { arrivals, jobs }
    }

    pub(crate) fn play(&self, seed: u64) -> Played {
        self.play_with(&self.draw(seed), true)
    }

    pub(crate) fn play_with(&self, draws: &Draws, is_traced: bool) -> Played {
        let pool = |count| Pool { idle: (0..count).collect(), ..Pool::default() };
        let mut simulation = Simulation {
            pipeline: self,
            draws,
            is_traced,
            now: 0.0,
            agenda: BinaryHeap::new(),
            pools: self.workers.map(pool).into(),
            tasks: Vec::new(),
            done: vec![(0, None); draws.jobs.len()],
            played: Played { latencies: vec![0.0; draws.jobs.len()], ..Played::default() },
        };
        for frame in 0..draws.jobs.len() {
            let begin = simulation.begin(frame);
            simulation.played.events.extend(is_traced.then(|| capture(begin, self.tag(frame))));
            simulation.schedule(begin, Event::Ready((frame, 0)));
        }
        while let Some(Reverse((time, event))) = simulation.agenda.pop() {
            simulation.now = time as f64;
            match event {
                Event::Ready(job) => simulation.queue(job),
                Event::Ended(task) => simulation.end(task),
                Event::Timeout(pool) => simulation.dispatch(pool),
            }
        }
        simulation.played
    }
}

impl Simulation<'_> {
    fn begin(&self, frame: usize) -> f64 {
        let behind = frame as u64 % self.pipeline.burst;
        (self.draws.arrivals[frame] * self.pipeline.period).round() + behind as f64
    }

    fn schedule(&mut self, time: f64, event: Event) {
        self.agenda.push(Reverse((time as u64, event)));
    }

    fn emit(&mut self, name: &str, track: usize, [start, end]: [f64; 2], frame: Option<usize>) {
        let tag = frame.map(|frame| self.pipeline.tag(frame));
        self.played
            .events
            .extend(self.is_traced.then(|| span(name, track, start, end - start, tag)));
    }

    fn queue(&mut self, job: Job) {
        let pool = self.pipeline.stages[job.1].pool;
        self.pools[pool].waiting.push_back((job, self.now));
        self.dispatch(pool);
    }

    fn free(&mut self, pool: usize, worker: usize) {
        self.pools[pool].idle.push_back(worker);
        self.dispatch(pool);
    }

    fn dispatch(&mut self, id: usize) {
        while let Some(&((_, stage), ready)) = self.pools[id].waiting.front() {
            let (pool, batch) = (&mut self.pools[id], self.pipeline.stages[stage].batch);
            let Some(&worker) = pool.idle.front() else { return };
            let (most, timeout) = batch.map_or((1, 0.0), |it| (it.most, ready + it.timeout));
            let own = pool.waiting.iter().filter(|it| it.0.1 == stage);
            let frames: Vec<_> = own.take(most).map(|it| it.0.0).collect();
            if frames.len() < most && self.now < timeout {
                return self.schedule(timeout, Event::Timeout(id));
            }
            pool.idle.pop_front();
            pool.waiting.retain(|it| it.0.1 != stage || !frames.contains(&it.0.0));
            self.start(stage, frames, worker);
            while self.pools[id].waiting.len() <= self.pipeline.room[id]
                && let Some((pool, worker)) = self.pools[id].blocked.pop_front()
            {
                self.free(pool, worker);
            }
        }
    }

    fn start(&mut self, at: usize, frames: Vec<usize>, worker: usize) {
        let (stage, draw) = (self.pipeline.stages[at], self.draws.jobs[frames[0]][at]);
        let layer_name = |layer| match stage.layers {
            0 => stage.name.to_owned(),
            _ => format!("{}_{layer}", stage.name),
        };
        let more = stage.batch.map_or(0.0, |it| it.each * (frames.len() - 1) as f64);
        let count = stage.layers.max(1);
        let mut lengths = vec![(stage.micros + more) / count as f64 * draw.speed; count];
        let (track, mut start) = (100 * stage.pool + worker, self.now + draw.lag);
        for &frame in &frames {
            let Some((kind, layer, length)) = self.draws.jobs[frame][at].fault else { continue };
            let (run, id) = self.pipeline.tag(frame);
            let cause = match kind {
                "gap" => json!({"kind": kind, "stage": stage.name}),
                "other_work" => json!({"kind": kind, "name": "flush"}),
                _ if frames.len() > 1 => json!({"kind": kind, "name": layer_name(layer)}),
                _ => {
                    json!({"kind": kind, "name": layer_name(layer), "frame": {"run": run, "id": id}})
                }
            };
            self.played.faults.push(Fault { job: (frame, at), time: start, cause });
            (kind == "other_work")
                .then(|| self.emit("flush", track, [start, start + length], None));
            *(if kind == "run" { &mut lengths[layer] } else { &mut start }) += length;
        }
        let mut end = start;
        for (layer, length) in lengths.into_iter().map(|it| (it * stage.scale).round()).enumerate()
        {
            for &frame in frames.iter().filter(|_| stage.layers > 0) {
                self.emit(&layer_name(layer), track, [end + 1.0, end + 1.0 + length], Some(frame));
            }
            end += length + 2.0;
        }
        let rest = ((end - start) / 2.0).round();
        match stage.calls {
            Some(called) => {
                self.done[frames[0]].1 = Some(self.tasks.len());
                self.schedule(end - rest, Event::Ready((frames[0], called)));
            }
            None => self.schedule(end, Event::Ended(self.tasks.len())),
        }
        self.tasks.push(Task { stage: at, frames, worker, start, called: end - rest, rest });
    }

    fn end(&mut self, task: usize) {
        let Task { stage: at, worker, start, .. } = self.tasks[task];
        let (stages, mut full) = (&self.pipeline.stages, None);
        for frame in std::mem::take(&mut self.tasks[task].frames) {
            self.emit(
                stages[at].name,
                100 * stages[at].pool + worker,
                [start, self.now],
                Some(frame),
            );
            self.played.latencies[frame] = self.now - self.begin(frame);
            self.done[frame].0 |= 1 << at;
            let (done, caller) = self.done[frame];
            if let Some(caller) =
                caller.filter(|&it| stages[self.tasks[it].stage].calls == Some(at))
            {
                let Task { stage, worker, called, .. } = self.tasks[caller];
                if let Some(name) = stages[stage].call_span {
                    self.emit(
                        name,
                        100 * stages[stage].pool + worker,
                        [called, self.now + 5.0],
                        Some(frame),
                    );
                }
                self.schedule(self.now + self.tasks[caller].rest, Event::Ended(caller));
            }
            for (later, stage) in stages.iter().enumerate().filter(|it| it.1.after.contains(&at)) {
                if stage.after.iter().all(|it| done >> it & 1 == 1) {
                    self.queue((frame, later));
                    full = full.or((self.pools[stage.pool].waiting.len()
                        > self.pipeline.room[stage.pool])
                        .then_some(stage.pool));
                }
            }
        }
        match full {
            Some(pool) => self.pools[pool].blocked.push_back((stages[at].pool, worker)),
            None => self.free(stages[at].pool, worker),
        }
    }
}
