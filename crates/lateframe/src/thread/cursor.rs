//! Appends records to one chunk.

use std::sync::atomic::AtomicU64;
use std::{ptr, slice};

use lateframe_core::format::{
    LONG_BEGIN_DELTAS, LONG_END_DELTAS, MAX_RECORD_LEN, NameId, Record, SHORT_BEGIN_DELTAS,
    SHORT_END_DELTAS, Ticks, long_begin, long_end, short_begin, short_end,
};
use lateframe_pool::Commit;

/// Only an end starts in a chunk's last bytes, so a change of chunk seldom falls inside the span.
const KEPT_FOR_ENDS: usize = 128;
/// The longest end.
const END_LEN: usize = 14;

#[repr(C)]
pub(super) struct Cursor {
    pub(super) commit: Commit,
    /// The time of the last record.
    pub(super) last: Ticks,
    /// Below this length a record may start, and below `end_limit` an end fits. 0 with no chunk.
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
        let limit = capacity.saturating_sub(KEPT_FOR_ENDS);
        let end_limit = capacity.saturating_sub(END_LEN);
        Self { commit: empty, last: Ticks(0), limit, end_limit, bytes, published }
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        self.commit.len() < self.limit
    }

    /// Whether any record would still fit after `len` more bytes.
    pub(super) fn has_room_after(&self, len: usize) -> bool {
        self.commit.len() + len + MAX_RECORD_LEN < self.limit
    }

    #[inline(always)]
    pub(super) fn has_room_for_end(&self) -> bool {
        self.commit.len() < self.end_limit
    }

    /// Appends a begin of a short name, if the time since the last record fits that form.
    ///
    /// # Safety
    /// There is room for an end.
    #[inline(always)]
    pub(super) unsafe fn put_begin<const LONG: bool>(
        &mut self,
        name: NameId,
        now: Ticks,
    ) -> Option<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match now.0.wrapping_sub(self.last.0) {
                delta @ ..SHORT_BEGIN_DELTAS if !LONG => {
                    self.put_compact(short_begin(name.0, delta as u32), now)
                }
                delta @ ..LONG_BEGIN_DELTAS if LONG => {
                    self.put_compact(long_begin(name.0, delta as u32), now)
                }
                _ => None,
            }
        }
    }

    /// As [`Cursor::put_begin`], for the end of the innermost span.
    ///
    /// # Safety
    /// There is room for an end.
    #[inline(always)]
    pub(super) unsafe fn put_end<const LONG: bool>(&mut self, now: Ticks) -> Option<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match now.0.wrapping_sub(self.last.0) {
                delta @ ..SHORT_END_DELTAS if !LONG => {
                    self.put_compact(short_end(delta as u16), now)
                }
                delta @ ..LONG_END_DELTAS if LONG => self.put_compact(long_end(delta as u32), now),
                _ => None,
            }
        }
    }

    /// # Safety
    /// There is room for an end.
    #[inline(always)]
    unsafe fn put_compact<const N: usize>(&mut self, record: [u8; N], now: Ticks) -> Option<()> {
        const { assert!(N <= END_LEN) };
        // SAFETY: the caller's promise, and that of `new`.
        unsafe {
            self.bytes.add(self.commit.len()).cast::<[u8; N]>().write(record);
            self.publish(self.commit.after(N, 1), now);
        }
        Some(())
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

    /// A reader sees all that `write` puts, or none of it.
    pub(super) fn put_together(&mut self, write: impl FnOnce(&mut Self)) {
        if !self.has_room_for_end() {
            return;
        }
        let unseen = Default::default();
        let published = std::mem::replace(&mut self.published, &raw const unseen);
        write(self);
        self.published = published;
        // SAFETY: there was room, so there is a chunk.
        unsafe { self.publish(self.commit, self.last) };
    }

    /// # Safety
    /// There is a chunk.
    #[inline(always)]
    unsafe fn publish(&mut self, commit: Commit, now: Ticks) {
        (self.commit, self.last) = (commit, now);
        // SAFETY: the caller's promise, and that of `new`.
        commit.publish(unsafe { &*self.published });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::{AtomicU64, Commit, Cursor, Record, Ticks};

    #[test]
    fn records_that_are_put_together_are_not_seen_in_part() {
        let (mut bytes, published) = ([0; 1024], AtomicU64::new(0));
        // SAFETY: both outlive the cursor.
        let mut cursor = unsafe { Cursor::new(bytes.as_mut_ptr(), 1024, &published, Commit::ZERO) };
        cursor.put_together(|cursor| {
            (1..4).for_each(|id| _ = cursor.put(&Record::Task { id }, Ticks(5)));
            assert_eq!(published.load(Relaxed), 0);
        });
        assert!(cursor.commit.len() == 12 && published.load(Relaxed) != 0);
    }
}
