//! Gathers events into frames, and says which are late and how long each waited.

mod frame;
mod holes;
mod legs;
mod log;
mod observation;
mod order;
mod pace;
mod paradox;
mod summary;
mod time_ranges;
pub(crate) mod wait;

pub(crate) use frame::{Frame, Outcome, Visit};
pub(crate) use holes::{HoleFinder, Steadiness};
pub(crate) use legs::{Leg, Reached, for_each_leg};
pub(crate) use log::{FrameLog, last_values};
pub(crate) use observation::{Observation, OpenSpan, has_unplaced_losses};
pub(crate) use order::StageOrder;
pub(crate) use pace::{Arrival, Hole, HoleKind, Interval, is_freeze};
pub(crate) use paradox::{Paradox, Paradoxes};
pub(crate) use summary::{Ending, FrameSummary, FrameTable, Summaries, SummaryLog};
pub(crate) use time_ranges::{TimeRanges, covered_apart_ns, covered_ns};
