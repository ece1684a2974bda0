//! `snapshot` and `recover`, which act on a recording that has not been closed.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lateframe_analysis::{Options, Trace};
use lateframe_pool::{Recording, partial_path};

pub(crate) fn snapshot(trace: &Path, output: &Path) -> Result<()> {
    lateframe_pool::snapshot(&find(trace)?.0, output)
        .with_context(|| format!("cannot save a snapshot to {}", output.display()))
}

/// Returns the name of the closed trace.
pub(crate) fn recover(trace: &Path) -> Result<PathBuf> {
    let found = find(trace);
    let clear_up = || Recording::clear_up_after(&File::open(trace)?);
    let is_whole = || File::open(trace).and_then(|file| lateframe_pool::is_finished(&file));
    if found.is_err() && (clear_up().unwrap_or(false) || is_whole().unwrap_or(false)) {
        return Ok(trace.to_owned());
    }
    let ((recording, path), name) = (found?, trace.display());
    ensure!(
        !recording.has_drain(),
        "{name} is still being recorded; `lateframe snapshot` copies it"
    );
    let output = recording.output();
    recording
        .recover(&path, lateframe_analysis::sift)
        .with_context(|| format!("cannot recover {name}, so its pools are kept"))?;
    Ok(if path.exists() { path } else { output })
}

/// The recording, and where its file is.
fn find(trace: &Path) -> Result<(Recording, PathBuf)> {
    let open = |path: PathBuf| Ok(Recording::of_trace(&File::open(&path)?)?.map(|it| (it, path)));
    let found: std::io::Result<_> = match open(partial_path(trace)) {
        Ok(None) | Err(_) => open(trace.to_owned()),
        newer => newer,
    };
    if let Some(found) = found.with_context(|| format!("cannot read {}", trace.display()))? {
        return Ok(found);
    }
    // A file that is no trace at all gets the reader's sentence.
    Trace::open(trace, &Options::new())?;
    bail!("{} has no pools on this machine, so the file is all that there is", trace.display())
}
