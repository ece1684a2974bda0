//! Several traces in one command, and standard input.

use std::fs;

use lateframe::{Run, stage};

use crate::harness::{Sandbox, run, spans, tests};

tests![
    recordings_of_one_boot_join_by_run_and_id,
    other_clocks_are_unaligned_and_pool_their_statistics,
    a_fleet_may_have_more_files_than_the_soft_limit,
    a_trace_of_either_kind_may_come_on_standard_input,
];

fn recordings_of_one_boot_join_by_run_and_id(sandbox: &Sandbox) {
    let mut producer = sandbox.recorder("-o producer.lft", || {
        let camera = Run::new("camera");
        (0..3).for_each(|_| drop(stage!("capture", camera.begin_frame())));
    });
    let mut consumer = sandbox.recorder("-o consumer.lft", || {
        let camera = Run::join("camera");
        for frame in (0..3).map(|id| camera.frame(id)) {
            drop(stage!("publish", frame));
            frame.finish();
        }
    });
    run(&mut producer).expect(0);
    run(&mut consumer).expect(0);
    let report = sandbox.report("consumer.lft producer.lft");
    report.assert_whole();
    assert_eq!((report.list("/runs").len(), report.at("/frames/count")), (1, 3));
    assert_eq!(report.list("/worst_frames/0/stages").len(), 2);
    assert!(!report.0.to_string().contains("unaligned"));
}

const IMPORTED: &str =
    r#"[{"ph":"X","name":"work","ts":1e9,"dur":9e6,"args":{"run":"camera","frame_id":0}}]"#;

fn other_clocks_are_unaligned_and_pool_their_statistics(sandbox: &Sandbox) {
    sandbox.record("", || {
        let frame = Run::new("camera").begin_frame();
        spans("work", 2);
        frame.finish();
    });
    fs::copy(sandbox.path("trace.lft"), sandbox.path("copy.lft")).unwrap();
    fs::write(sandbox.path("board.json"), IMPORTED).unwrap();
    let report = sandbox.report("board.json trace.lft copy.lft");
    assert_eq!((report.at("/frames/count"), report.count("work")), (3, 5));
    assert_eq!(
        (report.at("/frames/latency/max_ns"), report.at("/duration_ns") / 1_000_000_000),
        (9_000_000_000, 9)
    );
    assert_eq!(
        (&report.0["runs"][2]["trace"], report.at("/runs/2/instance")),
        (&"copy.lft".into(), 3)
    );
    report.assert_warns("3 clocks that are unaligned");
    report.assert_warns("are of one recording");
    let export =
        run(&mut sandbox.lateframe("export board.json trace.lft --format chrome -o -")).expect(0);
    assert!(
        export.stdout.contains("(board.json, unaligned)")
            && export.stdout.contains(r#""ts":0.000,"dur":9000000.000"#)
    );
}

fn a_fleet_may_have_more_files_than_the_soft_limit(sandbox: &Sandbox) {
    sandbox.record("", || spans("work", 1));
    let mut shell = sandbox.inside(std::process::Command::new("sh"));
    let script =
        r#"for n in $(seq 99); do cp trace.lft $n.lft; done; ulimit -Sn 32; "$0" report *.lft"#;
    let ran = run(shell.args(["-c", script, crate::harness::LATEFRAME])).expect(0);
    assert!(ran.stdout.starts_with("100 traces: 100 spans"));
}

fn a_trace_of_either_kind_may_come_on_standard_input(sandbox: &Sandbox) {
    sandbox.record("", || spans("work", 1));
    fs::write(sandbox.path("board.json"), IMPORTED).unwrap();
    for source in ["cat trace.lft", "gzip < trace.lft", "cat board.json", "gzip < board.json"] {
        let mut shell = sandbox.inside(std::process::Command::new("sh"));
        shell.args(["-c", &format!(r#"{source} | "$0" report -"#), crate::harness::LATEFRAME]);
        assert!(run(&mut shell).expect(0).stdout.starts_with("standard input: 1 span"));
    }
}
