//! The raw counter that defines the floor, and the thread's CPU clock.
//!
//! The counter is read with no fence, which is the cheapest that a timestamp can be.

use std::time::Duration;

pub const NAME: &str = if cfg!(target_arch = "x86_64") { "rdtsc" } else { "cntvct_el0" };

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has `rdtsc`, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
pub fn ticks() -> u64 {
    let ticks;
    // SAFETY: Linux lets user code read the virtual counter, and the read touches no memory.
    unsafe {
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack));
    }
    ticks
}

pub fn thread_cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0, "Linux always has a thread CPU clock");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
