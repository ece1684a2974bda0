//! A pool's names, runs and tracks, where no ring overwrites them.
//!
//! Each is stored as a finished block, so the drain only copies it. Nothing here locks or waits.
//! Two threads that race to intern one text may each define it; the reader joins equal names.
//! A name or a run that finds no room here is defined among the events that use it.

use std::hash::BuildHasher;
use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use lateframe_core::format::{Block, NameId, RunKey, truncate};
use lateframe_counters::Description;
use rustc_hash::FxBuildHasher;

use super::{Pool, Tally};
use crate::batch::Batch;

/// Longer names are cut to this many bytes.
pub const MAX_NAME_LEN: usize = 8192;

const FIRST_ID: u32 = NameId::OVERFLOW.0 + 1;
/// The most by which a block grows when its id is known.
const ID_GROWTH: usize = 2;

/// How many sixteenths of the table a kind of definition may fill.
#[derive(Clone, Copy)]
pub enum Priority {
    /// Names and runs made at run time, of which there may be no end.
    Text = 14,
    /// Tracks, counters and marks, which have no other place to go.
    Object = 15,
    /// Names in the source.
    Literal = 16,
}

/// An index entry: the block's offset (32 bits), its length, and the length of its last text.
struct Entry(u64);

impl Entry {
    fn new(offset: usize, len: usize, text_len: usize) -> Self {
        Self((offset as u64) << 32 | (len as u64) << 16 | text_len as u64)
    }

    fn range(&self) -> (usize, usize) {
        ((self.0 >> 32) as usize, usize::from((self.0 >> 16) as u16))
    }

    fn text_len(&self) -> usize {
        usize::from(self.0 as u16)
    }
}

impl Pool {
    /// `None` if there is no room.
    pub fn intern_name(&self, text: &str, priority: Priority) -> Option<NameId> {
        let text = truncate(text, MAX_NAME_LEN);
        let block = |id| Block::Name { recorder: self.id, id, text };
        self.intern(FxBuildHasher.hash_one(text), text, priority, block)
    }

    pub fn intern_track(&self, domain: &str, name: &str) -> NameId {
        let (domain, name) = (truncate(domain, MAX_NAME_LEN), truncate(name, MAX_NAME_LEN));
        let block = |id| Block::Track { recorder: self.id, id, domain, name };
        let hash = FxBuildHasher.hash_one((domain, name));
        self.or_overflow(self.intern(hash, name, Priority::Object, block))
    }

    /// Describes a counter of this machine, and gives the id of its name.
    pub fn intern_counter(&self, description: &Description) -> NameId {
        self.define_counter("cpu", description, description.problem.as_deref().unwrap_or_default());
        self.or_overflow(self.intern_name(&description.name, Priority::Object))
    }

    /// Stores its description once, however often it is opened. `problem` is empty where there is none.
    pub fn define_counter(&self, domain: &str, description: &Description, problem: &str) {
        let Description { name, unit, exponent, mode, read_ps, .. } = description;
        let (mode, exponent, read_ps) = (*mode as u32, (*exponent).into(), *read_ps);
        let [domain, unit, problem, name] =
            [domain, unit, problem, name].map(|text| truncate(text, MAX_NAME_LEN));
        let hash = FxBuildHasher.hash_one((mode, exponent, domain, unit, problem, name));
        let block = |_| Block::Counter { mode, exponent, read_ps, domain, unit, problem, name };
        self.or_overflow(self.intern(hash, name, Priority::Object, block));
    }

    /// Stores a block that no record refers to by id.
    pub fn define(&self, block: Block) {
        self.or_overflow(self.append(0, Priority::Object, |_| block));
    }

    /// Stores a run's block. False if there is no room.
    pub fn define_run(&self, block: Block) -> bool {
        self.append(0, Priority::Text, |_| block).is_some()
    }

    /// Tells a reader to look for definitions among this pool's events.
    pub fn declare_inline(&self) {
        self.append(0, Priority::Literal, |_| Block::Inline { recorder: self.id });
    }

    /// An id for a name that is defined among the events. They come round again after 2^31 less a few.
    pub fn new_inline_id(&self) -> NameId {
        let count = self.header().inline_names.fetch_add(1, Relaxed);
        NameId(NameId::FIRST_INLINE.0 + count % ((1 << 31) - NameId::FIRST_INLINE.0))
    }

    fn or_overflow(&self, id: Option<NameId>) -> NameId {
        id.unwrap_or_else(|| {
            self.count(Tally::OverflowedName);
            NameId::OVERFLOW
        })
    }

    /// `text` is the block's last field.
    fn intern<'a>(
        &self,
        hash: u64,
        text: &str,
        priority: Priority,
        block: impl Fn(NameId) -> Block<'a>,
    ) -> Option<NameId> {
        let lookup = self.words(self.layout.lookup_at, 2 * self.layout.definitions);
        let tag = hash >> 32 << 32;
        // The table is at most half full, so a vacant place is always near.
        for probe in 0..lookup.len() {
            let place = &lookup[(hash as usize).wrapping_add(probe) & (lookup.len() - 1)];
            let found = place.load(Acquire);
            if found == 0 {
                let id = self.append(text.len(), priority, block)?;
                let _ = place.compare_exchange(0, tag | u64::from(id.0), Release, Relaxed);
                return Some(id);
            }
            let id = NameId(found as u32);
            let same = |(entry, bytes): (Entry, &[u8])| {
                entry.text_len() == text.len() && bytes.ends_with(text.as_bytes())
            };
            if found >> 32 << 32 == tag && self.definition(id).is_some_and(same) {
                return Some(id);
            }
        }
        None
    }

    #[cold]
    fn append<'a>(
        &self,
        text_len: usize,
        priority: Priority,
        block: impl Fn(NameId) -> Block<'a>,
    ) -> Option<NameId> {
        let block_len = block(NameId::NONE).encoded_len() + ID_GROWTH;
        let share = |all: usize| all / 16 * priority as usize;
        let (most_ids, most_bytes) = match priority {
            Priority::Text => {
                (share(self.layout.definitions), share(self.layout.text_len).min(self.text_limit))
            }
            Priority::Object => (share(self.layout.definitions), share(self.layout.text_len)),
            // The last place is kept for the block that declares inline definitions.
            Priority::Literal if text_len > 0 => {
                (self.layout.definitions - 1, self.layout.text_len - 32)
            }
            Priority::Literal => (self.layout.definitions, self.layout.text_len),
        };
        let reserve = |used: u64| {
            let start = self.layout.text_at + used as u32 as usize;
            let fits = (FIRST_ID as usize + (used >> 32) as usize) < most_ids
                && used as u32 as usize + block_len <= most_bytes
                && self.mapping.populate(start..start + block_len);
            fits.then_some(used + (1 << 32) + block_len as u64)
        };
        let used = self.header().definitions_used.fetch_update(Relaxed, Relaxed, reserve).ok()?;
        crate::Step::NameReserved.reached();
        let (id, offset) = (NameId(FIRST_ID + (used >> 32) as u32), used as u32 as usize);
        // SAFETY: the update above gave this range of the text to this call alone, and nobody
        // reads it before the index entry is stored.
        let text =
            unsafe { slice::from_raw_parts_mut(self.at(self.layout.text_at + offset), block_len) };
        let len = block(id).encode(text).unwrap_or(0);
        crate::Step::NameWritten.reached();
        self.index()[id.0 as usize].store(Entry::new(offset, len, text_len).0, Release);
        Some(id)
    }

    /// Appends the blocks that the trace lacks, and returns the mark to store once they are in it.
    ///
    /// The mark stops at a definition that is still being written, so later ones may come twice.
    pub(crate) fn copy_definitions(&self, out: &mut Batch) -> u32 {
        let header = self.header();
        let end = FIRST_ID.saturating_add((header.definitions_used.load(Relaxed) >> 32) as u32);
        let end = end.min(self.layout.definitions as u32);
        let mut mark = end;
        for id in header.definitions_drained.load(Relaxed).max(FIRST_ID)..end {
            match self.definition(NameId(id)) {
                Some((_, bytes)) => out.push_encoded(bytes),
                None => mark = mark.min(id),
            }
        }
        mark
    }

    pub(crate) fn mark_definitions_drained(&self, mark: u32) {
        self.header().definitions_drained.store(mark, Relaxed);
    }

    /// `None` for a name that is defined among the events.
    pub fn name(&self, id: NameId) -> Option<&str> {
        match Block::decode(self.definition(id)?.1) {
            Ok((Block::Name { text, .. }, _)) => Some(text),
            _ => None,
        }
    }

    /// The deadline of the run with this key, if the table has the run and that has one.
    pub fn deadline_ns(&self, run: RunKey) -> Option<u64> {
        let count = (self.header().definitions_used.load(Relaxed) >> 32) as u32;
        let blocks =
            (FIRST_ID..FIRST_ID.saturating_add(count)).map_while(|id| self.definition(NameId(id)));
        blocks.filter(|it| it.0.text_len() == 0).find_map(|(_, bytes)| match Block::decode(bytes) {
            Ok((Block::Run { key, deadline_ns: ns @ 1.., .. }, _)) if key == run => Some(ns),
            _ => None,
        })
    }

    fn definition(&self, id: NameId) -> Option<(Entry, &[u8])> {
        let entry = Entry(self.index().get(id.0 as usize)?.load(Acquire));
        let (offset, len) = entry.range();
        if entry.0 == 0 || offset.checked_add(len)? > self.layout.text_len {
            return None;
        }
        // SAFETY: the range is inside the text, and is not written again once it is in the index.
        Some((entry, unsafe { slice::from_raw_parts(self.at(self.layout.text_at + offset), len) }))
    }

    fn index(&self) -> &[AtomicU64] {
        self.words(self.layout.index_at, self.layout.definitions)
    }

    fn words(&self, offset: usize, count: usize) -> &[AtomicU64] {
        // SAFETY: both callers name an aligned part of the layout, and any bits are a valid atomic.
        unsafe { slice::from_raw_parts(self.at(offset).cast(), count) }
    }
}
