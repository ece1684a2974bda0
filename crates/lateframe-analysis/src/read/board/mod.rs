//! Reads what firmware recorded: a dump of its RAM, a byte stream, or hex lines in a console's log.
//!
//! Each core's recording is turned into an ordinary trace in memory, on a clock that is aligned with
//! those of the cores that it exchanged messages with.

mod accounts;
mod align;
mod convert;
mod dump;
mod fit;
mod lapses;
mod notes;
mod overlap;
mod readings;
mod recording;
mod remote;
mod restart;
mod scheduler;
mod stream;
mod thread;
mod totals;
mod trace;

use std::path::{Path, PathBuf};

pub(super) use recording::Recording;
pub(super) use remote::open as open_remote;

use super::lft::{Input, Scanned};
use super::progress::Progress;
use crate::Error;
use crate::model::{SourceId, Tables};

/// All of such an input is held in memory.
pub(super) const MAX_BYTES: u64 = 256 << 20;

/// The recordings in `bytes`, which are none if it is no firmware's. The error continues a sentence
/// that starts with the file's name.
pub(super) fn find(bytes: &[u8]) -> Result<Vec<Recording>, String> {
    let text = stream::from_lines(bytes);
    let (streamed, blocks) = stream::recordings(text.as_deref().unwrap_or(bytes));
    let dumped = dump::recordings(bytes, if text.is_some() { &[] } else { &blocks });
    // RAM may hold a block on its way out, and a stream a header from a damaged block.
    let chunks = |found: &[Recording]| found.iter().map(|it| it.chunks.len()).sum::<usize>();
    let is_dump = chunks(&dumped) > chunks(&streamed) || blocks.is_empty();
    let mut found = if is_dump { dumped } else { streamed };

    if let Some(stuck) = found.iter().find(|it| it.is_stuck()).filter(|_| chunks(&found) == 0) {
        return Err(format!(
            "has no events, since the clock of {} did not move when the recording started; start its \
             timer first, or choose another (an emulator's DWT reads 0)",
            stuck.label()
        ));
    }
    match (found.is_empty(), dump::needed_len(bytes)) {
        (true, Some(len)) => Err(format!("holds a buffer that was too small to record into; it needs {len} bytes")),
        (true, None) if !blocks.is_empty() => {
            Err("has a board's events, but not the definitions that are sent after every 16 chunks and at a flush; capture for longer".into())
        }
        (true, None) if text.is_some() => Err("has lateframe's hex lines, but no whole block in them; were the lines cut short?".into()),
        _ => {
            found.iter_mut().take(usize::from(!is_dump)).for_each(|it| it.input_len = bytes.len() as u64);
            Ok(found)
        }
    }
}

/// Each file's first recording is its own source, and each further one is a new source.
pub(super) fn open(
    files: Vec<(SourceId, PathBuf, Vec<Recording>)>,
    tables: &mut Tables,
) -> Result<Vec<Scanned>, Error> {
    let (mut sources, mut recordings) = (Vec::<(SourceId, PathBuf)>::new(), Vec::new());
    let shares_file = files
        .iter()
        .any(|(.., found)| found.iter().any(|it| it.header.core != found[0].header.core));
    for (id, path, found) in files {
        for (at, recording) in found.into_iter().enumerate() {
            sources.push((
                if at == 0 { id } else { tables.add_source(tables[id].label.clone()) },
                path.clone(),
            ));
            recordings.push(recording);
        }
    }
    let alignments = align::align(&recordings, shares_file);
    let open = |(((id, path), recording), alignment): (((SourceId, PathBuf), &Recording), _)| {
        let (bytes, accounts) = convert::convert(recording, &alignment, id, recordings.len() > 1);
        let scanned = Scanned::new(
            id,
            Path::new(&path),
            Input::joined(None, 0, bytes),
            tables,
            &Progress::default(),
        );
        Ok(scanned?.of_board(accounts, tables))
    };
    sources.into_iter().zip(&recordings).zip(alignments).map(open).collect()
}
