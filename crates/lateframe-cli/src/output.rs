//! Results go to standard output or a file, and everything else to standard error.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lateframe_analysis::{Error, Options, Trace};
use lateframe_core::format::{VERSION, file_header};
use os_display::Quotable;
use tempfile::NamedTempFile;

use crate::draft::Draft;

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

/// How our own export for Chrome begins.
const TIMELINE_START: &str = r#"{"displayTimeUnit":"ns","otherData":{"exporter":"lateframe""#;
/// A trace shows what it is well before this many bytes.
const SAMPLE_LEN: u64 = 1 << 20;

/// Whether the other commands would read `path` as a trace.
pub(crate) fn is_trace(path: &Path) -> bool {
    let opens = |path: &Path| Trace::open(path, &lateframe_sqlite::enable(Options::new())).is_ok();
    let start = || -> io::Result<_> {
        let mut copy = NamedTempFile::new()?;
        io::copy(&mut File::open(path)?.take(SAMPLE_LEN), &mut copy).map(|_| copy)
    };
    match fs::metadata(path) {
        Ok(found) if !found.is_file() || found.len() == 0 => false,
        // One of ours that is damaged, or from a later release, is a trace all the same.
        Ok(_) if starts_with(path, &file_header(VERSION)[..4]) => true,
        // A part of a database may not show what it holds.
        Ok(_) if starts_with(path, b"SQLite format 3\0") => true,
        Ok(found) if found.len() > SAMPLE_LEN => {
            start().map_or_else(|_| opens(path), |copy| opens(copy.path()))
        }
        _ => opens(path),
    }
}

fn starts_with(path: &Path, start: &[u8]) -> bool {
    let mut found = vec![0; start.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut found)).is_ok() && found == start
}

/// Where a result goes. A file appears under its name only at [`Output::commit`], so a failure
/// leaves the old one in place.
pub(crate) enum Output {
    Stream(Box<dyn Write + Send>),
    File(Draft),
}

impl Output {
    /// `None` and `-` are standard output.
    pub(crate) fn open(target: Option<&Path>, inputs: &[PathBuf]) -> Result<Self> {
        Self::open_over(target, inputs, |_| false)
    }

    /// As [`Output::open`], for a timeline, which may replace an earlier one though that is a trace too.
    pub(crate) fn open_for_timeline(target: &Path, inputs: &[PathBuf]) -> Result<Self> {
        Self::open_over(Some(target), inputs, |path| starts_with(path, TIMELINE_START.as_bytes()))
    }

    fn open_over(
        target: Option<&Path>,
        inputs: &[PathBuf],
        is_own: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let Some(target) = target.filter(|&path| path != Path::new("-")) else {
            return Ok(Self::Stream(Box::new(io::stdout())));
        };
        let failure = || format!("cannot write {}", target.maybe_quote());
        let existing = fs::metadata(target).ok();
        if let Some(found) = &existing {
            let is_it = |it: fs::Metadata| (it.dev(), it.ino()) == (found.dev(), found.ino());
            let source = |path: &PathBuf| {
                fs::metadata(if path == "-" { Path::new("/dev/stdin") } else { path })
            };
            let is_input = found.is_file() && inputs.iter().flat_map(source).any(is_it);
            ensure!(!is_input, "{} is being read; choose another output", target.maybe_quote());
            // Replacing the file behind `/dev/stdout` would lose what it was being appended to.
            let stdout = io::stdout().as_fd().try_clone_to_owned();
            if stdout.and_then(|it| File::from(it).metadata()).is_ok_and(is_it) {
                return Ok(Self::Stream(Box::new(io::stdout())));
            }
            let file = File::options().write(true).open(target).with_context(failure)?;
            if !found.is_file() {
                return Ok(Self::Stream(Box::new(file)));
            }
            ensure!(
                is_own(target) || !is_trace(target),
                "{} is a trace; choose another output, or remove it",
                target.maybe_quote()
            );
        }
        let place = fs::canonicalize(target).or_else(|_| std::path::absolute(target))?;
        let draft = Draft::new(place, existing.map(|found| found.permissions()));
        draft.map(Self::File).map_err(|error| io::Error::from(error.kind())).with_context(failure)
    }

    pub(crate) fn writer(&mut self) -> &mut (dyn Write + Send) {
        match self {
            Self::Stream(stream) => stream,
            Self::File(draft) => &mut draft.file,
        }
    }

    pub(crate) fn commit(self) -> Result<()> {
        let Self::File(mut draft) = self else { return Ok(()) };
        draft.put_in_place().with_context(|| format!("cannot write {}", draft.place.maybe_quote()))
    }
}
