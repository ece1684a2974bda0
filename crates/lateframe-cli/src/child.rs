//! Runs the recorded command, and outlives it whatever signal ends it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;

const PASSED_ON: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// While this exists, none of the usual signals ends this process.
pub(crate) struct Supervisor(SignalsInfo<WithOrigin>);

impl Supervisor {
    pub(crate) fn new() -> io::Result<Self> {
        // A signal that `nohup` or the shell had ignored must stay so for the command.
        let caught = PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal));
        SignalsInfo::<WithOrigin>::new(caught.chain([SIGCHLD])).map(Self)
    }

    /// Returns the status as a shell gives it: the exit code, or 128 plus the signal.
    pub(crate) fn wait(&mut self, mut child: Child) -> io::Result<u8> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(shell_status(status));
            }
            // The terminal sends Ctrl-C and Ctrl-\ to the command too, and twice could mean more.
            for origin in self.0.wait() {
                let from_keyboard = origin.cause == Cause::Kernel && origin.signal != SIGHUP;
                if origin.signal != SIGCHLD && !from_keyboard {
                    // SAFETY: the child has not been waited for, so the id is still its own.
                    unsafe { libc::kill(child.id() as libc::pid_t, origin.signal) };
                }
            }
        }
    }
}

fn shell_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
