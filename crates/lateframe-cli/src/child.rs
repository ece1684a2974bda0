//! Runs the recorded command, and outlives it whatever signal ends it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::sync::Arc;

use lateframe_pool::isolated::GIVE_UP;
use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

/// Linux's `SI_KERNEL`. Other systems have no such code, and there every signal is passed on.
const SENT_BY_KERNEL: c_int = 0x80;
const PASSED_ON: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// While this exists, none of the usual signals ends this process.
pub(crate) struct Supervisor(SignalsInfo<WithRawSiginfo>);

impl Supervisor {
    pub(crate) fn new() -> io::Result<Self> {
        // A signal that `nohup` or the shell had ignored must stay so for the command.
        let caught = PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal));
        SignalsInfo::<WithRawSiginfo>::new(caught.chain([SIGCHLD])).map(Self)
    }

    /// From now on, a signal that would have ended the command gives up any analysis instead.
    pub(crate) fn heed_interrupts(&self) {
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&it| !is_ignored(it)) {
            let _ = signal_hook::flag::register(signal, Arc::clone(&GIVE_UP));
        }
    }

    /// Returns the status as a shell gives it: the exit code, or 128 plus the signal.
    pub(crate) fn wait(&mut self, mut child: Child) -> io::Result<u8> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(shell_status(status));
            }
            // The terminal sends Ctrl-C and Ctrl-\ to the command too, and twice could mean more.
            for origin in self.0.wait() {
                let from_keyboard = origin.si_code == SENT_BY_KERNEL && origin.si_signo != SIGHUP;
                if origin.si_signo != SIGCHLD && !from_keyboard {
                    // SAFETY: the child has not been waited for, so the id is still its own.
                    unsafe { libc::kill(child.id() as libc::pid_t, origin.si_signo) };
                }
            }
        }
    }
}

/// A command that was asked to stop has not failed.
pub(crate) fn is_failure(status: u8) -> bool {
    status != 0 && ![SIGHUP, SIGINT, SIGTERM].contains(&(c_int::from(status) - 128))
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
