//! For the test alone: saves each reading of the clock that the recorder takes.

use boards::{TIMER, Word};
use lateframe_core::firmware::Clock;

/// One for each event, and a few at the start.
const LEN: usize = crate::FRAMES as usize * 42 + 100;

static mut READINGS: [[u8; 4]; LEN] = [[0; 4]; LEN];
static COUNT: Word<usize> = Word::new(0);

/// A clock to use in place of the one given.
pub(crate) fn watch(_: Clock) -> Clock {
    Clock::function(read, 32, TIMER.hertz)
}

extern "C" fn read() -> u32 {
    let (ticks, count) = (!TIMER.read(), COUNT.get());
    // SAFETY: there is one core, and no interrupt.
    unsafe { READINGS[count] = ticks.to_le_bytes() };
    COUNT.set(count + 1);
    ticks
}

pub(crate) fn save() {
    // SAFETY: the clock is not read meanwhile.
    boards::write_file(c"readings.bin", unsafe { READINGS[..COUNT.get()].as_flattened() });
}
