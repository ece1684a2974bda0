//! Reads Chrome trace JSON. `docs/import.md` says what becomes what.
//!
//! The text streams through a window, and each event is kept in a few words. Only at the end can
//! they be sorted, paired and tied together, since a file may hold them in any order.

mod builder;
mod devices;
mod dispatch;
mod document;
mod emitters;
mod event;
mod faults;
mod finish;
mod flows;
mod mirrors;
mod pairing;
mod pattern;
mod recent;
mod tags;
mod tracks;

use std::path::Path;

pub(super) use emitters::RUN_SPAN;

use super::import::{Importer, Source};
use super::json::Window;
use crate::Error;

/// With `is_lines` the events have no array around them.
pub(super) fn read(
    path: &Path,
    window: Window,
    is_lines: bool,
    import: Importer,
) -> Result<Source, Error> {
    let mut builder = builder::Builder::new(import);
    let health =
        document::read(window, is_lines, &mut builder).map_err(|it| it.into_error(path))?;
    builder.finish(path, health)
}
