//! Decodes what a board recorded of its scheduler, in either layout.

use lateframe_core::format::Record;
use lateframe_core::format::board::Header;
use lateframe_core::format::notes::{
    CODE, HANDLER, LAPSE, NAMES, READY, SUBJECT, SWITCH, TaskEvent,
};

use crate::model::schedule::BoardName;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Note {
    Switch(BoardName),
    /// The innermost handler from now on, or 0 for none.
    Handler(BoardName),
    /// In the first layout: back to this handler if it was interrupted, and else to this task.
    Resume(BoardName),
    Ready(BoardName, TaskEvent),
    Event(TaskEvent),
    /// The task that the last event is about.
    Subject(BoardName),
    Repeats(u32),
    Lapse,
    /// From a newer release.
    Unknown,
}

impl Note {
    pub(super) fn of(record: &Record, header: &Header) -> Option<Self> {
        Some(match *record {
            Record::Switch { task, is_interrupt: true } => Self::Handler(task.0 as BoardName),
            Record::Switch { task, .. } => Self::Resume(task.0 as BoardName),
            Record::Repeats { count } => Self::Repeats(count),
            Record::Begin { name } if name.0 >= NAMES && !header.is_first_layout() => {
                let task = (name.0 % NAMES) as BoardName;
                match name.0 {
                    SWITCH..HANDLER => Self::Switch(task),
                    HANDLER..READY => Self::Handler(task),
                    READY..SUBJECT => {
                        Self::Ready(task, TaskEvent::from_code((name.0 - READY) / NAMES)?)
                    }
                    SUBJECT..CODE => Self::Subject(task),
                    LAPSE => Self::Lapse,
                    code => TaskEvent::from_code(code - CODE).map_or(Self::Unknown, Self::Event),
                }
            }
            _ => return None,
        })
    }
}
