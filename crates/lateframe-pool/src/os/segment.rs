//! System V shared memory, which holds pools on Linux.
//!
//! Unlike a file in `/dev/shm`, a segment takes none of the room that a container gives its
//! application, and nothing can cut it short, so touching it never raises `SIGBUS`. It needs no
//! descriptor and no folder that the process may write. It outlives a process that is killed, and one
//! that is removed can still be attached for as long as any process has it.

use std::{io, mem, ptr};

use super::{Mapping, Segment, Status, check};

/// No other program has reason to make a segment executable, so the bit marks ours.
const MODE: libc::c_int = 0o700;
const SHM_STAT: libc::c_int = 13;

/// The system says that an id with no segment is invalid.
fn found(status: libc::c_int) -> io::Result<libc::c_int> {
    check(status).map_err(|error| match error.raw_os_error() {
        Some(libc::EINVAL | libc::EIDRM) => io::Error::from_raw_os_error(libc::ENOENT),
        _ => error,
    })
}

impl Segment {
    /// Its pages take memory only once they are touched. With key 0 it has no key.
    pub(crate) fn create(key: u32, len: usize) -> io::Result<Self> {
        let flags = libc::IPC_CREAT | libc::IPC_EXCL | MODE;
        // SAFETY: the call touches no memory.
        check(unsafe { libc::shmget(key as libc::key_t, len, flags) }).map(|id| Self(id as u32))
    }

    pub(crate) fn with_key(key: u32) -> Option<Self> {
        // SAFETY: the call touches no memory.
        u32::try_from(unsafe { libc::shmget(key as libc::key_t, 0, 0) }).ok().map(Self)
    }

    /// Those with our mode that this user may read, and that no process has mapped.
    pub(crate) fn unused() -> Vec<Self> {
        let at_index = |index| {
            let (id, found) = Self(index).control(SHM_STAT).ok()?;
            let status = Status::from(found);
            (status.is_private && status.mappings == 0).then_some(Self(id as u32))
        };
        // What this fills in is smaller than a segment's description.
        let last = Self(0).control(libc::IPC_INFO);
        last.map_or(Vec::new(), |(last, _)| (0..=last as u32).filter_map(at_index).collect())
    }

    fn control(self, command: libc::c_int) -> io::Result<(libc::c_int, libc::shmid_ds)> {
        // SAFETY: all zeros is a valid description, and the call writes only to it.
        unsafe {
            let mut description = mem::zeroed();
            Ok((found(libc::shmctl(self.0 as _, command, &mut description))?, description))
        }
    }

    pub(crate) fn status(self) -> io::Result<Status> {
        self.control(libc::IPC_STAT).map(|(_, description)| description.into())
    }

    /// `len` is the one in its status.
    pub(crate) fn map(self, len: usize) -> io::Result<Mapping> {
        // SAFETY: the system picks an unused range, which is as long as the segment.
        unsafe {
            let start = libc::shmat(self.0 as _, ptr::null(), 0);
            found(if start as isize == -1 { -1 } else { 0 })?;
            Ok(Mapping::of_segment(start, len))
        }
    }

    /// Lets `user` in, beside the one who created it.
    pub(crate) fn share_with(self, user: u32) -> io::Result<()> {
        let (_, mut description) = self.control(libc::IPC_STAT)?;
        description.shm_perm.uid = user;
        // SAFETY: the call only reads the description.
        found(unsafe { libc::shmctl(self.0 as _, libc::IPC_SET, &mut description) }).map(drop)
    }

    /// It goes with its last mapping.
    pub(crate) fn remove(self) -> io::Result<()> {
        self.control(libc::IPC_RMID).map(drop)
    }
}

impl From<libc::shmid_ds> for Status {
    #[allow(clippy::unnecessary_cast)] // The widths differ between targets.
    fn from(found: libc::shmid_ds) -> Self {
        Self {
            len: found.shm_segsz,
            mappings: found.shm_nattch as u64,
            creator: found.shm_perm.cuid,
            creator_pid: found.shm_cpid as u32,
            is_private: found.shm_perm.mode as libc::c_int & 0o777 == MODE,
        }
    }
}
