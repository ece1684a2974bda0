//! Frames that are dropped after their deadline.

use std::time::Duration;

use lateframe_analysis::{AnswerFormat, ExportFormat, Options, ReportFormat};
use serde_json::Value;

use crate::script::{MS, Recorded, Script, end_frame, frame, ids, served};

/// Of every ten requests, eight take 10 ms, one leaves after 5 and one times out after 301.
fn requests(deadline_ms: u64, count: u64) -> Recorded {
    let mut script = Script::new(deadline_ms);
    for id in 0..count {
        let ms = [10, 10, 10, 10, 5, 10, 10, 10, 10, 301][id as usize % 10];
        let mut steps = served(frame(id), 400 * id + 1, ms);
        steps[3].1 = end_frame(frame(id), ms != 10);
        script.on(1, steps);
    }
    script.finish()
}

#[test]
fn a_timeout_is_late_and_dropped_and_counts_once_in_each_share() {
    let trace = requests(100, 40);
    for trace in [&trace.export(ExportFormat::Chrome), &trace] {
        assert_eq!(trace.counts(["count", "late", "late_dropped", "dropped"]), [32, 4, 4, 8]);
        assert_eq!(trace.counts(["latency/min_ns", "latency/p95_ns"]), [10 * MS, 301 * MS]);
    }
    assert!(trace.report_as(ReportFormat::Text).contains("Late: 4 (11.1%)"));
    let table = trace.table(&["latency_ns", "late", "outcome"]);
    assert_eq!([&table[4], &table[9]], [",,dropped", "301000000,true,dropped"]);

    let found = trace.explain();
    assert_eq!(ids(&found["late_frames"]), [9, 19, 29, 39]);
    assert_eq!(ids(&found["dropped_frames"]), [4, 9, 14, 19, 24, 29, 34, 39]);
    assert_eq!(found["late_frames"][0]["cause"]["name"], "a");
    let text = trace.explain_as(AnswerFormat::Text);
    let headline = "4 of 36 frames (11.1%) were late, against a deadline of 100 ms. \
                    Of the late ones, 4 were then dropped. 4 more were dropped.";
    assert!(
        text.contains(headline) && text.contains("dropped after 301 ms, 201 ms over"),
        "{text}"
    );

    trace.assert_checks(&[
        ("[frames]\nmax = '100ms'", 1, "301 ms"),
        ("[frames]\nmiss_rate = '20%'\ndrop_rate = '20%'", 0, ""),
        ("[frames]\nmiss_rate = '19.9%'", 1, "20.0%"),
    ]);
    let (opened, mut json) = (trace.open(&Options::new()), Vec::new());
    opened.diff(&opened).unwrap().write(AnswerFormat::Json, &mut json).unwrap();
    let rows = serde_json::from_slice::<Value>(&json).unwrap()["frames"].take();
    let miss_rate = rows.as_array().unwrap().iter().find(|row| row["figure"] == "miss_rate");
    assert_eq!(miss_rate.unwrap()["before"], 0.2);
}

#[test]
fn with_no_deadline_a_timeout_still_breaks_a_limit_that_it_outlasted() {
    for trace in [requests(0, 40), requests(0, 4000).sifted(20_000)] {
        trace.assert_checks(&[
            ("[frames]\nmax = '300ms'", 1, ""),
            ("[frames]\nmax = '301ms'", 0, ""),
        ]);
    }
}

#[test]
fn sifting_changes_none_of_it_whatever_the_deadline() {
    let whole = requests(100, 4000);
    let sifted = whole.sifted(60_000).sifted(20_000);
    let exact = ["count", "late", "late_dropped", "dropped", "latency/mean_ns", "latency/max_ns"];
    assert_eq!(sifted.counts(exact), [3200, 400, 400, 800, 42_333_333, 301 * MS]);
    assert!(sifted.counts(["latency/p95_ns"])[0].abs_diff(301 * MS) < 301 * MS / 250);

    let mut json = Vec::new();
    let report = sifted.open(&Options::new().deadline(Duration::from_millis(4))).report().unwrap();
    report.write(ReportFormat::Json, &mut json).unwrap();
    let frames = &serde_json::from_slice::<Value>(&json).unwrap()["frames"];
    assert_eq!([&frames["late"], &frames["late_dropped"]], [4000, 800]);
}
