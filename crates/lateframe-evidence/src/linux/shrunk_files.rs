//! Lets the watcher's threads survive a mapped file that is cut short while they read it.
//!
//! They then read zeros. Whoever reads such a file checks afterwards that it is unchanged.

use std::cell::Cell;
use std::sync::OnceLock;
use std::{mem, ptr};

/// The action before ours, and the length of a page.
static BEFORE: OnceLock<(libc::sigaction, usize)> = OnceLock::new();

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn guard_this_thread() {
    // SAFETY: all zeros is a valid action, and the calls touch only those.
    BEFORE.get_or_init(|| unsafe {
        let (mut action, mut before): (libc::sigaction, libc::sigaction) = mem::zeroed();
        action.sa_sigaction = map_zeros as *const () as libc::sighandler_t;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut before);
        (before, libc::sysconf(libc::_SC_PAGESIZE) as usize)
    });
    IS_GUARDED.set(true);
}

extern "C" fn map_zeros(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let Some((before, page_len)) = BEFORE.get() else { return };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: the kernel has filled in `info`, and the page that is replaced had nothing behind it.
    unsafe {
        let page = (*info).si_addr().map_addr(|it| it & !(page_len - 1));
        let is_ours = IS_GUARDED.get() && (*info).si_code == libc::BUS_ADRERR;
        if !is_ours || libc::mmap(page, *page_len, libc::PROT_READ, flags, -1, 0) != page {
            libc::sigaction(signal, before, ptr::null_mut());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    #[test]
    fn what_was_cut_from_a_mapped_file_reads_as_zeros() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[7; 200_000]).unwrap();
        let mapped = memmap2::MmapOptions::new().map_raw_read_only(&file).unwrap();
        super::guard_this_thread();
        file.set_len(1).unwrap();
        // SAFETY: both are inside the mapping.
        let read = |at| unsafe { mapped.as_ptr().add(at).read_volatile() };
        assert_eq!([0, 150_000].map(read), [7, 0]);
    }
}
