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

/// Frames that each run one stage, from when they begin, the thread, its start and its length.
fn one_stage(frames: impl Iterator<Item = (f64, usize, f64, f64)>) -> Trace {
    let events = frames.zip(0..).flat_map(|((begin, thread, start, length), id)| {
        [capture(begin, ("api", id)), span("infer", thread, start, length, Some(("api", id)))]
    });
    open(&events.collect::<Vec<_>>(), &deadline(50_000))
}

#[test]
fn workers_that_each_had_a_queue_get_one_between_them() {
    // Each thread takes every other frame, and the first has all the slow ones.
    let trace = one_stage((0..100).map(|id| {
        let begin = id as f64 * 1e4;
        if id % 2 == 0 { (begin, 0, begin * 1.5, 3e4) } else { (begin, 1, begin, 1e3) }
    }));
    let found = predict(&trace, Changes::new().workers("infer", 2));
    assert_eq!(
        json!([found["stages"][0]["before"]["workers"], found["after"]["late"]]),
        json!([2, 0])
    );
}

#[test]
fn what_the_recording_does_not_show_of_a_queue_is_warned_of() {
    let warnings =
        |trace: &Trace, rate| predict(trace, Changes::new().rate(rate))["warnings"].to_string();
    let quiet = one_stage((0..100).map(|id| (id as f64 * 1e4, id % 4, id as f64 * 1e4, 25e3)));
    assert_eq!(warnings(&quiet, 1.2), "[]");
    assert!(warnings(&quiet, 2.0).contains("may have more than the 4 that the recording shows"));

    let newest_first = one_stage((0..99).map(|id| {
        let begin = (id / 3) as f64 * 1e5;
        (begin + (id % 3) as f64, 0, begin + [0.0, 2e4, 1e4][id % 3], 1e4)
    }));
    assert!(warnings(&newest_first, 1.2).contains("does not serve frames in the order"));

    // Three come together, and each waits inside its span for a lock that the one before holds.
    let locked = one_stage((0..150).map(|id| {
        let begin = (id / 3) as f64 * 1e5 + (id % 3) as f64;
        (begin, id % 3, begin, (id % 3 + 1) as f64 * 1e4)
    }));
    assert!(warnings(&locked, 1.2).contains("they may wait inside it"));
}

#[test]
fn a_span_inside_work_of_no_frame_is_scaled_and_one_that_no_frame_met_is_warned_of() {
    let events = (0..50).flat_map(|id| {
        let (begin, tag) = (id as f64 * 1e5, ("cam", id));
        let others = [span("upload", 0, begin - 1e3, 11e3, None), span("zip", 0, begin, 8e3, None)];
        [capture(begin, tag), span("infer", 0, begin + 1e4, 5e3, Some(tag))]
            .into_iter()
            .chain(others)
    });
    let events = events.chain([span("load", 0, -1e6, 1e3, None)]);
    let trace = open(&events.collect::<Vec<_>>(), &deadline(50_000));
    assert_eq!(figures(&predict(&trace, Changes::new().scale("zip", 0.5))["after"])[0], 11_000);
    let warnings = predict(&trace, Changes::new().scale("load", 0.5))["warnings"].to_string();
    assert!(warnings.contains("no frame ran load or waited for it"), "{warnings}");
}
