//! What is found of one frame.

use super::candidate::Cause;
use crate::graph::Graph;
use crate::window::FrameNo;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// It may have been dropped as well, or never have ended.
    Late,
    Dropped,
    /// It would have been on time but for a sampled frame.
    HeldUp,
    /// Asked for, although none of those.
    Other,
}

#[derive(Clone, Copy)]
pub(crate) struct Finding {
    pub(crate) frame: FrameNo,
    pub(crate) verdict: Verdict,
    pub(crate) cause: Option<Cause>,
    /// Where the cause is that of a milestone: which of the graph's windows of legs, and the leg there.
    pub(crate) leg: Option<(usize, FrameNo)>,
    /// How much earlier it would have ended without its cause, where a replay shows that.
    pub(crate) recovered_ns: Option<u64>,
    /// Its cause was tried only together with the many others of its class.
    pub(crate) is_one_of_many: bool,
    /// How much earlier it would have ended had no frame been sampled.
    pub(crate) sampling_ns: u64,
    /// With nothing changed, the replay ends it far from when it did end, or never.
    pub(crate) is_replay_off: bool,
}

impl Finding {
    /// The frame or the leg that the cause explains, with the graph that has it.
    pub(crate) fn place<'g, 'a>(&self, graph: &'g Graph<'a>) -> (&'g Graph<'a>, FrameNo) {
        self.leg.map_or((graph, self.frame), |(at, leg)| (&graph.legs[at], leg))
    }
    pub(crate) fn new(frame: FrameNo, verdict: Verdict) -> Self {
        Self {
            frame,
            verdict,
            cause: None,
            leg: None,
            recovered_ns: None,
            is_one_of_many: false,
            sampling_ns: 0,
            is_replay_off: false,
        }
    }
}
