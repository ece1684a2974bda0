//! Walks back from a frame's end along what it last waited for.
//!
//! One cursor moves from the end to the begin, and every move makes a step of just that length. So
//! the steps sum to the latency whatever the trace holds.

use super::part::{Ahead, Behind, Part};
use crate::graph::{ActivityId, Busy, Graph, Turn};
use crate::model::{Kind, Time};
use crate::window::{Form, FrameNo, JobId};

/// A wait behind more frames than this is one step, and so is whatever comes after `MOST_LISTED` spans.
const LISTED: usize = 6;
const MOST_LISTED: usize = 64;

struct Walker<'a> {
    graph: &'a Graph<'a>,
    floor: Time,
    cursor: Time,
    /// The latest first.
    steps: Vec<Part>,
}

/// The frame's steps, the first first.
pub(crate) fn walk(graph: &Graph, frame: FrameNo) -> Vec<Part> {
    let (window, end) = (&graph.window, graph.window.end_of(frame));
    let mut walker = Walker {
        graph,
        floor: window.frame(frame).begin,
        cursor: window.frame(frame).end,
        steps: Vec::new(),
    };
    let mut activity = graph.activities_of(end).end - 1;
    // Activities of no length may wait for each other in a circle.
    for _ in 0..graph.work_of(frame).len() + graph.activities_of(end).len() {
        let job = graph.activities[activity].job;
        for piece in graph.pieces(activity).rev() {
            walker.step_to(piece.start, Part::running(&piece, job));
        }
        let own = graph
            .edges_of(activity)
            .iter()
            .find(|edge| graph.job_of(edge.from).frame == Some(frame));
        // A frame that did not finish was waiting for its next stage.
        let expected = (activity == graph.activities_of(end).start).then_some(end + 1);
        let waiting = expected.filter(|next| window.jobs_of(frame).contains(next)).unwrap_or(job);
        walker.wait(
            activity,
            waiting,
            own.map_or(Time::MIN, |edge| graph.activities[edge.from].end),
        );
        let Some(edge) = own else { break };
        activity = edge.from;
    }
    walker.step_to(Time::MIN, Part::new(Kind::Gap, None, end));
    walker.steps.reverse();
    walker.steps
}

impl Walker<'_> {
    #[inline]
    fn step_to(&mut self, time: Time, part: Part) {
        let ns = self.cursor.ns_since(time.max(self.floor));
        self.cursor = self.cursor.min(time.max(self.floor));
        if ns > 0 {
            self.steps.push(Part { ns, queued_ns: part.queued_ns.min(ns), ..part });
        }
    }

    /// Goes back to `from`, through the wait of `job` before `activity`.
    fn wait(&mut self, activity: ActivityId, job: JobId, from: Time) {
        let (graph, own) = (self.graph, &self.graph.window[job]);
        let gap = Part::new(Kind::Gap, (own.form != Form::End).then_some(own.stage), job);
        let turn = if own.form == Form::Expected {
            graph.turn_of(job)
        } else {
            graph.activities[activity].begins
        };
        turn.inspect(|&turn| self.queue(&graph.turns[turn], from, gap));
        for edge in graph.edges_of(activity) {
            let other = &graph.activities[edge.from];
            if graph.window[other.job].frame != own.frame && other.end > from {
                self.step_to(other.end, gap);
                self.step_to(
                    edge.since.max(from),
                    Part { queued_ns: u64::MAX, ..self.behind(other.job, gap) },
                );
            }
        }
        self.step_to(from, gap);
    }

    /// The wait behind `job`, which is another frame's or none's.
    fn behind(&self, job: JobId, wait: Part) -> Part {
        let (window, other) = (&self.graph.window, &self.graph.window[job]);
        let earlier = || {
            self.graph.backlog.ahead(other.track, Time::MAX).filter(|_| other.form == Form::Earlier)
        };
        let frame = other
            .frame
            .map(|frame| window.frame(frame).id)
            .or_else(|| Some(window.others_in(other).or_else(earlier)?.0));
        let count = other.batch.map_or(1, |(_, size)| size as usize);
        match frame.map(|frame| Ahead { frame, track: other.track, count, how: Behind::Track }) {
            None => Part { kind: Kind::OtherWork, name: Some(other.name), ..wait },
            ahead => Part { kind: Kind::Queue, name: None, ahead, ..wait },
        }
    }

    /// Cuts a wait for a worker into what that worker did meanwhile.
    fn queue(&mut self, turn: &Turn, from: Time, mut gap: Part) {
        let (graph, from) = (self.graph, from.max(turn.ready));
        let is_expected = graph.window[turn.job].form == Form::Expected;
        let taken = if is_expected { Time::MIN } else { turn.taken };
        gap.name = graph.held_back_by(turn);
        let idle = |walker: &mut Self, since: Time| {
            if let Some(last_in) = turn.batch.map(|batch| &graph.turns[batch.last_in]) {
                walker.step_to(since.max(last_in.queued), gap);
                let mate = walker.behind(last_in.job, gap);
                let ahead = mate.ahead.map(|ahead| Ahead { count: 1, how: Behind::Batch, ..ahead });
                walker.step_to(since.max(taken), Part { ahead, ..mate });
            }
            let queued_ns = walker.cursor.min(taken).ns_since(since.max(turn.queued));
            walker.step_to(since, Part { queued_ns, ..gap });
        };

        let all = &graph.busy[turn.worker];
        let mut end = all.partition_point(|busy| busy.start < self.cursor);
        // A drop may be noticed only when a later frame is served, which it did not wait behind.
        let is_later = |busy: &Busy| {
            graph.window[busy.job].frame.is_some() && graph.arrivals[busy.job].ready > turn.ready
        };
        end -= all[..end]
            .iter()
            .rev()
            .take(LISTED)
            .take_while(|it| is_expected && is_later(it))
            .count();
        let first = all[..end].partition_point(|busy| busy.end <= from);
        for (at, busy) in all[..end].iter().enumerate().skip(first).rev() {
            idle(self, busy.end);
            let mut part = self.behind(busy.job, gap);
            let is_summed = part.ahead.is_some() && end - first > LISTED || end - at > MOST_LISTED;
            let since = if is_summed { from } else { busy.start.max(from) };
            if let Some(ahead) = &mut part.ahead {
                ahead.how = if busy.is_blocked { Behind::Backpressure } else { Behind::Track };
                ahead.count =
                    self.frames_in(all, if is_summed { first } else { at }, at, from).max(1);
            }
            let queued_ns = self
                .cursor
                .min(if is_expected { Time::MAX } else { taken })
                .ns_since(since.max(turn.queued));
            self.step_to(since, Part { queued_ns, ..part });
            if is_summed {
                break;
            }
        }
        idle(self, from);
    }

    /// How many frames a worker served in `all[first..=last]`, from `from` on.
    fn frames_in(&self, all: &[Busy], first: usize, last: usize, from: Time) -> usize {
        let job = &self.graph.window[all[first].job];
        let earlier =
            self.graph.backlog.ahead(job.track, from).filter(|_| job.form == Form::Earlier);
        all[last].frames - all[..first].last().map_or(0, |it| it.frames)
            + earlier.map_or(0, |it| it.1)
    }
}
