//! Goes on with a recording in the background, for the processes that its command left running.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lateframe_pool::isolated::GIVE_UP;
use lateframe_pool::{DrainThread, Recording};

use crate::watch::Watch;

const POLL: Duration = Duration::from_millis(100);

/// Leaves a process that drains until the last of those has gone. This process has no drain.
pub(crate) fn hand_over(recording: &Arc<Recording>, watch: &mut Watch) -> io::Result<()> {
    // Every other process of a container is killed when its first one ends.
    if std::process::id() == 1 {
        return Err(io::ErrorKind::Unsupported.into());
    }
    // SAFETY: any other thread is of `watch`, and holds no lock that the child needs but the allocator's.
    match watch.while_still(|| unsafe { libc::fork() }) {
        0 => {
            detach();
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                let _ = watch.go_on_in_child(recording);
                let _ = drain(recording);
                watch.pause();
                watch.finish(recording);
            }));
            // SAFETY: it does not return, and so runs none of the parent's destructors.
            unsafe { libc::_exit(0) }
        }
        1.. => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Lets go of the terminal, the folder and the pipes, whose readers would otherwise wait for this process.
fn detach() {
    // SAFETY: the descriptors that stay open across `exec` came from the caller, and nothing here owns one.
    unsafe {
        libc::setsid();
        libc::chdir(c"/".as_ptr());
        let nothing = libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
        (0..3).for_each(|descriptor| _ = libc::dup2(nothing, descriptor));
        let inherited = (3..1024).filter(|&descriptor| libc::fcntl(descriptor, libc::F_GETFD) == 0);
        inherited.for_each(|descriptor| _ = libc::close(descriptor));
    }
}

fn drain(recording: &Arc<Recording>) -> io::Result<()> {
    loop {
        let thread = DrainThread::spawn(recording)?;
        let must_end = || GIVE_UP.load(Relaxed) || recording.is_closed();
        while !must_end() && !recording.await_others(POLL) {}
        // A service manager signals the daemon too, which is given a moment to end by itself.
        recording.await_others(if recording.is_closed() { Duration::ZERO } else { 10 * POLL });
        if must_end() {
            GIVE_UP.store(false, Relaxed);
            return recording.close(thread.stop(), false).map(drop);
        }
        if recording.leave(thread.stop(), false)?.is_some() {
            return Ok(());
        }
    }
}
