//! The first pass: turns a trace's events into the figures of a report.

mod attributes;
mod cadence;
mod caveats;
mod counters;
mod distribution;
mod document;
mod first_pass;
mod groups;
mod latency;
mod losses;
mod markers;
mod milestones;
mod open_times;
mod profiler_cost;
mod spans;
mod stages;
mod tags;
mod utilisation;
mod worst;

pub(crate) use attributes::{Attributes, wall_clock_time};
pub(crate) use cadence::{Cadence, HoleRow};
pub(crate) use caveats::frame_advice;
pub(crate) use counters::derived::{RATIOS, ratio};
pub(crate) use counters::{CounterRow, FrameCounts, Status, unavailable_counters};
pub(crate) use distribution::{Distribution, Summary, mean, percentile};
pub(crate) use document::Figures;
pub(crate) use first_pass::FirstPass;
pub(crate) use groups::{Group, Groups};
pub(crate) use latency::{DeviceTime, Frames, Latencies, RunFrames};
pub(crate) use losses::{LossDetail, loss_rows};
pub(crate) use milestones::{LegRow, MilestoneRow, Milestones};
pub(crate) use open_times::OpenTimes;
pub(crate) use profiler_cost::SampledFrame;
pub(crate) use spans::SpanRow;
pub(crate) use stages::StageRow;
pub(crate) use worst::{WorstFrame, WorstStage};
