//! A byte stream to a remote domain, on which no call outlasts its deadline or raises `SIGPIPE`.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::net::{AddressFamily, SendFlags, SocketAddrUnix, SocketType, sockopt};
use rustix::process::{Pid, Signal, kill_process_group};
use rustix::termios::{self, OptionalActions};

use super::address::Address;

/// How long a program gets to end by itself once its input has closed.
const GRACE: Duration = Duration::from_millis(500);
#[cfg(not(target_vendor = "apple"))]
const NO_SIGNAL: SendFlags = SendFlags::NOSIGNAL;
#[cfg(target_vendor = "apple")]
const NO_SIGNAL: SendFlags = SendFlags::empty();

pub(super) struct Channel {
    /// It is dropped before the program, which then sees the end of its input.
    stream: OwnedFd,
    is_socket: bool,
    _program: Option<Program>,
}

struct Program {
    child: Child,
    parent: u32,
}

impl Drop for Program {
    fn drop(&mut self) {
        let deadline = Instant::now() + GRACE;
        while self.parent == std::process::id() && matches!(self.child.try_wait(), Ok(None)) {
            if Instant::now() > deadline {
                let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
                let _ = self.child.wait();
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn start(command: &str) -> io::Result<(OwnedFd, Option<Program>)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut shell = Command::new("/bin/sh");
    // With these, a program that is profiled by preloading would start copies of itself without end.
    for variable in super::NAMES.map(super::variable).into_iter().chain(["LD_PRELOAD".into()]) {
        shell.env_remove(variable);
    }
    // In a group of its own, it outlives a Ctrl-C for long enough to give up its log.
    shell.arg("-c").arg(command).process_group(0);
    let child =
        shell.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).spawn()?;
    Ok((ours.into(), Some(Program { child, parent: std::process::id() })))
}

fn connect(path: &str, timeout: Duration) -> io::Result<OwnedFd> {
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
    rustix::io::fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
    // It also bounds the wait for a listener whose queue is full.
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, Some(timeout))?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(path)?)?;
    Ok(socket)
}

fn open_device(path: &str) -> io::Result<OwnedFd> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let device = rustix::fs::open(path, flags, Mode::empty())?;
    // Requests would overwrite a file or a disk.
    if FileType::from_raw_mode(rustix::fs::fstat(&device)?.st_mode) != FileType::CharacterDevice {
        return Err(io::Error::other("it is not a character device"));
    }
    if let Ok(mut terminal) = termios::tcgetattr(&device) {
        terminal.make_raw();
        termios::tcsetattr(&device, OptionalActions::Now, &terminal)?;
    }
    Ok(device)
}

impl Channel {
    pub(super) fn open(address: &Address, timeout: Duration) -> io::Result<Self> {
        let (stream, _program) = match address {
            Address::Exec(command) => start(command)?,
            Address::Unix(path) => (connect(path, timeout)?, None),
            Address::Device(path) => (open_device(path)?, None),
        };
        let is_socket = !matches!(address, Address::Device(_));
        if is_socket {
            rustix::io::ioctl_fionbio(&stream, true)?;
            #[cfg(target_vendor = "apple")]
            sockopt::set_socket_nosigpipe(&stream, true)?;
        }
        Ok(Self { stream, is_socket, _program })
    }

    pub(super) fn write(&self, mut bytes: &[u8], deadline: Instant) -> io::Result<()> {
        while !bytes.is_empty() {
            let len = self.attempt(PollFlags::OUT, deadline, || match self.is_socket {
                true => rustix::net::send(&self.stream, bytes, NO_SIGNAL),
                false => rustix::io::write(&self.stream, bytes),
            })?;
            bytes = &bytes[len..];
        }
        Ok(())
    }

    /// Appends at least one byte to `out`.
    pub(super) fn read(&self, out: &mut Vec<u8>, deadline: Instant) -> io::Result<()> {
        let mut bytes = [0; 4096];
        let read = || rustix::io::read(&self.stream, &mut bytes[..]);
        let len = self.attempt(PollFlags::IN, deadline, read)?;
        out.extend_from_slice(&bytes[..len]);
        Ok(())
    }

    fn attempt(
        &self,
        ready: PollFlags,
        deadline: Instant,
        mut transfer: impl FnMut() -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match transfer() {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Err(Errno::AGAIN | Errno::INTR) => {}
                outcome => return Ok(outcome?),
            }
            let left =
                deadline.checked_duration_since(Instant::now()).ok_or(ErrorKind::TimedOut)?;
            let left = Timespec::try_from(left).map_err(io::Error::other)?;
            match poll(&mut [PollFd::new(&self.stream, ready)], Some(&left)) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}
