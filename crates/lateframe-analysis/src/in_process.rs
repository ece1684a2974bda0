//! The statistics and writers that `lateframe-profiler` and the command report with. They may change in any release.
#![allow(missing_docs)]

use crate::figures::Distribution;
pub use crate::frames::wait::{is_parallel, is_too_early, wait_start};
pub use crate::write::{Invocation, chrome_trace, text_table};

/// Any number of durations, in bounded memory.
#[derive(Clone, Default)]
pub struct Durations(Distribution);

impl Durations {
    #[inline]
    pub fn add(&mut self, ns: u64) {
        self.0.add(ns);
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.merge(&other.0);
    }

    pub fn count(&self) -> u64 {
        self.0.count()
    }

    pub fn total_ns(&self) -> u64 {
        self.0.total_ns()
    }

    /// The least, the mean, p50, p90, p99, p99.9 and the greatest.
    pub fn figures(&self) -> [Option<u64>; 7] {
        self.0.clone().summarise().columns()
    }
}

pub fn duration(ns: u64) -> String {
    crate::model::units::duration(ns)
}

pub fn amount(value: f64, unit: &str) -> String {
    crate::model::units::amount(value, unit)
}

pub fn percent(share: f64) -> String {
    crate::model::units::percent(share)
}

pub fn shortened(text: &str, width: usize) -> String {
    crate::model::units::shortened(text, width)
}

pub fn number(count: u64) -> String {
    crate::model::units::number(count)
}

pub fn printable(text: &str) -> String {
    crate::model::units::printable(text)
}
