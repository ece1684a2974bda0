//! Free-running timers, to serve as clocks.

use crate::register::Register;

/// Which way a timer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From zero to all ones.
    Up,
    /// From all ones to zero.
    Down,
}

/// A timer that runs through all of its values, wraps, and raises no interrupt.
#[derive(Clone, Copy, Debug)]
pub struct Timer {
    pub(crate) address: usize,
    pub(crate) latch: Option<usize>,
    /// The width of the count.
    pub bits: u32,
    /// Which way it counts.
    pub direction: Direction,
    /// Ticks in a second.
    pub hertz: u32,
}

impl Timer {
    /// The register that holds the count.
    pub const fn address(&self) -> *const u32 {
        self.address as *const u32
    }

    /// A register to which 1 must be written before each read, on a timer that needs it.
    pub const fn latch(&self) -> Option<*mut u32> {
        match self.latch {
            Some(address) => Some(address as *mut u32),
            None => None,
        }
    }

    /// The count, as the hardware gives it.
    #[inline(always)]
    pub fn read(&self) -> u32 {
        if let Some(latch) = self.latch {
            Register::at(latch).write(1);
        }
        Register::at(self.address).read()
    }

    /// Ticks from one reading to a later one, less than a wrap apart.
    pub const fn ticks_between(&self, earlier: u32, later: u32) -> u32 {
        let ticks = match self.direction {
            Direction::Up => later.wrapping_sub(earlier),
            Direction::Down => earlier.wrapping_sub(later),
        };
        ticks & (u32::MAX >> (32 - self.bits))
    }

    /// Spins for at least `ticks`, which must be well short of a wrap.
    pub fn wait_ticks(&self, ticks: u32) {
        let start = self.read();
        while self.ticks_between(start, self.read()) < ticks {}
    }
}
