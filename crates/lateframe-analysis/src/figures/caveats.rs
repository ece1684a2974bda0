//! The reason for each figure that is absent, and for each frame that is left out.

use super::document::{Figures, NO_DEADLINE, NO_THROUGHPUT};
use super::latency::FrameFaults;
use crate::model::units::{duration, printable, shortened, tally_warnings};

/// What to add to a sentence that says that the trace has no frames.
pub(crate) fn frame_advice(figures: &Figures) -> String {
    let quoted = |name: &String| format!("'{}'", shortened(&printable(name), 60));
    let names: Vec<_> = figures.frame_candidates.iter().take(3).map(quoted).collect();
    match names.is_empty() {
        true => String::new(),
        false => format!("; --frame NAME takes spans as frames, such as {}", names.join(" or ")),
    }
}

pub(crate) fn frame_warnings(figures: &Figures, faults: &FrameFaults) -> Vec<String> {
    let frames = &figures.frames;
    let mut unfinished = "begun and never finished or dropped".to_owned();
    if let Some(id) = faults.first_unfinished {
        unfinished += &format!(", from frame {id}");
    }
    if figures.health.lost_events > figures.health.overwritten_events {
        unfinished += "; the ends may be among the lost events";
    }
    if let Some(ns) = frames.times.oldest_open_ns.filter(|_| frames.late_unfinished == 0) {
        unfinished += &format!("; the oldest was still open after {}", duration(ns));
    }
    let partly = match figures.health.discarded_events {
        0 => "left out, being only partly in the trace",
        _ => {
            "left out of the latency, which may be far too low: there was no room to follow so many at once"
        }
    };
    let mut warnings: Vec<_> = tally_warnings([
        (frames.unfinished, "frame", unfinished.as_str()),
        (
            frames.times.unfollowed,
            "unfinished frame",
            "not judged, and perhaps late: there was no room to follow so many at once",
        ),
        (frames.unmeasured.saturating_sub(faults.backward), "frame", partly),
        (
            faults.backward,
            "frame",
            "left out, for ending before beginning or for a sensor time that cannot be; give sensor times on CLOCK_MONOTONIC, in nanoseconds",
        ),
        (
            figures.milestones.iter().map(|it| it.after_end).fold(0, u64::saturating_add),
            "milestone",
            "left out, for coming after the frame's end",
        ),
        (
            faults.repeats,
            "frame",
            "begun with an id that its run had used; start a new run when ids begin again",
        ),
    ])
    .collect();
    warnings.extend(match frames.measured() {
        0 if figures.health.events == 0 => Some("the trace has no events".into()),
        0 if figures.runs.is_empty() && !figures.tags.is_empty() => None,
        0 if figures.runs.is_empty() && figures.spans.is_empty() => {
            Some("the trace has no spans, and no frames".into())
        }
        0 if figures.runs.is_empty() => {
            Some(format!("no latency, since the trace has no frames{}", frame_advice(figures)))
        }
        0 if frames.sampled.count > 0 => {
            Some("no latency, since every finished frame is sampled or warm-up".into())
        }
        0 if frames.warmup.count > 0 => {
            Some("no latency, since every finished frame is warm-up".into())
        }
        0 => Some(match figures.when() {
            Some(when) => format!("no latency, since no frame finished {when}"),
            None => "no latency, since no frame both began and finished".into(),
        }),
        _ if frames.throughput_hz.is_none() => Some(NO_THROUGHPUT.into()),
        _ => None,
    });
    if faults.late_is_estimated {
        warnings.push("the deadline is not the recording's own, so discarded frames within 0.4% of it may be miscounted".into());
    }
    if figures.runs.iter().any(|run| run.frames.late.is_none()) {
        warnings.push(NO_DEADLINE.into());
    }
    warnings
}
