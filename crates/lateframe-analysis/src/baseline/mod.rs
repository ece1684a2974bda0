//! What is typical of each run, from a sample of its on-time frames.

mod counters;
mod limits;
mod typical;

pub(crate) use counters::{UnusualCounter, counter_values, unusual_counters};
pub(crate) use limits::{Limits, mixed};
pub(crate) use typical::{Baseline, Measured, Quartiles, RouteStep, Samples};
