//! The list of a recording's pools. A process adds its own, and the drain takes it off.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use lateframe_core::format::RecorderId;

use crate::os::Segment;
use crate::store::Place;

/// Three quarters of the segments that Linux allows by default, which leaves some for others.
const MAX_POOLS: usize = 3072;
/// The error number of a process that found the list full.
pub const TOO_MANY_POOLS: u32 = libc::EUSERS as u32;

#[repr(C)]
pub(super) struct Registry {
    /// No entry from here on has been used.
    end: AtomicU32,
    /// The recorder's id above one more than its segment, which is 0 for a file. 0 is a free entry.
    entries: [AtomicU64; MAX_POOLS],
}

fn encode(place: Place) -> u64 {
    u64::from(place.id.0) << 32 | place.segment.map_or(0, |segment| u64::from(segment.0) + 1)
}

impl Registry {
    pub(super) fn add(&self, place: Place) -> io::Result<()> {
        let take = |(at, entry): (usize, &AtomicU64)| {
            self.end.fetch_max(at as u32 + 1, SeqCst);
            entry.compare_exchange(0, encode(place), SeqCst, SeqCst).is_ok()
        };
        let mut free = self.entries.iter().enumerate().filter(|(_, entry)| entry.load(SeqCst) == 0);
        free.any(take).then_some(()).ok_or(io::Error::from_raw_os_error(TOO_MANY_POOLS as i32))
    }

    fn used(&self) -> impl Iterator<Item = &AtomicU64> {
        self.entries.iter().take(self.end.load(SeqCst) as usize)
    }

    /// By id.
    pub(super) fn all(&self) -> Vec<Place> {
        let place = |entry: u64| Place {
            id: RecorderId((entry >> 32) as u32),
            segment: (entry as u32).checked_sub(1).map(Segment),
        };
        let entries = self.used().map(|entry| entry.load(SeqCst)).filter(|&entry| entry != 0);
        let mut places: Vec<_> = entries.map(place).collect();
        places.sort_unstable_by_key(|place| place.id);
        places
    }

    pub(super) fn remove(&self, place: Place) {
        let own = self.used().find(|entry| entry.load(SeqCst) == encode(place));
        own.inspect(|entry| entry.store(0, SeqCst));
    }
}
