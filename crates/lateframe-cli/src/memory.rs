//! Ends the command with a sentence when it runs out of memory, where Rust would abort.
//!
//! A trace decides the size of tables in every reader, analysis and writer, and in the libraries
//! under those. The allocator is the one place that sees them all.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const SENTENCE: &str = "lateframe: the input needs more memory than this process may have; raise \
                        its limit (`ulimit -v`), or give a shorter trace\n";

static EXITS: AtomicBool = AtomicBool::new(false);

/// The system's allocator, for each program that carries the command.
#[doc(hidden)]
#[derive(Debug)]
pub struct Allocator;

/// Until this is called a failure goes to the caller, since the Python package has the same
/// allocator inside other people's programs.
pub(crate) fn exit_when_exhausted() {
    EXITS.store(true, Relaxed);
}

/// glibc reserves 64 MB of addresses for each thread's heap. Under a limit on addresses that would
/// leave none for a program's pools, so then the threads share one heap.
pub(crate) fn spare_addresses() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if lateframe_pool::os::address_space_limit() < u64::MAX {
        // SAFETY: the call only sets a number.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() && EXITS.load(Relaxed) {
        give_up();
    }
    block
}

/// It allocates nothing, and takes no lock that the failing thread could hold.
#[cold]
fn give_up() -> ! {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    if !IS_ENDING.swap(true, Relaxed) {
        // SAFETY: the write stays inside the sentence, and the exit runs no code of this process.
        unsafe {
            libc::write(libc::STDERR_FILENO, SENTENCE.as_ptr().cast(), SENTENCE.len());
            libc::_exit(crate::BAD_INPUT.into());
        }
    }
    // Another thread ran out first, and is ending the process.
    loop {
        std::thread::sleep(std::time::Duration::MAX);
    }
}

// SAFETY: each call goes to the system's allocator as it came, and returns what that gave.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that the system's allocator asks for.
        checked(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that the system's allocator asks for.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block came from the system's allocator, with this layout.
        checked(unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from the system's allocator, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}
