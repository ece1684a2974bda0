//! Replaces a trace that is full with a smaller one, which the command's analysis makes.
//!
//! The order is: write the new file, commit the ledger, rename, free the slots. A sifted trace says
//! how far into each stream it goes, so chunks that were not freed are not read twice.

use std::fs::File;
use std::io;
use std::time::Duration;

use lateframe_core::format::SUMMARY_LEN;

use super::{CHUNK_OVERHEAD, Drain, ENDED_LEN, Ledger};
use crate::batch::Batch;
use crate::pool::{Chunk, Pool};
use crate::{LiveStreams, Step, Surroundings, isolated, os};

/// For clock pairs, and for names that are defined between the check and the write.
const SPARE: usize = 16 << 10;

/// Returns the header and blocks of the trace to go on with, without a summary.
pub type Sifter = fn(&Sifting) -> io::Result<Vec<u8>>;

/// All that a recording holds.
pub struct Sifting<'a> {
    pub trace: &'a File,
    pub trace_len: u64,
    /// The blocks that follow there, ending in a closed summary.
    pub pending: &'a [u8],
    pub live: &'a LiveStreams,
    pub surroundings: &'a Surroundings,
    /// The most that the file may ever hold.
    pub max_len: u64,
    /// Nothing will be added.
    pub is_last: bool,
}

impl Drain {
    /// Whether these chunks would not fit a trace that can be sifted.
    pub(super) fn needs_sifting(&mut self, pool: &Pool, chunks: &[Chunk]) -> bool {
        if self.recording.sifter.is_none() {
            return false;
        }
        self.batch.truncate(0);
        pool.copy_definitions(&mut self.batch);
        let lens = chunks
            .iter()
            .map(|it| it.commit.len().saturating_sub(it.drained.len()) + CHUNK_OVERHEAD);
        let len = self.batch.len() + lens.sum::<usize>();
        len > 0 && len + SPARE > self.room()
    }

    /// Takes all that every pool holds into a sifted trace. False if that could not be done.
    pub(super) fn sift(&mut self, is_last: bool) -> bool {
        let Some(sifter) = self.recording.sifter else { return false };
        let can_go_on = self.ledger.totals.over_cap == 0 || is_last;
        can_go_on && (self.ledger.has_events || !is_last) && self.try_sift(sifter, is_last).is_ok()
    }

    fn try_sift(&mut self, sifter: Sifter, is_last: bool) -> io::Result<()> {
        self.find_pools();
        let (mut pending, mut taken, mut live) = (Batch::default(), Vec::new(), Vec::new());
        for place in self.places() {
            let Some(pool) = self.open(place)? else { continue };
            let mut chunks = self.survey(&pool);
            let marks = (pool.copy_definitions(&mut pending), pool.copy_losses(&mut pending));
            chunks.iter().for_each(|chunk| _ = pool.copy(chunk, &mut pending));
            live.push((pool.id(), chunks.iter().map(|chunk| chunk.stream).collect()));
            // An open chunk with only context so far was not copied, and its events will need that.
            chunks.retain(Chunk::is_due);
            taken.push((place, chunks, marks));
        }
        // After the last event, so that no time in the new trace is read off the end of the pairs.
        self.take_pair();
        let (pairs, pairs_written) = self.recording.control.pairs_from(self.ledger.pairs_written);
        pairs.for_each(|pair| pending.push(&pair.block()));
        self.recording
            .tap
            .add(|out| out.push_encoded(&pending), |out| out.push_all_but_events(&pending));
        let totals = self.totals();
        pending.push_summary(self.ledger.trace_len + pending.len() as u64, true, totals);

        let max_len = self.recording.control.max_trace_len().min(os::file_size_limit());
        let (old_inode, trace_len) = (self.trace.inode(), self.ledger.trace_len);
        let trace = self.trace.file()?;
        let surroundings = &self.recording.control.surroundings();
        let sifting = Sifting {
            trace,
            trace_len,
            pending: &pending,
            live: &live,
            surroundings,
            max_len,
            is_last,
        };
        let sifted = isolated::run(Duration::MAX, || sifter(&sifting));
        self.ledger.totals.drain_cpu_ns += sifted.cpu_ns;
        let (mut bytes, old) = (sifted.result.ok_or(io::ErrorKind::Interrupted)??, self.ledger);
        let (trace_len, mut summary) = (bytes.len() as u64, Batch::default());
        if trace_len + (ENDED_LEN + SUMMARY_LEN + if is_last { 0 } else { SPARE }) as u64 > max_len
        {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        summary.push_summary(trace_len, false, totals);
        bytes.extend_from_slice(&summary);

        let mut new = Ledger {
            trace_len,
            pairs_written,
            has_events: true,
            replaced: (old_inode, old.trace_len),
            ..old
        };
        let replaced = self.trace.replace(&bytes, |inode| {
            new.inode = inode;
            Step::DraftWritten.reached();
            self.recording.control.commit(&new);
            Step::DraftCommitted.reached();
        });
        Step::DraftRenamed.reached();
        self.ledger = if replaced.is_ok() { new } else { old };
        self.commit();
        replaced?;
        for (place, chunks, (definitions, losses)) in taken {
            let Some(pool) = self.open(place)? else { continue };
            pool.mark_definitions_drained(definitions);
            pool.mark_losses_drained(&losses);
            pool.mark_drained(&chunks);
        }
        Ok(())
    }
}
