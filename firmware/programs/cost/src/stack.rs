//! How much stack a call takes, which under an RTOS is a task's.

const WORDS: usize = 256;
const PAINT: u32 = 0x5a5a_a5a5;

/// The most bytes that `work` has used.
#[inline(never)]
pub(crate) fn depth(work: impl Fn()) -> usize {
    let top: *mut u32;
    // SAFETY: no interrupt is enabled, so nothing else uses the stack below its top.
    unsafe {
        core::arch::asm!("mov {}, sp", out(reg) top, options(nomem, nostack));
        (1..=WORDS).for_each(|at| top.sub(at).write_volatile(PAINT));
        core::hint::black_box(&work as &dyn Fn())();
        4 * (1..=WORDS).rev().find(|&at| top.sub(at).read_volatile() != PAINT).unwrap_or(0)
    }
}
