//! Follows a board's notes, to know whose each event is and to build its [`Schedule`].

use lateframe_core::format::notes::TaskEvent;

use super::notes::Note;
use crate::model::Time;
use crate::model::schedule::{BoardName, BoardTask, Schedule, TaskState, Turn, Wait, Waker};

/// No processor nests more handlers than this, and no scheduler wakes more tasks at once.
const MOST: usize = 256;

#[derive(Default)]
pub(super) struct Scheduler {
    pub(super) schedule: Schedule,
    /// The board says when a task waits, so one that is switched out without that is still ready.
    has_waits: bool,
    pub(super) task: BoardName,
    /// Outermost first.
    handlers: Vec<BoardName>,
    /// The task before the last switch.
    displaced: BoardName,
    /// The running task has been made ready again since it got the core.
    is_woken: bool,
    /// Since when the running task has had the scheduler suspended, and whom it has made ready since.
    held: Option<(Time, Vec<BoardName>)>,
    last_note: Option<Note>,
    /// The last switch, or the last task to be made ready, whichever came later.
    last_start: Option<Note>,
    /// The last event that a subject may follow, with the task that was running.
    last_event: Option<(TaskEvent, BoardName)>,
}

impl Scheduler {
    pub(super) fn new(has_waits: bool) -> Self {
        Self { has_waits, ..Self::default() }
    }

    /// The task or handler that events are of.
    pub(super) fn running(&self) -> BoardName {
        self.handlers.last().copied().unwrap_or(self.task)
    }

    pub(super) fn track(&mut self, task: BoardName) -> &mut BoardTask {
        let new =
            || BoardTask { states: vec![(Time::MIN, TaskState::Unknown)], ..BoardTask::default() };
        self.schedule.tasks.entry(task).or_insert_with(new)
    }

    pub(super) fn state(&mut self, task: BoardName) -> &mut TaskState {
        let states = &mut self.track(task).states;
        let last = states.len() - 1;
        &mut states[last].1
    }

    fn set(&mut self, task: BoardName, state: TaskState, now: Time) {
        if *self.state(task) != state {
            self.track(task).states.push((now, state));
        }
    }

    /// Nothing is known from `last` up to `now`. Then `running` is as a chunk's header has it.
    pub(super) fn start_again(&mut self, running: u32, last: Time, now: Time) {
        let tasks: Vec<_> = self.schedule.tasks.keys().copied().collect();
        tasks.into_iter().for_each(|task| self.set(task, TaskState::Unknown, last));
        self.schedule.turns.push(Turn { start: last, task: None, count: 0 });
        let schedule = std::mem::take(&mut self.schedule);
        *self = Self { schedule, task: running as BoardName, ..Self::new(self.has_waits) };
        self.set(self.task, TaskState::Ready, now);
        self.enter((running >> 16) as BoardName, now);
        self.schedule.turns.push(Turn { start: now, task: Some(self.running()), count: 1 });
    }

    /// The running task has recorded something, so any wait that it announced is over.
    pub(super) fn work(&mut self, now: Time) {
        if self.has_waits && self.handlers.is_empty() {
            self.set(self.task, TaskState::Ready, now);
        }
    }

    /// Returns a task that has been deleted.
    pub(super) fn follow(&mut self, note: Note, now: Time) -> Option<BoardName> {
        let (before, depth, mut deleted) = (self.running(), self.handlers.len(), None);
        match note {
            Note::Switch(task) => self.switch(task, now),
            Note::Handler(handler) => self.enter(handler, now),
            Note::Resume(handler) if self.handlers.contains(&handler) => self.enter(handler, now),
            Note::Resume(task) => {
                self.enter(0, now);
                self.switch(task, now);
            }
            Note::Ready(task, event) => self.wake(task, event, now),
            Note::Event(TaskEvent::Outranks) => self.outrank(),
            Note::Event(TaskEvent::HoldsScheduler) => self.held = Some((now, Vec::new())),
            Note::Event(event) => {
                self.last_event = Some((event, self.task));
                let is_of_another = matches!(event, TaskEvent::Suspended | TaskEvent::Deleted);
                if !(is_of_another || event == TaskEvent::Waits && self.is_woken) {
                    let wait = Wait { event: Some(event), ..Wait::default() };
                    self.set(self.task, TaskState::Waiting(wait), now);
                }
            }
            Note::Subject(task) => match self.last_event.take() {
                Some((event @ (TaskEvent::Suspended | TaskEvent::Deleted), _)) => {
                    let wait = Wait { event: Some(event), ..Wait::default() };
                    self.set(task, TaskState::Waiting(wait), now);
                    deleted = Some(task).filter(|_| event == TaskEvent::Deleted);
                }
                Some((_, waiter)) => {
                    if let TaskState::Waiting(wait) = self.state(waiter) {
                        wait.holder = Some(task);
                    }
                }
                None => {}
            },
            Note::Repeats(_) | Note::Lapse | Note::Unknown => {}
        }
        if self.running() != before {
            let count = match self.last_note {
                _ if self.handlers.len() < depth => 0,
                Some(Note::Repeats(count)) => count,
                _ => 1,
            };
            self.schedule.turns.push(Turn { start: now, task: Some(self.running()), count });
        }
        self.last_note = Some(note);
        deleted
    }

    fn switch(&mut self, task: BoardName, now: Time) {
        let held = self.held.take().filter(|it| it.1.contains(&task));
        let holder = TaskState::ReadyAbove(self.task);
        if let Some((since, _)) = held
            && let [.., (from, TaskState::Waiting(wait)), ready] = &mut self.track(task).states[..]
        {
            // What ended the wait is not known, but the task would have run by now.
            (wait.waker, *ready) = (None, (since.max(*from), holder));
        }
        if !self.has_waits && task != self.task {
            self.set(self.task, TaskState::Unknown, now);
        }
        (self.displaced, self.task, self.is_woken) = (self.task, task, false);
        self.last_start = Some(Note::Switch(task));
        self.set(task, TaskState::Ready, now);
    }

    fn enter(&mut self, handler: BoardName, now: Time) {
        let place = self.handlers.iter().position(|&it| it == handler);
        if handler == 0 || place.is_some() {
            for left in self.handlers.split_off(place.map_or(0, |at| at + 1)) {
                self.set(left, TaskState::Unknown, now);
            }
        } else {
            self.handlers.truncate(MOST);
            self.handlers.push(handler);
            self.track(handler).is_handler = true;
            self.set(handler, TaskState::Ready, now);
        }
    }

    fn wake(&mut self, task: BoardName, event: TaskEvent, now: Time) {
        let waker = match (event, self.handlers.last()) {
            (TaskEvent::ReadyByTimer, _) => Waker::Timer,
            (TaskEvent::ReadyByTask, None) => Waker::Task(self.task),
            (_, handler) => Waker::Interrupt(handler.copied()),
        };
        self.is_woken |= task == self.task;
        if let Some((_, woken)) = self.held.as_mut().filter(|it| it.1.len() < MOST) {
            woken.extend(matches!(waker, Waker::Task(_)).then_some(task));
        }
        self.last_start = Some(Note::Ready(task, event));
        let state = self.state(task);
        match *state {
            TaskState::Ready | TaskState::ReadyAbove(_) => return,
            TaskState::Unknown => {
                *state = TaskState::Waiting(Wait { waker: Some(waker), ..Wait::default() })
            }
            TaskState::Waiting(wait) => {
                *state = TaskState::Waiting(Wait { waker: Some(waker), ..wait })
            }
        }
        self.set(task, TaskState::Ready, now);
    }

    fn outrank(&mut self) {
        let (task, lower, is_running) = match self.last_start.take() {
            Some(Note::Switch(task)) => (task, self.displaced, true),
            Some(Note::Ready(task, _)) => (task, self.task, false),
            _ => return,
        };
        let since = self.schedule.turns.last().map_or(Time::MIN, |it| it.start);
        let states = &mut self.track(task).states;
        if let [.., (_, TaskState::Waiting(wait)), _] = &mut states[..] {
            wait.is_inversion |= wait.waker == Some(Waker::Task(lower));
        }
        if let Some(last) = states.last_mut().filter(|it| is_running && it.0 < since) {
            last.1 = TaskState::ReadyAbove(lower);
            states.push((since, TaskState::Ready));
        }
    }
}
