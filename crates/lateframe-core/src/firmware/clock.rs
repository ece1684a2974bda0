//! The counter that stamps events, and its extension to a time that never wraps.

use super::state::{self, Recorder};
use crate::format::Numeric;
use crate::format::notes::{LAPSE, LONG_DELTAS};

/// A step of the counter is taken for a reset if it is this many times the longest before it, and
/// the counter has passed zero within this part of it. Steps of the hot path are not seen.
const RESET_TIMES: u32 = 8;
const RESET_PART: u32 = 64;

/// A number with 32 bits after the point.
#[derive(Clone, Copy)]
pub(super) struct Ratio {
    pub(super) whole: u32,
    fraction: u32,
}

impl Ratio {
    const UNSET: Self = Self { whole: 0, fraction: 0 };

    /// Rounded up, so that whole products come out whole. It divides a bit at a time, where the
    /// compiler would link a kilobyte.
    #[inline(never)]
    pub(super) fn new(above: u32, below: u32) -> Self {
        let (mut rest, mut quotient) = (0u64, u64::from(above) << 32);
        for _ in 0..u64::BITS {
            (rest, quotient) = (rest << 1 | quotient >> 63, quotient << 1);
            if rest >= below.into() {
                (rest, quotient) = (rest - u64::from(below), quotient | 1);
            }
        }
        let quotient = quotient.wrapping_add((rest != 0).into());
        Self { whole: (quotient >> 32) as u32, fraction: quotient as u32 }
    }

    pub(super) fn is_unset(self) -> bool {
        self.whole | self.fraction == 0
    }

    /// `remainder` carries the fraction from one call to the next.
    #[inline(never)]
    pub(super) fn times(self, count: u32, remainder: &mut u32) -> u64 {
        let low = u64::from(count) * u64::from(self.fraction) + u64::from(*remainder);
        *remainder = low as u32;
        u64::from(count) * u64::from(self.whole) + (low >> 32)
    }
}

/// A free-running counter. Something must read it at least once between wraps: an event,
/// [`keep_time`] or [`clock_wrapped`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Clock {
    pub(super) register: *const u32,
    pub(super) read: Option<extern "C" fn() -> u32>,
    pub(super) bits: u8,
    pub(super) counts_down: bool,
    pub(super) hertz: u32,
}

impl Clock {
    /// The low `bits` of what `read` returns, counting up. It is called with interrupts masked.
    pub const fn function(read: extern "C" fn() -> u32, bits: u8, hertz: u32) -> Self {
        Self { register: core::ptr::null(), read: Some(read), bits, counts_down: false, hertz }
    }

    /// The low `bits` of a timer's register, counting up. This is the fastest kind.
    ///
    /// # Safety
    /// `address` can be read as 32 bits at any time.
    pub const unsafe fn register(address: *const u32, bits: u8, hertz: u32) -> Self {
        Self { register: address, read: None, bits, counts_down: false, hertz }
    }

    /// For a counter that runs down to 0, and goes on from all ones.
    pub const fn counting_down(self) -> Self {
        Self { counts_down: true, ..self }
    }

    #[doc(hidden)]
    pub const fn address(self) -> *const u32 {
        self.register
    }

    /// Starts a Cortex-M's cycle counter. The M0 and M23 have none.
    ///
    /// # Safety
    /// The core is a Cortex-M in a privileged mode.
    pub unsafe fn dwt(hertz: u32) -> Self {
        let [demcr, control, count, lock] =
            [0xe000_edfc, 0xe000_1000, 0xe000_1004, 0xe000_1fb0].map(register);
        // SAFETY: the caller's promise. The key unlocks the unit on an M7, and is ignored elsewhere.
        unsafe {
            demcr.write_volatile(demcr.read_volatile() | 1 << 24);
            lock.write_volatile(0xc5ac_ce55);
            control.write_volatile(control.read_volatile() | 1);
            Self::register(count, 32, hertz)
        }
    }

    /// Takes over a Cortex-M's SysTick, to count the core's cycles through all of its 24 bits. If its
    /// interrupt is enabled it stays so, for [`clock_wrapped`].
    ///
    /// # Safety
    /// The core is a Cortex-M in a privileged mode, and nothing else relies on SysTick's period.
    pub unsafe fn systick(hertz: u32) -> Self {
        let [control, reload, count] = [0xe000_e010, 0xe000_e014, 0xe000_e018].map(register);
        // SAFETY: the caller's promise.
        unsafe {
            reload.write_volatile(0xff_ffff);
            count.write_volatile(0);
            control.write_volatile(control.read_volatile() & 0b010 | 0b101);
            Self::register(count, 24, hertz).counting_down()
        }
    }
}

fn register(address: usize) -> *mut u32 {
    core::ptr::with_exposed_provenance_mut(address)
}

impl Recorder {
    /// Counting up, in the bits of the mask.
    fn read_counter(&self) -> u32 {
        // SAFETY: with no function there is a register, which `Clock::register`'s caller vouched for.
        self.read.map_or_else(|| unsafe { self.register.read_volatile() }, |read| read())
            ^ self.flip
    }

    #[inline(never)]
    pub(super) fn ticks_since_reading(&self) -> u32 {
        self.read_counter().wrapping_sub(self.last) & self.mask
    }

    /// The time of the last reading, with those of the hot path.
    pub(super) fn time_of_reading(&self) -> u64 {
        self.now.wrapping_add(self.last.wrapping_sub(self.counted).into())
    }

    /// Brings the time up to date, and keeps the hot path out until the next record is written.
    pub(super) fn advance(&mut self) {
        self.step(Step::Checked);
    }

    /// The same, without counting the ticks since the last reading.
    pub(super) fn restart_counter(&mut self) {
        self.step(Step::Uncounted);
        self.turns = (self.last & self.mask).into();
    }

    #[inline(never)]
    fn step(&mut self, kind: Step) {
        let (ticks, hot_ticks) = (self.ticks_since_reading(), self.last.wrapping_sub(self.counted));
        self.now = self.time_of_reading();
        if !self.limit.is_null() {
            self.written = self.now;
        }
        self.last = self.last.wrapping_add(ticks);
        self.turns = self.turns.wrapping_add(u64::from(hot_ticks) + u64::from(ticks));
        (self.counted, self.limit) = (self.last, core::ptr::null_mut());
        let since_zero = self.last & self.mask;
        let is_reset = kind == Step::Checked
            && ticks / RESET_TIMES > self.longest_step.max(LONG_DELTAS / 4)
            && ticks / RESET_PART > since_zero;
        if kind != Step::Uncounted {
            let ticks = if is_reset { since_zero } else { ticks };
            self.longest_step = self.longest_step.max(ticks);
            self.pass(ticks);
        }
        if is_reset {
            self.lapse();
        }
    }

    /// Records that the time since the last record is not known.
    fn lapse(&mut self) {
        self.write(Numeric::note(LAPSE));
        self.limit = core::ptr::null_mut();
    }

    /// Adds ticks at the present rate to the time.
    #[inline(always)]
    fn pass(&mut self, ticks: u32) {
        let ticks = match self.scale {
            scale if scale.is_unset() => ticks.into(),
            scale => scale.times(ticks, &mut self.remainder),
        };
        self.now = self.now.wrapping_add(ticks);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Checked,
    /// The counter is known to have passed zero.
    Wrapped,
    Uncounted,
}

/// Reads the clock and records nothing. Where events may be further apart than a wrap of the
/// counter, call it at least twice for each wrap.
pub fn keep_time() {
    if let Some(mut locked) = state::lock() {
        locked.recorder.advance();
    }
}

/// As [`keep_time`], for the interrupt that the counter raises each time that it wraps.
pub fn clock_wrapped() {
    let Some(mut locked) = state::lock() else { return };
    let recorder = &mut locked.recorder;
    recorder.step(Step::Wrapped);
    // Unless some reading fell in between, a whole turn of the counter looks like none. A counter
    // may raise its interrupt on its last value, and be read before it has left that.
    let (mask, phase) = (recorder.mask, recorder.last & recorder.mask);
    if recorder.turns.wrapping_add(1) <= u64::from(mask) {
        [mask, 1].into_iter().for_each(|ticks| recorder.pass(ticks));
    }
    recorder.turns = if phase == mask { u64::MAX } else { phase.into() };
}

/// Says that the counter has been reset, or now runs at `hertz`. Call [`keep_time`] just before the
/// change; the time between the two calls is not counted.
///
/// Times stay in ticks of the first rate. At any other, events take the slower path.
pub fn clock_changed(hertz: u32) {
    let Some(mut locked) = state::lock() else { return };
    let recorder = &mut locked.recorder;
    recorder.restart_counter();
    match hertz {
        0 => recorder.lapse(),
        _ if hertz == recorder.header.hertz => recorder.scale = Ratio::UNSET,
        _ => recorder.scale = Ratio::new(recorder.header.hertz, hertz),
    }
}

/// The ticks since the recording started and their rate, if one is on.
pub(crate) fn now() -> Option<(u64, u32)> {
    let mut locked = state::lock()?;
    locked.recorder.advance();
    Some((locked.recorder.now, locked.recorder.header.hertz))
}
