//! Puts a loss of events into words, for a report and for a timeline.

use crate::model::units::{count, duration};
use crate::model::{LossKind, LossRow};

/// The name of its slice on a timeline.
pub(super) fn label(loss: &LossRow) -> String {
    let what = match loss.events {
        Some(events) => format!("{} {}", count(events, "event"), loss.kind.word()),
        None => "events cut off".into(),
    };
    match (loss.from_ns, loss.to_ns) {
        (None, None) => format!("{what}, at an unknown time"),
        (Some(_), None) => format!("{what}, from here on"),
        _ => what,
    }
}

pub(super) fn track(loss: &LossRow) -> String {
    match (&loss.track, loss.pid, &loss.domain) {
        (Some(track), Some(pid), _) => format!("{track} (pid {pid})"),
        (Some(track), None, Some(domain)) => format!("{track} on {domain}"),
        (Some(track), None, None) => track.clone(),
        (None, ..) if loss.kind == LossKind::Dropped => "no known track".into(),
        (None, ..) => "any track".into(),
    }
}

pub(super) fn period(loss: &LossRow) -> String {
    match (loss.from_ns.map(duration), loss.to_ns.map(duration)) {
        (Some(from), Some(to)) => format!("{from} to {to}"),
        (Some(from), None) => format!("from {from} on"),
        (None, Some(to)) => format!("until {to}"),
        (None, None) => "at an unknown time".into(),
    }
}
