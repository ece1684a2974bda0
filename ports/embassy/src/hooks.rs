//! The functions that embassy-executor calls with its feature `trace`.
//!
//! Each has the name and the signature that the executor declares, so exporting it is sound.

use core::cell::Cell;
use core::mem::MaybeUninit;

use critical_section::Mutex;
use lateframe_async::Poll;
use lateframe_core::firmware::{self, TaskEvent};

use crate::header::TaskId;
use crate::tracks;

/// How many executors may preempt one another. The polls of any more go unrecorded.
const MOST_NESTED: usize = 8;

static POLLS: Mutex<Polls> = Mutex::new(Polls {
    depth: Cell::new(0),
    open: [const { Cell::new(MaybeUninit::uninit()) }; MOST_NESTED],
});

/// The polls that have begun and not ended, outermost first.
struct Polls {
    depth: Cell<usize>,
    open: [Cell<MaybeUninit<Poll>>; MOST_NESTED],
}

// SAFETY: a `Poll` is not to leave its core, and the port is for executors on one core.
unsafe impl Send for Polls {}

#[cfg(feature = "time")]
mod time {
    use lateframe_async::{Sleep, SleepClock};

    pub(super) static SLEEP: Sleep = Sleep::awake();
    pub(super) static CLOCK: SleepClock = SleepClock {
        now: embassy_time_driver::now,
        mask: u64::MAX,
        hertz: {
            let hertz = embassy_time_driver::TICK_HZ;
            assert!(hertz >> 32 == 0, "embassy-time ticks too fast: turn the feature `time` off");
            hertz as u32
        },
    };
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe fn _embassy_trace_task_new(_executor: u32, task: u32) {
    firmware::on_start(lateframe_async::announce);
    // SAFETY: the executor passes a task's id.
    let task = unsafe { TaskId::new(task) };
    critical_section::with(|cs| tracks::add(cs, task));
}

/// The executor calls this only for a task that is not in its queue already. The time driver may be
/// the caller, so this must not read that driver's clock.
#[unsafe(no_mangle)]
#[inline(never)]
unsafe fn _embassy_trace_task_ready_begin(_executor: u32, task: u32) {
    // SAFETY: the executor passes a task's id.
    let task = unsafe { TaskId::new(task) };
    critical_section::with(|cs| {
        let track = tracks::of(cs, task);
        let is_timer = track.is_some_and(|it| it.had_timer.take()) && !task.has_timer(cs);
        let cause =
            if is_timer { TaskEvent::ReadyByTimer } else { lateframe_async::cause_of_wake(cs) };
        firmware::task_event(cause, Some(tracks::name(track)));
    });
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe fn _embassy_trace_task_exec_begin(_executor: u32, task: u32) {
    // SAFETY: the executor passes a task's id.
    let task = unsafe { TaskId::new(task) };
    critical_section::with(|cs| {
        let Polls { depth, open } = POLLS.borrow(cs);
        if let Some(place) = open.get(depth.replace(depth.get().wrapping_add(1))) {
            place.set(MaybeUninit::new(Poll::begin(cs, tracks::name(tracks::of(cs, task)))));
        }
    });
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe fn _embassy_trace_task_exec_end(_executor: u32, task: u32) {
    // SAFETY: the executor passes a task's id.
    let task = unsafe { TaskId::new(task) };
    critical_section::with(|cs| {
        if let Some(track) = tracks::of(cs, task) {
            track.had_timer.set(task.has_timer(cs));
        }
        let Polls { depth, open } = POLLS.borrow(cs);
        depth.set(depth.get().wrapping_sub(1));
        if let Some(place) = open.get(depth.get()) {
            // SAFETY: the poll that took the depth past this place filled it, and no other ends it.
            unsafe { place.as_ptr().read().assume_init() }.end(cs);
        }
    });
}

/// The end of the poll says that the task waits, and a wake that comes later gets a poll too.
#[unsafe(no_mangle)]
fn _embassy_trace_task_end(_executor: u32, _task: u32) {}

#[unsafe(no_mangle)]
#[inline(never)]
fn _embassy_trace_poll_start(_executor: u32) {
    #[cfg(feature = "time")]
    critical_section::with(|cs| time::SLEEP.end(cs, &time::CLOCK));
}

#[unsafe(no_mangle)]
#[inline(never)]
fn _embassy_trace_executor_idle(_executor: u32) {
    #[cfg(feature = "time")]
    critical_section::with(|cs| {
        if lateframe_async::is_idle(cs) {
            time::SLEEP.begin(cs, &time::CLOCK);
        }
    });
}
