//! Wraps a software task's future and its waker, to record each poll and what caused it.

use core::cell::Cell;
use core::mem::ManuallyDrop;
use core::pin::Pin;
use core::ptr;
use core::task::{self, Context, RawWaker, RawWakerVTable, Waker};

use critical_section::Mutex;
use lateframe_async::Poll;
use lateframe_core::firmware::{self, Name, TaskEvent};

use crate::monotonic;

/// The data of each such waker is a `&'static SoftwareTask`.
static WAKER: RawWakerVTable =
    RawWakerVTable::new(|task| RawWaker::new(task, &WAKER), wake, wake, |_| {});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// It has not been spawned, or has finished, so RTIC passes over a wake.
    Absent,
    Waiting,
    /// It is owed a poll, even if it is in one now.
    Ready,
}

/// What lasts from one spawn of a task to the next.
pub struct SoftwareTask {
    name: Name<'static>,
    state: Mutex<Cell<State>>,
    /// RTIC's own, which is the same at each poll of a task.
    waker: Mutex<Cell<Option<ManuallyDrop<Waker>>>>,
}

struct OpenPoll {
    ended_sleep: bool,
    poll: Poll,
}

impl SoftwareTask {
    /// Each task has one, in a static.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name: Name::new(name),
            state: Mutex::new(Cell::new(State::Absent)),
            waker: Mutex::new(Cell::new(None)),
        }
    }

    /// RTIC calls a task's function only in a spawn that succeeds, so the task is now ready.
    #[inline]
    pub fn spawned<F: Future>(&'static self, future: F) -> Recorded<F> {
        self.make_ready(State::Absent);
        Recorded { task: self, future }
    }

    #[inline(never)]
    fn make_ready(&self, from: State) {
        critical_section::with(|cs| {
            if self.state.borrow(cs).get() != from {
                return;
            }
            self.state.borrow(cs).set(State::Ready);
            let cause = match lateframe_async::cause_of_wake(cs) {
                TaskEvent::ReadyByInterrupt if monotonic::is_interrupting(cs) => {
                    TaskEvent::ReadyByTimer
                }
                cause => cause,
            };
            firmware::task_event(cause, Some(&self.name));
        });
    }

    #[inline(never)]
    fn begin_poll(&'static self, own_waker: &Waker) -> OpenPoll {
        critical_section::with(|cs| {
            // RTIC's waker owns nothing, so the one before needs no drop.
            self.waker.borrow(cs).set(Some(ManuallyDrop::new(own_waker.clone())));
            self.state.borrow(cs).set(State::Waiting);
            OpenPoll { ended_sleep: monotonic::end_sleep(cs), poll: Poll::begin(cs, &self.name) }
        })
    }

    #[inline(never)]
    fn end_poll(&self, open: OpenPoll, has_finished: bool) {
        critical_section::with(|cs| {
            // A wake during the last poll brings no other.
            if has_finished && self.state.borrow(cs).replace(State::Absent) == State::Ready {
                firmware::task_event(TaskEvent::Suspended, Some(&self.name));
            }
            open.poll.end(cs);
        });
        if open.ended_sleep {
            monotonic::may_sleep();
        }
    }
}

/// # Safety
/// `task` is a `&'static SoftwareTask`.
unsafe fn wake(task: *const ()) {
    // SAFETY: the caller's promise.
    let task = unsafe { &*task.cast::<SoftwareTask>() };
    // In one step, so that no poll comes between the record of a wake and the wake.
    critical_section::with(|cs| {
        task.make_ready(State::Waiting);
        let waker = task.waker.borrow(cs);
        waker.set(waker.take().inspect(|waker| waker.wake_by_ref()));
    });
}

/// A task's future, whose polls are recorded.
pub struct Recorded<F> {
    task: &'static SoftwareTask,
    future: F,
}

impl<F: Future> Future for Recorded<F> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context) -> task::Poll<()> {
        let task = self.task;
        // SAFETY: nothing moves the future out of this type.
        let future = unsafe { self.map_unchecked_mut(|it| &mut it.future) };
        // SAFETY: the table's functions take the data for the static task that it is.
        let waker = ManuallyDrop::new(unsafe { Waker::new(ptr::from_ref(task).cast(), &WAKER) });
        let open = task.begin_poll(context.waker());
        let outcome = future.poll(&mut Context::from_waker(&waker)).map(drop);
        task.end_poll(open, outcome.is_ready());
        outcome
    }
}
