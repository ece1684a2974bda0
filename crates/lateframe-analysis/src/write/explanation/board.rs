//! The reason for a delay on a board, in a sentence or two.

use super::labels::{short, times};
use crate::answer::{BoardView, ReasonView};
use crate::model::Reason;
use crate::model::units::duration;

/// The core was idle "meanwhile" if it was for all but this part of a wait.
const BUSY_PART: u64 = 10;

pub(super) fn sentences(reason: &ReasonView, board: &BoardView) -> String {
    let (time, other) = (duration(reason.ns), board.other.as_ref());
    let who = match (other.map(|it| short(it.thread)), board.interrupt) {
        (Some(name), true) => format!("the interrupt {name}"),
        (Some(name), false) => format!("the task {name}"),
        (None, true) => "an interrupt".into(),
        (None, false) => "another task".into(),
    };
    let span = other.and_then(|it| it.span).map(|it| format!(", in the span {}", short(it)));
    let (span, on) =
        (span.unwrap_or_default(), board.call.map(|it| format!(" ({it})")).unwrap_or_default());
    let idle = match board.idle_ns {
        Some(ns) if ns >= reason.ns - reason.ns / BUSY_PART => ", and the core was idle".into(),
        Some(ns) if ns > reason.ns / BUSY_PART => {
            format!(", and the core was idle for {} of that", duration(ns))
        }
        Some(_) => match board.running {
            Some(task) => format!(", while {} had the core", short(task)),
            None => ", while other tasks had the core".into(),
        },
        None => String::new(),
    };
    let task = if board.through.is_some() { "that task" } else { "the task" };
    let first = match (reason.kind, board.call) {
        (Reason::Sleep, None | Some("delay")) => format!("For {time} {task} slept{idle}."),
        (Reason::Sleep, _) => format!("For {time} {task} waited{on} until it timed out{idle}."),
        (Reason::Device, _) => format!("For {time} {task} waited{on} for {who}{idle}."),
        (Reason::Lock, Some("mutex")) => {
            format!("For {time} {task} waited for a mutex that {who} held{span}.")
        }
        (Reason::Lock, Some("critical section")) => {
            format!(
                "For {time} {task} was ready, but {who} held a lock, or had the scheduler or interrupts locked out{span}."
            )
        }
        (Reason::Lock, _) => format!("For {time} {task} waited{on} for {who}{span}."),
        _ => match board.count {
            Some(count @ 2..) => {
                format!("For {time} {who} had the core{span}, which it took {}.", times(count))
            }
            Some(_) => format!("For {time} {who} had the core{span}."),
            None => format!("For {time} {task} waited{on}{idle}."),
        },
    };
    let inversion = board
        .inversion
        .then(|| "That task has a lower priority, so this is a priority inversion.".into());
    let through = board.through.map(|it| format!("It depended on the task {}.", short(it)));
    let waited = board.holder_waited.as_ref().map(|it| {
        let on = it.call.map(|call| format!(" ({call})")).unwrap_or_default();
        format!("For {} of the wait, that task was itself waiting{on}.", duration(it.ns))
    });
    let behind = board.holder_preempted.as_ref().map(|it| {
        format!(
            "For {} of the wait, {} had the core instead of that task.",
            duration(it.ns),
            short(it.by)
        )
    });
    through
        .into_iter()
        .chain([first])
        .chain(inversion)
        .chain(behind)
        .chain(waited)
        .collect::<Vec<_>>()
        .join(" ")
}
