//! An Embassy program to link and measure, and never to run.

#![no_std]
#![no_main]

#[path = "../../../faults/measured.rs"]
mod measured;

use core::hint::black_box;
use core::task::{Poll, Waker};

use embassy_executor::{Executor, Spawner};
#[cfg(feature = "port")]
use lateframe_embassy::SpawnNamed as _;

struct Driver;

embassy_time_driver::time_driver_impl!(static DRIVER: Driver = Driver);

impl embassy_time_driver::Driver for Driver {
    fn now(&self) -> u64 {
        black_box(0)
    }

    fn schedule_wake(&self, _: u64, _: &Waker) {}
}

#[unsafe(no_mangle)]
extern "C" fn reset() -> ! {
    measured::start();
    let mut executor = Executor::new();
    // SAFETY: this function never returns, so the executor lasts for good.
    let executor = unsafe { &mut *core::ptr::from_mut(&mut executor) };
    executor.run(|spawner: Spawner| {
        if let Ok(task) = camera() {
            spawner.spawn(task);
        }
    })
}

#[embassy_executor::task]
async fn camera() {
    core::future::poll_fn(|context| {
        measured::frame();
        black_box(context.waker()).wake_by_ref();
        Poll::<()>::Pending
    })
    .await;
}
