//! A thread executor that sleeps in `wfi`, since QEMU passes over the `wfe` of Embassy's own.

use cortex_m::peripheral::NVIC;
use embassy_executor::{Spawner, raw};
use faults::chip::{self, Interrupt};

/// An interrupt that is never enabled. Embassy raises it to say that there is work.
const WORK: Interrupt = Interrupt::SOFTWARE_4;

pub(crate) struct Executor(raw::Executor);

impl Executor {
    pub(crate) fn new() -> Self {
        Self(raw::Executor::new(core::ptr::without_provenance_mut(WORK as usize)))
    }

    pub(crate) fn run(&'static mut self, init: impl FnOnce(Spawner)) -> ! {
        init(self.0.spawner());
        loop {
            NVIC::unpend(WORK);
            // SAFETY: this is the only call, so it is never nested in another.
            unsafe { self.0.poll() };
            chip::sleep(|| NVIC::is_pending(WORK));
        }
    }
}
