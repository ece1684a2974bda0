//! A recording that the program starts while the environment already has it in one.
//!
//! The outer recording goes on with every event. The program's own trace is a copy of what began
//! between its start and its finish.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lateframe_pool::{clock, partial_path};

use super::{Gate, Hold, Member, failure, set_paused};

struct Excerpt {
    output: PathBuf,
    since_ns: u64,
    was_paused: bool,
    pid: u32,
}

static CURRENT: Mutex<Option<Excerpt>> = Mutex::new(None);

fn current() -> MutexGuard<'static, Option<Excerpt>> {
    CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn start(output: &Path, is_paused: bool) -> io::Result<()> {
    let (output, mut current) = (lateframe_pool::resolve(output)?, current());
    if let Some(excerpt) = &*current {
        return Err(super::already_recording(&excerpt.output));
    }
    let was_paused = Gate::load().is_paused();
    *current =
        Some(Excerpt { output, since_ns: clock::now_ns(), was_paused, pid: std::process::id() });
    set_paused(is_paused);
    Ok(())
}

/// Writes its trace as it stands, if there is one and it is not a parent's.
pub(crate) fn save() -> io::Result<()> {
    match (&*current(), Hold::current()) {
        (Some(excerpt), Some(member)) if excerpt.pid == std::process::id() => {
            excerpt.save(&member).map_err(|error| failure("write all of", &excerpt.output, &error))
        }
        _ => Ok(()),
    }
}

pub(crate) fn finish() -> io::Result<()> {
    let saved = save();
    if let Some(excerpt) = current().take_if(|excerpt| excerpt.pid == std::process::id()) {
        set_paused(excerpt.was_paused);
    }
    saved
}

/// For an exit handler, in what may be a child that was forked while another thread held the lock.
pub(super) fn is_on() -> bool {
    CURRENT.try_lock().is_ok_and(|current| current.is_some())
}

impl Excerpt {
    fn save(&self, member: &Member) -> io::Result<()> {
        if self.output != member.recording.output() {
            return member.recording.snapshot(&self.output, Some(self.since_ns));
        }
        // Both have the one name, which the drain gives the trace just after its first event.
        let (draft, start) = (partial_path(&self.output), Instant::now());
        while draft.exists() && start.elapsed() < Duration::from_millis(500) {
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }
}
