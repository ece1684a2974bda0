//! The clock that stamps events, and its relation to `CLOCK_MONOTONIC`.

use lateframe_core::format::{Block, ClockSource, Ticks};

#[cfg(target_arch = "x86_64")]
mod counter {
    use super::ClockSource;

    pub(super) const SOURCE: ClockSource = ClockSource::TSC;

    #[inline(always)]
    pub(super) fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        unsafe { std::arch::x86_64::_rdtsc() }
    }

    /// The kernel keeps time with the TSC only while its rate is constant and the cores agree.
    pub(super) fn is_steady() -> bool {
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource")
            .is_ok_and(|source| source.trim() == "tsc")
    }
}

#[cfg(target_arch = "aarch64")]
mod counter {
    use super::ClockSource;

    pub(super) const SOURCE: ClockSource = ClockSource::CNTVCT;

    #[inline(always)]
    pub(super) fn read() -> u64 {
        let ticks;
        // SAFETY: user code may read this register, and reading it has no other effect.
        unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack)) };
        ticks
    }

    pub(super) fn is_steady() -> bool {
        cfg!(any(target_os = "linux", target_os = "android"))
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod counter {
    use super::ClockSource;

    pub(super) use super::now_ns as read;

    pub(super) const SOURCE: ClockSource = ClockSource::MONOTONIC;

    pub(super) fn is_steady() -> bool {
        true
    }
}

/// The source that [`raw`] reads.
pub const RAW_SOURCE: ClockSource = counter::SOURCE;

/// The processor's own counter, unordered with the instructions around it.
#[inline(always)]
pub fn raw() -> Ticks {
    Ticks(counter::read())
}

#[inline]
pub fn read(source: ClockSource) -> Ticks {
    if source == RAW_SOURCE { raw() } else { Ticks(now_ns()) }
}

/// `CLOCK_MONOTONIC`.
#[inline]
pub fn now_ns() -> u64 {
    system_ns(libc::CLOCK_MONOTONIC)
}

pub fn thread_cpu_ns() -> u64 {
    system_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

#[inline]
pub(crate) fn system_ns(clock: libc::clockid_t) -> u64 {
    // SAFETY: all zeros is a valid `timespec`, and the call writes only to it.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn cheapest_source() -> ClockSource {
    if counter::is_steady() { RAW_SOURCE } else { ClockSource::MONOTONIC }
}

/// Empty where the system has none.
pub(crate) fn boot_id() -> String {
    let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
    id.unwrap_or_default().trim().to_owned()
}

/// A reading of `CLOCK_MONOTONIC` between two of the recording's clock.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) before: Ticks,
    pub(crate) width_ticks: u64,
    pub(crate) reference_ns: u64,
}

impl Pair {
    /// The narrowest of a few tries, since any one may be interrupted.
    pub(crate) fn take(source: ClockSource) -> Self {
        let once = || {
            let (before, reference_ns, after) = (read(source), now_ns(), read(source));
            Self { before, width_ticks: after.0.wrapping_sub(before.0), reference_ns }
        };
        (0..8)
            .map(|_| once())
            .fold(once(), |a, b| if b.width_ticks < a.width_ticks { b } else { a })
    }

    pub(crate) fn block(self) -> Block<'static> {
        let Self { before, width_ticks, reference_ns } = self;
        Block::Pair { clock: 0, before, width_ticks, reference_ns }
    }
}
