//! `snapshot` and `recover`, which act on a recording that has not been closed.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use lateframe_analysis::{Options, Trace};
use lateframe_pool::trace_ends::{Ending, ending};
use lateframe_pool::{Recording, partial_path};
use os_display::Quotable;

use crate::output::is_trace;

fn ending_of(path: &Path) -> Ending {
    File::open(path).ok().and_then(|file| ending(&file)).unwrap_or_default()
}

pub(crate) fn snapshot(trace: &Path, output: &Path) -> Result<()> {
    let (recording, name) = (find(trace)?.0, output.maybe_quote());
    ensure!(
        ending_of(output).is_snapshot || !is_trace(output),
        "{name} is a trace, and no snapshot; choose another output, or remove it"
    );
    recording.snapshot(output, None).with_context(|| format!("cannot save a snapshot to {name}"))
}

/// Returns the name of the closed trace.
pub(crate) fn recover(trace: &Path) -> Result<PathBuf> {
    let found = find(trace);
    if found.is_err() && ending_of(trace).is_closed {
        Recording::clear_up_after(&File::open(trace)?);
        return Ok(trace.to_owned());
    }
    let ((recording, path), name) = (found?, trace.maybe_quote());
    ensure!(
        !recording.has_drain(),
        "{name} is still being recorded; `lateframe snapshot` copies it"
    );
    recording
        .recover(&path)
        .with_context(|| format!("cannot recover {name}, so its pools are kept"))?;
    Ok(if path.exists() { path } else { recording.output().to_owned() })
}

/// The recording, and where its file is.
fn find(trace: &Path) -> Result<(Arc<Recording>, PathBuf)> {
    let open = |path: PathBuf| {
        let found = Recording::of_trace(&File::open(&path)?, Some(lateframe_analysis::sift))?;
        Ok(found.map(|it| (it, path)))
    };
    let found: std::io::Result<_> = match open(partial_path(trace)) {
        Ok(None) | Err(_) => open(trace.to_owned()),
        newer => newer,
    };
    let name = trace.maybe_quote();
    if let Some(found) = found.with_context(|| format!("cannot read {name}"))? {
        return Ok(found);
    }
    // A file that is no trace at all gets the reader's sentence.
    Trace::open(trace, &Options::new())?;
    bail!("{name} has no pools on this machine, so the file is all that there is")
}
