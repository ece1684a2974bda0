//! What `/proc` says of one thread.

use std::fs::File;
use std::io::{ErrorKind, Read};

/// A thread's id in this process's namespace.
pub(super) type ThreadId = u32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Runnable,
    /// In a system call, or with `None` outside any.
    Blocked {
        call: Option<(usize, [u64; 6])>,
        sp: u64,
        pc: u64,
    },
    /// It is not runnable, and this user may not read more.
    Hidden,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Status {
    pub(super) state: State,
    /// Both lag: the first until the scheduler's tick, the second until the thread gets a core.
    pub(super) cpu_ns: u64,
    pub(super) runnable_ns: u64,
    /// How often it has got a core.
    pub(super) turns: u64,
}

/// Each of these files comes whole in one read.
fn read<T>(
    pid: u32,
    thread: ThreadId,
    name: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, ErrorKind> {
    let mut bytes = [0; 1024];
    let file = File::open(format!("/proc/{pid}/task/{thread}/{name}"));
    let len = file.and_then(|mut file| file.read(&mut bytes)).map_err(|error| error.kind())?;
    parse(&String::from_utf8_lossy(&bytes[..len])).ok_or(ErrorKind::InvalidData)
}

fn parse_state(text: &str) -> Option<State> {
    let mut words = text.split_whitespace();
    let first = words.next()?;
    let numbers: Vec<_> =
        words.map_while(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
    match (first, &numbers[..]) {
        ("running", _) => Some(State::Runnable),
        (_, [arguments @ .., sp, pc]) => Some(State::Blocked {
            call: first.parse().ok().zip(arguments.try_into().ok()),
            sp: *sp,
            pc: *pc,
        }),
        _ => None,
    }
}

impl Status {
    /// `None` once the thread has gone.
    pub(super) fn read(pid: u32, thread: ThreadId) -> Option<Self> {
        let state = match read(pid, thread, "syscall", parse_state) {
            Ok(State::Blocked { sp: 0, .. }) => return None,
            Ok(state) => state,
            Err(_) if Stat::read(pid, thread)?.state == 'R' => State::Runnable,
            Err(_) => State::Hidden,
        };
        let numbers = |text: &str| {
            let mut all = text.split_whitespace().map(|word| word.parse().ok());
            Some([all.next()??, all.next()??, all.next()??])
        };
        let [cpu_ns, runnable_ns, turns] =
            read(pid, thread, "schedstat", numbers).unwrap_or_default();
        Some(Self { state, cpu_ns, runnable_ns, turns })
    }

    /// Whether it has been blocked ever since `earlier`.
    pub(super) fn is_still(&self, earlier: &Self) -> bool {
        self.state != State::Runnable && (self.state, self.turns) == (earlier.state, earlier.turns)
    }
}

pub(super) struct Stat {
    pub(super) name: String,
    pub(super) state: char,
    pub(super) parent: u32,
    /// The one that it last ran on, or waits for.
    pub(super) core: u32,
}

impl Stat {
    pub(super) fn read(pid: u32, thread: ThreadId) -> Option<Self> {
        read(pid, thread, "stat", Self::parse).ok()
    }

    /// A name may hold spaces and brackets.
    fn parse(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let mut fields = rest.split_whitespace();
        let (state, parent) = (fields.next()?.chars().next()?, fields.next()?.parse().ok()?);
        Some(Self { name: name.into(), state, parent, core: fields.nth(34)?.parse().ok()? })
    }
}

/// The names in a folder that are numbers.
pub(super) fn ids_in(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub(super) fn threads_of(pid: u32) -> impl Iterator<Item = ThreadId> {
    ids_in(&format!("/proc/{pid}/task"))
}

/// The id that a thread has in its own namespace.
pub(super) fn inner_id(pid: u32, thread: ThreadId) -> Option<u64> {
    let status = std::fs::read(format!("/proc/{pid}/task/{thread}/status")).ok()?;
    let text = String::from_utf8_lossy(&status);
    let ids = text.lines().find_map(|line| line.strip_prefix("NSpid:"));
    ids.map_or(Some(thread.into()), |ids| ids.split_whitespace().last()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::{Stat, State, parse_state};

    #[test]
    fn each_form_of_the_syscall_file_is_read() {
        assert!(parse_state("running\n") == Some(State::Runnable));
        assert!(
            parse_state("-1 0x7ff0 0x4010\n")
                == Some(State::Blocked { call: None, sp: 0x7ff0, pc: 0x4010 })
        );
        let call = Some((202, [16, 128, 2, 0, 0, 0]));
        assert!(
            parse_state("202 0x10 0x80 0x2 0x0 0x0 0x0 0x20 0x30\n")
                == Some(State::Blocked { call, sp: 32, pc: 48 })
        );
    }

    #[test]
    fn a_threads_name_may_look_like_the_fields_after_it() {
        let numbers: String = (4..=52).map(|field| format!(" {field}")).collect();
        let stat = Stat::parse(&format!("7 (a) S 1 (b) R{numbers}")).unwrap();
        assert_eq!((&*stat.name, stat.state, stat.parent, stat.core), ("a) S 1 (b", 'R', 4, 39));
    }
}
