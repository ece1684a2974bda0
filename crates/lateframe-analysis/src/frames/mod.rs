//! Gathers events into frames, and says which are late and how long each waited.

mod frame;
mod log;
mod observation;
mod order;
mod summary;
mod time_ranges;
pub(crate) mod wait;

pub(crate) use frame::{Frame, Outcome, Visit};
pub(crate) use log::FrameLog;
pub(crate) use observation::{Observation, OpenSpan};
pub(crate) use order::StageOrder;
pub(crate) use summary::{Ending, FrameSummary, FrameTable, Summaries, SummaryLog};
pub(crate) use time_ranges::{TimeRanges, covered_apart_ns, covered_ns};
