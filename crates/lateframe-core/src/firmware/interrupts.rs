//! Masks interrupts on this core, with the processor's own instructions. Each is a compiler fence.
#![allow(missing_docs)]

#[cfg(all(target_os = "none", target_arch = "arm", lateframe_cortex_m))]
mod platform {
    use core::arch::asm;

    pub(crate) const CAN_MASK: bool = true;

    #[inline(always)]
    pub fn mask() -> u32 {
        let before;
        // SAFETY: it only reads and sets PRIMASK.
        unsafe {
            asm!("mrs {}, PRIMASK", "cpsid i", out(reg) before, options(nostack, preserves_flags))
        };
        before
    }

    #[inline(always)]
    pub fn restore(before: u32) {
        // SAFETY: it puts back what `mask` found.
        unsafe { asm!("msr PRIMASK, {}", in(reg) before, options(nostack, preserves_flags)) };
    }
}

/// ARM7 to Cortex-A and -R. The instructions exist only in the ARM state of the older ones.
#[cfg(all(target_os = "none", target_arch = "arm", not(lateframe_cortex_m)))]
mod platform {
    use core::arch::asm;

    pub(crate) const CAN_MASK: bool = true;

    #[cfg_attr(not(lateframe_thumb), inline(always))]
    #[cfg_attr(lateframe_thumb, instruction_set(arm::a32))]
    pub fn mask() -> u32 {
        let before;
        // SAFETY: it only sets the bits that mask IRQ and FIQ.
        unsafe {
            asm!("mrs {0}, cpsr", "orr {1}, {0}, #0xc0", "msr cpsr_c, {1}", out(reg) before, out(reg) _, options(nostack, preserves_flags));
        }
        before
    }

    #[cfg_attr(not(lateframe_thumb), inline(always))]
    #[cfg_attr(lateframe_thumb, instruction_set(arm::a32))]
    pub fn restore(before: u32) {
        // SAFETY: it puts back what `mask` found, in the same mode.
        unsafe { asm!("msr cpsr_c, {}", in(reg) before, options(nostack, preserves_flags)) };
    }
}

/// In machine mode.
#[cfg(all(target_os = "none", target_arch = "riscv32"))]
mod platform {
    use core::arch::asm;

    pub(crate) const CAN_MASK: bool = true;
    const MIE: u32 = 8;

    #[inline(always)]
    pub fn mask() -> u32 {
        let before;
        // SAFETY: it only clears the bit that enables interrupts.
        unsafe {
            asm!("csrrci {}, mstatus, {}", out(reg) before, const MIE, options(nostack, preserves_flags))
        };
        before
    }

    #[inline(always)]
    pub fn restore(before: u32) {
        // SAFETY: it sets that bit only if `mask` found it set.
        unsafe {
            asm!("csrs mstatus, {}", in(reg) before & MIE, options(nostack, preserves_flags))
        };
    }
}

/// A recording starts here only with a lock of the caller's.
#[cfg(not(all(target_os = "none", any(target_arch = "arm", target_arch = "riscv32"))))]
mod platform {
    pub(crate) const CAN_MASK: bool = false;

    #[inline(always)]
    pub fn mask() -> u32 {
        0
    }

    #[inline(always)]
    pub fn restore(_: u32) {}
}

pub(super) use platform::CAN_MASK;
pub use platform::{mask, restore};
