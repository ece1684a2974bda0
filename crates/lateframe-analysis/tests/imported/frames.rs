//! Frames from tags and from names.

use lateframe_analysis::Options;
use serde_json::{Value, json};

use crate::{assert_warns, report, report_with, trace};

/// `RUN ID LATENCY` for each frame, slowest first, in microseconds.
pub(crate) fn frames(report: &Value) -> Vec<String> {
    let frames = report["worst_frames"].as_array().unwrap().iter();
    let row = |it: &Value| {
        format!(
            "{} {} {}",
            it["run"].as_str().unwrap(),
            it["id"],
            it["latency_ns"].as_u64().unwrap() / 1000
        )
    };
    frames.map(row).collect()
}

const TAGGED: &str = r#"
    i capture 0 "tid":1,"args":{"frame_id":7,"run":"left"}
    X infer 10 20 "tid":2,"args":{"frame_id":7,"run":"left"}
    X layer 12 5 "tid":2,"args":{"frame_id":"7","run":"left"}
    X untagged 18 5 "tid":2
    B infer 40 "tid":2
    E infer 45 "tid":2,"args":{"frame_id":7,"run":"right"}
    X model_run 50 900 "tid":2,"args":{"frame_id":-1}"#;

#[test]
fn events_that_share_tags_form_a_frame_from_first_to_last() {
    let found = report(trace(TAGGED));
    assert_eq!(frames(&found), ["left 7 30", "right 7 5"]);
    let stages = found["stages"].as_array().unwrap();
    let row = |it: &serde_json::Value| json!([it["run"], it["count"], it["wait"]["max_ns"]]);
    assert_eq!(
        json!(stages.iter().map(row).collect::<Vec<_>>()),
        json!([["left", 1, 10_000], ["right", 1, 0]])
    );
}

#[test]
fn tags_come_before_a_chosen_name() {
    let found = report_with(trace(TAGGED), &Options::new().frame_span("model_run")).unwrap();
    assert_eq!(found["frames"]["count"], 2);
    assert_warns(&found, "--frame does not apply");
}

#[test]
fn each_span_of_a_chosen_name_is_a_frame_on_any_thread() {
    let text = trace(
        "X step 0 10\nX step 2 3\nX part 6 2\nX step 1 20 \"tid\":2\nX step_size 30 1\nX setup 40 100",
    );
    let found = report_with(&text, &Options::new().frame_span("step").warmup_frames(1)).unwrap();
    assert_eq!(frames(&found), ["step 1 20", "step 2 3"]);

    let plain = report(&text);
    assert_eq!(plain["frame_candidates"][0], "step");
    assert_warns(&plain, "such as 'step' or 'setup'");
}

#[test]
fn device_work_belongs_to_the_tagged_frame_that_launched_it() {
    let found = report(trace(
        r#"X submit 0 10 "args":{"frame_id":0}
           X cudaLaunchKernel 2 1 "cat":"cuda_runtime","args":{"correlation":5}
           X submit 20 5 "args":{"frame_id":1}
           X gemm 21 9 "cat":"kernel","pid":1,"args":{"correlation":5}"#,
    ));
    assert_eq!(frames(&found), [" 0 10", " 1 5"]);
    assert_eq!(
        [0, 1].map(|at| &found["worst_frames"][at]["overhang_ns"]),
        [&json!(20_000), &json!(null)]
    );
}

#[test]
fn a_frame_is_unfinished_if_its_stage_is_and_a_surplus_end_makes_none() {
    let found = report(trace(
        r#"X pre 0 10 "args":{"frame_id":0}
        X pre 20 1 "args":{"frame_id":"abc"}
        X pre 30 1 "args":{"frame_id":1}
        B infer 32 "args":{"frame_id":1}
        E stray 40 "tid":2,"args":{"frame_id":2}"#,
    ));
    assert_eq!(frames(&found), [" 0 10", " 1000000000000 1"]);
    assert_eq!(found["frames"]["unfinished"], 1);
}
