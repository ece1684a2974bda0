//! The private folder that holds a recording's control file and pools, and the locks on them.
//!
//! The system releases a lock when its holder dies, so locks say who is alive:
//!
//! | File | Lock | Held by |
//! |---|---|---|
//! | the folder | exclusive, briefly | whoever is starting, joining or closing the recording |
//! | `control` | shared | every process of the recording, forked children included |
//! | `drain` | exclusive | the drain |
//! | `N.pool` | exclusive | the process that writes it |

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use lateframe_core::format::RecorderId;

use crate::os::{self, Mapping, StackPath};
use crate::pool::{self, Pool};

/// Names the folder in which pools are kept, in place of `/dev/shm`.
const PARENT_VARIABLE: &str = "LATEFRAME_POOL_DIR";

/// Enough to halve the largest pool down to the smallest, and then to wait for others to back off.
const POOL_TRIES: u32 = 24;

pub(super) struct Folder(PathBuf);

pub(super) struct FolderLock(File);

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing is not enough, since a child forked meanwhile shares the lock.
        let _ = os::lock(&self.0, libc::LOCK_UN);
    }
}

impl Folder {
    /// The folder of the recording that writes `output`, created if need be, and locked.
    ///
    /// Its name follows from `output`, so processes that are given the same one find each other,
    /// and the next recording there clears up after a killed one.
    pub(super) fn for_output(output: &Path, pool_len: u64) -> io::Result<(Self, FolderLock)> {
        let beside = super::trace_file::with_suffix(output, ".pools");
        let place = fs::metadata(output.parent().unwrap_or(output))?;
        let digest = crc32fast::hash(output.as_os_str().as_bytes());
        let name = format!("lateframe-{}-{:x}-{digest:08x}", os::user_id(), place.ino());
        let chosen = std::env::var_os(PARENT_VARIABLE).filter(|parent| !parent.is_empty());
        if let Some(parent) = chosen {
            return Self::create(std::path::absolute(parent)?.join(name));
        }
        let has_room = |parent: &str| {
            let free = CString::new(parent).ok().and_then(|parent| os::free_bytes(&parent).ok());
            free.is_some_and(|free| free / 3 >= pool_len)
        };
        let in_memory = os::MEMORY_FOLDER
            .map(|parent| (parent, Path::new(parent).join(name)))
            .filter(|(parent, path)| path.exists() || !beside.exists() && has_room(parent));
        // The folder may be read-only, or someone else may have taken the name.
        in_memory
            .and_then(|(_, path)| Self::create(path).ok())
            .map_or_else(|| Self::create(beside), Ok)
    }

    fn create(path: PathBuf) -> io::Result<(Self, FolderLock)> {
        loop {
            match DirBuilder::new().mode(0o700).create(&path) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    let message = format!("cannot create {}: {error}", path.display());
                    return Err(io::Error::new(error.kind(), message));
                }
                _ => {}
            }
            let locked = Self::existing(&path, os::user_id())
                .and_then(|folder| folder.lock().map(|lock| (folder, lock)));
            match locked {
                // The recording that had it closed while we waited.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                result => return result,
            }
        }
    }

    /// Refuses a folder in which anyone but `owner` could have read or planted a pool.
    pub(super) fn existing(path: &Path, owner: u32) -> io::Result<Self> {
        let found = fs::symlink_metadata(path)?;
        if !found.is_dir() || found.uid() != owner || found.mode() & 0o077 != 0 {
            let message = format!("{} is not a folder private to user {owner}", path.display());
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        Ok(Self(path.to_owned()))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn lock(&self) -> io::Result<FolderLock> {
        let file = File::open(&self.0)?;
        os::lock(&file, libc::LOCK_EX)?;
        let lock = FolderLock(file);
        let same = fs::metadata(&self.0)?.ino() == lock.0.metadata()?.ino();
        same.then_some(lock).ok_or(io::ErrorKind::NotFound.into())
    }

    pub(super) fn control_path(&self) -> PathBuf {
        self.0.join("control")
    }

    pub(super) fn open_control(&self) -> io::Result<File> {
        open(&self.control_path())
    }

    /// Counts this process and its forks among the recording's, until the result is dropped.
    pub(super) fn enter(&self) -> io::Result<Mapping> {
        let file = self.open_control()?;
        os::lock(&file, libc::LOCK_SH)?;
        Mapping::new(file, 1)
    }

    /// Whether any process has entered and is still alive. The caller holds the folder's lock.
    pub(super) fn is_in_use(&self) -> bool {
        self.open_control().is_ok_and(|file| is_locked(&file))
    }

    /// The right to drain, unless another has it. It needs no descriptor, and forked children do
    /// not inherit it.
    ///
    /// # Safety
    /// No forked child drops the result.
    pub(super) unsafe fn try_lock_drain(&self) -> io::Result<Option<Mapping>> {
        let path = self.0.join("drain");
        let _no_fork = os::forks::NoFork::new();
        let file = open(&path)?;
        match os::lock(&file, libc::LOCK_EX | libc::LOCK_NB) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
            result => result?,
        }
        let mapping = Mapping::new(file, 1)?;
        // SAFETY: the caller's promise.
        unsafe { mapping.hide_from_children() };
        Ok(Some(mapping))
    }

    pub(super) fn has_drain(&self) -> bool {
        open(&self.0.join("drain")).is_ok_and(|file| is_locked(&file))
    }

    pub(super) fn create_drain_file(&self) -> io::Result<()> {
        StackPath::new(&self.0, format_args!("drain"))?.create()?.set_len(1)
    }

    /// Makes a pool of `wanted` bytes, or a smaller one where room is short. Never allocates.
    pub(super) fn create_pool(&self, id: RecorderId, wanted: u64) -> io::Result<Pool> {
        let (folder, least) = (StackPath::new(&self.0, format_args!("."))?, pool::MIN_LEN as u64);
        let mut len = wanted.min(os::file_size_limit());
        if len < least {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        // The drain takes an unlocked pool for a dead one, so it gets its name last.
        let draft = StackPath::new(&self.0, format_args!("{}.new", id.0))?;
        let name = StackPath::new(&self.0, format_args!("{}.pool", id.0))?;
        let free = || os::free_bytes(folder.as_c_str());
        for tries_left in (0..POOL_TRIES).rev() {
            len = len.min(free()? / 3).max(least);
            let file = draft.create()?;
            let made =
                os::lock(&file, libc::LOCK_EX).and_then(|()| Pool::create(file, id, len as usize));
            // Processes that start together all see the same room, so each leaves some afterwards too.
            let leaves_room = len == least || free().is_ok_and(|free| free >= len);
            match made.and_then(|pool| {
                leaves_room.then_some(pool).ok_or(io::ErrorKind::StorageFull.into())
            }) {
                Ok(pool) => return draft.rename_to(&name).map(|()| pool),
                Err(error) => {
                    draft.remove();
                    if error.kind() != io::ErrorKind::StorageFull || tries_left == 0 {
                        return Err(error);
                    }
                }
            }
            len /= 2;
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        Err(io::ErrorKind::StorageFull.into())
    }

    pub(super) fn pool_ids(&self) -> io::Result<Vec<RecorderId>> {
        let id =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".pool")?.parse().ok();
        let mut ids: Vec<_> =
            fs::read_dir(&self.0)?.flatten().filter_map(id).map(RecorderId).collect();
        ids.sort_unstable();
        Ok(ids)
    }

    pub(super) fn open_pool(&self, id: RecorderId) -> io::Result<Pool> {
        Pool::open(open(&self.pool_path(id))?, id)
    }

    pub(super) fn is_abandoned(&self, id: RecorderId) -> bool {
        open(&self.pool_path(id)).is_ok_and(|file| !is_locked(&file))
    }

    pub(super) fn remove_pool(&self, id: RecorderId) {
        let _ = fs::remove_file(self.pool_path(id));
    }

    fn pool_path(&self, id: RecorderId) -> PathBuf {
        self.0.join(format!("{}.pool", id.0))
    }

    /// Where [`Folder::set_aside`] puts the folder at `path`.
    pub(super) fn aside(path: &Path) -> PathBuf {
        super::trace_file::with_suffix(path, ".old")
    }

    /// Frees the name, and keeps the pools until the next time that this happens.
    pub(super) fn set_aside(&self) -> io::Result<()> {
        let _ = fs::remove_dir_all(Self::aside(&self.0));
        fs::rename(&self.0, Self::aside(&self.0))
    }

    pub(super) fn is_empty(&self) -> io::Result<bool> {
        Ok(fs::read_dir(&self.0)?.next().is_none())
    }

    pub(super) fn remove(&self) {
        // A forked child takes no lock to add its pool, and may do so during the first try.
        let _ = fs::remove_dir_all(&self.0).or_else(|_| fs::remove_dir_all(&self.0));
    }
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(path)
}

fn is_locked(file: &File) -> bool {
    let locked = os::lock(file, libc::LOCK_EX | libc::LOCK_NB).is_err();
    let _ = os::lock(file, libc::LOCK_UN);
    locked
}
