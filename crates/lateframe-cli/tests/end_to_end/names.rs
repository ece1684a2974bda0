//! Names and runs that are made at run time, with no end to them.

use std::time::Duration;

use lateframe::{Run, now_ns, span, stage};

use crate::harness::{Report, Sandbox, await_uptime, run, tests};

tests![
    every_name_is_kept_past_the_size_of_the_table,
    a_run_for_each_connection_hides_no_late_frame,
    live_runs_leave_the_application_its_mappings,
    a_ring_keeps_the_names_and_runs_of_what_it_keeps,
    keeping_late_frames_survives_endless_names_and_runs,
    each_of_many_live_runs_keeps_its_own_figures,
];

const DEADLINE: Duration = Duration::from_secs(1);

/// A frame with a stage of its own name between two constant ones. A late one began long ago.
fn serve(run: &Run, name: &str, is_late: bool) {
    let frame =
        run.begin_frame_at(now_ns() - if is_late { 2 * DEADLINE.as_nanos() as u64 } else { 0 });
    for name in ["parse", name, "reply"] {
        drop(stage(name, frame));
    }
    frame.finish();
}

/// Each has a run and a name of its own, and one in ten is late.
fn connections(numbers: std::ops::Range<u64>) {
    await_uptime(3);
    for number in numbers {
        serve(
            &Run::new("connection").with_deadline(DEADLINE),
            &format!("request {number}"),
            number % 10 == 0,
        );
    }
}

fn stand_ins(report: &Report) -> [u64; 2] {
    ["(too many names)", "(unknown name)"].map(|name| report.count(name))
}

fn every_name_is_kept_past_the_size_of_the_table(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        (0..20_000).for_each(|at| drop(span!(at.to_string())));
        let (kept, _open) = (lateframe::Name::new("kept"), span!("é".repeat(5000)));
        for _ in 0..10_000 {
            drop((span!("literal"), span(String::from("text")), span(&kept)));
        }
    });
    report.assert_whole();
    assert_eq!(["literal", "text", "kept"].map(|name| report.count(name)), [10_000; 3]);
    assert_eq!(["0", "19999", &"é".repeat(4096)].map(|name| report.count(name)), [1; 3]);
    assert_eq!((report.list("/spans").len(), stand_ins(&report)), (20_004, [0, 0]));
}

fn a_run_for_each_connection_hides_no_late_frame(sandbox: &Sandbox) {
    let report = sandbox.record("", || connections(0..20_000));
    report.assert_whole();
    assert_eq!((report.list("/runs").len(), report.at("/frames/late")), (20_000, 2000));
    assert_eq!((report.count("reply"), report.count("request 19999")), (20_000, 1));
}

fn live_runs_leave_the_application_its_mappings(sandbox: &Sandbox) {
    run(&mut sandbox.application(|| {
        let runs: Vec<_> = (0..100_000).map(|_| Run::new("connection")).collect();
        assert!(runs.iter().all(|run| [run.begin_frame().id(), run.begin_frame().id()] == [0, 1]));
        let mappings = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        assert!(mappings.lines().count() < 1000);
    }))
    .expect(0);
}

fn a_ring_keeps_the_names_and_runs_of_what_it_keeps(sandbox: &Sandbox) {
    let report = sandbox.record("--ring --pool-size 256KiB", || connections(0..10_000));
    let (count, late) = (report.at("/frames/count"), report.at("/frames/late"));
    assert!(count > 300 && late.abs_diff(count / 10) <= 1, "{late} of {count}");
    // The oldest chunk may begin in the middle of a definition.
    assert!(stand_ins(&report) <= [0, 1] && report.count("request 9999") == 1);
    assert!(report.at("/health/trace_bytes") < 256 << 10);
}

fn keeping_late_frames_survives_endless_names_and_runs(sandbox: &Sandbox) {
    let report = sandbox.record("--keep-late 300kB", || connections(0..8000));
    assert_eq!((report.at("/frames/count"), report.at("/frames/late")), (8000, 800));
    assert_eq!((report.at("/health/lost_events"), stand_ins(&report)), (0, [0, 0]));
    let spans = report.list("/spans").iter().map(|row| row["count"].as_u64().unwrap());
    assert_eq!(
        (report.count("parse"), report.count("reply"), spans.sum::<u64>()),
        (8000, 8000, 24_000)
    );
    assert!(report.list("/runs").iter().all(|run| run["name"] != "(unknown run)"));
}

fn each_of_many_live_runs_keeps_its_own_figures(sandbox: &Sandbox) {
    let report = sandbox.record("--keep-late 500kB", || {
        await_uptime(3);
        let runs: Vec<_> =
            (0..100).map(|it| Run::new(format!("camera {it}")).with_deadline(DEADLINE)).collect();
        serve(&runs[7], "infer", true);
        for _ in 0..100 {
            runs.iter().for_each(|run| serve(run, "infer", false));
        }
    });
    let figures = |name| ["/count", "/late"].map(|key| report.row("/runs", name).at(key));
    assert_eq!([figures("camera 0"), figures("camera 7")], [[100, 0], [101, 1]]);
    assert_eq!(report.list("/runs").len(), 100);
    std::fs::write(sandbox.path("budget.toml"), "[runs.\"camera 7\"]\nmiss_rate = \"0%\"").unwrap();
    run(&mut sandbox.lateframe("check trace.lft --budget budget.toml")).expect(1);
}
