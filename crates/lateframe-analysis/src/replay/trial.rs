//! Tries changes against the replay with none, in time that follows how much each one alters.
//!
//! The first replay keeps copies of its state. A trial goes on from the last copy before its first
//! edit, and stops, or skips to its next edit, once all is as it was.

use super::engine::{Edit, Engine};
use super::state::State;
use crate::graph::{ActivityId, Graph, QueueId, Slot, TurnId};
use crate::model::Time;
use crate::window::FrameNo;

/// The state is copied after this many events, and this many more for each thing in it.
const COPY_EVENTS: u64 = 48;
const COPY_EVENTS_EACH: u64 = 4;

pub(crate) struct Replay<'a> {
    engine: Engine<'a>,
    /// Each with the time of the next thing that happens.
    copies: Vec<(Time, State)>,
    /// The first stretch of the last trial.
    trial: u32,
}

impl<'a> Replay<'a> {
    pub(crate) fn new(graph: &'a Graph<'a>) -> Self {
        let (mut engine, mut copies, mut due) = (Engine::new(graph, |time| time), Vec::new(), 0);
        while let Some(next) = engine.next_time() {
            if engine.events >= due {
                due = engine.events + COPY_EVENTS + COPY_EVENTS_EACH * engine.state.size() as u64;
                copies.push((next, engine.state.clone()));
            }
            engine.step();
        }
        engine.base = engine.times.clone();
        Self { engine, copies, trial: u32::MAX }
    }

    /// How much work all replays so far have been.
    pub(crate) fn events(&self) -> u64 {
        self.engine.events
    }

    /// With nothing changed. `None` where the frame's waits go round in a circle.
    pub(crate) fn finish(&self, frame: FrameNo) -> Option<Time> {
        Some(self.engine.base.ends[self.engine.graph.finish_of(frame)])
            .filter(|&end| end < Time::MAX)
    }

    /// From its arrival until it was taken, with nothing changed.
    pub(crate) fn wait_ns(&self, turn: TurnId) -> i64 {
        let [arrived, taken, _] = self.engine.base.turns[turn];
        if taken < Time::MAX { taken - arrived } else { 0 }
    }

    /// How much earlier the activity ended in the last trial.
    pub(crate) fn gain_ns(&self, activity: ActivityId) -> i64 {
        let Engine { stamps, times, base, .. } = &self.engine;
        let is_known = stamps[activity] >= self.trial && base.ends[activity] < Time::MAX;
        if is_known { base.ends[activity] - times.ends[activity] } else { 0 }
    }

    /// Makes the edits, and gives some queues that many more workers. Returns the frames that then end earlier.
    pub(crate) fn try_out(
        &mut self,
        edits: &[Edit],
        more_workers: &[(QueueId, usize)],
    ) -> Vec<(FrameNo, i64)> {
        let (graph, engine) = (self.engine.graph, &mut self.engine);
        // From when to when each edit may make a difference by itself.
        let reach = |edit: &Edit| match edit.slot {
            Slot::Work(it) | Slot::Lag(it) => {
                let arrived =
                    graph.edges_of(it).iter().map(|edge| engine.base.ends[edge.from]).max();
                (arrived.unwrap_or(graph.activities[it].start), engine.base.ends[it])
            }
            Slot::Delay(it) | Slot::Fill(it) | Slot::Setup(it) | Slot::Tail(it) => {
                (engine.base.turns[it][0], engine.base.turns[it][2])
            }
        };
        let mut reaches: Vec<_> = edits.iter().map(reach).filter(|it| it.0 < Time::MAX).collect();
        reaches.extend((!more_workers.is_empty()).then_some((Time::MIN, Time::MAX)));
        reaches.sort_unstable();
        edits.iter().for_each(|&edit| engine.edit(edit));
        engine.moved.clear();

        (self.trial, engine.horizon) = (engine.stretch + 1, Time::MIN);
        for (from, to) in reaches {
            let Some((time, state)) =
                self.copies.get(self.copies.partition_point(|it| it.0 <= from).saturating_sub(1))
            else {
                break;
            };
            let is_first = engine.stretch < self.trial;
            while !is_first
                && engine.next_time().is_some_and(|next| next <= engine.horizon && next < *time)
                && engine.step()
            {}
            if is_first || engine.horizon < *time && engine.state.now < *time {
                (engine.state, engine.resumed, engine.stretch) =
                    (state.clone(), *time, engine.stretch + 1);
                more_workers
                    .iter()
                    .for_each(|&(queue, more)| engine.state.lines[queue].idle_workers += more);
            }
            engine.horizon = engine.horizon.max(to);
        }
        while engine.next_time().is_some_and(|next| next <= engine.horizon) && engine.step() {}
        edits.iter().for_each(|edit| *engine.slot(edit.slot) = graph.recorded_ns(edit.slot));

        let gain = |&activity: &ActivityId| {
            let frame =
                graph.job_of(activity).frame.filter(|&frame| graph.finish_of(frame) == activity)?;
            Some((frame, self.gain_ns(activity))).filter(|it| it.1 > 0)
        };
        self.engine.moved.iter().filter_map(gain).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::example::{Example, MS};

    /// `net` takes 600 ms, but 2,100 in frame 3. So frames 4 to 6 wait 1,100, 700 and 300 ms for it.
    fn gains(edit: impl Fn(&Graph) -> Vec<Edit>, workers: usize) -> Vec<(FrameNo, i64)> {
        let example = Example::of(200, |frame| {
            let start = if frame.id > 3 { (1500 - 400 * (frame.id - 3)).max(0) } else { 0 };
            let end = start + if frame.id == 3 { 2100 } else { 600 };
            frame.stage("net", 0, start, end);
        });
        example.with_graph(|graph| {
            let mut replay = Replay::new(graph);
            // An earlier trial must leave nothing behind.
            replay.try_out(&[Edit { slot: work(graph, 2), ns: 500 * MS }], &[]);
            let more: Vec<_> = (workers > 0).then_some((0, workers)).into_iter().collect();
            let mut found = replay.try_out(&edit(graph), &more);
            found.sort();
            found.into_iter().map(|(frame, ns)| (frame, ns / MS)).collect()
        })
    }

    fn work(graph: &Graph, id: u64) -> Slot {
        Slot::Work(graph.activities_of(graph.job_named(id, "net")).start)
    }

    #[test]
    fn a_shorter_stage_helps_each_frame_behind_it_by_no_more_than_that_waited() {
        let edits = |graph: &Graph| {
            [(3, 800), (150, 50)].map(|(id, ms)| Edit { slot: work(graph, id), ns: ms * MS }).into()
        };
        assert_eq!(gains(edits, 0), [(3, 800), (4, 800), (5, 700), (6, 300), (150, 50)]);
    }

    #[test]
    fn another_worker_helps_the_frames_that_waited_and_not_the_slow_one() {
        assert_eq!(gains(|_| Vec::new(), 1), [(4, 1100), (5, 700), (6, 300)]);
    }

    /// Frame 0 awaits until 1,001 ms, and then waits for the thread, which frame 1 holds until 1,399.
    #[test]
    fn a_task_that_is_ready_well_before_its_rival_no_longer_waits_for_it() {
        let example = Example::of_tasks(2, &["parse"], |frame| match frame.id {
            0 => _ = frame.stage("net", 0, 0, 1400),
            _ => _ = frame.stage("parse", 1, 0, 399),
        });
        example.with_graph(|graph| {
            let gain =
                |ms| Replay::new(graph).try_out(&[Edit { slot: work(graph, 0), ns: ms * MS }], &[]);
            assert_eq!(gain(900), [(0, 1299 * MS)]);
            assert_eq!(gain(100), []);
        });
    }
}
