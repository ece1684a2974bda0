//! The system's clocks.

/// On `CLOCK_MONOTONIC`.
#[inline]
pub(crate) fn now_ns() -> u64 {
    read_ns(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

#[inline(always)]
pub(crate) fn read_ns(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: all zeros is a valid `timespec`, and the call writes only to it.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(clock, &mut time) == 0).then_some(time)?
    };
    Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}
