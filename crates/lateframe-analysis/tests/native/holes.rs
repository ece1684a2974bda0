//! The causes of holes, and their reasons from evidence that is written out by the test.

use lateframe_analysis::{AnswerFormat, Options};
use lateframe_core::format::{Activity, Block, NameId, Obstacle, Record, RecorderId};
use lateframe_pool::EvidenceChunk;
use serde_json::{Value, json};

use crate::builder::{END, begin};
use crate::cadence::{frames, script, stalled, ticks};
use crate::script::{self, MS, Recorded, Script, begin_frame, end_frame, frame, served, stage};

/// The longest hole's kind, and its cause's kind, name, length and reason.
fn longest(trace: &Recorded) -> Value {
    let (hole, in_report) = (&trace.explain()["holes"][0], &trace.report()["holes"][0]["cause"]);
    let cause = &hole["cause"];
    assert_eq!(
        [&in_report["kind"], &in_report["reason"]],
        [&cause["kind"], &cause["reason"]["kind"]]
    );
    json!([hole["kind"], cause["kind"], cause["name"], cause["ns"], cause["reason"]["kind"]])
}

/// Thread 1 was seen to want a core from 500 to 535 ms, while `rival` had it.
fn kept_from_its_core(mut script: Script, rival: &str) -> Recorded {
    let (mut chunk, recorder) = (EvidenceChunk::new(0), RecorderId(4));
    let other_thread = chunk.name(rival);
    chunk.push(&Record::Sample {
        at_ns: 535 * MS,
        ns: 35 * MS,
        cpu_ns: 0,
        recorder: RecorderId(1),
        thread: 1,
        stage: NameId::NONE,
        is_slow: false,
        is_routine: false,
        activity: Activity::RUNNABLE,
        call: NameId::NONE,
        stack: 0,
        obstacle: Obstacle::NONE,
        other_thread,
        other_process: NameId::NONE,
        other_span: NameId::NONE,
        other_stack: 0,
        other_runnable: 0,
        helper_ns: 0,
    });
    script.trace.block(Block::Evidence { recorder });
    script.trace.block(Block::Events {
        recorder,
        stream: 0,
        sequence: 0,
        offset: 0,
        records: &chunk.bytes,
    });
    script.finish()
}

#[test]
fn a_late_wake_up_names_the_thread_that_had_the_core() {
    let trace = kept_from_its_core(script(stalled(35, |id| id)), "can_rx");
    assert_eq!(longest(&trace), json!(["late_wake_up", "gap", "", 35 * MS, "preempted"]));
    let text = trace.explain_as(AnswerFormat::Text).replace('\u{a0}', " ");
    for part in [
        "camera 50 490 ms 45.0 ms 3 late wake-up preemption by can_rx, between frames",
        "It woke 35.0 ms late and skipped 3 periods. With a frame due, thread main spent 35.0 ms outside any span.",
        "own thread can_rx had its core",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(trace.explain()["late_frames"], json!([]));
}

#[test]
fn a_rivals_name_stays_text() {
    let trace = kept_from_its_core(script(stalled(35, |id| id)), "</script>\x1b[2J");
    let mut page = Vec::new();
    trace.open(&Options::new()).write_html(&mut page).unwrap();
    assert!(String::from_utf8(page).unwrap().contains(r#""cause":"preemption by \u003c/script>"#));
    assert!(!trace.explain_as(AnswerFormat::Text).contains('\x1b'));
}

#[test]
fn with_no_evidence_the_reason_is_unknown_and_says_what_would_tell() {
    let trace = script(stalled(200, |id| id)).finish();
    assert_eq!(longest(&trace), json!(["late_wake_up", "gap", "", 200 * MS, "unknown"]));
    assert!(trace.explain_as(AnswerFormat::Text).contains("lateframe record takes them on Linux"));
}

#[test]
fn a_span_that_kept_the_thread_between_frames_is_the_cause() {
    let mut steps = stalled(200, |id| id);
    steps.splice(200..200, [(495, begin('b')), (700, END)]);
    let trace = script(steps).finish();
    assert_eq!(longest(&trace), json!(["late_wake_up", "other_work", "b", 205 * MS, "unknown"]));
}

#[test]
fn an_overrun_has_the_cause_of_the_slow_frame_and_is_no_late_wake_up() {
    // The slow frame meets its deadline, and the loop sleeps out the period in which that ends.
    let steps =
        [ticks(0..50), served(frame(50), 500, 11), frames((51..100).map(|id| (id, 10 * id + 10)))];
    let trace = Script::new(40).on(1, steps.concat()).finish();
    assert_eq!(longest(&trace), json!(["overrun", "run", "a", 11 * MS, "unknown"]));
    assert_eq!(
        trace.counts(["late", "cadence/late_wake_ups", "cadence/skipped_periods"]),
        [0, 0, 1]
    );
    assert_eq!(trace.explain()["holes"][0]["cause"]["frame"]["id"], 50);
}

#[test]
fn a_thread_that_only_begins_frames_has_its_own_reason() {
    let begins = (0..100).map(|id| (id, 10 * id + if id < 50 { 0 } else { 35 }));
    let work = begins.clone().flat_map(|(id, at)| {
        [(at + 1, stage('a', frame(id))), (at + 3, END), (at + 3, end_frame(frame(id), false))]
    });
    let mut script = Script::new(10);
    script
        .on(1, begins.map(|(id, at)| (at, begin_frame(frame(id)))).collect())
        .on(2, work.collect());
    let trace = kept_from_its_core(script, "can_rx");
    assert_eq!(longest(&trace), json!(["late_wake_up", "gap", "", 35 * MS, "preempted"]));
}

#[test]
fn all_holes_are_counted_and_the_longest_hundred_explained() {
    // The k-th of 250 holes lasts 20 + k ms.
    let mut at = 0;
    let trace = script(frames((0..5040).map(|id| {
        at += if id % 20 == 0 && id > 20 { 19 + id / 20 } else { 10 };
        (id, at)
    })))
    .finish();
    assert_eq!(trace.counts(["cadence/late_wake_ups"]), [250]);
    let holes = trace.explain()["holes"].as_array().unwrap().clone();
    let lengths: Vec<_> = holes.iter().map(|it| it["cause"]["ns"].as_u64().unwrap() / MS).collect();
    assert_eq!(lengths, (161..=260).rev().collect::<Vec<_>>());
    assert_eq!(script::ids(&json!(holes[..2])), [5020, 5000]);
}
