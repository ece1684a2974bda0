//! What is typical of each run, from a sample of its on-time frames.

mod board_means;
mod counters;
mod limits;
mod typical;

pub(crate) use board_means::use_board_means;
pub(crate) use counters::{UnusualCounter, counter_values, unusual_counters};
pub(crate) use limits::{Limits, mixed};
pub(crate) use typical::{Baseline, Measured, Quartiles, RouteStep, Samples};
