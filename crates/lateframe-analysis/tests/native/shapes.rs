//! What a report says of latency that steps, drifts, has a spell or has two peaks.

use lateframe_analysis::{Options, ReportFormat};
use lateframe_core::format::{FrameRef, RunKey};
use serde_json::json;

use crate::builder::END;
use crate::script::{CAMERA, MS, Recorded, Script, begin_frame, end_frame, stage};

/// A frame begins each second. `times` gives its time in `a`, its wait for `b` and its time in `b`.
fn play(script: &mut Script, run: RunKey, frames: u64, times: impl Fn(u64) -> [u64; 3]) {
    for id in 0..frames {
        let (frame, at, [a, wait, b]) = (FrameRef { run, id }, id * 1000, times(id));
        let (second, end) = (at + a + wait, at + a + wait + b);
        let first = [(at, begin_frame(frame)), (at, stage('a', frame)), (at + a, END)];
        let last = [(second, stage('b', frame)), (end, END), (end, end_frame(frame, false))];
        script.on(run.0 as u32, [first, last].concat());
    }
}

fn recorded(deadline_ms: u64, frames: u64, times: impl Fn(u64) -> [u64; 3]) -> Recorded {
    let mut script = Script::new(deadline_ms);
    play(&mut script, CAMERA, frames, times);
    script.finish()
}

#[track_caller]
fn assert_says(trace: &Recorded, expected: &str) {
    for format in [ReportFormat::Text, ReportFormat::Brief] {
        let text = trace.report_as(format);
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn a_climb_is_given_from_end_to_end_with_its_stage() {
    let trace = recorded(0, 205, |id| [50, 0, 10 + 2 * id]);
    assert_says(
        &trace,
        "Latency climbs over the run from 60.0 ms to 468 ms. The change is in b, which goes from 10.0 ms to 418 ms.",
    );
}

#[test]
fn two_peaks_are_given_with_the_wait_that_parts_them() {
    let trace = recorded(0, 150, |id| [30, if id % 3 == 0 { 40 } else { 0 }, 10]);
    assert_says(
        &trace,
        "Latency has two peaks, at 40.0 ms and 80.0 ms, with 33.3% of frames in the upper. \
         The difference is in the wait for b, which takes 0 ns and 40.0 ms.",
    );
}

#[test]
fn one_slow_stretch_is_a_spell_with_its_ends_and_its_stage() {
    let slow = |is_slow: fn(u64) -> bool| {
        recorded(0, 600, |id| [10, 0, if is_slow(id) { 50 } else { 10 }])
    };
    assert_says(
        &slow(|id| (201..400).contains(&id) || id % 50 == 20),
        "Latency is up for one spell, from 201 s (frame 201) to 399 s (frame 399): p50 goes from \
         20.0 ms to 60.0 ms. The change is in b, which goes from 10.0 ms to 50.0 ms.",
    );
    assert_says(&slow(|id| !(201..400).contains(&id)), "is down for one spell, from 201 s");
    assert_says(
        &slow(|id| (201..400).contains(&id) && id % 3 == 0),
        "(frame 399): p90 goes from 20.0 ms to 60.0 ms.",
    );
    assert_says(&slow(|id| id / 100 % 2 == 1), "has two peaks");
}

fn stepped(id: u64) -> [u64; 3] {
    [if id >= 600 && id % 10 < 3 { 120 } else { 20 }, 0, 5]
}

#[test]
fn a_step_that_leaves_the_median_alone_is_given_with_its_misses() {
    let trace = recorded(80, 1000, stepped);
    assert_says(
        &trace,
        "Latency steps up at 600 s (frame 600): p90 goes from 25.0 ms to 125 ms, and late frames \
         from 0.0% to 30.0%. The change is in a, which goes from 20.0 ms to 120 ms.",
    );
    let expected = json!([{
        "run": "camera", "instance": 1, "kind": "step", "figure": "p90",
        "at_ns": 600_000 * MS, "frame_id": 600, "until_ns": null, "last_frame_id": null,
        "stage": "a", "is_wait": false,
        "from": {"share": 0.6, "latency_ns": 25 * MS, "stage_ns": 20 * MS, "late_share": 0.0},
        "to": {"share": 0.4, "latency_ns": 125 * MS, "stage_ns": 120 * MS, "late_share": 0.3},
    }]);
    assert_eq!(trace.report()["shapes"], expected);
    assert_eq!(trace.sifted(200_000).report()["shapes"], json!([]));
}

#[test]
fn a_small_step_over_the_deadline_is_one_in_late_frames() {
    let trace = recorded(100, 200, |id| [50, 0, if id < 120 { 56 } else { 48 }]);
    assert_says(
        &trace,
        "Latency steps down at 120 s (frame 120): late frames go from 100.0% to 0.0%. The change is in b.",
    );
}

#[test]
fn a_change_that_stages_share_is_given_to_none_and_a_small_one_is_not_in_the_summary() {
    let trace = recorded(0, 200, |id| if id < 100 { [50, 0, 50] } else { [65, 0, 65] });
    let text = trace.report_as(ReportFormat::Text);
    assert!(
        text.contains("p50 goes from 100 ms to 130 ms.") && !text.contains(" is in "),
        "{text}"
    );
    assert!(!trace.report_as(ReportFormat::Brief).contains("steps"));
}

#[test]
fn a_long_run_is_judged_by_a_sample_that_keeps_its_shares() {
    let trace = recorded(0, 9000, |id| [if id % 4 == 0 { 60 } else { 30 }, 0, 1]);
    let upper = trace.report()["shapes"][0]["to"]["share"].as_f64().unwrap();
    assert!((upper - 0.25).abs() < 0.005, "{upper}");
}

#[test]
fn each_run_has_its_own_shape_and_unlike_runs_are_not_two_peaks() {
    let mut script = Script::new(0);
    let (audio, odd) = (RunKey(8), RunKey(10));
    script.run(audio, "audio", 0).run(odd, "</script>\x1b", 0);
    play(&mut script, CAMERA, 200, |_| [30, 0, 5]);
    play(&mut script, audio, 200, |_| [3, 0, 1]);
    play(&mut script, odd, 200, |id| [if id < 100 { 10 } else { 30 }, 0, 1]);
    let trace = script.finish();
    assert_eq!(trace.report()["shapes"].as_array().unwrap().len(), 1);
    assert_says(&trace, r"Latency of </script>\u{1b} steps up at 100 s");

    let mut page = Vec::new();
    trace.open(&Options::new()).write_html(&mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    assert!(page.contains(r#""shape_texts":["Latency of \u003c/script>"#));
}
