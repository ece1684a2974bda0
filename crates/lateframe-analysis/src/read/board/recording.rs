//! What came from one core between two starts, however it left the board.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use lateframe_core::format::RunKey;
use lateframe_core::format::board::{ChunkHeader, Commit, FIRST_NAME, HAS_DEADLINE, Header, wide};
use lateframe_core::format::notes::{LONG_DELTAS, SWITCH};
use lateframe_core::format::{NameId, Record, Records};
use rustc_hash::FxBuildHasher;

use crate::model::units::printable;

/// This many events with no tick between them mean that a clock of a megahertz or more has stopped.
const STILL_EVENTS: usize = 32;

pub(super) struct Chunk {
    /// Its commit gives the count of events.
    pub(super) header: ChunkHeader,
    pub(super) records: Vec<u8>,
}

impl Chunk {
    pub(super) fn base(&self) -> u64 {
        wide(self.header.base_low, self.header.base_high)
    }

    pub(super) fn events(&self) -> u32 {
        Commit::events(self.header.commit)
    }

    /// Each with the time that the board gave it, up to the first that is malformed.
    pub(super) fn timed(
        &self,
        header: &Header,
    ) -> impl Iterator<Item = (u64, Record<'_>)> + use<'_> {
        let (mut records, mut ticks) = (Records::new(&self.records), self.base());
        let has_long_switches = !header.is_first_layout();
        std::iter::from_fn(move || {
            let (delta, record) = match records.next_compact() {
                Some((both, None)) if has_long_switches && both >= LONG_DELTAS.into() => {
                    let name = NameId(SWITCH + both as u32 / LONG_DELTAS);
                    (both % u64::from(LONG_DELTAS), Record::Begin { name })
                }
                Some((delta, None)) => (delta, Record::End { under: 0 }),
                Some((delta, Some(name))) => (delta, Record::Begin { name }),
                None => records.next()?.ok()?,
            };
            ticks = ticks.saturating_add(delta);
            Some((ticks, record))
        })
    }
}

pub(super) struct Name {
    pub(super) text: String,
    /// For a run, where 0 is none.
    pub(super) deadline_us: Option<u32>,
}

#[derive(Default)]
pub(in crate::read) struct Recording {
    pub(super) header: Header,
    /// As the buffer has them.
    pub(super) name_bytes: Vec<u8>,
    pub(super) statistics: Vec<u8>,
    /// By sequence number.
    pub(super) chunks: BTreeMap<u32, Chunk>,
    /// The oldest chunk that the buffer held each time that it was sent.
    pub(super) flush_starts: BTreeSet<u32>,
    /// What is wrong with it, as a sentence each.
    pub(super) faults: Vec<String>,
    /// It came as blocks, so chunks before the first may have been sent to no listener.
    pub(super) is_streamed: bool,
    /// That of its buffer, or for the first in a stream, of the stream.
    pub(super) input_len: u64,
    /// Where it came inside a host's trace: the domain that the host opened.
    pub(super) remote_domain: Option<String>,
    /// It is a stream whose last block is not the last of a flush.
    pub(super) lacks_flush: bool,
    /// Found when they are first needed, which is once it has all its chunks.
    pub(super) sleeps: OnceCell<Vec<Sleep>>,
}

/// The events after `from`, up to `to`, were stamped `ticks` too early.
pub(super) struct Sleep {
    from: u64,
    to: u64,
    ticks: u64,
}

impl Recording {
    pub(super) fn is_stuck(&self) -> bool {
        self.header.flags & Header::STUCK != 0
    }

    pub(super) fn names(&self) -> impl Iterator<Item = (NameId, Name)> {
        let mut rest = &self.name_bytes[..];
        let names = std::iter::from_fn(move || {
            let tag = *rest.split_off_first()?;
            let text =
                String::from_utf8_lossy(rest.split_off(..usize::from(tag & !HAS_DEADLINE))?).into();
            let deadline = if tag & HAS_DEADLINE == 0 {
                None
            } else {
                Some(rest.split_off(..4)?.try_into().ok()?)
            };
            Some(Name { text, deadline_us: deadline.map(u32::from_le_bytes) })
        });
        (FIRST_NAME..).map(NameId).zip(names)
    }

    pub(super) fn domain(&self) -> String {
        let named = self.names().find(|(id, _)| id.0 == self.header.domain);
        let name = self.remote_domain.clone().or(named.map(|(_, name)| name.text));
        name.unwrap_or_else(|| format!("core {}", self.header.core))
    }

    pub(super) fn label(&self) -> String {
        printable(&self.domain())
    }

    pub(super) fn ns(&self, ticks: u64) -> u64 {
        let hertz = u128::from(self.header.hertz.max(1));
        ((u128::from(ticks) * 1_000_000_000 + hertz / 2) / hertz).min(1 << 61) as u64
    }

    /// The true ticks of what the board stamped with these.
    pub(super) fn true_ticks(&self, stamp: u64) -> u64 {
        /// A port corrects one sleep no more often than this.
        const MOST_CORRECTIONS: usize = 64;
        let sleeps = self.sleeps.get_or_init(|| {
            let all = self.chunks.values().flat_map(|chunk| chunk.timed(&self.header));
            let sleep = |(to, record): (u64, Record)| {
                let Record::Slept { low, high, since } = record else { return None };
                Some(Sleep { from: to.saturating_sub(since.into()), to, ticks: wide(low, high) })
            };
            all.filter_map(sleep).collect()
        });
        let later = sleeps[sleeps.partition_point(|it| it.to < stamp)..].iter();
        let own = later.take(MOST_CORRECTIONS).take_while(|it| it.from < stamp);
        own.fold(stamp, |ticks, it| ticks.saturating_add(it.ticks))
    }

    /// A chunk's events with their true ticks, as far as its clock ran.
    pub(super) fn events<'a>(
        &'a self,
        chunk: &'a Chunk,
    ) -> impl Iterator<Item = (u64, Record<'a>)> {
        let running = chunk.timed(&self.header).take(self.running_events(chunk));
        running.map(|(stamp, record)| (self.true_ticks(stamp), record))
    }

    /// How many of a chunk's events, from the first, were stamped by a clock that was running.
    pub(super) fn running_events(&self, chunk: &Chunk) -> usize {
        let (mut count, mut last, mut still) = (0, chunk.base(), 0);
        for (ticks, _) in chunk.timed(&self.header) {
            (count, still, last) = (count + 1, if ticks == last { still + 1 } else { 0 }, ticks);
        }
        // A remote domain gives one time to all the readings of a call. Its host checks its clock.
        if self.remote_domain.is_some() {
            return count;
        }
        let base_of = |step: i32| {
            self.chunks.get(&chunk.header.sequence.wrapping_add_signed(step)).map(Chunk::base)
        };
        let is_fast = self.header.hertz >= 1_000_000;
        // A slow clock may stand still for one whole chunk, but not for three.
        let stays = base_of(if is_fast { 1 } else { 3 }) == Some(last)
            && base_of(if is_fast { 2 } else { 1 }) == Some(last);
        let stayed = still == count && base_of(if is_fast { -1 } else { -3 }) == Some(last);
        if stays || stayed || is_fast && still >= STILL_EVENTS { count - still } else { count }
    }
}

/// The same on every core.
pub(super) fn run_key(name: &str) -> RunKey {
    RunKey(FxBuildHasher.hash_one(name) | 1)
}
