//! Finds the frame of another run that a batch was waiting for, as a mixer waits for a slow camera.

use itertools::Itertools;

use super::candidate::Cause;
use crate::graph::Graph;
use crate::model::{Kind, NameId, Time};
use crate::window::FrameNo;

/// A straggler is one of this many frames that came to the stage next.
const NEXT_FRAMES: usize = 64;

pub(super) struct Stragglers<'a> {
    graph: &'a Graph<'a>,
    /// For the stages that serve batches, when each frame came.
    arrivals: Vec<(NameId, Time, FrameNo)>,
}

impl<'a> Stragglers<'a> {
    pub(super) fn new(graph: &'a Graph<'a>) -> Self {
        let (window, batched) = (&graph.window, graph.window.batched_names());
        let turns = graph.turns.iter().filter(|it| batched.contains(&window[it.job].name));
        let arrivals =
            turns.filter_map(|it| Some((window[it.job].name, it.ready, window[it.job].frame?)));
        Self { graph, arrivals: arrivals.sorted().collect() }
    }

    /// Where `cause` is only a wait for a stage with time to spare: the frame that was on its way
    /// there for most of that wait, and came in time for the batch or was given up on.
    pub(super) fn awaited(&self, frame: FrameNo, cause: &Cause) -> Option<FrameNo> {
        let (graph, window) = (self.graph, &self.graph.window);
        let is_spare = cause.load.is_none_or(|load| !load.is_too_much() && load.burst.is_none());
        (matches!(cause.class.kind, Kind::Gap | Kind::Overload) && is_spare).then_some(())?;
        let job = window.spans_of(frame).find(|&it| Some(window[it].stage) == cause.class.stage)?;
        let turn = Some(&graph.turns[graph.turn_of(job)?]).filter(|it| it.batch.is_some())?;
        let (stage, run) = (window[job].name, window.frame(frame).id.run);
        let first = self.arrivals.partition_point(|it| (it.0, it.1) <= (stage, turn.ready));
        let next = self.arrivals[first..].iter().take(NEXT_FRAMES).take_while(|it| it.0 == stage);
        let shared_ns = |&(_, came, other): &(NameId, Time, FrameNo)| {
            (came.min(turn.start).ns_since(window.frame(other).begin.max(turn.ready)), other)
        };
        let others = next.filter(|it| window.frame(it.2).id.run != run).map(shared_ns);
        let (ns, other) = others.min_by_key(|it| std::cmp::Reverse(it.0))?;
        (ns > turn.start.ns_since(turn.ready) / 2 && window.is_whole(other)).then_some(other)
    }
}
