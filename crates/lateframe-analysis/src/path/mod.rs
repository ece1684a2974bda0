//! Cuts a frame's latency into parts that sum to it exactly, and sets each beside its typical time.

mod off_cpu;
mod part;
mod totals;
mod walk;

pub(crate) use off_cpu::{usage_counts, usual_usage};
pub(crate) use part::{Behind, Part};
pub(crate) use totals::{add_up, parts, work_steps};
pub(crate) use walk::walk;
