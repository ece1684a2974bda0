//! Reads Chrome trace JSON. `docs/import.md` says what becomes what.
//!
//! The text streams through a window, and each event is kept in a few words. Only at the end can
//! they be sorted, paired and tied together, since a file may hold them in any order.

mod builder;
mod dispatch;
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
mod source;
mod store;
mod tracks;
mod window;

use std::io::Read;
use std::path::Path;

pub(super) use emitters::FRAME_SPANS;
pub(super) use source::Source;

use crate::Error;
use crate::model::{SourceId, Tables};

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
