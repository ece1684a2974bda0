//! Which handler a Cortex-M is in.

const INTERRUPTS_PENDING: *const u32 = 0xE000_E200_usize as _;
const SYSTICK_PENDING: (*const u32, u32) = (0xE000_ED04_usize as _, 26);
const FIRST_INTERRUPT: u32 = 16;

/// An exception's number, which for an interrupt is 16 more than the interrupt's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exception(u32);

impl Exception {
    /// Thread mode.
    pub const NONE: Self = Self(0);
    /// The core's own timer.
    pub const SYSTICK: Self = Self(15);

    /// The one whose handler is running.
    #[inline(always)]
    pub fn active() -> Self {
        let number: u32;
        // SAFETY: reading the status register has no effect.
        unsafe {
            core::arch::asm!("mrs {}, ipsr", out(reg) number, options(nomem, nostack, preserves_flags))
        };
        Self(number)
    }

    /// Whether it is SysTick or an interrupt, and has been raised and not yet taken.
    #[inline]
    pub fn is_pending(self) -> bool {
        let (register, bit) = match self.0.checked_sub(FIRST_INTERRUPT) {
            Some(number) => (INTERRUPTS_PENDING.wrapping_add(number as usize / 32), number % 32),
            None if self == Self::SYSTICK => SYSTICK_PENDING,
            None => return false,
        };
        // SAFETY: the barrier only waits for earlier writes. The number came from the core, so the
        // core has this register, which reading does not change.
        let pending = unsafe {
            core::arch::asm!("dsb", options(nostack, preserves_flags));
            register.read_volatile()
        };
        pending >> bit & 1 != 0
    }
}
