//! What the first and last blocks of a trace say of its recording.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use lateframe_core::format::{
    Block, ClockSource, FILE_HEADER_LEN, Mode, SUMMARY_LEN, Totals, check_file_header,
};

use crate::{clock, os};

/// No `Ended` block is longer.
pub(super) const ENDED_LEN: usize = 33;

pub struct Beginning {
    pub id: u64,
    pub(super) mode: Mode,
    pub(super) started_unix_ns: u64,
    /// That of its pools.
    pub(super) address: OsString,
    /// The recording that it is to be read with.
    pub beside: Option<u64>,
    /// `None` if it was made before the machine last started.
    pub(super) clock: Option<ClockSource>,
}

#[derive(Default)]
pub struct Ending {
    pub is_closed: bool,
    pub is_snapshot: bool,
    pub totals: Totals,
    pub(super) has_failed: bool,
    /// It is not sifted, and not only the later part of its recording.
    is_whole: bool,
    pub(super) resumption: Option<Resumption>,
}

/// What it takes to go on with a closed trace.
pub(super) struct Resumption {
    /// Where its last blocks begin.
    pub(super) trace_len: u64,
    pub(super) pool_error: u32,
    pub(super) recorders: u32,
    pub(super) family: u64,
}

impl Ending {
    pub(super) fn is_empty(&self) -> bool {
        self.totals.committed == 0 && self.totals.dropped == 0
    }
}

/// `None` unless the file is one of our traces.
pub fn beginning(trace: &File) -> Option<Beginning> {
    let mut start = vec![0; 8192];
    let len = trace.read_at(&mut start, 0).ok()?;
    check_file_header(&start[..len]).ok()?;
    let blocks = &start[FILE_HEADER_LEN..len];
    let (Block::Recording { id, started_unix_ns, mode, pools, .. }, len) =
        Block::decode(blocks).ok()?
    else {
        return None;
    };
    let (beside, len) = match Block::decode(&blocks[len..]) {
        Ok((Block::Beside { recording }, more)) => (Some(recording), len + more),
        _ => (None, len),
    };
    let clock = match Block::decode(&blocks[len..]) {
        Ok((Block::Clock { source, boot_id, .. }, _)) if boot_id == clock::boot_id() => {
            Some(source)
        }
        _ => None,
    };
    Some(Beginning {
        id,
        mode,
        started_unix_ns,
        address: OsStr::from_bytes(pools).into(),
        beside,
        clock,
    })
}

/// `None` unless the file is one of our traces.
pub fn ending(trace: &File) -> Option<Ending> {
    beginning(trace)?;
    let mut end = [0; ENDED_LEN + SUMMARY_LEN];
    let start = trace.metadata().ok()?.len().saturating_sub(end.len() as u64);
    trace.read_at(&mut end, start).ok()?;
    let mut ending = Ending::default();
    for at in 0..=ENDED_LEN {
        match Block::decode(&end[at..]) {
            Ok((
                Block::Ended {
                    has_failed,
                    is_cut_short,
                    is_snapshot,
                    is_partial,
                    pool_error,
                    recorders,
                    family,
                },
                _,
            )) => {
                let trace_len = start + at as u64;
                ending.resumption = (!is_cut_short && !is_snapshot && !is_partial)
                    .then_some(Resumption { trace_len, pool_error, recorders, family });
                (ending.has_failed, ending.is_snapshot) = (has_failed, is_snapshot);
                ending.is_whole = !is_partial;
            }
            Ok((Block::Summary { closed, totals, .. }, _)) => {
                (ending.is_closed, ending.totals) = (closed, totals);
            }
            _ => {}
        }
    }
    Some(ending)
}

/// The id of its recording, if the trace has all of that so far, and so all that an earlier copy has.
pub(super) fn whole_stream(trace: &File) -> Option<u64> {
    beginning(trace)
        .filter(|it| it.mode == Mode::STREAM && ending(trace).is_some_and(|it| it.is_whole))
        .map(|it| it.id)
}

/// Whether a drain has it open. Unlike its pools, that shows in every container that has the file.
pub fn is_being_written(trace: &File) -> bool {
    ending(trace).is_some_and(|it| !it.is_closed) && os::is_locked(trace)
}
