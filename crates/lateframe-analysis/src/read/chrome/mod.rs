//! Reads Chrome trace JSON. `docs/import.md` says what becomes what.
//!
//! The text streams through a window, and each event is kept in a few words. Only at the end can
//! they be sorted, paired and tied together, since a file may hold them in any order.

mod builder;
mod document;
mod emitters;
mod event;
mod flows;
mod frames;
mod pairing;
mod pattern;
mod recent;
mod replay;
mod scalar;
mod store;
mod tracks;
mod window;

use std::io::Read;
use std::path::{Path, PathBuf};

pub(super) use emitters::FRAME_SPANS;

use super::intervals::Intervals;
use crate::Error;
use crate::model::{SourceId, Tables};

pub(super) struct Source {
    path: PathBuf,
    store: store::Store,
    frames: frames::Frames,
    /// Where tagged frames were on the host, if there is device work to tie to them.
    launch_frames: Option<Intervals>,
    faults: builder::Faults,
}

impl Source {
    pub(super) fn read(
        id: SourceId,
        path: &Path,
        text: Box<dyn Read>,
        tables: &mut Tables,
        keep_arguments: bool,
    ) -> Result<Self, Error> {
        let mut builder = builder::Builder::new(id, tables, keep_arguments);
        document::read(window::Window::new(text), &mut builder)
            .map_err(|fault| fault.into_error(path))?;
        builder.finish(path)
    }

    /// Whether events carry `args.frame_id`.
    pub(super) fn has_frames(&self) -> bool {
        !self.frames.is_empty()
    }
}
