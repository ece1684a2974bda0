//! `snapshot` and `recover`, which act on a recording that has not been closed.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lateframe_analysis::{Options, Trace};
use lateframe_pool::{Recording, partial_path};

pub(crate) fn snapshot(trace: &Path, output: &Path) -> Result<()> {
    lateframe_pool::snapshot(&find(trace)?, output)
        .with_context(|| format!("cannot save a snapshot to {}", output.display()))
}

/// Returns the name of the closed trace.
pub(crate) fn recover(trace: &Path) -> Result<PathBuf> {
    let (recording, name) = (find(trace)?, trace.display());
    ensure!(
        !recording.has_drain(),
        "{name} is still being recorded; `lateframe snapshot` copies it"
    );
    // It may have been moved since, and closing under the old name would fail and free the pools.
    let output = recording.output();
    let is_in_place = [&output, &partial_path(&output)]
        .iter()
        .any(|path| open(path).is_ok_and(|it| it.is_some()));
    ensure!(is_in_place, "{name} was recorded as {}; move it back first", output.display());
    recording.close().with_context(|| format!("cannot recover {name}"))?;
    Ok(output)
}

fn open(trace: &Path) -> std::io::Result<Option<Recording>> {
    Recording::of_trace(&File::open(trace)?)
}

fn find(trace: &Path) -> Result<Recording> {
    let found =
        open(&partial_path(trace)).ok().flatten().map_or_else(|| open(trace), |it| Ok(Some(it)));
    if let Some(recording) = found.with_context(|| format!("cannot read {}", trace.display()))? {
        return Ok(recording);
    }
    // A file that is no trace at all gets the reader's sentence.
    Trace::open(trace, &Options::new())?;
    bail!("{} has no pools on this machine, so the file is all that there is", trace.display())
}
