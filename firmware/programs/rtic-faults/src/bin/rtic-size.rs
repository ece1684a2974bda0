//! An RTIC program to link and measure, and never to run.

#![no_std]
#![no_main]

#[path = "../../../faults/measured.rs"]
mod measured;

use core::hint::black_box;

use cortex_m::interrupt::InterruptNumber;

const NVIC_PRIO_BITS: u8 = 2;

#[allow(non_camel_case_types)]
#[derive(Clone, Copy)]
enum interrupt {
    Dispatcher,
    Sensor,
}

// SAFETY: it never runs.
unsafe impl InterruptNumber for interrupt {
    fn number(self) -> u16 {
        self as u16
    }
}

#[unsafe(no_mangle)]
extern "C" fn reset() {
    unsafe extern "C" {
        fn main();
        fn Dispatcher();
        fn Sensor();
    }
    black_box([main, Dispatcher, Sensor]);
}

#[cfg(feature = "port")]
mod monotonic {
    use rtic_time::fugit;
    use rtic_time::monotonic::TimerQueueBasedMonotonic;
    use rtic_time::timer_queue::{TimerQueue, TimerQueueBackend};

    use super::black_box;

    pub(crate) struct Mono;

    impl TimerQueueBasedMonotonic for Mono {
        type Backend = Self;
        type Instant = fugit::MonotonicTimerInstant<u64, 32_768>;
        type Duration = fugit::TimerDuration<u64, 32_768>;
    }

    impl TimerQueueBackend for Mono {
        type Ticks = u64;

        fn now() -> u64 {
            black_box(0)
        }

        fn set_compare(_: u64) {}

        fn clear_compare_flag() {}

        fn pend_interrupt() {
            black_box(());
        }

        fn timer_queue() -> &'static TimerQueue<Self> {
            static QUEUE: TimerQueue<Mono> = TimerQueue::new();
            &QUEUE
        }
    }
}

#[cfg_attr(feature = "port", lateframe_rtic::record(monotonic = crate::monotonic::Mono))]
#[rtic::app(device = crate, peripherals = false, dispatchers = [Dispatcher])]
mod app {
    use core::task::Poll;

    use crate::{black_box, measured};

    #[shared]
    struct Shared {}

    #[local]
    struct Local {}

    #[init]
    fn init(_: init::Context) -> (Shared, Local) {
        measured::start();
        (Shared {}, Local {})
    }

    #[idle]
    fn idle(_: idle::Context) -> ! {
        loop {
            cortex_m::asm::wfi();
        }
    }

    #[task(binds = Sensor, priority = 2)]
    fn sensor(_: sensor::Context) {
        _ = camera::spawn();
    }

    #[task(priority = 1)]
    async fn camera(_: camera::Context) {
        core::future::poll_fn(|context| {
            measured::frame();
            black_box(context.waker()).wake_by_ref();
            Poll::<()>::Pending
        })
        .await;
    }
}
