//! Shows the recorder a clock that keeps running, before and after each time that the core may sleep.

use core::cell::Cell;

use critical_section::{CriticalSection, Mutex};
use lateframe_core::firmware;

/// A clock that runs while the core sleeps.
#[derive(Clone, Copy, Debug)]
pub struct SleepClock {
    /// Reads it.
    pub now: fn() -> u64,
    /// Its greatest reading, after which it wraps.
    pub mask: u64,
    /// Its rate.
    pub hertz: u32,
}

/// Whether the core may be asleep, and what the clock last read.
#[derive(Debug)]
pub struct Sleep {
    has_begun: Mutex<Cell<bool>>,
    reading: Mutex<Cell<u64>>,
}

impl Sleep {
    /// The core is awake.
    pub const fn awake() -> Self {
        Self { has_begun: Mutex::new(Cell::new(false)), reading: Mutex::new(Cell::new(0)) }
    }

    /// Says that the core may sleep from now on.
    #[inline]
    pub fn begin(&self, cs: CriticalSection, clock: &SleepClock) {
        // The recorder allows two clocks to differ by a part of the time between readings. So
        // without this one, a short sleep after long work would pass for drift.
        self.compare(cs, clock);
        firmware::begin_sleep();
        self.has_begun.borrow(cs).set(true);
    }

    /// Adds what the recorder's counter missed. Returns whether the core may have been asleep.
    #[inline]
    pub fn end(&self, cs: CriticalSection, clock: &SleepClock) -> bool {
        let had_begun = self.has_begun.borrow(cs).replace(false);
        if had_begun {
            self.compare(cs, clock);
        }
        had_begun
    }

    #[inline(never)]
    fn compare(&self, cs: CriticalSection, clock: &SleepClock) {
        let now = (clock.now)();
        let mut ticks = now.wrapping_sub(self.reading.borrow(cs).replace(now)) & clock.mask;
        // A clock that has stepped back says nothing of the time that has passed.
        if (ticks as i64) < 0 {
            ticks = 0;
        }
        loop {
            let part = u32::try_from(ticks).unwrap_or(u32::MAX);
            firmware::clock_ticked(part, clock.hertz);
            ticks -= u64::from(part);
            if ticks == 0 {
                break;
            }
        }
    }
}
