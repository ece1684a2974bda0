//! The reasons that need no stacks, in an imported trace.

use lateframe_analysis::Selection;
use serde_json::{Value, json};

use crate::{deadline, explain, span};

/// Of 100 frames, 5 are slow. `make` gives a frame's events from its stage, its id and whether it is slow.
fn reasons(pause_micros: f64, make: impl Fn(Value, u64, bool) -> Vec<Value>) -> Vec<Value> {
    let events = (0..100).flat_map(|id| {
        let (is_slow, pauses) = (id % 20 == 10, (id + 10) / 20);
        let start = 40_000.0 * id as f64 + pause_micros * pauses as f64;
        make(
            span("track", 0, start, if is_slow { 30_000.0 } else { 2000.0 }, Some(("cam", id))),
            id,
            is_slow,
        )
    });
    let (found, _) = explain(&events.collect::<Vec<_>>(), &deadline(10_000), &Selection::all());
    let late = found["late_frames"].as_array().unwrap().iter().filter(|it| it["run"] == "cam");
    late.map(|it| it["cause"]["reason"].clone()).collect()
}

fn fields<const N: usize>(reasons: &[Value], keys: [&str; N]) -> Vec<Value> {
    reasons.iter().map(|it| keys.iter().map(|&key| it[key].clone()).collect()).collect()
}

#[test]
fn an_argument_that_is_large_in_the_slow_frames_is_their_input() {
    let found = reasons(0.0, |mut stage, _, is_slow| {
        stage["args"]["boxes"] = json!(if is_slow { 1000 } else { 25 });
        vec![stage]
    });
    assert_eq!(
        fields(&found, ["kind", "name", "value", "typical"]),
        vec![json!(["input", "boxes", 1000.0, 25.0]); 5]
    );
}

#[test]
fn one_that_counts_on_or_measures_the_delay_or_is_as_large_in_quick_frames_is_not() {
    let found = reasons(0.0, |mut stage, id, _| {
        stage["args"]["sequence"] = json!(id);
        stage["args"]["queueLatencyMs"] = stage["dur"].clone();
        stage["args"]["boxes"] = json!(if id % 2 == 0 { 1000 } else { 25 });
        vec![stage]
    });
    assert_eq!(fields(&found, ["kind"]), vec![json!(["unknown"]); 5]);
}

#[test]
fn a_value_that_counts_on_is_the_input_of_steady_growth_and_not_of_a_step() {
    let kinds = |micros: fn(u64) -> u64| {
        let found = reasons(0.0, |mut stage, id, _| {
            (stage["dur"], stage["args"]["step"]) = (json!(micros(id)), json!(id));
            vec![stage]
        });
        found.iter().filter(|it| it["kind"] == "input").count()
    };
    assert_eq!(kinds(|id| if id < 30 { 2000 } else { 30_000 }), 0);
    assert!(kinds(|id| 1000 + 250 * id) > 50);
}

#[test]
fn another_profilers_span_for_a_collection_is_one() {
    let found = reasons(0.0, |stage, _, is_slow| {
        let start = stage["ts"].as_f64().unwrap() + 100.0;
        [stage]
            .into_iter()
            .chain(is_slow.then(|| span("Python GC", 0, start, 28_000.0, None)))
            .collect()
    });
    assert_eq!(fields(&found, ["kind"]), vec![json!(["gc"]); 5]);
}

#[test]
fn a_stage_that_is_slow_after_each_long_pause_was_idle() {
    let found = reasons(300_000.0, |stage, _, _| vec![stage]);
    assert_eq!(fields(&found, ["kind", "idle_ns"]), vec![json!(["idle", 338_000_000]); 5]);
}

#[test]
fn a_frame_of_another_run_in_the_slow_batches_alone_is_named() {
    let shared = |always: bool| {
        reasons(0.0, |stage, _, is_slow| {
            let mut mate = stage.clone();
            mate["args"]["run"] = json!("prompts");
            [stage].into_iter().chain((is_slow || always).then_some(mate)).collect()
        })
    };
    let expected =
        [10, 30, 50, 70, 90].map(|id| json!(["batch_mate", {"run": "prompts", "id": id}]));
    assert_eq!(fields(&shared(false), ["kind", "batch_mate"]), expected);
    assert_eq!(fields(&shared(true), ["kind", "batch_mate"]), vec![json!(["unknown", null]); 5]);
}
