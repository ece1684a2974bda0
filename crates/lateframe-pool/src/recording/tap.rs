//! A copy of all that the drain takes from the pools, for a live view in the drain's own process.
//!
//! The trace cannot serve for that: it may be capped, sifted, or not written until the end.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lateframe_core::format::{FILE_HEADER_LEN, RecorderId};

use super::Recording;
use super::leftovers::{Leftovers, Reached};
use crate::batch::Batch;
use crate::clock::{self, Pair};

/// While this much waits to be taken, events are left out.
const MAX_LEN: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Tap(Mutex<Option<Waiting>>);

#[derive(Default)]
struct Waiting {
    blocks: Batch,
    has_gap: bool,
}

/// What has been recorded since it was last asked for.
pub struct News {
    /// Some may have been given before. The last summary among them has the recording's accounts.
    pub blocks: Vec<u8>,
    /// `None` where the pools cannot be read, so that any stream may go on.
    pub live: Option<Vec<(RecorderId, Vec<u32>)>>,
    /// No event from this time on has been left out.
    pub whole_from_ns: u64,
    /// Every event from before this time has come, but for any that was being written.
    pub now_ns: u64,
}

impl Tap {
    fn lock(&self) -> MutexGuard<'_, Option<Waiting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls `all`, or `without_events` if too much is waiting. It calls neither if nobody taps.
    pub(super) fn add(
        &self,
        all: impl FnOnce(&mut Batch),
        without_events: impl FnOnce(&mut Batch),
    ) {
        match &mut *self.lock() {
            Some(waiting) if waiting.blocks.len() < MAX_LEN => all(&mut waiting.blocks),
            Some(waiting) => {
                waiting.has_gap = true;
                without_events(&mut waiting.blocks);
            }
            None => {}
        }
    }
}

impl Recording {
    /// Comes before this process starts its drain.
    pub fn open_tap(&self) -> io::Result<()> {
        let mut trace = self.open_trace()?;
        let mut first =
            vec![0; (self.control.ledger().trace_len as usize).saturating_sub(FILE_HEADER_LEN)];
        trace.file()?.read_exact_at(&mut first, FILE_HEADER_LEN as u64)?;
        self.tap.lock().insert(Waiting::default()).blocks.push_encoded(&first);
        Ok(())
    }

    /// What the drain has taken since the last call, and what the pools hold beyond `reached`.
    pub fn news(&self, reached: &mut Reached) -> News {
        let now_ns = clock::now_ns();
        // The pools come first, so a chunk that the drain moves meanwhile is in one.
        let leftovers = Leftovers::take(self, None, None, reached).ok().flatten();
        let Waiting { mut blocks, has_gap } =
            self.tap.lock().as_mut().map(std::mem::take).unwrap_or_default();
        leftovers.iter().for_each(|it| blocks.push_encoded(&it.blocks));
        // After the last event, so that later pairs change the time of none.
        let pair = Pair::take(self.clock());
        blocks.push(&pair.block());
        let whole_from_ns = if has_gap { pair.reference_ns } else { 0 };
        News { blocks: blocks.into_vec(), live: leftovers.map(|it| it.live), whole_from_ns, now_ns }
    }
}
