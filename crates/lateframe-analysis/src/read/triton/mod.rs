//! Reads Triton Inference Server's trace files. `docs/import.md` says what becomes what.

mod layout;
mod requests;

use std::path::Path;

use super::import::{Importer, Source};
use super::json::{Fault, Window};
use crate::Error;
use crate::model::units::tally_warnings;
use requests::Requests;

pub(super) fn read(path: &Path, mut window: Window, mut import: Importer) -> Result<Source, Error> {
    let mut requests = Requests::default();
    let ended = window.for_each_record(|window| {
        window.record(requests::place, |fragment| requests.add(fragment, &mut import))
    });
    let mut health =
        Fault::health(ended, requests.stamp_count()).map_err(|it| it.into_error(path))?;
    let incomplete = requests.incomplete;
    let orphans =
        layout::lay_out(requests, &mut import).map_err(|it| Error::content(path, it.words()))?;
    health.warnings.extend(tally_warnings([
        (incomplete, "fragment", "left out, having no id, or a timestamp with no name or time"),
        (orphans, "request", "in no frame, since the file lacks the one that made it"),
    ]));
    health.notes.push(
        "Triton traces only the requests that its rate picks, and does not say which instance ran them",
    );
    import.finish(path, "as Triton's requests", health)
}
