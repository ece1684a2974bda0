//! Tells whether a time that the program gave, for a kernel or a sensor, can be on the reference clock.
//!
//! One in another unit or on another clock lies after its own record, or long before the recording.

use crate::model::Time;

/// A device's clock may be this far from the host's, and its work may have just ended as the recording began.
const LEEWAY_NS: u64 = 10_000_000;
/// Microseconds, or a coarser unit, read as less than this part of the time since the machine started.
const COARSE_PART: i64 = 100;

/// The times of one record.
#[derive(Clone, Copy)]
pub(super) struct Given {
    pub(super) recorded: Time,
    /// Where the trace says when the recording began.
    pub(super) began: Option<Time>,
    /// Of the clock that stamped the record. `None` if that is not aligned, so that nothing can be told.
    pub(super) error_ns: Option<u64>,
}

impl Given {
    fn is_well_before(self, earlier: Time, later: Time) -> bool {
        self.error_ns.is_some_and(|ns| later.ns_since(earlier) > ns.saturating_add(LEEWAY_NS))
    }

    pub(super) fn is_in_future(self, time: Time) -> bool {
        self.is_well_before(self.recorded, time)
    }

    pub(super) fn is_before_recording(self, time: Time) -> bool {
        self.began.is_some_and(|began| self.is_well_before(time, began.min(self.recorded)))
    }

    /// For the start of something that went on into the recording. It may truly be long before that.
    pub(super) fn is_too_long_ago(self, start: Time) -> bool {
        self.began.is_some()
            && start.0 < self.recorded.0 / COARSE_PART
            && self.is_well_before(start, self.recorded)
    }
}
