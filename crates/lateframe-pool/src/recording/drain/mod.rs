//! Moves chunks from every pool of a recording to its trace.
//!
//! The order is always: write, commit the ledger, free the slots. Dying between two steps at worst
//! writes a block twice, which a reader counts once.

mod pools;
mod sifting;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lateframe_core::format::{Block, Mode, SUMMARY_LEN, Totals};

use pools::Pools;
pub use sifting::{Sifter, Sifting};

use super::control::Ledger;
use super::trace_ends::ENDED_LEN;
use super::trace_file::TraceFile;
use super::{Closed, Recording};
use crate::Step;
use crate::batch::Batch;
use crate::clock::{self, Pair};
use crate::os::{self, Mapping};
use crate::pool::{Chunk, Pool};
use crate::store::Place;

/// Small enough to stay in a core's cache between the checksum and the write.
const BATCH_LEN: usize = 256 << 10;
/// More than a chunk's block and a clock pair add to its records.
const CHUNK_OVERHEAD: usize = 80;
/// How often open chunks are written. It bounds what is lost with the pools, as when a container dies.
const FLUSH_NS: u64 = 250_000_000;
/// The clocks are compared at least this often.
const PAIR_NS: u64 = 2_000_000_000;
/// How often pools are checked for a dead owner, which is how closely the time of a kill is known.
const ROLL_CALL_NS: u64 = 20_000_000;

/// What becomes of events that the file cannot take.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfUnwritable {
    /// They are given up, so that the application's pool stays free.
    Count,
    /// They stay in their pool, and closing fails.
    Keep,
}

/// The right to write a recording's trace. A forked child must not drop its parent's.
pub struct Drain {
    recording: Arc<Recording>,
    trace: TraceFile,
    if_unwritable: IfUnwritable,
    ledger: Ledger,
    pools: Pools,
    batch: Batch,
    arrivals: Option<u32>,
    started_ns: u64,
    /// When a pair is due if there is something to write, and when in any case.
    next_pair_ns: [u64; 2],
    next_flush_ns: u64,
    next_roll_call_ns: u64,
    cpu_ns: u64,
    clock_is_valid: bool,
    _lock: Mapping,
}

impl Drain {
    /// Becomes the recording's drain, unless it has a live one.
    pub(super) fn take_over(recording: &Arc<Recording>) -> io::Result<Option<Self>> {
        // SAFETY: a forked child does not drop its parent's drain.
        let lock = unsafe { recording.store.try_lock_drain(&recording.control.tokens) }?;
        let Some(lock) = lock else { return Ok(None) };
        let now = clock::now_ns();
        let mut trace = match recording.trace.try_lock().ok().and_then(|mut kept| kept.take()) {
            Some(trace) => trace,
            None => recording.open_trace()?,
        };
        trace.lock();
        let ledger =
            recording.control.ledger().of_file(trace.inode()).ok_or(io::ErrorKind::NotFound)?;
        let mut drain = Self {
            recording: Arc::clone(recording),
            trace,
            if_unwritable: IfUnwritable::Count,
            ledger,
            pools: Pools::new(),
            batch: Batch::default(),
            arrivals: None,
            started_ns: now,
            next_pair_ns: [now, now + PAIR_NS],
            next_flush_ns: now + FLUSH_NS,
            next_roll_call_ns: now,
            cpu_ns: 0,
            clock_is_valid: recording.control.is_of_this_boot(),
            _lock: lock,
        };
        // The process may be about to drop the privileges that it takes to open them.
        drain.find_pools();
        drain.places().into_iter().for_each(|place| _ = drain.open(place));
        Ok(Some(drain))
    }

    /// Writes what is ready, and says whether there was anything.
    pub(super) fn pass(&mut self) -> bool {
        self.cpu_ns = clock::thread_cpu_ns();
        let now = clock::now_ns();
        let flush = now >= self.next_flush_ns;
        if flush {
            self.next_flush_ns = now + FLUSH_NS;
        }
        if now >= self.next_pair_ns[1] {
            self.take_pair();
        }
        let mut worked = self.has_arrivals();
        let roll_call = worked || now >= self.next_roll_call_ns;
        if roll_call {
            self.next_roll_call_ns = now + ROLL_CALL_NS;
            self.recording.control.alive_ns.store(now, Relaxed);
            self.recording.admit_guest();
            self.find_pools();
        }
        let is_published = self.trace.is_published();
        for place in self.places() {
            // A pool that cannot be opened now is tried again at the next pass.
            let Ok(Some(pool)) = self.open(place) else { continue };
            // Neither step fails while what cannot be written is only counted.
            if roll_call && !self.is_alive(place, &pool, now) {
                let _ = self.retire(place, &pool, None);
            } else if self.recording.mode() == Mode::STREAM {
                worked |= self.empty(&pool, flush || !is_published).unwrap_or(false);
            } else if !is_published {
                self.survey(&pool);
            }
        }
        if !is_published && (self.ledger.has_events || self.ring_will_fit()) {
            // If this fails, `close` tries again and reports it.
            let _ = self.trace.publish();
        }
        worked
    }

    /// Writes all that can be, for a drain that may have no successor.
    pub(super) fn flush(&mut self) {
        (self.next_flush_ns, self.next_roll_call_ns) = (0, 0);
        self.pass();
    }

    /// Writes all that is left and ends the trace.
    pub(super) fn close(mut self, if_unwritable: IfUnwritable) -> io::Result<Closed> {
        (self.if_unwritable, self.cpu_ns) = (if_unwritable, clock::thread_cpu_ns());
        self.find_pools();
        self.take_pair();
        let (now, mut is_cut_short) = (clock::now_ns(), false);
        for place in self.places() {
            let pool = match self.open(place) {
                Err(error) if if_unwritable == IfUnwritable::Keep => return Err(error),
                opened => {
                    opened.inspect_err(|error| self.recording.control.count_unrecorded(error))
                }
            };
            let Ok(Some(pool)) = pool else { continue };
            let is_alive = self.is_alive(place, &pool, now);
            is_cut_short |= is_alive && pool.is_recording();
            self.retire(place, &pool, is_alive.then_some(now))?;
        }
        // One who ends a recording from code has chosen where it stops.
        let (store, tokens) = (&self.recording.store, &self.recording.control.tokens);
        is_cut_short &= self.recording.has_external_drain() && store.is_in_use(tokens, 0);
        self.write(|_, _| {});
        // Should this fail, the trace only has more detail than was asked for.
        self.sift(true);
        self.commit();
        let (totals, ended) = (self.totals(), self.recording.ended(is_cut_short, false, None));
        self.trace.end_at(self.ledger.trace_len, Some(ended), totals)?;
        // A gate must not take the earlier trace for that of a command that had no event.
        let control = &self.recording.control;
        let has_run = control.external_drain()
            && (control.has_failed.get() || control.recorders.load(Relaxed) > 0);
        let is_worth_its_name = self.ledger.has_events || has_run && totals.committed == 0;
        let kept_previous = !is_worth_its_name && !self.trace.is_published();
        // The trace is whole, whichever name it is left with.
        let named =
            if kept_previous { self.trace.discard().or(Ok(())) } else { self.trace.publish() };
        self.recording.control.phase.finish();
        Step::TraceClosed.reached();
        self.recording.store.remove();
        named.map(|()| self.recording.closed(totals, kept_previous))
    }

    /// A ring writes nothing until its end, but should be found under its name before that.
    fn ring_will_fit(&self) -> bool {
        let has_events = self.recording.mode() == Mode::RING && self.totals().committed > 0;
        let room = self.recording.control.pool_len();
        has_events && self.trace.free_bytes().is_ok_and(|free| free >= room)
    }

    fn survey(&mut self, pool: &Pool) -> Vec<Chunk> {
        let (chunks, totals) = pool.survey();
        self.pools.entry(pool.id()).and_modify(|tracked| tracked.totals = totals);
        chunks
    }

    /// Writes the pool's sealed chunks, and with `flush` the open ones too.
    fn empty(&mut self, pool: &Pool, flush: bool) -> io::Result<bool> {
        let mut chunks = self.survey(pool);
        chunks.retain(|chunk| chunk.sealed || flush && chunk.is_due());
        if self.needs_sifting(pool, &chunks) && self.sift(false) {
            return Ok(true);
        }
        if self.recording.mode() == Mode::RING {
            // Under a size cap it is the oldest that go, as in the ring itself.
            self.write_chunks(pool, &[], Extra::Losses)?;
            let mut room = self.room().saturating_sub(CHUNK_OVERHEAD);
            let fitting = chunks.iter().rev().map_while(|chunk| {
                room.checked_sub(chunk.commit.len() + CHUNK_OVERHEAD).inspect(|&left| room = left)
            });
            chunks.drain(..chunks.len() - fitting.count());
        }
        let extra = if flush { Extra::Losses } else { Extra::Nothing };
        let longest = chunks.iter().map(|chunk| chunk.commit.len()).max().unwrap_or(0);
        for batch in chunks.chunks(BATCH_LEN / longest.max(1024)) {
            self.write_chunks(pool, batch, extra)?;
            // A ring is emptied only once, and its writers take slots back themselves.
            if self.recording.mode() == Mode::STREAM {
                pool.mark_drained(batch);
            }
        }
        Ok(!chunks.is_empty())
    }

    /// Takes the last from a pool, moves its accounts to the ledger, and deletes it. `now_ns` is
    /// given if its process is running.
    fn retire(&mut self, place: Place, pool: &Pool, now_ns: Option<u64>) -> io::Result<()> {
        self.empty(pool, true)?;
        // A run or a warm-up mark may have been defined since the last event.
        self.write_chunks(pool, &[], Extra::Last(pool.left(now_ns)))?;
        let totals = self.pools.remove(&pool.id()).map(|tracked| tracked.totals);
        self.ledger.totals.add(&totals.unwrap_or_default());
        self.ledger.last_retired = pool.id().0.into();
        self.commit();
        Step::PoolRetired.reached();
        if !self.recording.store.remove_pool(place) {
            pool.mark_spent();
        }
        self.recording.control.pools.remove(place);
        Ok(())
    }

    fn write_chunks(&mut self, pool: &Pool, chunks: &[Chunk], extra: Extra) -> io::Result<()> {
        if clock::now_ns() >= self.next_pair_ns[0] {
            self.take_pair();
        }
        let definitions = |out: &mut Batch| {
            let mark = pool.copy_definitions(out);
            let losses =
                if matches!(extra, Extra::Nothing) { Vec::new() } else { pool.copy_losses(out) };
            if let Extra::Last(block) = extra {
                out.push(&block);
            }
            (mark, losses)
        };
        let all = |out: &mut Batch| {
            definitions(out);
            chunks.iter().for_each(|chunk| _ = pool.copy(chunk, out));
        };
        self.recording.tap.add(all, |out| _ = definitions(out));
        let (mut mark, mut losses, mut copied) = (0, Vec::new(), 0);
        let mut left: u64 = chunks.iter().map(Chunk::undrained_events).sum();
        let written = self.write(|drain, room| {
            (mark, losses) = definitions(&mut drain.batch);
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
            Written::Yes => {
                // The mark covers definitions that have come since the tap had its copy.
                let newer = |out: &mut Batch| _ = pool.copy_definitions(out);
                self.recording.tap.add(newer, newer);
                pool.mark_definitions_drained(mark);
                pool.mark_losses_drained(&losses);
            }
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
        cap.saturating_sub(self.ledger.trace_len + (ENDED_LEN + SUMMARY_LEN) as u64)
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
            let _ = self.trace.end_at(offset, None, totals);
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
            self.next_pair_ns =
                [age.max(1_000_000) * 4, PAIR_NS].map(|ns| pair.reference_ns.saturating_add(ns));
            self.recording.control.keep_pair(pair);
        }
    }

    fn commit(&mut self) {
        let cpu_ns = clock::thread_cpu_ns();
        self.ledger.totals.drain_cpu_ns += cpu_ns.saturating_sub(self.cpu_ns);
        self.cpu_ns = cpu_ns;
        self.recording.control.commit(&self.ledger);
    }

    fn totals(&self) -> Totals {
        self.recording.totals(&self.ledger, self.pools.values().map(|tracked| &tracked.totals))
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        self.recording.keep_trace(self.trace.take());
    }
}

/// What to write with some chunks, beside the definitions that they need.
#[derive(Clone, Copy)]
enum Extra {
    Nothing,
    Losses,
    /// The losses, and the pool's last block.
    Last(Block<'static>),
}

enum Written {
    Yes,
    OverCap,
    Failed(io::Error),
}
