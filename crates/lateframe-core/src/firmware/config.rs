//! What the board chooses when a recording starts.

use super::Clock;
use super::worst::{self, Observer};
use crate::format;

/// What happens when the buffer is full.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub(super) kind: format::Mode,
    pub(super) frames: u32,
    /// Reached only through here, so that a program in another mode links none of it.
    pub(super) observer: Option<&'static Observer>,
}

impl Mode {
    /// The oldest events are overwritten.
    pub const RING: Self = Self { kind: format::Mode::RING, frames: 0, observer: None };
    /// The first events stay, and later ones are counted.
    pub const STOP_WHEN_FULL: Self = Self { kind: format::Mode::STOP, ..Self::RING };
    /// [`drain`](super::drain) makes room. Events that find none are counted.
    pub const STREAM: Self = Self { kind: format::Mode::STREAM, ..Self::RING };

    /// Keeps the detail of the slowest `count` frames and of the latest, and statistics for all.
    pub const fn worst_frames(count: u8) -> Self {
        Self { kind: format::Mode::WORST, frames: count as u32, observer: Some(&worst::OBSERVER) }
    }
}

/// A critical section of the board's own, in place of masking all interrupts.
#[derive(Clone, Copy, Debug)]
pub struct Lock {
    pub(super) acquire: extern "C" fn() -> u32,
    pub(super) release: extern "C" fn(u32),
}

impl Lock {
    /// `release` is given what `acquire` returned.
    ///
    /// # Safety
    /// Between the two, nothing else that records to this core's buffer can run.
    pub const unsafe fn new(acquire: extern "C" fn() -> u32, release: extern "C" fn(u32)) -> Self {
        Self { acquire, release }
    }
}

/// How to record on one core.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Config<'a> {
    pub(super) clock: Clock,
    pub(super) mode: Mode,
    pub(super) domain: &'a [u8],
    pub(super) core: u8,
    pub(super) this_core: Option<extern "C" fn() -> u32>,
    pub(super) lock: Option<Lock>,
    pub(super) names: u16,
}

impl<'a> Config<'a> {
    /// A ring on core 0, which masks interrupts itself.
    pub const fn new(clock: Clock) -> Self {
        Self {
            clock,
            mode: Mode::RING,
            domain: &[],
            core: 0,
            this_core: None,
            lock: None,
            names: 32,
        }
    }

    /// What happens when the buffer is full.
    pub const fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Numbers and names the core, where each runs a program of its own.
    pub const fn core(self, number: u8, name: &'a str) -> Self {
        Self { core: number, domain: name.as_bytes(), ..self }
    }

    /// Where cores share one program: gives the number of the calling core, below 4. Each core then
    /// starts its own recording.
    pub const fn shared_by_cores(self, this_core: extern "C" fn() -> u32) -> Self {
        Self { this_core: Some(this_core), ..self }
    }

    /// Uses `lock`, and does not mask interrupts.
    pub const fn lock(self, lock: Lock) -> Self {
        Self { lock: Some(lock), ..self }
    }

    /// Makes room for this many names of 15 bytes, up to 1,024, and not 32. Shorter ones leave room
    /// for longer.
    pub const fn names(self, count: u16) -> Self {
        Self { names: count, ..self }
    }

    #[doc(hidden)]
    pub const fn core_from_bytes(self, number: u8, name: &'a [u8]) -> Self {
        Self { core: number, domain: name, ..self }
    }
}
