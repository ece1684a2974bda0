//! The counter that stamps events, and its extension to a time that never wraps.

use super::state::{self, Recorder};

const SCALE_BITS: u32 = 24;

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
    pub(super) fn read_counter(&self) -> u32 {
        // SAFETY: with no function there is a register, which `Clock::register`'s caller vouched for.
        self.read.map_or_else(|| unsafe { self.register.read_volatile() }, |read| read())
            ^ self.flip
    }

    /// Brings the time up to date, and keeps the hot path out until the next record is written.
    #[inline(never)]
    pub(super) fn advance(&mut self) {
        let hot_ticks = u64::from(self.last.wrapping_sub(self.counted));
        if self.limit != 0 {
            self.written = self.now.wrapping_add(hot_ticks);
        }
        let ticks = self.read_counter().wrapping_sub(self.last) & self.mask;
        self.last = self.last.wrapping_add(ticks);
        self.turns = self.turns.wrapping_add(hot_ticks).wrapping_add(ticks.into());
        (self.counted, self.limit, self.now) = (self.last, 0, self.now.wrapping_add(hot_ticks));
        self.pass(ticks);
    }

    /// Adds ticks at the present rate to the time.
    fn pass(&mut self, ticks: u32) {
        let mut ticks = u64::from(ticks);
        if self.scale != 0 {
            ticks = ticks.wrapping_mul(self.scale.into()).wrapping_add(self.remainder.into());
            (self.remainder, ticks) = (ticks as u32 % (1 << SCALE_BITS), ticks >> SCALE_BITS);
        }
        self.now = self.now.wrapping_add(ticks);
    }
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
    recorder.advance();
    // Unless some reading fell in between, a whole turn of the counter looks like none. A counter
    // may raise its interrupt on its last value, and be read before it has left that.
    let (mask, phase) = (recorder.mask, recorder.last & recorder.mask);
    if recorder.turns.wrapping_add(1) <= u64::from(mask) {
        recorder.pass(mask);
        recorder.pass(1);
    }
    recorder.turns = if phase == mask { u64::MAX } else { phase.into() };
}

/// Says that the counter has been reset, or now runs at `hertz`. Call [`keep_time`] just before the
/// change; the time between the two calls is not counted.
///
/// Times stay in ticks of the first rate, which may be up to 255 times the new one. At any other
/// rate than that, events take the slower path.
pub fn clock_changed(hertz: u32) {
    let Some(mut locked) = state::lock() else { return };
    let recorder = &mut locked.recorder;
    let first = recorder.header.hertz;
    let Some(scale) =
        ((u64::from(first) << SCALE_BITS) + u64::from(hertz / 2)).checked_div(hertz.into())
    else {
        return;
    };
    let before = recorder.now.wrapping_add(recorder.last.wrapping_sub(recorder.counted).into());
    recorder.advance();
    (recorder.now, recorder.turns) = (before, (recorder.last & recorder.mask).into());
    recorder.scale = if hertz == first { 0 } else { scale.clamp(1, u32::MAX.into()) as u32 };
}

/// The ticks since the recording started and their rate, if one is on.
pub(crate) fn now() -> Option<(u64, u32)> {
    let mut locked = state::lock()?;
    locked.recorder.advance();
    Some((locked.recorder.now, locked.recorder.header.hertz))
}
