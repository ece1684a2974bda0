//! Runs analysis for the command in a child process, where running out of memory or time ends only
//! that, and so neither the recording nor the command's status is lost.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use crate::os::SignalsBlocked;

/// Once this is set, as by Ctrl-C, all such work is given up.
pub static GIVE_UP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

const POLL: Duration = Duration::from_millis(20);

pub struct Outcome {
    /// `None` if it crashed, or was given up.
    pub result: Option<io::Result<Vec<u8>>>,
    pub cpu_ns: u64,
}

/// `work` needs no lock that another thread of this process may hold, but for the allocator's.
pub fn run(patience: Duration, work: impl FnOnce() -> io::Result<Vec<u8>>) -> Outcome {
    let Ok((mut reader, writer)) = UnixStream::pair() else {
        return Outcome { result: None, cpu_ns: 0 };
    };
    // A signal to the whole group is for the application, which may go on.
    let blocked = SignalsBlocked::new();
    // SAFETY: the child runs only `work`, and the C library keeps its allocator usable there.
    let child = unsafe { libc::fork() };
    if child == 0 {
        drop(reader);
        answer(writer, work);
    }
    drop((blocked, writer));
    let (start, mut bytes) = (Instant::now(), Vec::new());
    let is_wanted = || !GIVE_UP.load(Relaxed) && start.elapsed() < patience;
    let mut is_whole = false;
    while !is_whole && reader.set_read_timeout(Some(POLL)).is_ok() && is_wanted() {
        is_whole = reader.read_to_end(&mut bytes).is_ok();
    }
    if child < 0 {
        return Outcome { result: None, cpu_ns: 0 };
    }
    // SAFETY: the child has not been waited for, so the id is still its own. All zeros is a valid `rusage`.
    let (status, used) = unsafe {
        let (mut status, mut used): (_, libc::rusage) = (-1, std::mem::zeroed());
        if !is_whole {
            libc::kill(child, libc::SIGKILL);
        }
        while libc::wait4(child, &mut status, 0, &mut used) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        (status, used)
    };
    let result = match (is_whole && libc::WIFEXITED(status)).then(|| libc::WEXITSTATUS(status)) {
        Some(0) => Some(Ok(bytes)),
        Some(1) => Some(Err(io::Error::other(String::from_utf8_lossy(&bytes).into_owned()))),
        _ => None,
    };
    let ns = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    Outcome { result, cpu_ns: ns(used.ru_utime) + ns(used.ru_stime) }
}

fn answer(mut writer: UnixStream, work: impl FnOnce() -> io::Result<Vec<u8>>) -> ! {
    // An abort would print its own message, and might leave a core file.
    let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the calls only read their arguments, and nothing here uses standard error again.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &no_core);
        libc::dup2(libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY), libc::STDERR_FILENO);
    }
    let status = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(bytes)) => writer.write_all(&bytes).map(|()| 0),
        Ok(Err(error)) => writer.write_all(error.to_string().as_bytes()).map(|()| 1),
        Err(_) => Ok(2),
    };
    // SAFETY: it does not return, and so runs none of the parent's destructors.
    unsafe { libc::_exit(status.unwrap_or(2)) }
}
