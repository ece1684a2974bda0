//! Records a poll as a switch to its task and back.

use core::cell::Cell;

use critical_section::{CriticalSection, Mutex};
use lateframe_core::firmware::{self, Interrupt, Name, TaskEvent};

use crate::Exception;

/// The reader knows the idle track by this name.
static IDLE: Name = Name::new("idle");
static RUNNING: Mutex<Cell<Running>> =
    Mutex::new(Cell::new(Running { task: None, exception: Exception::NONE }));

/// The innermost poll, and the handler that it runs in.
#[derive(Clone, Copy, Debug)]
struct Running {
    task: Option<&'static Name<'static>>,
    exception: Exception,
}

/// A poll that has begun.
#[derive(Debug)]
#[must_use = "the task keeps the core until `end` is called"]
pub struct Poll {
    displaced: Running,
    above_interrupts: Interrupt,
}

impl Poll {
    /// Gives the core to `task`.
    #[inline]
    pub fn begin(cs: CriticalSection, task: &'static Name) -> Self {
        let running = Running { task: Some(task), exception: Exception::active() };
        let displaced = RUNNING.borrow(cs).replace(running);
        let above_interrupts = firmware::above_interrupts();
        firmware::switch_task(task);
        if displaced.task.is_some() {
            firmware::task_event(TaskEvent::Outranks, None);
        }
        Self { displaced, above_interrupts }
    }

    /// Gives the core back to what had it.
    #[inline]
    pub fn end(self, cs: CriticalSection) {
        RUNNING.borrow(cs).set(self.displaced);
        firmware::task_event(TaskEvent::Waits, None);
        firmware::switch_task(self.displaced.task.unwrap_or(&IDLE));
        drop(self.above_interrupts);
    }
}

/// Whether no task is being polled.
#[inline]
pub fn is_idle(cs: CriticalSection) -> bool {
    RUNNING.borrow(cs).get().task.is_none()
}

/// Whether the caller is the running task or an interrupt. Each port knows its timer's wakes itself.
#[inline]
pub fn cause_of_wake(cs: CriticalSection) -> TaskEvent {
    if RUNNING.borrow(cs).get().exception == Exception::active() {
        TaskEvent::ReadyByTask
    } else {
        TaskEvent::ReadyByInterrupt
    }
}

/// Says which task has the core, as a recording that has just started needs to know.
pub extern "C" fn announce() {
    critical_section::with(|cs| {
        firmware::switch_task(RUNNING.borrow(cs).get().task.unwrap_or(&IDLE));
    });
}
