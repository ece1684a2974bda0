//! Adds the time that a counter misses while the core sleeps, from a clock that keeps running.
//!
//! How long a sleep was is often known only after the interrupt that ended it has recorded events.
//! So the time is added where the sleep began, and a record tells the reader to move those events.

use core::mem::replace;

use super::clock::Ratio;
use super::state::{self, Recorder};
use crate::format::Numeric;
use crate::format::notes::LONG_DELTAS;

/// Two clocks may differ by this part without either having stopped.
const SLACK_PART: u64 = 8;

/// All zeros is a valid one. Times are the recorder's, and 0 is none.
pub(super) struct Sleep {
    /// Where missing time belongs.
    began: u64,
    /// When the other clock was last read.
    compared: u64,
    /// How far into one of the other clock's ticks that reading is known to have been.
    phase: u32,
    /// The other clock's rate, and the recorder's ticks for each of its own.
    hertz: u32,
    ratio: Ratio,
    remainder: u32,
}

/// Says that the core may sleep from now on. [`end_sleep`] or [`clock_ticked`] then adds any time
/// that the counter missed, whether it stopped or wrapped.
#[inline]
pub fn begin_sleep() {
    if let Some(mut locked) = state::lock() {
        locked.recorder.sleep.began = locked.recorder.time();
    }
}

/// Says that a clock which keeps running has counted `ticks` at `hertz` since [`begin_sleep`].
pub fn end_sleep(ticks: u32, hertz: u32) {
    let Some(mut locked) = state::lock() else { return };
    let recorder = &mut locked.recorder;
    (recorder.sleep.compared, recorder.sleep.phase) = (recorder.sleep.began, 0);
    // The difference of two readings may be one more than the time between them.
    let least = recorder.tick_at(hertz).times(ticks.saturating_sub(1), &mut 0);
    if least > recorder.time().wrapping_sub(recorder.sleep.began) {
        recorder.compare(ticks, hertz);
    }
    recorder.sleep.began = 0;
}

/// For a port's tick: as [`keep_time`](super::keep_time), but the next event still takes the fast path.
#[inline]
pub fn watch_clock() {
    if let Some(mut locked) = state::lock() {
        locked.recorder.time();
    }
}

/// The same, and says that a clock which keeps running has counted `ticks` at `hertz` since the last call.
#[inline]
pub fn clock_ticked(ticks: u32, hertz: u32) {
    if let Some(mut locked) = state::lock() {
        locked.recorder.compare(ticks, hertz);
    }
}

impl Recorder {
    /// The time now. It leaves the hot path open while the counter is far from a wrap.
    #[inline(never)]
    fn time(&mut self) -> u64 {
        let mut ticks = self.ticks_since_reading();
        if self.limit.is_null() || ticks >= (self.mask / 16).min(LONG_DELTAS) {
            self.advance();
            ticks = 0;
        }
        self.time_of_reading().wrapping_add(ticks.into()).max(1)
    }

    /// The recorder's ticks for each at `hertz`.
    #[inline(always)]
    fn tick_at(&mut self, hertz: u32) -> Ratio {
        if self.sleep.hertz != hertz {
            (self.sleep.hertz, self.sleep.ratio) = (hertz, Ratio::new(self.header.hertz, hertz));
        }
        self.sleep.ratio
    }

    #[inline(never)]
    fn compare(&mut self, ticks: u32, hertz: u32) {
        let tick = self.tick_at(hertz);
        let expected = tick.times(ticks, &mut self.sleep.remainder);
        let (now, sleep) = (self.time(), &mut self.sleep);
        let (last, began) = (replace(&mut sleep.compared, now), replace(&mut sleep.began, 0));
        let counted = now.wrapping_sub(last).wrapping_add(sleep.phase.into());
        // Until more is known, a reading may have come at the very end of a tick.
        sleep.phase = tick.whole;
        if last == 0 || hertz == 0 {
            return;
        }
        let Some(missed) = expected.checked_sub(counted) else {
            sleep.phase = (counted - expected).min(tick.whole.into()) as u32;
            return;
        };
        sleep.phase = 0;
        if began != 0 && missed > expected / SLACK_PART + 1 {
            // The next tick may show that the same sleep was a little longer still.
            (sleep.compared, sleep.began) = (now.wrapping_add(missed), began);
            self.advance();
            let since = u32::try_from(self.now.wrapping_sub(began)).unwrap_or(u32::MAX);
            self.write(Numeric::slept(missed, since));
            (self.now, self.limit) = (self.now.wrapping_add(missed), core::ptr::null_mut());
        }
    }
}
