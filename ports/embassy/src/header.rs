//! Reads a task's header from its id, which is all that the executor's hooks are given.
//!
//! This is the one place that relies on how embassy-executor 0.10 lays its types out. A `TaskRef`
//! and a `SpawnToken` each hold only the header's address, which is the id. The compiler checks
//! their sizes.

use core::mem::{ManuallyDrop, transmute};
use core::ptr;
use core::task::{RawWaker, RawWakerVTable, Waker};

use critical_section::CriticalSection;
use embassy_executor::SpawnToken;
use embassy_executor::raw::TaskRef;

/// The address of a task's header. Only the executor makes one, by passing it to a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TaskId(u32);

impl TaskId {
    /// # Safety
    /// The executor gave `id` to a hook.
    pub(crate) unsafe fn new(id: u32) -> Self {
        Self(id)
    }

    pub(crate) fn address(self) -> u32 {
        self.0
    }

    fn header(self) -> *const () {
        ptr::with_exposed_provenance(self.0 as usize)
    }

    pub(crate) fn name(self) -> Option<&'static str> {
        // SAFETY: see the module. A header lasts for good, and the token is never spawned.
        let token = unsafe { transmute::<*const (), ManuallyDrop<SpawnToken<()>>>(self.header()) };
        token.metadata().name()
    }

    /// Whether embassy-time's queue holds the task's waker. It keeps that in the task's header, and
    /// takes it out just before it wakes the task.
    ///
    /// The order of the queue's fields is the compiler's choice, so this looks for the waker in all
    /// of them: the task's address, beside a table of functions that `take` sets to null.
    #[inline(never)]
    pub(crate) fn has_timer(self, _: CriticalSection) -> bool {
        // SAFETY: see the module. The reference only gives the place of the item, which the time
        // driver changes in a critical section.
        let item = unsafe { transmute::<*const (), TaskRef>(self.header()).timer_queue_item() };
        let (len, words) = (size_of_val(item) / 4, ptr::from_mut(item).cast::<u32>());
        let word = |at: usize| {
            let word: u32;
            // SAFETY: the word is in the item. It may be padding, which only assembly may read.
            unsafe {
                core::arch::asm!("ldr {0}, [{0}]", inlateout(reg) words.add(at) => word, options(readonly, nostack, preserves_flags))
            };
            word
        };
        let data = place_of_data();
        (1..len).any(|at| word(at - 1 + data) == self.0 && word(at - data) != 0)
    }
}

/// Which of a waker's two words is its data. The compiler works this out.
#[inline(always)]
fn place_of_data() -> usize {
    let table: &'static RawWakerVTable = Waker::noop().vtable();
    // SAFETY: it is two pointers, as the compiler checks by its size.
    let words = unsafe { transmute::<RawWaker, [*const (); 2]>(RawWaker::new(ptr::null(), table)) };
    usize::from(!words[0].is_null())
}
