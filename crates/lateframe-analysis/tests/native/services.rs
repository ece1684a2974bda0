//! A run as the service that it is: its workers, its own stages, its frames' deadlines and its throughput.

use lateframe_analysis::{AnswerFormat, Options, ReportFormat};
use lateframe_core::format::{FrameRef, Record, RunKey};
use serde_json::json;

use crate::script::{CHILD, MS, Recorded, Script, Steps, begin_frame, cancel, frame, json, served};

/// `count` frames, one every 100 ms from `at`, each of which takes what `ms` gives.
fn frames(run: u64, at: u64, count: u64, ms: impl Fn(u64) -> u64) -> Steps {
    (0..count)
        .flat_map(|id| served(FrameRef { run: RunKey(run), id }, at + 100 * id, ms(id)))
        .collect()
}

/// Two processes make `embed`, whose first has two slow frames, and one of them makes `rerank` too.
fn two_workers() -> Recorded {
    let mut script = Script::new(0);
    script.run_of(RunKey(11), "embed", 50, ("", 1)).run_of(RunKey(12), "embed", 50, ("", CHILD));
    script.run_of(RunKey(13), "rerank", 0, ("", 1));
    script.on(1, frames(11, 0, 100, |id| if id % 50 == 30 { 80 } else { 1 }));
    script.on(CHILD, frames(12, 0, 100, |_| 1)).on(2, frames(13, 0, 10, |_| 30)).finish()
}

#[test]
fn workers_are_pooled_and_shown_apart_on_request() {
    let recorded = two_workers();
    for report in [recorded.report(), recorded.sifted(12_000).report()] {
        let runs = report["runs"].as_array().unwrap().iter();
        let runs: Vec<_> =
            runs.map(|it| [&it["name"], &it["workers"], &it["count"], &it["late"]]).collect();
        assert_eq!(json!(runs), json!([["embed", 2, 200, 2], ["rerank", 1, 10, null]]));
        let stages = report["stages"].as_array().unwrap().iter();
        let stages: Vec<_> = stages.map(|it| [&it["run"], &it["count"], &it["min_ns"]]).collect();
        assert_eq!(json!(stages), json!([["embed", 200, MS], ["rerank", 10, 30 * MS]]));
    }
    let trace = recorded.only(&["run=embed"]).unwrap();
    let groups = &json(|out| trace.report_by("worker")?.write(ReportFormat::Json, out))["groups"];
    assert_eq!([&groups[0]["frames"]["late"], &groups[1]["frames"]["late"]], [2, 0]);
    assert_eq!(groups[1]["value"], CHILD.to_string());
}

#[test]
fn a_run_that_one_process_makes_again_is_not_pooled() {
    let mut script = Script::new(0);
    script.run_of(RunKey(11), "embed", 50, ("", 1)).run_of(RunKey(12), "embed", 50, ("", 1));
    let recorded = script.on(1, frames(11, 0, 3, |_| 1)).on(1, frames(12, 1000, 4, |_| 1)).finish();
    let runs = &json(|out| recorded.open(&Options::new()).report()?.write(ReportFormat::Json, out))
        ["runs"];
    assert_eq!([&runs[0]["count"], &runs[1]["count"], &runs[1]["instance"]], [3, 4, 2]);
}

#[test]
fn workers_whose_milestones_have_other_deadlines_are_not_pooled() {
    let mut script = Script::new(0);
    script.run_of(RunKey(11), "chat", 0, ("5000000 0 c\0", 1)).run_of(
        RunKey(12),
        "chat",
        0,
        ("", CHILD),
    );
    let recorded =
        script.on(1, frames(11, 0, 3, |_| 1)).on(CHILD, frames(12, 0, 4, |_| 1)).finish();
    assert_eq!(recorded.report()["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn one_worker_that_hangs_is_not_hidden_by_the_others() {
    let mut script = Script::new(0);
    script.run_of(RunKey(11), "embed", 50, ("", 1)).run_of(RunKey(12), "embed", 50, ("", CHILD));
    script
        .on(1, vec![(0, begin_frame(FrameRef { run: RunKey(11), id: 0 }))])
        .observed_until(1, 20_000);
    let recorded = script.on(CHILD, frames(12, 0, 200, |_| 1)).finish();
    recorded.assert_checks(&[("[runs.embed]\nmiss_rate = '1%'", 2, "ends stuck")]);
}

#[test]
fn no_headline_pools_unlike_runs() {
    let recorded = two_workers();
    let report = recorded.report_as(ReportFormat::Text);
    assert!(
        report.contains(
            "Run embed Frames: 200 finished at 20.0 a second by 2 workers, 0 dropped Late: 2 (1.0%)"
        ),
        "{report}"
    );
    assert!(
        report.contains("Run rerank Frames: 10 finished") && !report.contains("all runs"),
        "{report}"
    );
    let explained = recorded.explain_as(AnswerFormat::Text);
    assert!(explained.starts_with("embed: 2 of 200 frames (1.0%) were late, against a deadline of 50.0 ms. rerank: 0 of 10"), "{explained}");
}

#[test]
fn a_budget_takes_a_runs_own_deadline_stages_and_throughput() {
    two_workers().assert_checks(&[
        ("[runs.embed]\nmiss_rate = '1%'\nmin_count = 200", 0, "met: 2 limits"),
        (
            "[runs.rerank]\ndeadline = '20ms'\nmiss_rate = 0\n[runs.embed]\nmiss_rate = '1%'",
            1,
            "broken: 1 of 2",
        ),
        ("[runs.rerank]\ndeadline = '40ms'\nmiss_rate = 0", 0, "met"),
        ("[runs.embed.stages.a]\np90 = '2ms'", 0, "stage a of embed p90 1.00 ms"),
        ("[runs.rerank.stages.a]\np90 = '2ms'", 1, "stage a of rerank p90 30.0 ms"),
        ("[stages.a]\nmin_count = 210", 0, "met"),
        ("[runs.embed]\nmin_throughput = '19.5 /s'", 0, "20.0/s 19.5/s ok"),
        ("[runs.embed]\nmin_throughput = 21", 1, "20.0/s 21.0/s BROKEN"),
        ("[runs.embed.stages.b]\np90 = '2ms'", 2, "the run \"embed\" has no stage named \"b\""),
        (
            "[frames]\nmax = '1s'\n[runs.embd]\ndeadline = '1s'",
            2,
            "line 4: the trace has no run named \"embd\"",
        ),
    ]);
}

#[test]
fn a_frame_that_is_cancelled_in_time_is_no_miss_and_has_no_cause() {
    let mut steps = frames(7, 0, 100, |_| 5);
    for (id, at, ms) in [(100, 20_000, 10), (101, 21_000, 49), (102, 22_000, 70)] {
        steps.extend([(at, begin_frame(frame(id))), (at + ms, cancel(frame(id)))]);
    }
    let recorded = Script::new(50).on(1, steps).finish();
    let keys = ["count", "cancelled", "late", "late_cancelled", "dropped", "latency/max_ns"];
    assert_eq!(
        [recorded.counts(keys), recorded.sifted(6000).counts(keys)],
        [[100, 3, 1, 1, 0, 70 * MS]; 2]
    );
    let explained = recorded.explain();
    let late = explained["late_frames"].as_array().unwrap();
    assert_eq!(
        json!([late.len(), late[0]["id"], late[0]["outcome"], explained["dropped_frames"]]),
        json!([1, 102, "cancelled", []])
    );
    recorded.assert_checks(&[("[frames]\nmiss_rate = '1%'\ndrop_rate = 0", 0, "0.990%")]);
}

#[test]
fn a_frames_own_deadline_takes_the_place_of_its_runs() {
    for run_ms in [0, 50] {
        let mut steps = frames(7, 0, 100, |id| if id < 2 { 30 + 40 * id } else { 30 });
        for (id, ms) in [(0, 20), (1, 90)] {
            steps.insert(
                5 * id + 1,
                (
                    100 * id as u64,
                    Record::Deadline { frame: frame(id as u64), deadline_ns: ms * MS },
                ),
            );
        }
        let recorded = Script::new(run_ms).on(1, steps).finish();
        let (keys, judged) = (["late", "with_deadline"], if run_ms == 0 { 2 } else { 100 });
        assert_eq!([recorded.counts(keys), recorded.sifted(6000).counts(keys)], [[1, judged]; 2]);
        let late = &recorded.explain()["late_frames"];
        assert_eq!(json!([late[0]["id"], late[0]["limit_ns"], late[1]]), json!([0, 20 * MS, null]));
        assert_eq!(late[0]["cause"]["extent"], "usual");
        assert!(recorded.explain_as(AnswerFormat::Text).contains(if run_ms == 0 {
            "have a deadline"
        } else {
            "against their deadlines"
        }));
        recorded.assert_checks(&[(
            "[frames]\nmiss_rate = '5%'",
            u8::from(run_ms == 0),
            "miss_rate",
        )]);
        assert!(recorded.sifted(6000).refuses_a_new_deadline());
    }
}
