//! Who is in a recording, and who is its drain.
//!
//! | Hold | In a folder | In segments |
//! |---|---|---|
//! | Presence, which forked children inherit | A shared lock on `control` | A mapping of the presence token |
//! | The right to drain | An exclusive lock on `drain` | The only mapping of the drain's token |
//!
//! A token is a segment that is removed as soon as it is made, so it exists exactly while some
//! process has it mapped. Any user can ask whether it does.

use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use super::{Store, new_segment};
use crate::os::forks::NoFork;
use crate::os::{Mapping, Segment};

/// In the control block: one more than the id of each token, or 0 before the first.
#[repr(C)]
pub(crate) struct Tokens {
    presence: AtomicU32,
    drain: AtomicU32,
}

impl Tokens {
    pub(super) fn presence(&self) -> Option<Segment> {
        segment(self.presence.load(SeqCst))
    }
}

fn segment(token: u32) -> Option<Segment> {
    token.checked_sub(1).map(Segment)
}

/// Whether it has more than `beyond` mappings. One that this user may not look at counts as held.
fn is_held(token: u32, beyond: u64) -> bool {
    segment(token).is_some_and(|segment| match segment.status() {
        Ok(status) => status.mappings > beyond,
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    })
}

/// Puts a new token in `word`, unless another process has replaced `gone` first.
fn replace(word: &AtomicU32, gone: u32) -> io::Result<Option<Mapping>> {
    let (segment, mapping) = new_segment(1)?;
    segment.remove()?;
    Ok(word.compare_exchange(gone, segment.0 + 1, SeqCst, SeqCst).ok().map(|_| mapping))
}

impl Store {
    /// Counts this process and its forks among the recording's, until the result is dropped.
    pub(crate) fn enter(&self, tokens: &Tokens) -> io::Result<Mapping> {
        if let Self::Files(folder) = self {
            return folder.enter();
        }
        loop {
            let token = tokens.presence.load(SeqCst);
            match segment(token).map(|segment| segment.map(1)) {
                Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => {}
                Some(mapped) => return mapped,
                None => {}
            }
            if let Some(mapping) = replace(&tokens.presence, token)? {
                return Ok(mapping);
            }
        }
    }

    /// Whether any has entered and is still alive, beyond `known` that the caller does not count.
    pub(crate) fn is_in_use(&self, tokens: &Tokens, known: u64) -> bool {
        match self {
            Self::Files(folder) => folder.is_in_use(),
            Self::Segments(_) => is_held(tokens.presence.load(SeqCst), known),
        }
    }

    /// The right to drain, unless another has it. Forked children do not inherit it.
    ///
    /// # Safety
    /// No forked child drops the result.
    pub(crate) unsafe fn try_lock_drain(&self, tokens: &Tokens) -> io::Result<Option<Mapping>> {
        let token = tokens.drain.load(SeqCst);
        if is_held(token, 0) {
            return Ok(None);
        }
        let _no_fork = NoFork::new();
        let lock = match self {
            Self::Files(folder) => folder.try_lock_drain()?,
            Self::Segments(_) => replace(&tokens.drain, token)?,
        };
        // SAFETY: the caller's promise.
        Ok(lock.inspect(|lock| unsafe { lock.hide_from_children() }))
    }

    pub(crate) fn has_drain(&self, tokens: &Tokens) -> bool {
        match self {
            Self::Files(folder) => folder.has_drain(),
            Self::Segments(_) => is_held(tokens.drain.load(SeqCst), 0),
        }
    }
}
