//! What each export format implements.

use crate::Error;
use crate::frames::Observation;
use crate::model::{LossRow, Sample, Sink, Time};

/// A sink that writes as it goes. After a failure it writes no more, and keeps the cause.
pub(super) trait Exporter: Sink {
    /// Comes before `finish`, for a format that has a place for them.
    fn warnings(&mut self, _warnings: &[String]) {}

    /// So does this, with the times between which to draw the loss.
    fn loss(&mut self, _loss: &LossRow, _from: Time, _to: Time) {}

    /// The samples of stacks come after all the events.
    fn sample(&mut self, _sample: &Sample) {}

    fn finish(self, observation: &Observation) -> Result<(), Error>;
}
