//! Reads what a recording has not yet written, whether it is running or was killed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Recording;
use super::trace_file::{self, partial_path};
use crate::batch::Batch;
use crate::clock::Pair;
use crate::os;

/// A snapshot starts again if the trace is sifted meanwhile.
const ATTEMPTS: usize = 100;

/// The end that makes an unclosed trace whole. Taking it changes nothing in the recording.
pub struct Leftovers {
    /// How much of the trace file to read.
    pub trace_len: u64,
    /// The blocks that follow there, ending in a closed summary.
    pub blocks: Vec<u8>,
    /// Some process is still recording.
    pub running: bool,
    /// A sifted trace was to take the file's place. If it has, the pools have moved on.
    is_replaced: bool,
}

impl Leftovers {
    /// `None` where `trace` is closed, or its pools are not on this machine.
    pub fn of(trace: &File) -> io::Result<Option<Self>> {
        let Some(recording) = Recording::of_trace(trace)? else { return Ok(None) };
        let found = trace.metadata()?;
        let leftovers = match Self::take(&recording, found.ino()) {
            Err(_) if recording.is_closed() => return Ok(None),
            result => result?,
        };
        // An older copy of the trace lacks chunks that the pools no longer have either.
        let len = trace.metadata()?.len();
        Ok(leftovers.filter(|it| it.trace_len <= len && it.is_current(&recording)))
    }

    fn is_current(&self, recording: &Recording) -> bool {
        !self.is_replaced || !recording.has_drain()
    }

    /// `None` unless they follow the file with this inode.
    fn take(recording: &Recording, inode: u64) -> io::Result<Option<Self>> {
        let (control, folder) = (&recording.control, &recording.folder);
        let mut blocks = Batch::default();
        // The pools come before the ledger, so a chunk that the drain moves meanwhile is in one.
        let mut copied = Vec::new();
        for id in folder.pool_ids()? {
            let pool = match folder.open_pool(id) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                result => result?,
            };
            let (chunks, totals) = pool.survey();
            for chunk in &chunks {
                pool.copy(chunk, &mut blocks);
            }
            pool.copy_definitions(&mut blocks);
            copied.push((id, totals));
        }
        let (ledger, present) = loop {
            let (before, present, ledger) =
                (control.ledger(), folder.pool_ids()?, control.ledger());
            if before.last_retired == ledger.last_retired {
                break (ledger, present);
            }
        };
        let is_replaced = ledger.inode != 0 && ledger.inode != inode;
        let Some(ledger) = ledger.of_file(inode) else { return Ok(None) };
        // The accounts of a pool that has been retired are in the ledger.
        copied.retain(|(id, _)| present.contains(id) && u64::from(id.0) != ledger.last_retired);

        let fresh = control.is_of_this_boot().then(|| Pair::take(recording.clock()));
        let pairs = control.pairs_from(ledger.pairs_written).0.chain(fresh);
        pairs.for_each(|pair| blocks.push(&pair.block()));
        let totals = recording.totals(&ledger, copied.iter().map(|(_, totals)| totals));
        let end = ledger.trace_len + blocks.len() as u64;
        blocks.push_summary(end, true, totals);
        let running = folder.lock().is_ok_and(|_lock| folder.is_in_use());
        Ok(Some(Self {
            trace_len: ledger.trace_len,
            blocks: blocks.into_vec(),
            running,
            is_replaced,
        }))
    }
}

/// Saves all that `recording` holds at this moment as a closed trace, while it goes on.
pub fn snapshot(recording: &Recording, output: &Path) -> io::Result<()> {
    let output = trace_file::resolve(output)?;
    if output == recording.control.output() {
        let why = "a snapshot needs a name other than the recording's own";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
    }
    let attempt = || {
        let trace = recording.open_trace()?;
        let leftovers = Leftovers::take(recording, trace.inode())?;
        Ok(leftovers.filter(|it| it.is_current(recording)).map(|leftovers| (trace, leftovers)))
    };
    let found: Option<io::Result<_>> = (0..ATTEMPTS).find_map(|_| attempt().transpose());
    let (mut trace, leftovers) =
        found.ok_or(io::Error::other("the trace keeps being replaced"))??;
    if leftovers.trace_len + leftovers.blocks.len() as u64 > os::file_size_limit() {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    let mut source = trace.file()?;
    source.rewind()?;

    let draft = partial_path(&output);
    let mut file = trace_file::create(&draft)?;
    io::copy(&mut source.take(leftovers.trace_len), &mut file)
        .and_then(|_| file.write_all(&leftovers.blocks))
        .and_then(|()| fs::rename(&draft, &output))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}
