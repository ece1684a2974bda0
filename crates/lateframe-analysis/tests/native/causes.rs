//! Causes where it takes our own format to say what happened: drops, sifting, deadlines and cores.

use lateframe_analysis::{AnswerFormat, Changes, Options, ReportFormat};
use lateframe_core::format::{Block, FrameRef, Mode, RunKey};
use serde_json::json;

use crate::builder::END;
use crate::script::{Script, begin_frame, end_frame, frame, served, stage};

#[test]
fn a_sifted_trace_ranks_causes_and_remedies_by_all_frames_and_keeps_some_of_each() {
    let mut script = Script::new(30);
    for id in 0..4000 {
        let (at, own) = (200 * id + 1, frame(id));
        let [a, b] = [if id % 20 < 3 { 40 } else { 5 }, if id % 20 == 10 { 90 } else { 5 }];
        let first = [(at, begin_frame(own)), (at, stage('a', own)), (at + a, END)];
        let second =
            [(at + a, stage('b', own)), (at + a + b, END), (at + a + b, end_frame(own, false))];
        script.on(1, [first, second].concat());
    }
    let found = script.finish().sifted(20_000).explain();
    let rows = |list: &str, key: &str| {
        json!([0, 1].map(|at| [&found[list][at]["name"], &found[list][at][key]]))
    };
    assert_eq!(rows("causes", "late"), json!([["a", 600], ["b", 200]]));
    assert_eq!(rows("remedies", "cured"), json!([["a", 600], ["b", 200]]));
    let kept = found["late_frames"].as_array().unwrap();
    assert!(kept.len() < 200 && kept.iter().any(|it| it["cause"]["name"] == "a"));
}

#[test]
fn the_share_that_is_late_is_of_the_frames_that_have_a_deadline() {
    let (mut script, other) = (Script::new(30), RunKey(8));
    script.run(other, "log", 0);
    for id in 0..20 {
        script.on(1, served(frame(id), 100 * id + 1, if id % 5 == 0 { 50 } else { 10 }));
        script.on(2, served(FrameRef { run: other, id }, 100 * id + 1, 10));
    }
    let trace = script.finish();
    assert_eq!(trace.counts(["count", "with_deadline", "late"]), [40, 20, 4]);
    assert!(trace.report_as(ReportFormat::Text).contains("Late: 4 (20.0%), against"));
    assert!(trace.explain_as(AnswerFormat::Text).contains(": 4 of 20 frames (20.0%)"));
}

#[test]
fn a_drop_that_is_noticed_late_waited_behind_no_later_frame() {
    // A frame comes every 10 ms. The worker takes 20, and takes every other frame when it is 25 ms old.
    let mut script = Script::new(1000);
    for id in 0..40 {
        let (at, own) = (10 * id + 1, frame(id));
        script.on(1, vec![(at, begin_frame(own))]);
        match id % 2 {
            0 => script.on(
                2,
                vec![(at + 25, stage('a', own)), (at + 45, END), (at + 45, end_frame(own, false))],
            ),
            _ => script.on(4, vec![(at + 36, end_frame(own, true))]),
        };
    }
    let found = script.finish().explain();
    let dropped = &found["dropped_frames"][10];
    let behind =
        dropped["parts"].as_array().unwrap().iter().filter_map(|it| it["behind"]["id"].as_u64());
    assert_eq!((&dropped["id"], behind.collect::<Vec<_>>()), (&json!(21), vec![18, 20]));
    assert_eq!(dropped["cause"]["kind"], "overload");
}

#[test]
fn an_id_that_two_frames_have_at_once_is_doubted() {
    let mut script = Script::new(30);
    (0..10).for_each(|id| {
        _ = script.on(1, served(frame(id), 100 * id + 1, if id == 5 { 90 } else { 10 }))
    });
    script.on(2, served(frame(5), 511, 60));
    let found = script.finish().explain();
    let late = found["late_frames"].as_array().unwrap();
    assert!(
        !late.is_empty()
            && late.iter().all(|it| it["doubts"].to_string().contains("had this id at once"))
    );
}

#[test]
fn more_workers_than_the_recording_had_cores_are_warned_of() {
    let mut script = Script::new(30);
    script.trace.block(Block::Recording {
        id: 1,
        started_unix_ns: 0,
        mode: Mode::STREAM,
        pools: b"",
        cores: 2,
    });
    (0..20).for_each(|id| _ = script.on(1, served(frame(id), 100 * id + 1, 10)));
    let trace = script.finish();
    let warnings = |count| {
        let prediction = trace.open(&Options::new()).predict(&Changes::new().workers("a", count));
        prediction.unwrap().warnings().join("\n")
    };
    assert!(warnings(3).contains("had 2 cores for these 3 workers"), "{}", warnings(3));
    assert!(!warnings(2).contains("cores"));
}

#[test]
fn with_no_frame_on_time_a_short_gap_is_not_the_cause_of_a_long_stage() {
    let mut script = Script::new(50);
    for id in 0..4 {
        let (at, own, gap) = (2000 * id + 1, frame(id), if id == 0 { 200 } else { 0 });
        let end = at + gap + 1000;
        script.on(
            1,
            vec![
                (at, begin_frame(own)),
                (at + gap, stage('a', own)),
                (end, END),
                (end, end_frame(own, false)),
            ],
        );
    }
    let cause = &script.finish().explain()["late_frames"][0]["cause"];
    assert_eq!([&cause["kind"], &cause["name"]], ["run", "a"]);
}
