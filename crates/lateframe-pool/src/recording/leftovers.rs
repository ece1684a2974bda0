//! Reads what a recording has not yet written, whether it is running or was killed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use lateframe_core::format::{Block, RecorderId};

use super::Recording;
use crate::batch::Batch;
use crate::clock::{self, Pair};

/// The recorders that may write more, each with its streams that have a chunk in its pool.
pub type LiveStreams = [(RecorderId, Vec<u32>)];

/// For one who reads the pools again and again: the last chunk of each stream that it has had.
#[derive(Default)]
pub struct Reached(BTreeMap<(RecorderId, u32), u32>);

/// The end that makes an unclosed trace whole. Taking it changes nothing in the recording.
pub struct Leftovers {
    /// How much of the trace file to read.
    pub trace_len: u64,
    /// The blocks that follow there, ending in a closed summary.
    pub blocks: Vec<u8>,
    /// Some process is still recording.
    pub running: bool,
    pub live: Vec<(RecorderId, Vec<u32>)>,
    /// A sifted trace was to take the file's place. If it has, the pools have moved on.
    is_replaced: bool,
}

impl Leftovers {
    /// `None` where `trace` is closed, or its pools are not on this machine.
    pub fn of(trace: &File) -> io::Result<Option<Self>> {
        Self::beyond(trace, &mut Reached::default())
    }

    /// The same, without the chunks before those in `reached`.
    pub fn beyond(trace: &File, reached: &mut Reached) -> io::Result<Option<Self>> {
        let Some(recording) = Recording::of_trace(trace, None)? else { return Ok(None) };
        let found = trace.metadata()?;
        let leftovers = match Self::take(&recording, Some(found.ino()), None, reached) {
            Err(_) if recording.is_closed() => return Ok(None),
            result => result?,
        };
        // An older copy of the trace lacks chunks that the pools no longer have either.
        let len = trace.metadata()?.len();
        Ok(leftovers.filter(|it| it.trace_len <= len && it.is_current(&recording)))
    }

    pub(super) fn is_current(&self, recording: &Recording) -> bool {
        !self.is_replaced || !recording.has_drain()
    }

    /// `None` unless they follow the file with this inode, where one is given. The trace is only of what began from `since_ns` on.
    pub(super) fn take(
        recording: &Recording,
        inode: Option<u64>,
        since_ns: Option<u64>,
        reached: &mut Reached,
    ) -> io::Result<Option<Self>> {
        let (control, has_drain) = (&recording.control, recording.has_drain());
        let mut blocks = Batch::default();
        // The pools come before the ledger, so a chunk that the drain moves meanwhile is in one.
        let (mut copied, mut live, mut now_reached) = (Vec::new(), Vec::new(), Reached::default());
        for place in control.pools.all() {
            let Some(pool) = super::unless_gone(recording.open_pool(place))? else { continue };
            // The time comes first, so that whatever is open in the copy was open then.
            let (now_ns, readers) =
                (clock::now_ns(), 1 + u64::from(has_drain && pool.is_watched()));
            let (chunks, totals) = pool.survey();
            for chunk in &chunks {
                let stream = (pool.id(), chunk.stream);
                if reached.0.get(&stream).is_none_or(|&last| chunk.sequence >= last) {
                    pool.copy(chunk, &mut blocks);
                }
                let last = now_reached.0.entry(stream).or_default();
                *last = chunk.sequence.max(*last);
            }
            live.push((pool.id(), chunks.iter().map(|chunk| chunk.stream).collect()));
            pool.copy_definitions(&mut blocks);
            pool.copy_losses(&mut blocks);
            blocks.push(
                &pool.left((!recording.store.is_abandoned(place, readers)).then_some(now_ns)),
            );
            copied.push((place, totals));
        }
        let (ledger, present) = loop {
            let (before, present, ledger) =
                (control.ledger(), control.pools.all(), control.ledger());
            if before.last_retired == ledger.last_retired {
                break (ledger, present);
            }
        };
        let inode = inode.unwrap_or(ledger.inode);
        let is_replaced = ledger.inode != 0 && ledger.inode != inode;
        let Some(ledger) = ledger.of_file(inode) else { return Ok(None) };
        // The accounts of a pool that has been retired are in the ledger.
        copied.retain(|(place, _)| {
            present.contains(place) && u64::from(place.id.0) != ledger.last_retired
        });

        let fresh = control.is_of_this_boot().then(|| Pair::take(recording.clock()));
        let pairs = control.pairs_from(ledger.pairs_written).0.chain(fresh);
        pairs.for_each(|pair| blocks.push(&pair.block()));
        since_ns.inspect(|&from_ns| blocks.push(&Block::Since { from_ns }));
        blocks.push(&recording.ended(false, true, since_ns));
        let totals = recording.totals(&ledger, copied.iter().map(|(_, totals)| totals));
        let end = ledger.trace_len + blocks.len() as u64;
        blocks.push_summary(end, true, totals);
        *reached = now_reached;
        Ok(Some(Self {
            trace_len: ledger.trace_len,
            blocks: blocks.into_vec(),
            running: recording.is_running(),
            live,
            is_replaced,
        }))
    }
}
