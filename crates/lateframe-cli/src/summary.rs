//! Says in a few lines what a trace that was just made holds. It never takes long, whatever the size.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use lateframe_analysis::in_process::number;
use lateframe_analysis::{Options, ReportFormat, Trace};
use lateframe_pool::{isolated, trace_ends};
use os_display::Quotable;

use crate::output::say;

/// A trace that is larger, or takes longer, gets only the counts that stand at its end.
const MAX_LEN: u64 = 8_000_000;
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) fn print(path: &Path) -> Result<()> {
    let is_gone = || format!("{} was moved or deleted during the recording", path.maybe_quote());
    let file = File::open(path).with_context(is_gone)?;
    let len = file.metadata()?.len();
    let analysed = (len <= MAX_LEN).then(|| isolated::run(PATIENCE, || analyse(path)).result);
    match analysed.flatten().transpose()? {
        Some(lines) => String::from_utf8_lossy(&lines).lines().for_each(say),
        None => say(&counts(path, &file, len)),
    }
    Ok(())
}

fn analyse(path: &Path) -> io::Result<Vec<u8>> {
    let report = Trace::open(path, &Options::new()).and_then(|trace| trace.report());
    let (report, mut lines) = (report.map_err(io::Error::other)?, Vec::new());
    report.write(ReportFormat::Brief, &mut lines).map_err(io::Error::other)?;
    report.recording_warnings().iter().try_for_each(|it| writeln!(lines, "warning: {it}"))?;
    Ok(lines)
}

fn counts(path: &Path, file: &File, len: u64) -> String {
    let size = format!("{}: {}", path.maybe_quote(), ByteSize(len).display().si());
    let Some(totals) = trace_ends::ending(file).map(|ending| ending.totals) else { return size };
    let losses = [
        (totals.dropped, "dropped"),
        (totals.over_cap.saturating_add(totals.unwritten), "not written"),
        (totals.unrecorded_processes, "processes not recorded"),
    ];
    let losses = losses
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(count, fate)| format!(", {} {fate}", number(*count)));
    format!("{size}, {} events recorded{}", number(totals.committed), losses.collect::<String>())
}
