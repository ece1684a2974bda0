//! Whose a pool is, and for how long that process was running.

use std::sync::atomic::Ordering::Relaxed;

use lateframe_core::format::Block;

use super::Pool;
use super::layout::{Header, MIN_LEN};
use crate::clock;
use crate::os::{self, Mapping, Segment};

const MAGIC: u64 = u64::from_le_bytes(*b"lfpool04");
/// A process that is found gone within this time of a sign of life ended at that sign.
const WATCH_NS: u64 = 250_000_000;

fn header_of(mapping: &Mapping) -> Option<&Header> {
    // SAFETY: the mapping is longer than a header, which is made of atomics.
    let header = (mapping.len() >= MIN_LEN).then(|| unsafe { &*mapping.start().cast::<Header>() });
    header.filter(|header| header.magic.load(Relaxed) == MAGIC)
}

pub(crate) fn is_pool_of(mapping: &Mapping, recording: u64) -> bool {
    header_of(mapping).is_some_and(|header| header.recording.load(Relaxed) == recording)
}

/// Whether `mapping` is a pool that no trace can want: it is spent, or its recording is gone.
pub(crate) fn is_orphan(mapping: &Mapping) -> bool {
    header_of(mapping).is_some_and(|header| {
        let home = header.home.load(Relaxed).checked_sub(1).map(|id| Segment(id).status());
        header.is_spent.load(Relaxed) != 0
            || matches!(home, Some(Err(error)) if error.kind() == std::io::ErrorKind::NotFound)
    })
}

impl Pool {
    /// Makes a new pool this process's.
    pub(crate) fn adopt(&self, recording: u64, home: Option<Segment>) {
        let (header, now_ns) = (self.header(), clock::now_ns());
        header.recording.store(recording, Relaxed);
        header.home.store(home.map_or(0, |segment| segment.0 + 1), Relaxed);
        header
            .owner
            .store(u64::from(std::process::id()) << 32 | u64::from(os::image_id()), Relaxed);
        header.created_ns.store(now_ns, Relaxed);
        header.alive_ns.store(now_ns, Relaxed);
        header.magic.store(MAGIC, Relaxed);
    }

    /// In its own namespace.
    pub fn pid(&self) -> u32 {
        (self.header().owner.load(Relaxed) >> 32) as u32
    }

    pub(crate) fn is_of_this_program(&self) -> bool {
        self.pid() == std::process::id()
            && self.header().owner.load(Relaxed) as u32 == os::image_id()
    }

    /// Whether this process made it, perhaps before an `exec`. An id alone may be an earlier process's.
    pub(crate) fn is_of_this_process(&self) -> bool {
        let age_ns = clock::now_ns().checked_sub(self.header().created_ns.load(Relaxed));
        self.pid() == std::process::id() && age_ns.is_some() && age_ns <= os::process_age_ns()
    }

    pub(crate) fn note_alive(&self, at_ns: u64) {
        self.header().alive_ns.fetch_max(at_ns, Relaxed);
        self.header().watcher.store(std::process::id(), Relaxed);
    }

    pub(crate) fn note_gone(&self, now_ns: u64) {
        let header = self.header();
        let is_seen = now_ns.saturating_sub(header.alive_ns.load(Relaxed)) <= WATCH_NS;
        header.is_end_seen.fetch_or(is_seen.into(), Relaxed);
    }

    pub fn note_pause(&self, is_paused: bool) {
        let until_ns = if is_paused { u64::MAX } else { clock::now_ns() };
        self.header().paused_until_ns.store(until_ns, Relaxed);
    }

    pub fn note_paused_child(&self) {
        self.header().has_paused_child.store(1, Relaxed);
    }

    /// A frame that is open when its process begins to exit ages no further. The first call counts.
    pub fn note_exit(&self, at_ns: u64) {
        let _ = self.header().exited_ns.compare_exchange(0, at_ns, Relaxed, Relaxed);
    }

    pub(crate) fn has_events(&self) -> bool {
        self.tickets() > 0
    }

    /// Whether it has had an event, and its process has not begun to exit.
    pub(crate) fn is_recording(&self) -> bool {
        self.has_events() && self.header().exited_ns.load(Relaxed) == 0
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.header().is_watched.load(Relaxed) != 0
    }

    pub(crate) fn set_watched(&self, is_watched: bool) {
        self.header().is_watched.store(is_watched.into(), Relaxed);
    }

    /// The block that follows its last events. `now_ns` is given if its process is running.
    pub(crate) fn left(&self, now_ns: Option<u64>) -> Block<'static> {
        let header = self.header();
        let known_ns = Some(header.exited_ns.load(Relaxed)).filter(|&ns| ns != 0).or(now_ns);
        let at_ns = known_ns.unwrap_or(header.alive_ns.load(Relaxed));
        // A drain in the same process died with it.
        let is_end_unseen = known_ns.is_none()
            && header.is_end_seen.load(Relaxed) == 0
            && header.watcher.load(Relaxed) != self.pid();
        let paused_until_ns = match header.paused_until_ns.load(Relaxed) {
            _ if header.has_paused_child.load(Relaxed) != 0 => u64::MAX,
            u64::MAX if !is_end_unseen => at_ns,
            until_ns => until_ns,
        };
        let whole_from_ns = header.overwritten_ns.load(Relaxed);
        Block::Left { recorder: self.id, at_ns, whole_from_ns, paused_until_ns, is_end_unseen }
    }

    /// Gives back the memory of a pool that this process may not remove, and marks it for one who may.
    pub(crate) fn mark_spent(&self) {
        self.header().is_spent.store(1, Relaxed);
        // SAFETY: zeros are valid in every part of a pool.
        unsafe { self.mapping.release() }
    }
}
