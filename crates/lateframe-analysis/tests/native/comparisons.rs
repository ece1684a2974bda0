//! `diff` where only some frames were kept, where intervals are wide, and where recording itself costs more or less.

use lateframe_analysis::{AnswerFormat, Options, ReportFormat};
use lateframe_core::format::{Block, RecorderId};
use serde_json::Value;

use crate::builder::{END, begin};
use crate::script::{Recorded, Script, frame, json, served};

fn diff(before: &Recorded, after: &Recorded) -> Value {
    let [before, after] = [before, after].map(|it| it.open(&Options::new()));
    json(|out| before.diff(&after).unwrap().write(AnswerFormat::Json, out))
}

fn verdict<'a>(found: &'a Value, table: &str, figure: &str) -> &'a str {
    let mut rows = found[table].as_array().unwrap().iter();
    rows.find(|row| row["figure"] == figure).unwrap()["verdict"].as_str().unwrap()
}

/// 3,000 frames with a deadline of 500 ms. Each takes about `ms`, or 600 ms if it `is_late`.
fn sifted(seed: u64, ms: u64, is_late: fn(u64) -> bool) -> Recorded {
    let (mut script, mut random) = (Script::new(500), fastrand::Rng::with_seed(seed));
    for id in 0..3000 {
        let ms = if is_late(id) { 600 } else { ms + random.u64(..ms / 10) };
        script.on(9, served(frame(id), id * 1000, ms));
    }
    script.finish().sifted(200_000)
}

#[test]
fn traces_that_kept_only_late_frames_are_compared_by_all_of_their_frames() {
    let rare = |id| id % 1000 == 500;
    let before = sifted(0, 100, rare);
    assert_eq!(diff(&before, &sifted(1, 100, rare))["different"], false);

    let slower = diff(&before, &sifted(2, 115, rare));
    assert_eq!(["frames", "stages"].map(|it| verdict(&slower, it, "p50_ns")), ["worse"; 2]);
    assert_eq!(verdict(&slower, "frames", "miss_rate"), "same");

    let scattered = diff(&before, &sifted(3, 100, |id| id % 33 == 0));
    let verdicts = ["p50_ns", "p99_ns", "miss_rate"].map(|it| verdict(&scattered, "frames", it));
    assert_eq!(verdicts, ["same", "worse", "worse"]);

    // As many late frames in one burst are one event, which the other recording may merely have missed.
    let burst = diff(&before, &sifted(4, 100, |id| (1010..1100).contains(&id)));
    assert_eq!(burst["different"], false, "{burst}");
}

/// 100 frames of `ms`, each with `spans` spans inside its stage. An event costs 10 µs.
fn marked(ms: u64, spans: usize) -> Recorded {
    let mut script = Script::new(0);
    // Of a recorder's two blocks the dearer counts, wherever it stands.
    for event_ps in [10_000_000, 1000] {
        script.trace.block(Block::Recorder {
            id: RecorderId(1),
            clock: 0,
            pid: 9,
            image: 1,
            setup_ns: 0,
            span_event_ps: event_ps,
            other_event_ps: event_ps,
            domain: "cpu",
            process_name: "app",
            usage_ps: 0,
        });
    }
    for id in 0..100 {
        let (at, mut steps) = (id * 1000, served(frame(id), id * 1000, ms));
        steps.splice(2..2, [(at, begin('b')), (at, END)].repeat(spans));
        script.on(9, steps);
    }
    script.finish()
}

#[test]
fn the_cost_of_recording_is_given_for_a_frame() {
    let trace = marked(10, 3);
    assert_eq!(trace.report()["health"]["cost"]["frame_ns"], (4 + 2 * 3) * 10_000);
    assert!(trace.report_as(ReportFormat::Text).contains("20000 ns a span and 100 µs a frame"));
}

#[test]
fn a_change_that_the_cost_of_recording_could_explain_is_warned_of() {
    let warnings = |after: Recorded| diff(&marked(10, 0), &after)["warnings"].to_string();
    let found = warnings(marked(11, 100));
    let expected = "about 40.0 µs a frame before and 2.04 ms after, for 4 and 204 events; the difference is more than the change of 1.00 ms";
    assert!(found.contains(expected), "{found}");
    // The marks are the same, too few to matter, and small beside the change.
    assert_eq!([marked(11, 0), marked(11, 5), marked(90, 100)].map(warnings), ["[]"; 3]);
}

/// 1,500 frames with a deadline of 8 ms. Each takes 2 ms, or 12 ms if it `is_late`.
fn missing(is_late: fn(u64) -> bool) -> Recorded {
    let mut script = Script::new(8);
    for id in 0..1500 {
        script.on(9, served(frame(id), id * 20, if is_late(id) { 12 } else { 2 }));
    }
    script.finish()
}

#[test]
fn a_miss_rate_is_the_same_only_where_its_interval_is_narrow() {
    let miss_rate = |after| diff(&missing(|_| false), &missing(after))["frames"][3].clone();
    let none = miss_rate(|_| false);
    assert_eq!([&none["figure"], &none["verdict"]], ["miss_rate", "same"]);
    assert_eq!(miss_rate(|id| id >= 400 && id % 10 < 3)["verdict"], "worse");
    let burst = miss_rate(|id| (600..930).contains(&id));
    assert_eq!(burst["verdict"], "unknown", "{burst}");
}

#[test]
fn an_end_that_cannot_be_or_says_nothing_is_no_bound() {
    // One burst of stalls in so few frames leaves p90 in wide doubt.
    let stalled = |ms| {
        let steps =
            (0..150).flat_map(|id| served(frame(id), id * 4000, if id >= 138 { ms } else { 2 }));
        Script::new(8).on(9, steps.collect()).finish()
    };
    let [calm, stepped] = [2, 3000].map(stalled);
    let p90 = |before, after| diff(before, after)["frames"][1].clone();
    let [up, down] = [p90(&calm, &stepped), p90(&stepped, &calm)];
    assert!(up["high"].is_null() && up["low"].is_i64(), "{up}");
    assert!(down["low"].is_null() && down["high"].is_i64(), "{down}");
    // A rate of 0 cannot fall.
    assert!(diff(&calm, &calm)["frames"][3]["low"].is_null());
}
