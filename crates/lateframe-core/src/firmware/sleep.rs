//! Adds the time that a counter misses while the core sleeps, from a clock that keeps running.
//!
//! How long a sleep was is often known only after the interrupt that ended it has recorded events.
//! So the time is added where the sleep began, and a record tells the reader to move those events.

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
    phase: u64,
    /// The other clock's rate, and the recorder's ticks for each of its own.
    hertz: u32,
    ratio: Ratio,
    remainder: u32,
}

/// Says that the core may sleep from now on. [`end_sleep`] or [`clock_ticked`] then adds any time
/// that the counter missed, whether it stopped or wrapped.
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
    recorder.compare(ticks, hertz, true);
    recorder.sleep.began = 0;
}

/// For a port: says that such a clock has counted `ticks` at `hertz` since the last call, as an
/// RTOS's tick has. It does the work of [`keep_time`](super::keep_time) too.
pub fn clock_ticked(ticks: u32, hertz: u32) {
    if let Some(mut locked) = state::lock() {
        locked.recorder.compare(ticks, hertz, false);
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

    /// With `may_be_over`, `ticks` may be one too many.
    #[inline(never)]
    fn compare(&mut self, ticks: u32, hertz: u32, may_be_over: bool) {
        let (now, own_hertz) = (self.time(), self.header.hertz);
        let sleep = &mut self.sleep;
        if sleep.hertz != hertz {
            (sleep.hertz, sleep.ratio) = (hertz, Ratio::new(own_hertz, hertz));
        }
        let tick = sleep.ratio.times(1, &mut 0);
        let expected = sleep.ratio.times(ticks, &mut sleep.remainder);
        let counted = now.wrapping_sub(sleep.compared).wrapping_add(sleep.phase);
        let (began, is_first) = (sleep.began, sleep.compared == 0 || hertz == 0);
        // Until more is known, a reading may have come at the very end of a tick.
        sleep.phase = if is_first { tick } else { counted.saturating_sub(expected).min(tick) };
        (sleep.compared, sleep.began) = (now, 0);

        let missed = expected.saturating_sub(counted);
        let slack = expected / SLACK_PART + if may_be_over { tick } else { 0 } + 1;
        if !is_first && began != 0 && missed > slack {
            self.advance();
            let since = self.now.wrapping_sub(began).min(u32::MAX.into());
            self.write(Numeric::slept(missed, since as u32));
            (self.now, self.limit) = (self.now.wrapping_add(missed), core::ptr::null_mut());
            // The next tick may show that the same sleep was a little longer still.
            (self.sleep.compared, self.sleep.began) = (now.wrapping_add(missed), began);
        }
    }
}
