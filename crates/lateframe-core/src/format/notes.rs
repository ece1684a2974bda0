//! A board's notes of its scheduler, which take the four bytes of a span's begin.
//!
//! A board has fewer than [`NAMES`] names, so a begin's larger numbers are free. Each note is one
//! of the constants here, plus a name or a code.
//!
//! ```text
//! 110ttttt tddddddd  + 1 unit     with task 0 a long end, and else a switch; 23-bit delta
//! ```

pub const NAMES: u32 = 1152;
/// This task has the core from now on, but for handlers.
pub const SWITCH: u32 = NAMES;
/// This is the innermost handler from now on, or with 0 there is none.
pub const HANDLER: u32 = 2 * NAMES;
/// One range for each of the three ways to become ready, in the order of [`TaskEvent`].
pub const READY: u32 = 3 * NAMES;
/// The task that the last code is about.
pub const SUBJECT: u32 = 6 * NAMES;
/// Any other [`TaskEvent`].
pub const CODE: u32 = 7 * NAMES;
/// The time since the last record is not known.
pub const LAPSE: u32 = CODE + 127;

pub const LONG_DELTAS: u32 = 1 << 23;
/// Tasks below this have the long form.
pub const LONG_TASKS: u32 = 64;

/// What a scheduler tells [`task_event`](crate::firmware::task_event).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
#[non_exhaustive]
pub enum TaskEvent {
    /// The running task has made this task ready.
    ReadyByTask,
    /// This task's delay or timeout is over.
    ReadyByTimer,
    /// An interrupt has made this task ready.
    ReadyByInterrupt,
    /// The running task is about to wait for a time.
    WaitsForDelay,
    /// The running task is about to wait for a queue or a stream buffer.
    WaitsForQueue,
    /// The running task is about to wait for a semaphore.
    WaitsForSemaphore,
    /// The running task is about to wait for a mutex, which this task holds.
    WaitsForMutex,
    /// The running task is about to wait for a notification or for flags.
    WaitsForSignal,
    /// The running task is about to wait for something else, or has finished. It stays ready if it
    /// was made so while it ran, as a future may be.
    Waits,
    /// The task that has just been made ready, or been switched to, has a higher priority than
    /// the one that was running.
    Outranks,
    /// This task is no longer ready.
    Suspended,
    /// This task is gone, with its open spans.
    Deleted,
    /// The running task has the scheduler suspended. The tasks that it makes ready before the next
    /// switch were waiting for that.
    HoldsScheduler,
}

impl TaskEvent {
    const ALL: [Self; 13] = [
        Self::ReadyByTask,
        Self::ReadyByTimer,
        Self::ReadyByInterrupt,
        Self::WaitsForDelay,
        Self::WaitsForQueue,
        Self::WaitsForSemaphore,
        Self::WaitsForMutex,
        Self::WaitsForSignal,
        Self::Waits,
        Self::Outranks,
        Self::Suspended,
        Self::Deleted,
        Self::HoldsScheduler,
    ];

    #[doc(hidden)]
    #[inline]
    pub fn from_code(code: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|&event| event as u32 == code)
    }
}
