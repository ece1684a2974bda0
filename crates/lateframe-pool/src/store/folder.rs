//! A private folder that holds a recording's control block and pools as files.
//!
//! Each mapping keeps its file's lock. A pool's is exclusive, and held by the process that writes it.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use lateframe_core::format::RecorderId;
use os_display::Quotable;

use crate::os::{self, Mapping, StackPath};

const CONTROL: &str = "control";
const DRAIN: &str = "drain";

pub(crate) struct Folder(PathBuf);

fn prefix() -> String {
    format!("lateframe-pools-{}-", os::user_id())
}

impl Folder {
    /// Makes the folder of the recording `id`, and maps its control block of `len` bytes.
    pub(super) fn create(parent: &Path, id: u64, len: usize) -> io::Result<(Self, Mapping)> {
        let folder = Self(parent.join(format!("{}{id:016x}", prefix())));
        let create = || {
            DirBuilder::new().mode(0o700).create(&folder.0)?;
            let file = |name| StackPath::new(&folder.0, format_args!("{name}"))?.create();
            file(DRAIN)?.set_len(1)?;
            let control = file(CONTROL)?;
            os::allocate(&control, len, len).and_then(|()| Mapping::new(control, len))
        };
        match create() {
            Ok(control) => Ok((folder, control)),
            Err(error) => {
                folder.remove();
                let message = format!("cannot create {}: {error}", folder.0.maybe_quote());
                Err(io::Error::new(error.kind(), message))
            }
        }
    }

    /// Refuses a folder in which anyone but `owner` could have read or planted a pool.
    pub(super) fn existing(path: &Path, owner: u32) -> io::Result<Self> {
        let found = fs::symlink_metadata(path)?;
        if !found.is_dir() || found.uid() != owner || found.mode() & 0o077 != 0 {
            let message = format!("{} is not a folder private to user {owner}", path.maybe_quote());
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        Ok(Self(path.to_owned()))
    }

    /// The path of each that this user has made in `parent`.
    pub(super) fn all_in(parent: &Path) -> impl Iterator<Item = OsString> + use<> {
        let (entries, prefix) = (fs::read_dir(parent).into_iter().flatten().flatten(), prefix());
        entries
            .filter(move |entry| entry.file_name().to_string_lossy().starts_with(&prefix))
            .map(|entry| entry.path().into())
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// Never allocates.
    fn open(&self, name: &str) -> io::Result<File> {
        StackPath::new(&self.0, format_args!("{name}"))?.open()
    }

    pub(super) fn map_control(&self, len: usize) -> io::Result<Mapping> {
        Mapping::new(self.open(CONTROL)?, len)
    }

    pub(super) fn enter(&self) -> io::Result<Mapping> {
        let file = self.open(CONTROL)?;
        os::lock(&file, libc::LOCK_SH)?;
        Mapping::new(file, 1)
    }

    pub(super) fn is_in_use(&self) -> bool {
        // Asking takes the lock for a moment, so two who asked at once would each see the other.
        let turn = File::open(&self.0).inspect(|folder| _ = os::lock(folder, libc::LOCK_EX));
        let is_in_use = match self.open(CONTROL) {
            Ok(file) => os::is_locked(&file),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        };
        // Closing is not enough, since a child forked meanwhile shares the lock.
        let _ = turn.and_then(|folder| os::lock(&folder, libc::LOCK_UN));
        is_in_use
    }

    pub(super) fn try_lock_drain(&self) -> io::Result<Option<Mapping>> {
        let file = self.open(DRAIN)?;
        match os::lock(&file, libc::LOCK_EX | libc::LOCK_NB) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            result => result.and_then(|()| Mapping::new(file, 1)).map(Some),
        }
    }

    pub(super) fn has_drain(&self) -> bool {
        self.open(DRAIN).is_ok_and(|file| os::is_locked(&file))
    }

    /// Never allocates.
    pub(super) fn create_pool(
        &self,
        id: RecorderId,
        needed: usize,
        len: usize,
    ) -> io::Result<Mapping> {
        if len as u64 > os::file_size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        let path = StackPath::new(&self.0, format_args!("{}.pool", id.0))?;
        let file = path.create()?;
        os::lock(&file, libc::LOCK_EX)
            .and_then(|()| os::allocate(&file, needed, len))
            .and_then(|()| Mapping::new(file, len))
            .inspect_err(|_| path.remove())
    }

    pub(super) fn map_pool(&self, id: RecorderId) -> io::Result<Mapping> {
        let file = self.open(&pool_name(id))?;
        let len = file.metadata()?.len().try_into().unwrap_or(usize::MAX);
        Mapping::new(file, len)
    }

    pub(super) fn is_abandoned(&self, id: RecorderId) -> bool {
        self.open(&pool_name(id)).is_ok_and(|file| !os::is_locked(&file))
    }

    pub(super) fn remove_pool(&self, id: RecorderId) -> bool {
        fs::remove_file(self.0.join(pool_name(id))).is_ok()
    }

    pub(super) fn remove(&self) {
        // A forked child takes no lock to add its pool, and may do so during the first try.
        let _ = fs::remove_dir_all(&self.0).or_else(|_| fs::remove_dir_all(&self.0));
    }
}

fn pool_name(id: RecorderId) -> String {
    format!("{}.pool", id.0)
}
