//! `predict` on pipelines whose answer can be worked out on paper, and on questions that it must refuse.

use lateframe_analysis::{AnswerFormat, Changes, Trace};
use serde_json::{Value, json};

use crate::{capture, deadline, open, span};

/// A frame comes every 10 ms. `infer` takes 12, of which `conv` is 8, so each waits 2 longer than the last.
fn overloaded() -> Trace {
    let events = (0..101).flat_map(|id| {
        let (start, tag) = (id as f64 * 12_000.0, ("cam", id));
        let conv = span("conv", 0, start + 1000.0, 8000.0, Some(tag));
        [capture(id as f64 * 10_000.0, tag), span("infer", 0, start, 12_000.0, Some(tag)), conv]
    });
    open(&events.collect::<Vec<_>>(), &deadline(33_000))
}

fn predict(trace: &Trace, changes: Changes) -> Value {
    let mut json = Vec::new();
    trace.predict(&changes).unwrap().write(AnswerFormat::Json, &mut json).unwrap();
    serde_json::from_slice(&json).unwrap()
}

/// The median in microseconds, the late count and the frames a second.
fn figures(frames: &Value) -> [u64; 3] {
    let hz = frames["throughput_hz"].as_f64().unwrap().round() as u64;
    [frames["latency"]["p50_ns"].as_u64().unwrap() / 1000, frames["late"].as_u64().unwrap(), hz]
}

#[test]
fn a_faster_layer_a_second_worker_or_a_lower_rate_ends_a_backlog() {
    let after = |changes| figures(&predict(&overloaded(), changes)["after"]);
    assert_eq!(figures(&predict(&overloaded(), Changes::new())["before"]), [112_000, 90, 83]);
    assert_eq!(after(Changes::new()), [112_000, 90, 83]);
    assert_eq!(after(Changes::new().scale("conv", 0.5)), [8000, 0, 100]);
    assert_eq!(after(Changes::new().scale("conv", 0.5).scale("infer", 0.5)), [4000, 0, 100]);
    assert_eq!(after(Changes::new().workers("infer", 2)), [12_000, 0, 100]);
    assert_eq!(after(Changes::new().rate(0.5)), [12_000, 0, 50]);
}

#[test]
fn a_queue_that_would_still_grow_is_warned_of() {
    let found = predict(&overloaded(), Changes::new().scale("conv", 0.9));
    assert!(
        found["warnings"].to_string().contains("infer would be busy 100.0% of the time"),
        "{found:#}"
    );
    assert_eq!(predict(&overloaded(), Changes::new().rate(0.5))["warnings"], json!([]));
}

#[test]
fn a_loop_that_waits_for_each_frame_gets_faster_with_its_stage_and_has_no_other_rate() {
    let mut begin = 0.0;
    let events = (0..50).map(|id| {
        let length = [9000.0, 11_000.0][id as usize % 2];
        begin += length;
        span("infer", 0, begin - length, length, Some(("cam", id)))
    });
    let trace = open(&events.collect::<Vec<_>>(), &deadline(10_000));
    assert_eq!(
        figures(&predict(&trace, Changes::new().scale("infer", 0.5))["after"]),
        [5000, 0, 200]
    );
    let warnings = predict(&trace, Changes::new().rate(2.0))["warnings"].to_string();
    assert!(warnings.contains("cannot show another rate"), "{warnings}");
}

#[test]
fn a_question_that_makes_no_sense_is_refused_with_what_would_do() {
    let refusal = |changes| overloaded().predict(&changes).unwrap_err().to_string();
    for (changes, words) in [
        (
            Changes::new().scale("cnov", 0.5),
            "no span named \"cnov\"; the nearest that it has: \"conv\"",
        ),
        (Changes::new().workers("conv", 2), "no stage named \"conv\""),
        (Changes::new().workers("infer", 0), "cannot have 0 workers"),
        (Changes::new().scale("infer", -1.0), "cannot be scaled by -1"),
        (Changes::new().scale("infer", f64::NAN), "cannot be scaled by NaN"),
        (Changes::new().rate(0.0), "the rate cannot be 0x"),
    ] {
        let message = refusal(changes);
        assert!(message.contains(words), "{message}");
    }
}
