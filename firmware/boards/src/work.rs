//! A stand-in for computation.

/// Runs as many instructions as take `us` in QEMU. Unlike a wait on a timer, it takes longer if it
/// is interrupted.
pub fn work_us(us: u32) {
    // A turn is two instructions of 64 ns.
    let turns = (us * 125 / 16).max(1);
    // SAFETY: it only counts a register down.
    unsafe {
        core::arch::asm!("2: subs {0}, #1", "bne 2b", inout(reg) turns => _, options(nostack))
    };
}
