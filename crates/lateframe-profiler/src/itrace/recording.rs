//! The process's one recording, which the loggers that are open share.

use std::path::{Path, PathBuf};
use std::{fs, io};

use lateframe::{Options, Recording};

use super::outputs::{DEFAULT_FOLDER, create_folder_of};
use super::system::{Lineage, Lock};
use super::{Error, ErrorKind};

const POOL_SIZES: [u64; 2] = [256 << 10, 1 << 30];

struct Started {
    recording: Recording,
    path: PathBuf,
    lineage: Lineage,
    loggers: usize,
}

static STARTED: Lock<Option<Started>> = Lock::new(None);

/// A logger's part in the recording.
#[derive(Clone, Copy)]
pub(super) enum Share {
    /// A logger started it, and the last one ends it.
    Ours,
    /// Something else did, such as `lateframe record` or a parent process.
    Joined,
}

/// A new root file name may be on another file system, so the trace gets there under a draft's name.
fn move_trace(from: &Path, to: &Path) -> io::Result<()> {
    let draft = lateframe_pool::partial_path(to);
    fs::rename(from, &draft)
        .or_else(|_| fs::copy(from, &draft).and_then(|_| fs::remove_file(from)))?;
    lateframe_pool::put_in_place(&draft, to)
}

impl Share {
    /// Starts a recording at `path`, unless one is on. A `log_size` of 0 is the default.
    pub(super) fn take(path: &Path, log_size: usize) -> Result<Self, Error> {
        STARTED.with(|started| {
            if let Some(started) = started.as_mut().filter(|it| !it.lineage.is_inherited()) {
                started.loggers += 1;
                return Ok(Self::Ours);
            }
            let options = match log_size as u64 {
                0 => Options::new(),
                bytes => Options::new().pool_size(bytes.clamp(POOL_SIZES[0], POOL_SIZES[1])),
            };
            create_folder_of(path)?;
            match options.start_alone(path) {
                Ok(recording) => {
                    let (path, lineage) = (path.into(), Lineage::current());
                    *started = Some(Started { recording, path, lineage, loggers: 1 });
                    Ok(Self::Ours)
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(Self::Joined),
                Err(error) => Err(Error::new(ErrorKind::File, error.to_string())),
            }
        })
    }

    /// Saves all that is recorded so far.
    pub(super) fn save(path: &Path) -> Result<(), Error> {
        create_folder_of(path)?;
        lateframe::snapshot(path).map_err(|error| Error::new(ErrorKind::File, error.to_string()))
    }

    /// Saves it for the last time. The inner error means that the trace is there, but lacks events.
    pub(super) fn give_up(self, path: &Path) -> Result<Result<(), Error>, Error> {
        STARTED.with(|started| {
            let is_last = |started: &mut Started| {
                started.loggers -= usize::from(matches!(self, Self::Ours));
                started.loggers == 0
            };
            let Some(last) = started.take_if(is_last) else { return Self::save(path).map(Ok) };
            let finished = last.recording.finish();
            create_folder_of(path)?;
            move_trace(&last.path, path)
                .map_err(|cause| Error::file("move the trace to", path, cause))?;
            // The old name's folders go, unless they hold something.
            let is_ours = |it: &&Path| it.ends_with("lft") || it.ends_with(DEFAULT_FOLDER);
            let _ =
                last.path.ancestors().skip(1).take(2).filter(is_ours).try_for_each(fs::remove_dir);
            Ok(finished.map_err(|error| Error::new(ErrorKind::File, error.to_string())))
        })
    }
}
