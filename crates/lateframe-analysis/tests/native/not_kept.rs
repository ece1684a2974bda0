//! Causes and typical times where `--keep-late` had no room for most late frames.

use lateframe_analysis::{AnswerFormat, Options, ReportFormat};
use lateframe_core::format::{FrameRef, RunKey};
use serde_json::json;

use crate::builder::{END, begin};
use crate::script::{Recorded, Script, begin_frame, end_frame, frame, json, served, stage};

/// `boot` has 3 frames of 5 ms, with too many spans to keep. Then `camera` has 21,000, with 2 ms of `a`
/// and 8 ms of `b`, against 20 ms. In every 7th from frame 3, `b` takes 28 ms. In every 15th from
/// frame 1, but for those, `a` takes 22 ms.
fn crowded() -> Recorded {
    let (mut script, boot) = (Script::new(20), RunKey(1));
    script.run(boot, "boot", 1000);
    for (id, at) in (0..3).map(|id| (id, 10 * id + 1)) {
        let mut steps = served(FrameRef { run: boot, id }, at, 5);
        steps.splice(2..2, [(at + 1, begin('c')), (at + 1, END)].repeat(1000));
        script.on(1, steps);
    }
    for (id, at) in (0..21_000).map(|id| (id, 100 * id + 100)) {
        let (a, b) = match (id % 7, id % 15) {
            (3, _) => (2, 28),
            (_, 1) => (22, 8),
            _ => (2, 8),
        };
        let (own, middle, end) = (frame(id), at + a, at + a + b);
        let first = [(at, begin_frame(own)), (at, stage('a', own)), (middle, END)];
        let second = [(middle, stage('b', own)), (end, END), (end, end_frame(own, false))];
        script.on(1, [first, second].concat());
    }
    script.finish().sifted(24_000)
}

#[test]
fn causes_add_up_to_the_late_count() {
    let trace = crowded();
    crate::page_traces::offer("crowded.lft", &trace.0);
    let report = trace.report();
    let causes = report["causes"].as_array().unwrap();
    let causes: Vec<_> = causes.iter().map(|it| json!([it["name"], it["late"]])).collect();
    assert_eq!(causes, [json!(["b", 3000]), json!(["a", 1200])]);
    assert!(report["frames"]["late"] == 4200 && report["causes_not_kept"].is_null());
    assert!(trace.explain()["late_frames"].as_array().unwrap().len() < 420);
    assert!(!trace.explain_as(AnswerFormat::Text).contains("not kept"));

    // Causes were counted for the deadline of the recording, and for no other.
    let stricter = trace.open(&Options::new().deadline(std::time::Duration::from_millis(7)));
    let report = json(|out| stricter.report().unwrap().write(ReportFormat::Json, out));
    let rows = report["causes"].as_array().unwrap().iter().chain([&report["causes_not_kept"]]);
    assert_eq!(rows.map(|it| it["late"].as_u64().unwrap()).sum::<u64>(), 21_000);
}
