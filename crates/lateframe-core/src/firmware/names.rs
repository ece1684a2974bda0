//! Names, which are copied into the buffer at their first use so that a dump needs no ELF file.

use core::sync::atomic::Ordering::Relaxed;

use super::state::{Recorder, in_order};
use super::word::AtomicU32;
use crate::format::NameId;
use crate::format::board::{FIRST_NAME, HAS_DEADLINE, Header, MAX_NAME_LEN};
use crate::format::notes::NAMES;

/// The name of a span, task or the like, which remembers its id. [`name!`](crate::name!) makes one.
#[derive(Debug)]
#[repr(C)]
pub struct Name<'a> {
    /// Its id, added to the generation of the recorder that gave it.
    pub(super) cache: AtomicU32,
    text: *const u8,
    len: usize,
    lifetime: core::marker::PhantomData<&'a [u8]>,
}

// SAFETY: the text is a shared slice.
unsafe impl Sync for Name<'_> {}
// SAFETY: as for `Sync`.
unsafe impl Send for Name<'_> {}

impl<'a> Name<'a> {
    /// Text past 127 bytes is cut. A name that is not kept is looked up by its text at each use.
    pub const fn new(text: &'a str) -> Self {
        Self::from_bytes(text.as_bytes())
    }

    #[doc(hidden)]
    pub const fn from_bytes(text: &'a [u8]) -> Self {
        Self {
            cache: AtomicU32::new(0),
            text: text.as_ptr(),
            len: text.len(),
            lifetime: core::marker::PhantomData,
        }
    }
}

impl Recorder {
    /// `deadline_us` is given for a run.
    #[inline(never)]
    pub(super) fn name(&mut self, name: &Name, deadline_us: Option<u32>) -> u32 {
        let known = name.cache.load(Relaxed).wrapping_sub(self.generation);
        if known < NAMES {
            return known;
        }
        // SAFETY: the two fields are the parts of a slice that outlives the name.
        let text = unsafe { core::slice::from_raw_parts(name.text, name.len.min(MAX_NAME_LEN)) };
        let id = self.intern(text, deadline_us);
        name.cache.store(self.generation.wrapping_add(id), Relaxed);
        id
    }

    /// Sites with one text share an id, and so their statistics.
    fn intern(&mut self, text: &[u8], deadline_us: Option<u32>) -> u32 {
        let tag = text.len() as u8 | deadline_us.map_or(0, |_| HAS_DEADLINE);
        let entry_len = |tag: u8| {
            u32::from(1 + (tag & !HAS_DEADLINE)) + if tag & HAS_DEADLINE == 0 { 0 } else { 4 }
        };
        let (mut at, end) = (Header::LEN, self.header.names_end);
        for id in FIRST_NAME..self.next_name {
            // SAFETY: the entries up to `names_end` were written below, each with its length first.
            let (found, own) = unsafe { (self.at(at).read(), self.at(at + 1)) };
            // SAFETY: with the same tag, the entry's text is as long as `text`.
            let is_same = |(at, &byte): (usize, &u8)| unsafe { own.add(at).read() } == byte;
            if found == tag && text.iter().enumerate().all(is_same) {
                return id;
            }
            at += entry_len(found);
        }
        if self.next_name >= self.max_names || end + entry_len(tag) > self.header.statistics_at {
            self.header.overflowed_names = self.header.overflowed_names.saturating_add(1);
            return NameId::OVERFLOW.0;
        }
        let mut place = self.at(end);
        let mut put = |byte: u8| {
            // SAFETY: the entry fits. Volatile, so that this does not become a call to `memcpy`.
            unsafe { place.write_volatile(byte) };
            place = place.wrapping_add(1);
        };
        put(tag);
        text.iter().for_each(|&byte| put(byte));
        deadline_us.into_iter().for_each(|us| us.to_le_bytes().into_iter().for_each(&mut put));
        in_order();
        self.header.names_end = end + entry_len(tag);
        self.next_name += 1;
        self.next_name - 1
    }
}
