//! Holds the descriptors that counters keep open to a share of the process's limit.

use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};

/// Counters hold one descriptor in this many, and take none of the last that many that are free.
const SHARE: u64 = 8;
/// A program that closes every descriptor opens its next files far below this, so a reading finds
/// ours closed before the number is used again.
const LEAST_NUMBER: RawFd = 512;

/// Why an event that this machine has was not opened.
pub const SHARE_IS_USED: &str = "counters take at most an eighth of the process's limit on \
    open files, and none of its last eighth, which did not do for every thread; raise `ulimit -n`";

static HELD: AtomicU64 = AtomicU64::new(0);

/// One of the share, which goes back when this is dropped.
#[derive(Debug)]
struct Permit;

impl Permit {
    fn take(share: u64) -> Option<Self> {
        let one_more = |held| (held < share).then_some(held + 1);
        HELD.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Self)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        HELD.fetch_sub(1, Relaxed);
    }
}

#[derive(Debug)]
pub(crate) struct Descriptor {
    /// -1 once the program is seen to have closed it, since the number may then become the program's.
    number: AtomicI32,
    _permit: Permit,
}

impl Descriptor {
    /// Keeps what `open` gives. The error is of the kind `QuotaExceeded` if the share is used up.
    /// Never allocates.
    pub(crate) fn hold(open: impl FnOnce() -> io::Result<OwnedFd>) -> io::Result<Self> {
        let limit = open_file_limit();
        let _permit = Permit::take(limit / SHARE).ok_or(io::ErrorKind::QuotaExceeded)?;
        let lowest = open()?;
        // The kernel gives the lowest number that is free, so all below it are in use.
        if lowest.as_raw_fd() as u64 >= limit - limit / SHARE {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        // SAFETY: the call only makes a new descriptor.
        let moved = unsafe { libc::fcntl(lowest.as_raw_fd(), libc::F_DUPFD_CLOEXEC, LEAST_NUMBER) };
        let number = if moved < 0 { lowest.into_raw_fd() } else { moved };
        Ok(Self { number: number.into(), _permit })
    }

    /// Gives its number to `read`, which is a system call that returns a length or -1.
    #[inline(always)]
    pub(crate) fn read_with(&self, read: impl FnOnce(RawFd) -> isize) -> Option<usize> {
        let len = usize::try_from(read(self.as_raw_fd())).ok();
        if len.is_none() && io::Error::last_os_error().raw_os_error() == Some(libc::EBADF) {
            self.number.store(-1, Relaxed);
        }
        len
    }

    /// Notes whether the program has closed one that is never read itself.
    pub(crate) fn check(&self) {
        // SAFETY: the call only reads the descriptor's flags.
        self.read_with(|number| unsafe { libc::fcntl(number, libc::F_GETFD) } as isize);
    }
}

impl AsRawFd for Descriptor {
    #[inline]
    fn as_raw_fd(&self) -> RawFd {
        self.number.load(Relaxed)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let number @ 0.. = self.as_raw_fd() {
            // SAFETY: nothing else of ours has this number.
            unsafe { libc::close(number) };
        }
    }
}

/// It is asked for each time, since a program may change it.
#[allow(clippy::useless_conversion, reason = "the limit has 32 bits on some targets")]
fn open_file_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur.into()
}
