//! The discrete-event simulation. An activity starts when all that it follows have ended, and if it
//! begins a turn, when its queue gives it a worker.

use std::cmp::Reverse;

use super::state::{Event, Line, RunningBatch, State};
use crate::graph::{ActivityId, Edge, Graph, QueueId, Slot, TurnId};
use crate::model::Time;
use crate::window::Form;

/// Takes `ns` from a length of time.
#[derive(Clone, Copy)]
pub(crate) struct Edit {
    pub(crate) slot: Slot,
    pub(crate) ns: i64,
}

/// When each activity ended, and each turn arrived, was taken and freed its worker. `Time::MAX` is never.
#[derive(Clone, Default)]
pub(super) struct Times {
    pub(super) ends: Vec<Time>,
    pub(super) turns: Vec<[Time; 3]>,
}

/// Each is a [`Slot`].
struct ActivityLengths {
    work: i64,
    lag: i64,
}

struct TurnLengths {
    delay: i64,
    fill: i64,
    setup: i64,
    tail: i64,
}

pub(crate) struct Engine<'a> {
    pub(super) graph: &'a Graph<'a>,
    activity_ns: Vec<ActivityLengths>,
    turn_ns: Vec<TurnLengths>,
    /// By queue, the one that serves its turns.
    pub(crate) served_by: Vec<QueueId>,
    /// Those that follow each activity, and for each activity and one more, where its own start.
    followers: Vec<ActivityId>,
    first_followers: Vec<usize>,
    /// The activities that come at set times, in order.
    arrivals: Vec<(Time, ActivityId)>,
    /// Moves a recorded time of arrival.
    clock: Box<dyn Fn(Time) -> Time + 'a>,
    /// The edits change how fast batches are, and not only single ones.
    pub(crate) scales_batches: bool,
    pub(super) state: State,
    /// The queues that may be able to start a turn.
    changed_queues: Vec<QueueId>,

    pub(super) times: Times,
    has_worker: Vec<bool>,
    /// Each activity that has ended has the number of the stretch of replay in which it did.
    pub(super) stamps: Vec<u32>,
    pub(super) stretch: u32,
    /// What is compared with, and whose activities before `resumed` count as having ended.
    pub(super) base: Times,
    pub(super) resumed: Time,
    /// Until when something is known to differ from `base`, and the activities that do.
    pub(super) horizon: Time,
    pub(super) moved: Vec<ActivityId>,
    pub(super) events: u64,
}

impl<'a> Engine<'a> {
    /// Frames begin when `clock` says of their recorded times.
    pub(crate) fn new(graph: &'a Graph<'a>, clock: impl Fn(Time) -> Time + 'a) -> Self {
        let (count, ns) = (graph.activities.len(), |slot| graph.recorded_ns(slot));
        let mut first_followers = vec![0; count + 2];
        let edges =
            || (0..count).flat_map(|to| graph.edges_of(to).iter().map(move |edge| (edge.from, to)));
        edges().for_each(|(from, _)| first_followers[from + 2] += 1);
        (2..count + 2).for_each(|at| first_followers[at] += first_followers[at - 1]);
        let mut followers = vec![0; first_followers[count + 1]];
        for (from, to) in edges() {
            followers[first_followers[from + 1]] = to;
            first_followers[from + 1] += 1;
        }
        let timed = (0..count).filter(|&it| graph.edges_of(it).is_empty());
        let mut arrivals: Vec<_> =
            timed.map(|it| (clock(graph.activities[it].start), it)).collect();
        arrivals.sort();
        let line = |workers| Line { idle_workers: workers, ..Line::default() };
        let lines = graph
            .queues
            .iter()
            .map(|it| line(if it.is_unlimited { usize::MAX / 2 } else { it.workers.len() }));
        let times =
            Times { ends: vec![Time::MAX; count], turns: vec![[Time::MAX; 3]; graph.turns.len()] };
        Self {
            graph,
            activity_ns: (0..count)
                .map(|it| ActivityLengths { work: ns(Slot::Work(it)), lag: ns(Slot::Lag(it)) })
                .collect(),
            turn_ns: (0..graph.turns.len())
                .map(|it| {
                    let [delay, fill, setup, tail] =
                        [Slot::Delay, Slot::Fill, Slot::Setup, Slot::Tail].map(|slot| ns(slot(it)));
                    TurnLengths { delay, fill, setup, tail }
                })
                .collect(),
            served_by: (0..graph.queues.len()).collect(),
            followers,
            first_followers,
            arrivals,
            clock: Box::new(clock),
            scales_batches: false,
            state: State { now: Time::MIN, lines: lines.collect(), ..State::default() },
            changed_queues: Vec::new(),
            has_worker: vec![false; graph.turns.len()],
            base: times.clone(),
            times,
            stamps: vec![0; count],
            stretch: 1,
            resumed: Time::MIN,
            horizon: Time::MIN,
            moved: Vec::new(),
            events: 0,
        }
    }

    pub(super) fn slot(&mut self, slot: Slot) -> &mut i64 {
        match slot {
            Slot::Work(it) => &mut self.activity_ns[it].work,
            Slot::Lag(it) => &mut self.activity_ns[it].lag,
            Slot::Delay(it) => &mut self.turn_ns[it].delay,
            Slot::Fill(it) => &mut self.turn_ns[it].fill,
            Slot::Setup(it) => &mut self.turn_ns[it].setup,
            Slot::Tail(it) => &mut self.turn_ns[it].tail,
        }
    }

    pub(crate) fn edit(&mut self, Edit { slot, ns }: Edit) {
        let (least, value) =
            (if matches!(slot, Slot::Fill(_)) { i64::MIN } else { 0 }, self.slot(slot));
        *value = value.saturating_sub(ns).max(least);
    }

    /// Gives a queue one worker for each of these times, at which that one is free.
    pub(crate) fn set_workers(&mut self, queue: QueueId, times: impl Iterator<Item = Time>) {
        self.state.lines[queue].idle_workers = 0;
        times.for_each(|time| self.schedule(time, Event::Freed(queue)));
    }

    pub(crate) fn queue_of(&self, turn: TurnId) -> QueueId {
        self.served_by[self.graph.turns[turn].queue]
    }

    /// From when the turn could have been taken until it was, if it was.
    pub(crate) fn wait_ns(&self, turn: TurnId) -> i64 {
        let [arrived, taken, _] = self.times.turns[turn];
        if taken < Time::MAX { taken - (arrived + self.turn_ns[turn].delay) } else { 0 }
    }

    pub(crate) fn play_to_the_end(&mut self) {
        while self.step() {}
    }

    /// `None` if it never ended, as for a frame that a full queue dropped.
    pub(crate) fn end(&self, activity: ActivityId) -> Option<Time> {
        Some(self.times.ends[activity]).filter(|&end| end < Time::MAX)
    }

    /// For how long the turn kept a worker at work and when it freed that, if it had one. Of a batch,
    /// only one turn does. Standing still for a full queue is not work.
    pub(crate) fn served(&self, turn: TurnId) -> Option<(i64, Time)> {
        let ([_, taken, freed], last) = (self.times.turns[turn], self.graph.turns[turn].last);
        let busy_ns = (self.times.ends[last] + self.turn_ns[turn].tail) - taken;
        (freed < Time::MAX && self.has_worker[turn]).then_some((busy_ns, freed))
    }

    pub(super) fn next_time(&self) -> Option<Time> {
        let arrival = self.arrivals.get(self.state.arrivals).map(|it| it.0);
        arrival.into_iter().chain(self.state.events.peek().map(|it| it.0.0)).min()
    }

    /// Does all that happens at the next time. False if nothing does.
    pub(super) fn step(&mut self) -> bool {
        let Some(now) = self.next_time() else { return false };
        self.state.now = now;
        while let Some(&(_, activity)) =
            self.arrivals.get(self.state.arrivals).filter(|it| it.0 == now)
        {
            self.state.arrivals += 1;
            self.arrive(activity);
        }
        loop {
            if self.state.events.peek().is_some_and(|next| next.0.0 == now) {
                self.state.events.pop().inspect(|&Reverse((_, event))| self.handle(event));
            } else if let Some(queue) = self.changed_queues.pop() {
                self.dispatch(queue);
            } else {
                return true;
            }
        }
    }

    fn schedule(&mut self, time: Time, event: Event) {
        self.state.events.push(Reverse((time.max(self.state.now), event)));
    }

    fn note(&mut self, turn: TurnId, step: usize, time: Time) {
        self.times.turns[turn][step] = time;
        if time != self.base.turns[turn][step] {
            self.horizon = self.horizon.max(time).max(self.base.turns[turn][2]);
        }
    }

    fn has_ended(&self, activity: ActivityId) -> bool {
        self.stamps[activity] == self.stretch || self.base.ends[activity] < self.resumed
    }

    /// A stage that its frame never reached holds no worker, unless a full queue decides who gets there.
    fn is_real(&self, turn: TurnId) -> bool {
        let job = &self.graph.window[self.graph.turns[turn].job];
        job.form != Form::Expected || job.frame.is_some_and(|frame| self.graph.may_be_served(frame))
    }

    fn arrive(&mut self, id: ActivityId) {
        let (graph, now) = (self.graph, self.state.now);
        let activity = &graph.activities[id];
        let Some(turn) = activity.begins else {
            let due = if graph.arrivals[activity.job].is_paced {
                (self.clock)(activity.start)
            } else {
                now
            };
            return self.start(id, due.max(now + self.activity_ns[id].lag));
        };
        let (queue, is_real) = (self.queue_of(turn), self.is_real(turn));
        self.note(turn, 0, now);
        let line = &mut self.state.lines[queue];
        let overflow =
            graph.queues[queue].overflow.filter(|_| graph.window[activity.job].frame.is_some());
        // The limit was counted with the workers that were recorded.
        let held =
            (line.unstarted + graph.queues[queue].workers.len()).saturating_sub(line.idle_workers);
        if let Some(overflow) = overflow.filter(|it| held >= it.most) {
            if !overflow.drops_oldest || line.waiting.pop_front().is_none() {
                return;
            }
            line.unstarted -= 1;
        }
        line.unstarted += usize::from(is_real);
        self.schedule(now + self.turn_ns[turn].delay, Event::Queued(turn));
    }

    fn start(&mut self, id: ActivityId, time: Time) {
        let mut ns = self.activity_ns[id].work;
        if let Some(turn) =
            self.graph.activities[id].ends.filter(|&it| self.graph.turns[it].batch.is_some())
        {
            // The other frames of a batch end when its lead does.
            let Some(batch) = self.state.batches.iter().find(|it| it.lead == turn) else { return };
            ns = ns.saturating_add(batch.extra_ns).max(0);
        }
        if time + ns != self.base.ends[id] {
            self.horizon = self.horizon.max(time + ns).max(self.base.ends[id]);
        }
        self.schedule(time + ns, Event::Ended(id));
    }

    fn handle(&mut self, event: Event) {
        let (graph, now) = (self.graph, self.state.now);
        self.events += 1;
        match event {
            Event::Ended(activity) => self.finish(activity),
            Event::Queued(turn) => {
                let (queue, rank) = (self.queue_of(turn), now + graph.turns[turn].rank_ns);
                let waiting = &mut self.state.lines[queue].waiting;
                waiting.insert(waiting.partition_point(|it| it.0 <= rank), (rank, turn, now));
                self.changed_queues.push(queue);
            }
            Event::Started(turn) => {
                let (queue, is_real) = (self.queue_of(turn), self.is_real(turn));
                let line = &mut self.state.lines[queue];
                line.unstarted -= usize::from(is_real);
                let has_room =
                    line.blocked.front().is_some_and(|&it| line.unstarted <= graph.turns[it].room);
                has_room
                    .then(|| line.blocked.pop_front())
                    .flatten()
                    .inspect(|&blocked| self.free(blocked));
                self.start(graph.turns[turn].first, now);
            }
            Event::Freed(queue) => {
                self.state.lines[queue].idle_workers += 1;
                self.changed_queues.push(queue);
            }
            Event::Timeout(queue) => self.changed_queues.push(queue),
        }
    }

    /// `ended` is one that it follows. A task that is ready long before its rival takes their thread goes first.
    #[inline]
    fn arrive_if_free(&mut self, id: ActivityId, ended: ActivityId) {
        let (graph, passed) = (self.graph, &mut self.state.passed);
        if let Some(at) = passed.iter().position(|&it| it == (ended, id)) {
            passed.swap_remove(at);
            return;
        }
        let waits = || graph.edges_of(id).iter().filter(|edge| !self.has_ended(edge.from));
        if waits().all(|edge| edge.is_rival && self.is_well_before(edge)) {
            let passed: Vec<_> = waits().map(|edge| (edge.from, id)).collect();
            self.state.passed.extend(passed);
            self.arrive(id);
        }
    }

    /// By more than the rival's time on the thread, which moves with the begin of the rival's frame.
    fn is_well_before(&self, edge: &Edge) -> bool {
        let graph = self.graph;
        let begin = graph
            .job_of(edge.from)
            .frame
            .map(|it| graph.activities_of(graph.window.jobs_of(it).start).start);
        let since = match begin.filter(|&it| self.stamps[it] == self.stretch) {
            Some(begin) => edge.since + (self.times.ends[begin] - graph.activities[begin].end),
            None => (self.clock)(edge.since),
        };
        self.state.now + (graph.activities[edge.from].end - edge.since) < since
    }

    fn finish(&mut self, id: ActivityId) {
        let (graph, now) = (self.graph, self.state.now);
        (self.stamps[id], self.times.ends[id]) = (self.stretch, now);
        if now != self.base.ends[id] {
            self.horizon = self.horizon.max(now).max(self.base.ends[id]);
            self.moved.push(id);
        }
        for at in self.first_followers[id]..self.first_followers[id + 1] {
            let follower = self.followers[at];
            self.arrive_if_free(follower, id);
        }
        let Some(id) = graph.activities[id].ends else { return };
        let turn = &graph.turns[id];
        if turn.batch.is_some() {
            let Some(at) = self.state.batches.iter().position(|it| it.lead == id) else {
                return self.note(id, 2, now);
            };
            self.state
                .batches
                .swap_remove(at)
                .others
                .into_iter()
                .for_each(|it| self.finish(graph.turns[it].last));
        }
        match turn.next.map(|next| self.queue_of(next)) {
            _ if !self.is_real(id) => self.note(id, 2, now),
            Some(next) if self.state.lines[next].unstarted > turn.room => {
                self.state.lines[next].blocked.push_back(id)
            }
            _ => self.free(id),
        }
    }

    fn free(&mut self, turn: TurnId) {
        let time = self.state.now + self.turn_ns[turn].tail;
        self.note(turn, 2, time);
        self.schedule(time, Event::Freed(self.queue_of(turn)));
    }

    /// Gives the queue's idle workers its first turns.
    fn dispatch(&mut self, queue: QueueId) {
        let now = self.state.now;
        while let Some(&(_, turn, queued)) = self.state.lines[queue]
            .waiting
            .front()
            .filter(|_| self.state.lines[queue].idle_workers > 0)
        {
            let others = match self.graph.turns[turn].batch {
                Some(_) => self.fill(queue, turn, queued),
                None => Some(Vec::new()),
            };
            let Some(others) = others else { return };
            let (is_real, line) = (self.is_real(turn), &mut self.state.lines[queue]);
            (_, line.filling_until) = (line.waiting.pop_front(), None);
            line.idle_workers -= usize::from(is_real);
            self.has_worker[turn] = is_real;
            // The delay before a recorded batch goes with its first frame, whichever batch that is in now.
            let members = others.iter().copied().chain([turn]);
            let start = members.clone().fold(now, |time, it| time + self.turn_ns[it].setup);
            for member in members {
                self.note(member, 1, now);
                self.schedule(start, Event::Started(member));
            }
            if self.graph.turns[turn].batch.is_some() {
                self.state.batches.push(RunningBatch {
                    lead: turn,
                    extra_ns: self.extra_ns(turn, &others),
                    others,
                });
            }
        }
    }

    /// Takes the other turns of the batch that `lead` heads, unless that is still waiting for more.
    fn fill(&mut self, queue: QueueId, lead: TurnId, queued: Time) -> Option<Vec<TurnId>> {
        let (graph, now, batch) = (self.graph, self.state.now, self.graph.turns[lead].batch?);
        let line = &mut self.state.lines[queue];
        let fits =
            |turn: TurnId| graph.turns[turn].batch.is_some_and(|it| it.batching == batch.batching);
        let places = line.waiting.iter().enumerate().skip(1).filter(|(_, it)| fits(it.1));
        let places: Vec<_> = places.map(|it| it.0).take(batch.limit - 1).collect();
        let timeout =
            graph.batchings[batch.batching].timeout(queued, now) + self.turn_ns[lead].fill;
        let is_new = line.filling_until.is_none();
        if places.len() + 1 < batch.limit && *line.filling_until.get_or_insert(timeout) > now {
            is_new.then(|| self.schedule(timeout, Event::Timeout(queue)));
            return None;
        }
        Some(places.into_iter().rev().filter_map(|at| Some(line.waiting.remove(at)?.1)).collect())
    }

    /// How much longer this batch takes than the activities of its lead. A recorded batch's time
    /// beyond what its size accounts for goes with its first frame.
    fn extra_ns(&self, lead: TurnId, others: &[TurnId]) -> i64 {
        let graph = self.graph;
        let Some(batching) = graph.turns[lead].batch.map(|it| &graph.batchings[it.batching]) else {
            return 0;
        };
        let lengths = |turn: TurnId| {
            let (job, own) =
                (&graph.window[graph.turns[turn].job], graph.activities_of(graph.turns[turn].job));
            let cut_ns = own.map(|it| {
                graph.recorded_ns(Slot::Work(it)) as f64 - self.activity_ns[it].work as f64
            });
            (job, job.ns() as f64, job.ns() as f64 - cut_ns.sum::<f64>())
        };
        let (_, recorded_ns, lead_ns) = lengths(lead);
        let speed =
            if self.scales_batches && recorded_ns > 0.0 { lead_ns / recorded_ns } else { 1.0 };
        let usual_ns = |size: usize| speed * batching.ns(size) as f64;
        let members = others.iter().chain([&lead]).map(|&turn| lengths(turn));
        let owners = members.filter(|it| !it.0.is_copy).map(|(job, _, ns)| {
            // Frames that are not in the window are still in its batch.
            let size = job.batch.map_or(1, |it| it.1 as usize);
            ns - usual_ns(size.min(graph.turns[lead].batch.map_or(size, |it| it.limit)))
        });
        (usual_ns(others.len() + 1) + owners.sum::<f64>() - lead_ns).round() as i64
    }
}
