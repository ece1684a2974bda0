//! A core's slow clock in a sentence.

use crate::model::units::{amount, duration};
use crate::model::{Reason, SlowedBy};
use crate::reason::SlowClock;

/// `kind` and `ns` are those of the reason that has the clock.
pub(super) fn sentence(clock: &SlowClock, kind: Reason, ns: u64) -> String {
    let [own, usual] = [clock.hz, clock.typical_hz].map(|hz| hz.map(|hz| amount(hz as f64, "Hz")));
    let heat = clock.celsius.map(|it| format!(", at {}", amount(it, "°C"))).unwrap_or_default();
    let why = match clock.slowed_by {
        SlowedBy::Unknown => "nothing was seen to hold it down".into(),
        by => format!("{} held it down", by.subject()),
    };
    let rate = match (own, usual) {
        (Some(own), Some(usual)) if own == usual => format!("ran at {own}, as in on-time frames"),
        (Some(own), Some(usual)) => format!("ran at {own} instead of {usual}"),
        (Some(own), None) => format!("ran at {own}"),
        (None, _) => {
            let by = clock.slowed_by.subject();
            return format!("The processor met {by}{heat}; its true clock could not be read.");
        }
    };
    match kind {
        Reason::Throttled => format!("Its core {rate}, which cost {}: {why}{heat}.", duration(ns)),
        _ => format!(
            "Its core {rate}, and met {}{heat}, but that is not shown to be the reason.",
            clock.slowed_by.subject()
        ),
    }
}
