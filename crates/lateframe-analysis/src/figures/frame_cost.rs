//! Shares what recording cost among the frames.

use super::FirstPass;

impl FirstPass {
    /// Events are counted for all frames, whichever were chosen, and so are the frames here.
    pub(crate) fn with_frame_cost(mut self) -> Self {
        let counts = self.whole_runs().iter().map(|run| run.frames.all());
        let frames = counts.fold(0, u64::saturating_add);
        if let Some(cost) = &mut self.figures.health.cost {
            (cost.frames, cost.frame_ns) = (frames, cost.events_ns.checked_div(frames));
        }
        self
    }
}
