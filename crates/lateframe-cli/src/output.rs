//! Results go to standard output or a file, and everything else to standard error.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lateframe_analysis::{Error, Options, ReportFormat, Trace};
use tempfile::NamedTempFile;

use crate::progress;

/// Unlike `eprintln!`, this does not panic once the terminal has gone.
pub(crate) fn say(message: &str) {
    let _ = writeln!(io::stderr(), "lateframe: {message}");
}

pub(crate) fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
}

/// Whether the output's reader went away, as `head` does when it has had enough.
pub(crate) fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().and_then(Error::io_kind);
    // With a context, it is about a file that the command needs.
    let bare = error.downcast_ref().filter(|_| error.chain().count() == 1);
    kind.or(bare.map(io::Error::kind)) == Some(io::ErrorKind::BrokenPipe)
}

/// Says in a few lines what a trace that was just made holds.
pub(crate) fn summarise(path: &Path) -> Result<()> {
    let report = progress::shown(Options::new(), |options| Trace::open(path, options)?.report())?;
    let mut brief = Vec::new();
    report.write(ReportFormat::Brief, &mut brief)?;
    String::from_utf8_lossy(&brief).lines().for_each(say);
    warn(report.recording_warnings());
    Ok(())
}

/// Where a result goes. A file appears under its name only at [`Output::commit`], so a failure
/// leaves the old one in place.
pub(crate) enum Output {
    Stream(Box<dyn Write + Send>),
    File(NamedTempFile, PathBuf),
}

impl Output {
    /// `None` and `-` are standard output.
    pub(crate) fn open(target: Option<&Path>, inputs: &[PathBuf]) -> Result<Self> {
        let Some(target) = target.filter(|&path| path != Path::new("-")) else {
            return Ok(Self::Stream(Box::new(io::stdout())));
        };
        let failure = || format!("cannot write {}", target.display());
        let existing = fs::metadata(target).ok();
        if let Some(found) = &existing {
            let is_it = |it: fs::Metadata| (it.dev(), it.ino()) == (found.dev(), found.ino());
            let is_input = found.is_file() && inputs.iter().flat_map(fs::metadata).any(is_it);
            ensure!(!is_input, "{} is a trace being read; choose another output", target.display());
            // Replacing the file behind `/dev/stdout` would lose what it was being appended to.
            let stdout = io::stdout().as_fd().try_clone_to_owned();
            if stdout.and_then(|it| File::from(it).metadata()).is_ok_and(is_it) {
                return Ok(Self::Stream(Box::new(io::stdout())));
            }
            let file = File::options().write(true).open(target).with_context(failure)?;
            if !found.is_file() {
                return Ok(Self::Stream(Box::new(file)));
            }
        }
        let place = fs::canonicalize(target).or_else(|_| std::path::absolute(target))?;
        let kept = existing.map(|found| found.permissions());
        let draft = tempfile::Builder::new()
            .prefix(place.file_name().unwrap_or_default())
            .suffix(".partial")
            .permissions(kept.clone().unwrap_or(Permissions::from_mode(0o666)))
            .tempfile_in(place.parent().unwrap_or(&place))
            .map_err(|error| io::Error::from(error.kind()))
            .with_context(failure)?;
        // The umask has had its say. A file system that has no modes may refuse.
        let _ = kept.map(|kept| draft.as_file().set_permissions(kept));
        Ok(Self::File(draft, place))
    }

    pub(crate) fn writer(&mut self) -> &mut (dyn Write + Send) {
        match self {
            Self::Stream(stream) => stream,
            Self::File(draft, _) => draft.as_file_mut(),
        }
    }

    pub(crate) fn commit(self) -> Result<()> {
        let Self::File(draft, place) = self else { return Ok(()) };
        draft.persist(&place).map(drop).with_context(|| format!("cannot write {}", place.display()))
    }
}
