//! Runs a command on a pseudo-terminal, and reads its screen.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// The far end, and the name of the port.
pub(crate) fn pseudo_terminal() -> (File, String) {
    let mut name = [0; 64];
    // SAFETY: the descriptor is new, and the name fits and ends in a zero.
    unsafe {
        let end = libc::posix_openpt(libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC);
        assert_eq!(
            [
                libc::grantpt(end),
                libc::unlockpt(end),
                libc::ptsname_r(end, name.as_mut_ptr(), name.len())
            ],
            [0; 3]
        );
        (File::from_raw_fd(end), std::ffi::CStr::from_ptr(name.as_ptr()).to_str().unwrap().into())
    }
}

pub(crate) struct Terminal {
    pub(crate) child: Child,
    keys: File,
    port: File,
    parser: Arc<Mutex<vt100::Parser>>,
    first_modes: [libc::tcflag_t; 3],
}

fn modes(port: &File) -> [libc::tcflag_t; 3] {
    // SAFETY: all zeros is a valid `termios`, and the call only fills it in.
    unsafe {
        let mut found: libc::termios = std::mem::zeroed();
        assert_eq!(libc::tcgetattr(port.as_raw_fd(), &mut found), 0);
        [found.c_iflag, found.c_oflag, found.c_lflag]
    }
}

impl Terminal {
    pub(crate) fn start(mut command: Command, [columns, rows]: [u16; 2]) -> Self {
        let (keys, name) = pseudo_terminal();
        let port =
            File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(name).unwrap();
        let (size, first_modes) = (
            libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 },
            modes(&port),
        );
        let own = || port.try_clone().unwrap();
        command.stdin(own()).stdout(own()).stderr(own()).env("TERM", "xterm-256color");
        // SAFETY: the calls are safe between fork and exec, and only read `size`.
        unsafe {
            command.pre_exec(move || {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                libc::ioctl(0, libc::TIOCSWINSZ, &size);
                Ok(())
            })
        };
        let parser = Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0)));
        let (shared, mut output, mut bytes) =
            (Arc::clone(&parser), keys.try_clone().unwrap(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(len @ 1..) = output.read(&mut bytes) {
                shared.lock().unwrap().process(&bytes[..len]);
            }
        });
        Self { child: command.spawn().unwrap(), keys, port, parser, first_modes }
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits until the screen has all of `phrases` at once, however they are spaced.
    #[track_caller]
    pub(crate) fn await_screen(&self, phrases: &[&str]) {
        let start = Instant::now();
        loop {
            let screen = self.parser.lock().unwrap().screen().contents();
            let words = screen.split_whitespace().collect::<Vec<_>>().join(" ");
            if phrases.iter().all(|it| words.contains(it)) {
                return;
            }
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "not all of {phrases:?} are in\n{screen}"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[track_caller]
    pub(crate) fn assert_ends_as_it_was_found(mut self) {
        assert!(self.child.wait().unwrap().success());
        crate::harness::await_that(|| {
            let parser = self.parser.lock().unwrap();
            !parser.screen().alternate_screen() && !parser.screen().hide_cursor()
        });
        assert_eq!(modes(&self.port), self.first_modes);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
