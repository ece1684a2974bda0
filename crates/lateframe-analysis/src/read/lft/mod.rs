//! Reads lateframe's own format, which `docs/trace-format.md` describes.
//!
//! Opening checks every block and keeps only definitions and positions. Replaying decodes one thread
//! at a time, so memory does not grow with the number of spans.

mod clock;
mod condition;
mod definitions;
mod digest;
mod evidence;
mod given;
mod health;
mod index;
mod inline;
mod input;
mod join;
mod kernel;
mod launches;
mod layers;
mod plain;
mod raw;
mod relayed;
mod runs;
mod scan;
mod scanned;
mod sifted;
mod since;
mod source;
mod stream;
mod thread;

use std::fs::File;
use std::io;
use std::ops::Range;

use lateframe_core::format::{Block, FILE_HEADER_LEN};

pub(super) use condition::BoardAccounts;
use health::Tally;
pub(super) use input::Input;
pub(super) use join::join;
pub(crate) use raw::{Raw, RawStream};
pub(super) use relayed::Relayed;
pub(super) use scanned::Scanned;
pub(crate) use sifted::StatisticKey;
pub(super) use source::Source;

use super::progress::Progress;
use super::reader::Reader;
use crate::Error;
use crate::model::quoted;
use crate::model::units::count;
use crate::model::{Health, Sink, Tables};

impl Reader for Source {
    fn replay<S: Sink>(
        &self,
        sink: &mut S,
        tables: &Tables,
        progress: &Progress,
    ) -> Result<Health, Error> {
        let task = progress.task(format!("Going through {}", quoted(&self.path)), self.input.len());
        let (mut tally, sink) = (Tally::default(), &mut since::Since { from: self.since, sink });
        let unreadable = |cause| Error::read(&self.path, cause);
        let mut ahead = thread::Ahead {
            layers: layers::Awaited::gather(self, tables).map_err(unreadable)?,
            launched: launches::Launched::gather(self).map_err(unreadable)?,
        };
        for thread in &self.threads {
            thread::replay(self, thread, tables, &task, &mut ahead, &mut tally, sink)
                .map_err(unreadable)?;
        }
        ahead.layers.finish(tables, sink);
        ahead.launched.finish(tables, sink);
        let mut health = health::assess(self, &tally, tables);
        let dropped = self.evidence.iter().map(|it| it.dropped).fold(0, u64::saturating_add);
        let warning = || {
            format!(
                "{} found no room, so some late frames may lack a reason",
                count(dropped, "stack sample")
            )
        };
        health.warnings.extend((dropped > 0).then(warning));
        Ok(health)
    }
}

/// Calls `visit` with each intact block in `bytes`, which have no header, and where it lies.
pub(crate) fn for_each_block(bytes: &[u8], mut visit: impl FnMut(Block, Range<u64>)) {
    let (input, shift) =
        (Input::joined(None, 0, [&[0; FILE_HEADER_LEN], bytes].concat()), FILE_HEADER_LEN as u64);
    let found = |found: &scan::Found| {
        visit(found.block, found.range().start - shift..found.range().end - shift)
    };
    // Reading memory does not fail.
    let _ = scan::scan(&input, &Progress::default().task(String::new(), 0), found);
}

/// The same for the first `len` bytes of a file: each block, its bytes, and where it ends.
pub(crate) fn for_each_block_in(
    file: File,
    len: u64,
    mut visit: impl FnMut(Block, &[u8], u64),
) -> io::Result<()> {
    let (input, task) =
        (Input::joined(Some(file), len, Vec::new()), Progress::default().task(String::new(), 0));
    scan::scan(&input, &task, |found| visit(found.block, found.bytes, found.range().end)).map(drop)
}

pub(crate) fn push_block(out: &mut Vec<u8>, block: Block) {
    let start = out.len();
    out.resize(start + block.encoded_len(), 0);
    let len = block.encode(&mut out[start..]).unwrap_or(0);
    out.truncate(start + len);
}
