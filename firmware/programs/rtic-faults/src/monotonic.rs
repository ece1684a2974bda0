//! A monotonic for the boards, made as those of rtic-monotonics are.

use cortex_m::peripheral::NVIC;
use faults::chip::{self, HERTZ, Interrupt};
use rtic_time::fugit;
use rtic_time::monotonic::TimerQueueBasedMonotonic;
use rtic_time::timer_queue::{TimerQueue, TimerQueueBackend};

pub(crate) type Duration = fugit::TimerDuration<u32, { HERTZ as u64 }>;

static QUEUE: TimerQueue<Mono> = TimerQueue::new();

pub(crate) struct Mono;

impl Mono {
    pub(crate) fn start() {
        QUEUE.initialize(Self);
        Interrupt::ALARM.enable(3);
    }
}

impl TimerQueueBasedMonotonic for Mono {
    type Backend = Self;
    type Instant = fugit::MonotonicTimerInstant<u32, { HERTZ as u64 }>;
    type Duration = Duration;
}

impl TimerQueueBackend for Mono {
    type Ticks = u32;

    fn now() -> u32 {
        chip::now()
    }

    fn set_compare(instant: u32) {
        chip::set_alarm(instant);
    }

    fn clear_compare_flag() {
        boards::alarm::cancel();
    }

    fn pend_interrupt() {
        NVIC::pend(Interrupt::ALARM);
    }

    fn timer_queue() -> &'static TimerQueue<Self> {
        &QUEUE
    }
}

#[unsafe(no_mangle)]
extern "C" fn ALARM() {
    // SAFETY: this is the monotonic's interrupt.
    unsafe { QUEUE.on_monotonic_interrupt() }
}
