//! One time, on the system's clock and on the recording's.

use lateframe::tasks::Moment;

#[derive(Clone, Copy)]
pub(crate) struct Time {
    pub(crate) ns: u64,
    pub(crate) moment: Option<Moment>,
}

impl Time {
    pub(crate) fn now() -> Self {
        Self { ns: lateframe::now_ns(), moment: Moment::now() }
    }

    /// The recording's time for `ns`, but not before this time or after the present.
    pub(crate) fn moment_at(self, ns: u64) -> Option<Moment> {
        let now = Self::now();
        let share =
            ns.saturating_sub(self.ns) as f64 / now.ns.saturating_sub(self.ns).max(1) as f64;
        Some(self.moment?.towards(now.moment?, share.min(1.0)))
    }
}

/// For how long this thread has been on a core.
pub(crate) fn thread_cpu_ns() -> u64 {
    // SAFETY: a `timespec` is only integers, and the call writes no more than one.
    let time = unsafe {
        let mut time = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
