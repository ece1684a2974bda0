//! The begin and end of a span and a switch of tasks, where nothing else is needed. Any miss takes
//! the general path.
//!
//! With the feature `c-names`, these are the C library's functions too, and need no wrappers.

#[cfg(not(lateframe_cortex_m))]
mod portable;
#[cfg(lateframe_cortex_m)]
mod thumb;

#[cfg(not(lateframe_cortex_m))]
use portable as platform;
#[cfg(lateframe_cortex_m)]
use thumb as platform;

use super::names::Name;
use super::start::LONGEST_CHUNK_LEN;
use super::state::{Recorder, in_order};
use crate::format::Numeric;
use crate::format::board::Commit;
use crate::format::notes::{LONG_DELTAS, SWITCH};

/// The longest record that this writes.
pub(super) const MAX_LEN: u32 = 6;
// This path keeps only 32 bits of the time, so the deltas of a whole chunk must add up to less.
const _: () = assert!((LONGEST_CHUNK_LEN / 2) as u64 * LONG_DELTAS as u64 <= 1 << 32);

/// Begins a span without a guard.
#[inline(always)]
pub fn begin(name: &Name) {
    platform::begin(name);
}

/// Ends the innermost span of the running task.
#[inline(always)]
pub fn end() {
    platform::end();
}

/// Says that `task` runs from now on, so that it has a track of its own. Call it from the scheduler.
///
/// Inside an [`interrupt`](super::interrupt), it takes effect when the outermost one ends.
#[inline(always)]
pub fn switch_task(task: &Name) {
    platform::switch_task(task);
}

impl Recorder {
    /// Commits a record that is `delta` after the last one. `place` is below the limit.
    #[inline(always)]
    pub(super) fn put<const N: usize>(&mut self, delta: u32, record: [u8; N]) {
        let place = self.place;
        (self.last, self.place) = (self.last.wrapping_add(delta), place.wrapping_add(N / 2));
        for (at, &unit) in record.as_chunks().0.iter().enumerate() {
            // SAFETY: there is room, and every offset is even.
            unsafe { place.add(at).write(u16::from_ne_bytes(unit)) };
        }
        in_order();
        self.header.commit = self.header.commit.wrapping_add(Commit::EVENT + N as u32);
    }
}

#[cold]
#[inline(never)]
extern "C" fn begin_slowly(name: &Name) {
    super::events::named_event(Some(name), Numeric::begin(0));
}

#[cold]
#[inline(never)]
extern "C" fn end_slowly() {
    super::events::named_event(None, Numeric::END);
}

extern "C" fn switch_slowly(task: &Name) {
    super::tasks::note(SWITCH, Some(task));
}
