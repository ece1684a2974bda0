//! When a request reached this machine, which is before a busy server reads it.

use std::mem::MaybeUninit;

/// When the TCP socket last received data, on the clock of `now_ns`, or now for any other descriptor.
///
/// The kernel notes that time in its ticks. This is the end of that tick, so no wait is overstated.
pub(crate) fn arrival_ns(descriptor: libc::c_int) -> u64 {
    let now_ns = lateframe::now_ns();
    let (mut info, mut len) =
        (MaybeUninit::<libc::tcp_info>::zeroed(), size_of::<libc::tcp_info>() as _);
    // SAFETY: the call writes at most `len` bytes, and zeros are a valid value of the rest.
    let ago_ms = unsafe {
        libc::getsockopt(
            descriptor,
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            info.as_mut_ptr().cast(),
            &mut len,
        );
        info.assume_init_ref().tcpi_last_data_recv
    };
    let latest_ns = || coarse(libc::clock_gettime) + coarse(libc::clock_getres);
    match ago_ms {
        0 => now_ns,
        ms => latest_ns().saturating_sub(u64::from(ms) * 1_000_000).min(now_ns),
    }
}

fn coarse(read: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int) -> u64 {
    // SAFETY: both functions fill in the time that they are given, of which zeros are a valid value.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        read(libc::CLOCK_MONOTONIC_COARSE, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
