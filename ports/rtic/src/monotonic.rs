//! The application's monotonic: the clock for time asleep, and the interrupt that ends a delay.

use core::cell::Cell;

use critical_section::{CriticalSection, Mutex};
use lateframe_async::{Exception, Sleep, SleepClock};
use rtic_time::fugit::Duration;
use rtic_time::monotonic::TimerQueueBasedMonotonic;
use rtic_time::timer_queue::TimerQueueBackend;

static FOLLOWED: Mutex<Cell<Option<&Monotonic>>> = Mutex::new(Cell::new(None));
/// The monotonic's interrupt, once that is known.
static INTERRUPT: Mutex<Cell<Exception>> = Mutex::new(Cell::new(Exception::NONE));
static SLEEP: Sleep = Sleep::awake();

/// What the port needs of a monotonic.
#[derive(Debug)]
pub struct Monotonic {
    clock: SleepClock,
    pend_interrupt: fn(),
}

/// A monotonic's type of duration.
pub trait Rate {
    /// Ticks in a second.
    const HERTZ: u32;
}

impl<T, const NOM: u64, const DENOM: u64> Rate for Duration<T, NOM, DENOM> {
    const HERTZ: u32 = {
        let hertz = DENOM / NOM;
        assert!(
            hertz * NOM == DENOM && hertz >> 32 == 0,
            "lateframe needs a monotonic whose rate is a whole number of hertz below 2^32"
        );
        hertz as u32
    };
}

impl Monotonic {
    /// Describes `M`, as each of rtic-monotonics' macros defines one.
    pub const fn of<M>() -> Self
    where
        M: TimerQueueBasedMonotonic<Duration: Rate, Backend: TimerQueueBackend<Ticks: Into<u64>>>,
    {
        let bits = 8 * size_of::<<M::Backend as TimerQueueBackend>::Ticks>();
        let clock = SleepClock {
            now: || M::Backend::now().into(),
            mask: u64::MAX >> (64 - bits),
            hertz: M::Duration::HERTZ,
        };
        Self { clock, pend_interrupt: M::Backend::pend_interrupt }
    }
}

/// Is called in `init`. The monotonic is first read when that has returned.
#[inline]
pub fn follow(monotonic: &'static Monotonic) {
    critical_section::with(|cs| FOLLOWED.borrow(cs).set(Some(monotonic)));
}

/// Says that the core goes back to `idle`, where it may sleep.
#[inline(never)]
pub fn may_sleep() {
    critical_section::with(|cs| {
        if let Some(monotonic) = FOLLOWED.borrow(cs).get() {
            SLEEP.begin(cs, &monotonic.clock);
        }
    });
}

/// Returns whether the caller has taken the core from `idle`, and so owes a [`may_sleep`].
#[inline(never)]
pub(crate) fn end_sleep(cs: CriticalSection) -> bool {
    FOLLOWED.borrow(cs).get().is_some_and(|monotonic| SLEEP.end(cs, &monotonic.clock))
}

/// Whether the running handler is the monotonic's, which is taken to be SysTick if none was named.
///
/// No monotonic says which interrupt it has, but each can raise it, as it does for any new delay.
/// So until that is known, this raises it and sees whether the running one has become pending.
pub(crate) fn is_interrupting(cs: CriticalSection) -> bool {
    let (active, known) = (Exception::active(), INTERRUPT.borrow(cs));
    let Some(monotonic) = FOLLOWED.borrow(cs).get() else { return active == Exception::SYSTICK };
    if known.get() == Exception::NONE && !active.is_pending() {
        (monotonic.pend_interrupt)();
        if active.is_pending() {
            known.set(active);
        }
    }
    known.get() == active
}
