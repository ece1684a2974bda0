//! Reads OpenTelemetry's spans as OTLP JSON. `docs/import.md` says what becomes what.

mod layout;
mod spans;
mod trees;

use std::path::Path;

use super::import::{Importer, Source};
use super::json::{Fault, Window};
use crate::Error;
use crate::model::units::tally_warnings;
use spans::Spans;

pub(super) fn read(path: &Path, mut window: Window, mut import: Importer) -> Result<Source, Error> {
    let mut spans = Spans::default();
    let ended = window.for_each_record(|window| spans.read_request(window, &mut import));
    let (events, incomplete) = (spans.all.len() as u64, spans.incomplete);
    let mut health = Fault::health(ended, events).map_err(|it| it.into_error(path))?;
    let faults =
        layout::lay_out(spans, &mut import).map_err(|it| Error::content(path, it.words()))?;
    health.warnings.extend(tally_warnings([
        (incomplete, "span", "left out, having no start, or an end before it"),
        (faults.repeats, "span", "left out, being in the file twice"),
        (faults.orphans, "span", "in no frame, since the file lacks the root"),
    ]));
    health.notes.push(
        "OTLP does not say what its writer lost or left unsampled, or which thread ran a span",
    );
    if faults.has_moved {
        health
            .notes
            .push("spans that rounding or another clock put outside their parents were moved in");
    }
    import.finish(path, "as the root spans of its traces", health)
}
