//! Perfetto's own engine judges the exports. `cargo xtask test-slow` runs these.
//!
//! `PERFETTO_SQL` names a program that takes a trace and queries, and prints tab-separated rows.

use std::process::Command;

use crate::harness::{Report, Sandbox, run, tests};

tests![a_tangled_trace_loads_whole, the_example_runs_its_network_and_loads_whole];

fn query(sandbox: &Sandbox, sql: &str) -> Vec<String> {
    let judge = std::env::var_os("PERFETTO_SQL").expect("PERFETTO_SQL is not set");
    let ran = run(sandbox.inside(Command::new(judge)).args(["trace.json", sql])).expect(0);
    let mut rows: Vec<_> = ran.stdout.lines().map(String::from).collect();
    rows.sort();
    rows
}

fn assert_perfetto_agrees(sandbox: &Sandbox, report: &Report, arrows: u64) {
    run(&mut sandbox.lateframe("export trace.lft --format chrome -o trace.json")).expect(0);
    let errors =
        query(sandbox, "select name, value from stats where severity != 'info' and value > 0");
    assert_eq!(errors, [""; 0]);

    let row = |it: &serde_json::Value| {
        format!(
            "{}\t{}\t{}\t{}",
            it["name"].as_str().unwrap(),
            it["count"],
            it["total_ns"],
            it["max_ns"]
        )
    };
    let mut expected: Vec<_> = report.list("/spans").iter().map(row).collect();
    expected.sort();
    let spans = "select name, count(*), sum(dur), max(dur) from slice
        where category in ('cpu', 'npu') and dur >= 0 group by name";
    assert_eq!(query(sandbox, spans), expected);

    let frames = "select count(*), min(dur), max(dur) from slice where category = 'lateframe.frame'
        and extract_arg(arg_set_id, 'args.outcome') = 'finished'
        and extract_arg(arg_set_id, 'args.warmup') is null";
    let figures = ["count", "latency/min_ns", "latency/max_ns"];
    let expected = figures.map(|key| report.at(&format!("/frames/{key}")).to_string()).join("\t");
    assert_eq!(query(sandbox, frames), [expected]);
    assert_eq!(query(sandbox, "select count(*) from flow"), [arrows.to_string()]);
}

fn a_tangled_trace_loads_whole(sandbox: &Sandbox) {
    assert_perfetto_agrees(sandbox, &sandbox.record("", crate::export::tangle), 40 * 3);
}

fn the_example_runs_its_network_and_loads_whole(sandbox: &Sandbox) {
    let example = std::env::var_os("PERSON_DETECT").expect("PERSON_DETECT is not set");
    run(sandbox.lateframe("record --").arg(example).args(["--frames", "40", "--fps", "10"]))
        .expect(0);
    let report = sandbox.report("trace.lft");
    report.assert_whole();
    let outcomes = ["count", "dropped", "warmup/count", "warmup/dropped"];
    assert_eq!(outcomes.map(|key| report.at(&format!("/frames/{key}"))).iter().sum::<u64>(), 40);
    let stages: Vec<_> = report.list("/stages").iter().map(|stage| &stage["name"]).collect();
    assert_eq!(stages, ["capture", "preprocess", "inference", "postprocess"]);
    let layers = report.list("/spans").iter().filter(|span| span["stage"] == "inference");
    assert_eq!(layers.filter(|span| span["name"] != "inference").count(), 31);

    let arrows = stages.iter().map(|stage| report.count(stage.as_str().unwrap())).sum();
    assert_perfetto_agrees(sandbox, &report, arrows);
}
