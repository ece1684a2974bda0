//! Appends records to one chunk.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;
use std::{ptr, slice};

use lateframe_core::format::{MAX_RECORD_LEN, Record, Ticks};
use lateframe_pool::Commit;

/// Only ends use a chunk's last bytes, so a change of chunk seldom falls inside the span.
const KEPT_FOR_ENDS: usize = 128;
/// The longest end.
const END_LEN: usize = 14;

#[repr(C)]
pub(super) struct Cursor {
    commit: Commit,
    /// The time of the last record.
    pub(super) last: Ticks,
    /// Below this length any record fits, and below `end_limit` an end does. 0 with no chunk.
    limit: usize,
    end_limit: usize,
    bytes: *mut u8,
    published: *const AtomicU64,
}

impl Cursor {
    pub(super) const NONE: Self = Self {
        commit: Commit::ZERO,
        last: Ticks(0),
        limit: 0,
        end_limit: 0,
        bytes: ptr::null_mut(),
        published: ptr::null(),
    };

    /// # Safety
    /// Both pointers stay valid while the cursor is used, and it alone writes the `capacity` bytes.
    pub(super) unsafe fn new(
        bytes: *mut u8,
        capacity: usize,
        published: *const AtomicU64,
        empty: Commit,
    ) -> Self {
        let limit = capacity.saturating_sub(MAX_RECORD_LEN + KEPT_FOR_ENDS);
        let end_limit = capacity.saturating_sub(END_LEN);
        Self { commit: empty, last: Ticks(0), limit, end_limit, bytes, published }
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.commit.len() < self.limit
    }

    #[inline(always)]
    pub(super) fn has_room_for_end(&self) -> bool {
        self.commit.len() < self.end_limit
    }

    /// Appends a short begin or end.
    ///
    /// # Safety
    /// There is room for an end.
    #[inline(always)]
    pub(super) unsafe fn put_short<const N: usize>(&mut self, record: [u8; N], now: Ticks) {
        const { assert!(N <= END_LEN) };
        // SAFETY: the caller's promise, and that of `new`.
        unsafe {
            self.bytes.add(self.commit.len()).cast::<[u8; N]>().write(record);
            self.publish(self.commit.after(N, 1), now);
        }
    }

    /// Appends `record` if it fits, and returns the time that it was given.
    ///
    /// Cores' counters may differ by a few ticks, so a time before the last is moved up to it.
    #[inline(always)]
    pub(super) fn put(&mut self, record: &Record, now: Ticks) -> Option<Ticks> {
        if !self.has_room_for_end() {
            return None;
        }
        let (now, used) = (now.max(self.last), self.commit.len());
        // SAFETY: there is a chunk, whose capacity is `end_limit + END_LEN`; see `new`.
        unsafe {
            let free =
                slice::from_raw_parts_mut(self.bytes.add(used), self.end_limit + END_LEN - used);
            let len = record.encode(now.0 - self.last.0, free)?;
            self.publish(self.commit.after(len, record.is_event().into()), now);
        }
        Some(now)
    }

    /// # Safety
    /// There is a chunk.
    #[inline(always)]
    unsafe fn publish(&mut self, commit: Commit, now: Ticks) {
        (self.commit, self.last) = (commit, now);
        // SAFETY: the caller's promise, and that of `new`.
        unsafe { (*self.published).store(commit.0, Release) };
    }
}
