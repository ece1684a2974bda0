//! Moves chunks from every pool of a recording to its trace.
//!
//! The order is always: write, commit the ledger, free the slots. Dying between two steps at worst
//! writes a block twice, which a reader counts once.

mod sifting;

use std::collections::btree_map::{BTreeMap, Entry};
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use lateframe_core::format::{Mode, RecorderId, SUMMARY_LEN, Totals};

pub use sifting::{Sifter, Sifting};

use super::control::Ledger;
use super::trace_file::TraceFile;
use super::{Closed, Recording};
use crate::Step;
use crate::batch::Batch;
use crate::clock::{self, Pair};
use crate::os::{self, Mapping};
use crate::pool::{Chunk, Pool};

/// Small enough to stay in a core's cache between the checksum and the write.
const BATCH_LEN: usize = 256 << 10;
/// More than a chunk's block and a clock pair add to its records.
const CHUNK_OVERHEAD: usize = 80;
/// How often open chunks are written and the clocks compared. It bounds the loss in a power cut.
const FLUSH_NS: u64 = 2_000_000_000;
/// How often pools are checked for a dead owner.
const ROLL_CALL_NS: u64 = 200_000_000;

/// What becomes of events that the file cannot take.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfUnwritable {
    /// They are given up, so that the application's pool stays free.
    Count,
    /// They stay in their pool, and closing fails.
    Keep,
}

struct Tracked {
    pool: Rc<Pool>,
    totals: Totals,
}

pub(super) struct Drain<'a> {
    recording: &'a Recording,
    trace: TraceFile,
    if_unwritable: IfUnwritable,
    ledger: Ledger,
    pools: BTreeMap<RecorderId, Tracked>,
    batch: Batch,
    arrivals: Option<u32>,
    started_ns: u64,
    next_pair_ns: u64,
    next_flush_ns: u64,
    next_roll_call_ns: u64,
    cpu_ns: u64,
    clock_is_valid: bool,
    _lock: Mapping,
}

impl<'a> Drain<'a> {
    /// Becomes the recording's drain, unless it has a live one.
    pub(super) fn take_over(recording: &'a Recording) -> io::Result<Option<Self>> {
        // SAFETY: a drain stays on the stack of one thread, which does not fork.
        let Some(lock) = (unsafe { recording.folder.try_lock_drain() })? else { return Ok(None) };
        let now = clock::now_ns();
        let trace = match recording.trace.try_lock().ok().and_then(|mut kept| kept.take()) {
            Some(trace) => trace,
            None => recording.open_trace()?,
        };
        let ledger =
            recording.control.ledger().of_file(trace.inode()).ok_or(io::ErrorKind::NotFound)?;
        Ok(Some(Self {
            recording,
            trace,
            if_unwritable: IfUnwritable::Count,
            ledger,
            pools: BTreeMap::new(),
            batch: Batch::default(),
            arrivals: None,
            started_ns: now,
            next_pair_ns: now,
            next_flush_ns: now + FLUSH_NS,
            next_roll_call_ns: now,
            cpu_ns: clock::thread_cpu_ns(),
            clock_is_valid: recording.control.is_of_this_boot(),
            _lock: lock,
        }))
    }

    /// Writes what is ready, and says whether there was anything.
    pub(super) fn pass(&mut self) -> bool {
        let now = clock::now_ns();
        let flush = now >= self.next_flush_ns;
        if flush {
            self.next_flush_ns = now + FLUSH_NS;
            self.take_pair();
        }
        let roll_call = self.has_arrivals() || now >= self.next_roll_call_ns;
        if roll_call {
            self.next_roll_call_ns = now + ROLL_CALL_NS;
            // A pool that cannot be opened now is tried again at the next roll call.
            let _ = self.find_pools();
        }
        let (mut worked, is_published) = (false, self.trace.is_published());
        for pool in self.all_pools() {
            // Neither step fails while what cannot be written is only counted.
            if roll_call && self.recording.folder.is_abandoned(pool.id()) {
                let _ = self.retire(&pool);
            } else if self.recording.mode() == Mode::STREAM {
                worked |= self.empty(&pool, flush || !is_published).unwrap_or(false);
            } else if !is_published {
                self.survey(&pool);
            }
        }
        if !is_published && (self.ledger.has_events || self.ring_will_fit()) {
            // Freeing a large file takes long enough for a pool to fill, so another thread does it.
            let replaced = std::fs::File::open(self.recording.output());
            // If this fails, `close` tries again and reports it.
            if self.trace.publish().is_ok() {
                let _ = std::thread::Builder::new().spawn(|| drop(replaced));
            }
        }
        worked
    }

    /// Whether a pool has appeared that the last pass did not see.
    pub(super) fn has_arrivals(&self) -> bool {
        self.arrivals != Some(self.recording.arrivals())
    }

    /// Writes all that is left and ends the trace. The caller holds the folder's lock.
    pub(super) fn close(mut self, if_unwritable: IfUnwritable) -> io::Result<Closed> {
        self.if_unwritable = if_unwritable;
        self.find_pools()?;
        self.take_pair();
        self.all_pools().iter().try_for_each(|pool| self.retire(pool))?;
        self.write(|_, _| {});
        // Should this fail, the trace only has more detail than was asked for.
        self.sift(true);
        let totals = self.totals();
        self.trace.end_at(self.ledger.trace_len, true, totals)?;
        let kept_previous = !self.ledger.has_events && !self.trace.is_published();
        if kept_previous { self.trace.discard() } else { self.trace.publish() }?;
        Step::TraceClosed.reached();
        self.recording.folder.remove();
        Ok(Closed {
            cut_short: false,
            totals,
            kept_previous,
            recorders: self.recording.control.recorders.load(Relaxed),
        })
    }

    /// A ring writes nothing until its end, but should be found under its name before that.
    fn ring_will_fit(&self) -> bool {
        let has_events = self.recording.mode() == Mode::RING && self.totals().committed > 0;
        let room = self.recording.control.pool_len();
        has_events && self.trace.free_bytes().is_ok_and(|free| free >= room)
    }

    fn all_pools(&self) -> Vec<Rc<Pool>> {
        self.pools.values().map(|tracked| Rc::clone(&tracked.pool)).collect()
    }

    fn find_pools(&mut self) -> io::Result<()> {
        let folder = &self.recording.folder;
        self.arrivals = Some(self.recording.arrivals());
        for id in folder.pool_ids()? {
            if u64::from(id.0) == self.ledger.last_retired {
                folder.remove_pool(id);
            } else if let Entry::Vacant(place) = self.pools.entry(id) {
                let pool = folder.open_pool(id)?;
                // SAFETY: as for the drain's lock.
                unsafe { pool.hide_from_children() };
                place.insert(Tracked { pool: Rc::new(pool), totals: Totals::default() });
            }
        }
        Ok(())
    }

    fn survey(&mut self, pool: &Pool) -> Vec<Chunk> {
        let (chunks, totals) = pool.survey();
        self.pools.entry(pool.id()).and_modify(|tracked| tracked.totals = totals);
        chunks
    }

    /// Writes the pool's sealed chunks, and with `flush` the open ones too.
    fn empty(&mut self, pool: &Pool, flush: bool) -> io::Result<bool> {
        let mut chunks = self.survey(pool);
        chunks.retain(|chunk| chunk.sealed || flush && chunk.undrained_events() > 0);
        if self.needs_sifting(pool, &chunks) && self.sift(false) {
            return Ok(true);
        }
        if self.recording.mode() == Mode::RING {
            // Under a size cap it is the oldest that go, as in the ring itself.
            self.write_chunks(pool, &[])?;
            let mut room = self.room();
            let fitting = chunks.iter().rev().map_while(|chunk| {
                room.checked_sub(chunk.commit.len() + CHUNK_OVERHEAD).inspect(|&left| room = left)
            });
            chunks.drain(..chunks.len() - fitting.count());
        }
        let longest = chunks.iter().map(|chunk| chunk.commit.len()).max().unwrap_or(0);
        for batch in chunks.chunks(BATCH_LEN / longest.max(1024)) {
            self.write_chunks(pool, batch)?;
            // A ring is emptied only once, and its writers take slots back themselves.
            if self.recording.mode() == Mode::STREAM {
                pool.mark_drained(batch);
            }
        }
        Ok(!chunks.is_empty())
    }

    /// Takes the last from a pool, moves its accounts to the ledger, and deletes it.
    fn retire(&mut self, pool: &Pool) -> io::Result<()> {
        if !self.empty(pool, true)? {
            // A run or a warm-up mark may have been defined since the last event.
            self.write_chunks(pool, &[])?;
        }
        let totals = self.pools.remove(&pool.id()).map(|tracked| tracked.totals);
        self.ledger.totals.add(&totals.unwrap_or_default());
        self.ledger.last_retired = pool.id().0.into();
        self.commit();
        Step::PoolRetired.reached();
        self.recording.folder.remove_pool(pool.id());
        Ok(())
    }

    fn write_chunks(&mut self, pool: &Pool, chunks: &[Chunk]) -> io::Result<()> {
        if clock::now_ns() >= self.next_pair_ns {
            self.take_pair();
        }
        let (mut mark, mut copied) = (0, 0);
        let mut left: u64 = chunks.iter().map(Chunk::undrained_events).sum();
        let written = self.write(|drain, room| {
            mark = pool.copy_definitions(&mut drain.batch);
            for chunk in chunks {
                let before = drain.batch.len();
                if pool.copy(chunk, &mut drain.batch) {
                    if drain.batch.len() > room {
                        return drain.batch.truncate(before);
                    }
                    copied += chunk.undrained_events();
                }
                left -= chunk.undrained_events();
            }
        });
        self.ledger.has_events |= copied > 0 && matches!(written, Written::Yes);
        match written {
            Written::Yes => pool.mark_definitions_drained(mark),
            Written::OverCap => self.ledger.totals.over_cap += copied,
            Written::Failed(error) if self.if_unwritable == IfUnwritable::Keep => {
                return Err(error);
            }
            Written::Failed(_) => self.ledger.totals.unwritten += copied,
        }
        self.ledger.totals.over_cap += left;
        self.commit();
        Ok(())
    }

    /// How much more the trace may take.
    fn room(&self) -> usize {
        let cap = self.recording.control.max_trace_len().min(os::file_size_limit());
        cap.saturating_sub(self.ledger.trace_len + SUMMARY_LEN as u64)
            .try_into()
            .unwrap_or(usize::MAX)
    }

    /// Appends the waiting clock pairs and what `fill` adds to the batch, given the room for both.
    fn write(&mut self, fill: impl FnOnce(&mut Self, usize)) -> Written {
        // Nothing more is written once the cap is met, so the trace has no holes.
        if self.ledger.totals.over_cap > 0 {
            return Written::OverCap;
        }
        let (offset, room) = (self.ledger.trace_len, self.room());
        self.batch.truncate(0);
        let (pairs, pairs_taken) = self.recording.control.pairs_from(self.ledger.pairs_written);
        pairs.for_each(|pair| self.batch.push(&pair.block()));
        fill(self, room);
        if self.batch.len() > room {
            return Written::OverCap;
        }
        let (end, totals) = (offset + self.batch.len() as u64, self.totals());
        self.batch.push_summary(end, false, totals);
        if let Err(error) = self.trace.write_at(offset, &self.batch) {
            self.ledger.totals.write_error = error.raw_os_error().unwrap_or(libc::ENOENT) as u64;
            let _ = self.trace.end_at(offset, false, totals);
            return Written::Failed(error);
        }
        (self.ledger.trace_len, self.ledger.pairs_written) = (end, pairs_taken);
        Step::BlocksWritten.reached();
        self.commit();
        Step::LedgerCommitted.reached();
        Written::Yes
    }

    /// Pairs come quickly at first, so that a short or cut trace has a good rate.
    fn take_pair(&mut self) {
        if self.clock_is_valid {
            let pair = Pair::take(self.recording.clock());
            let age = pair.reference_ns - self.started_ns;
            self.next_pair_ns = pair.reference_ns.saturating_add(age.max(1_000_000) * 4);
            self.recording.control.keep_pair(pair);
        }
    }

    fn commit(&mut self) {
        let cpu_ns = clock::thread_cpu_ns();
        self.ledger.totals.drain_cpu_ns += cpu_ns - self.cpu_ns;
        self.cpu_ns = cpu_ns;
        self.recording.control.commit(&self.ledger);
    }

    fn totals(&self) -> Totals {
        self.recording.totals(&self.ledger, self.pools.values().map(|tracked| &tracked.totals))
    }
}

impl Drop for Drain<'_> {
    fn drop(&mut self) {
        self.commit();
        if let Ok(mut kept) = self.recording.trace.try_lock() {
            *kept = Some(self.trace.take());
        }
    }
}

enum Written {
    Yes,
    OverCap,
    Failed(io::Error),
}
