//! Gives a hardware task a track of its own.

use lateframe_core::firmware::{self, Interrupt, Name};

use crate::monotonic;

/// One run of a hardware task, which ends when this is dropped.
#[derive(Debug)]
pub struct HardwareTask {
    _track: Interrupt,
    ended_sleep: bool,
}

impl HardwareTask {
    /// Comes first in the task.
    #[inline(never)]
    pub fn begin(name: &Name) -> Self {
        let ended_sleep = critical_section::with(monotonic::end_sleep);
        Self { _track: firmware::interrupt(name), ended_sleep }
    }
}

impl Drop for HardwareTask {
    #[inline]
    fn drop(&mut self) {
        if self.ended_sleep {
            monotonic::may_sleep();
        }
    }
}
