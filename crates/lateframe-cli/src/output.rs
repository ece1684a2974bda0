//! Results go to standard output or a file, and everything else to standard error.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lateframe_analysis::{Error, ReportFormat, Trace};

/// Unlike `eprintln!`, this does not panic once the terminal has gone.
pub(crate) fn say(message: &str) {
    let _ = writeln!(io::stderr(), "lateframe: {message}");
}

pub(crate) fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
}

/// Says in a few lines what a trace that was just made holds.
pub(crate) fn summarise(trace: &Trace) -> Result<()> {
    let report = trace.report()?;
    let mut brief = Vec::new();
    report.write(ReportFormat::Brief, &mut brief)?;
    String::from_utf8_lossy(&brief).lines().for_each(say);
    warn(report.recording_warnings());
    Ok(())
}

/// A file appears under its name only once it is whole, so a failure leaves the old one in place.
pub(crate) fn write<T>(
    target: Option<&Path>,
    input: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<T, Error>,
) -> Result<T> {
    let Some(target) = target.filter(|&path| path != Path::new("-")) else {
        return Ok(fill(&mut io::stdout().lock())?);
    };
    let failure = || format!("cannot write {}", target.display());
    let existing = fs::metadata(target).ok();
    if let Some(found) = &existing {
        let is_input =
            fs::metadata(input).is_ok_and(|it| (it.dev(), it.ino()) == (found.dev(), found.ino()));
        ensure!(!is_input, "{} is the trace being read; choose another output", target.display());
        let mut file = File::options().write(true).open(target).with_context(failure)?;
        if !found.is_file() {
            return Ok(fill(&mut file)?);
        }
    }
    let place = fs::canonicalize(target).or_else(|_| std::path::absolute(target))?;
    let permissions = existing.map_or(Permissions::from_mode(0o666), |found| found.permissions());
    let mut draft = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(place.parent().unwrap_or(&place))
        .map_err(|error| io::Error::from(error.kind()))
        .with_context(failure)?;
    let result = fill(draft.as_file_mut())?;
    draft.persist(&place).with_context(failure)?;
    Ok(result)
}
