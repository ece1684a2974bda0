//! Says what a blocked thread is waiting for, from its system call.

use std::borrow::Cow;

use lateframe_core::format::Activity;
use rustix::fs::{AtFlags, CWD, FileType, StatxFlags, statx};
use syscalls::Sysno;

use super::stacks::Memory;
use super::status::{Stat, State, ThreadId};

/// The major numbers of character devices that are only read and written: memory, and terminals.
const PLAIN_DEVICES: [std::ops::RangeInclusive<u32>; 4] = [1..=1, 4..=5, 128..=143, 188..=188];
/// `poll` is looked into for this many descriptors.
const MOST_POLLED: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Futex {
    pub(super) address: u64,
    pub(super) operation: libc::c_int,
    pub(super) expected: u32,
    /// The address of its time, or 0.
    pub(super) timeout: u64,
}

impl Futex {
    pub(super) fn of(state: State) -> Option<Self> {
        let State::Blocked {
            call: Some((number, [address, operation, expected, timeout, ..])),
            ..
        } = state
        else {
            return None;
        };
        let futex = Self {
            address,
            operation: operation as libc::c_int,
            expected: expected as u32,
            timeout,
        };
        (number == libc::SYS_futex as usize).then_some(futex)
    }
}

/// What the descriptor is open on. Only a device is named, since a file's name is the program's data.
fn target(pid: u32, descriptor: u64) -> Option<(Activity, String)> {
    let link = format!("/proc/{pid}/fd/{}", descriptor as i32);
    let text = std::fs::read_link(&link).ok()?.to_string_lossy().into_owned();
    // A fresh answer could wait for the very server that the thread waits for.
    let found = statx(CWD, &link, AtFlags::STATX_DONT_SYNC, StatxFlags::TYPE).ok()?;
    let kind = FileType::from_raw_mode(found.stx_mode.into());
    let device = (kind == FileType::CharacterDevice).then_some(found.stx_rdev_major);
    Some(match (device, text.split(':').next()?) {
        (Some(major), _) if PLAIN_DEVICES.iter().any(|it| it.contains(&major)) => {
            (Activity::IO, text)
        }
        (Some(_), _) => (Activity::DEVICE, text),
        _ if text.ends_with("[timerfd]") => (Activity::SLEEP, "a timer".into()),
        _ if text.ends_with("sync_file") || text.contains("dmabuf") => {
            (Activity::DEVICE, "a fence".into())
        }
        _ if kind == FileType::Socket => (Activity::IO, "a socket".into()),
        _ if kind == FileType::Fifo => (Activity::IO, "a pipe".into()),
        (_, "anon_inode") => return None,
        _ => (Activity::IO, "a file".into()),
    })
}

/// The activity, and the call in a few words. A wait for Python's GIL is taken for any other lock's.
pub(super) fn describe(
    (pid, thread): (u32, ThreadId),
    state: State,
    memory: Option<&Memory>,
) -> (Activity, Cow<'static, str>) {
    let (call, arguments) = match state {
        State::Runnable => return (Activity::RUNNABLE, "".into()),
        State::Hidden => return (Activity::BLOCKED, "".into()),
        State::Blocked { call: Some((number, arguments)), .. }
            if Stat::read(pid, thread).is_some_and(|it| "SDR".contains(it.state)) =>
        {
            (Sysno::new(number).map_or("", |it| it.name()), arguments)
        }
        State::Blocked { .. } => {
            return match Stat::read(pid, thread).map(|it| it.state) {
                Some('D') => (Activity::PAGE_FAULT, "".into()),
                Some('T' | 't') => (Activity::BLOCKED, "a stop by a signal or a debugger".into()),
                _ => (Activity::BLOCKED, "".into()),
            };
        }
    };
    let on = |found: Option<(Activity, String)>| match found {
        Some((activity, target)) => (activity, format!("{call} on {target}").into()),
        None => (Activity::IO, call.into()),
    };
    match call {
        "futex" | "futex_wait" | "futex_waitv" | "semop" | "semtimedop" | "flock" | "fcntl" => {
            (Activity::LOCK, call.into())
        }
        "nanosleep" | "clock_nanosleep" | "pause" => (Activity::SLEEP, call.into()),
        "select" | "pselect6" if arguments[0] == 0 => (Activity::SLEEP, call.into()),
        "poll" | "ppoll" if arguments[1] == 0 => (Activity::SLEEP, call.into()),
        "poll" | "ppoll" => {
            let entries = (0..arguments[1].min(MOST_POLLED))
                .filter_map(|at| memory?.word(arguments[0].wrapping_add(8 * at)));
            let mut targets: Vec<_> = entries.filter_map(|entry| target(pid, entry)).collect();
            targets.dedup();
            on(targets.pop().filter(|_| targets.is_empty()))
        }
        "ioctl" | "fsync" | "fdatasync" | "fallocate" | "ftruncate" | "connect" | "close"
        | "getdents64" => on(target(pid, arguments[0])),
        _ if ["read", "write", "pread", "pwrite", "recv", "send", "accept"]
            .iter()
            .any(|it| call.starts_with(it))
            && !call.contains("link") =>
        {
            on(target(pid, arguments[0]))
        }
        "select" | "pselect6" | "wait4" | "waitid" | "msync" | "splice" | "copy_file_range"
        | "msgrcv" | "mq_timedreceive" => on(None),
        _ if ["epoll_", "io_", "open", "sync", "stat", "newfstat", "unlink", "rename", "mkdir"]
            .iter()
            .any(|it| call.starts_with(it)) =>
        {
            on(None)
        }
        _ => (Activity::BLOCKED, call.into()),
    }
}
