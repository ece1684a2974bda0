//! Runs, frames, stages and waits.

use std::sync::mpsc;
use std::time::Duration;

use lateframe::{Frame, Run, now_ns, span, stage};

use crate::harness::{Sandbox, await_uptime, command, run, spans, spin, tests};

tests![
    frames_are_counted_by_outcome_with_warmup_apart,
    flags_replace_the_deadline_and_the_warmup,
    a_frame_crosses_threads_and_waits_between_them,
    a_frame_crosses_processes_as_text_or_by_number,
    a_restarted_run_is_a_new_instance,
    a_batched_stage_serves_each_of_its_frames,
    a_span_name_can_stand_for_frames,
    a_begin_may_be_recorded_after_the_frames_first_stage,
    mistakes_with_frames_are_named,
];

const SECOND: u64 = 1_000_000_000;

/// Latencies come from sensor times in the past, so a slow machine cannot change the counts.
fn mixed_outcomes() {
    await_uptime(10);
    let camera = Run::new("camera").with_deadline(Duration::from_secs(5));
    let begin = |age| camera.begin_frame_at(now_ns() - age * SECOND);
    begin(9).finish();
    begin(0).discard("cold");
    camera.end_warmup();
    [1, 7, 2].into_iter().for_each(|age| begin(age).finish());
    begin(0).discard("queue full");
    begin(0).discard("queue full");
    begin(0);
}

fn frames_are_counted_by_outcome_with_warmup_apart(sandbox: &Sandbox) {
    let report = sandbox.record("", mixed_outcomes);
    let counts = ["count", "late", "dropped", "unfinished", "warmup/count", "warmup/dropped"];
    assert_eq!(counts.map(|key| report.at(&format!("/frames/{key}"))), [3, 1, 2, 1, 1, 1]);
    let latencies = ["latency/min_ns", "latency/p50_ns", "latency/max_ns", "warmup/latency/max_ns"];
    let seconds =
        latencies.map(|key| (report.at(&format!("/frames/{key}")) + SECOND / 10) / SECOND);
    assert_eq!(seconds, [1, 2, 7, 9]);
    assert_eq!(report.0["frames"]["drop_reasons"][0]["reason"], "queue full");
    let worst: Vec<_> = report.list("/worst_frames").iter().map(|frame| &frame["id"]).collect();
    assert_eq!(worst, [3, 4, 2]);
}

fn flags_replace_the_deadline_and_the_warmup(sandbox: &Sandbox) {
    sandbox.record("", mixed_outcomes);
    let counts = |flags| {
        let report = sandbox.report(&format!("trace.lft {flags}"));
        ["count", "late", "dropped"].map(|key| report.at(&format!("/frames/{key}")))
    };
    assert_eq!(counts("--deadline 1.9s"), [3, 2, 2]);
    assert_eq!(counts("--deadline 1900MS --warmup 0"), [4, 3, 3]);
    assert_eq!(counts("--warmup 4"), [1, 0, 2]);
    run(&mut sandbox.lateframe("report trace.lft --deadline 33")).expect(2).says("such as 33ms");
}

fn a_frame_crosses_threads_and_waits_between_them(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let (send, receive) = mpsc::channel::<Frame>();
        let camera = Run::new("camera");
        for _ in 0..20 {
            let frame = camera.begin_frame();
            drop(stage!("capture", frame));
            spin(1000);
            frame.ready_for("inference", "queue");
            send.send(frame).unwrap();
        }
        drop(send);
        let infer = move || {
            lateframe::set_thread_name("a name longer than fifteen bytes");
            for frame in receive {
                let stage = stage!("inference", frame);
                spans("layer", 3);
                drop(stage);
                spin(500);
                drop(stage!("publish", frame));
                frame.finish();
            }
        };
        std::thread::spawn(infer).join().unwrap();
    });
    report.assert_whole();
    let names: Vec<_> = report.list("/stages").iter().map(|stage| &stage["name"]).collect();
    assert_eq!(names, ["capture", "inference", "publish"]);
    let [inference, publish] = ["inference", "publish"].map(|name| report.row("/stages", name));
    assert_eq!((inference.at("/wait/count"), inference.at("/wait/inferred")), (20, 0));
    assert_eq!(inference.0["wait"]["resource"], "queue");
    assert!(publish.at("/wait/inferred") == 20 && publish.at("/wait/min_ns") > 490_000);
    assert_eq!(report.span("layer").0["stage"], "inference");
    report.row("/domains/0/tracks", "a name longer than fifteen bytes");

    assert!(report.0["frames"]["late"].is_null());
    report.assert_warns("without a deadline");
    let per_second = report.0["frames"]["throughput_hz"].as_f64().unwrap();
    assert!(per_second > 0.0 && per_second < 2001.0, "{per_second}");
}

fn a_frame_crosses_processes_as_text_or_by_number(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let camera = Run::new("camera");
        let frame = camera.begin_frame();
        assert_eq!(Frame::from_bytes(frame.to_bytes()), frame);
        camera.frame(412).begin();
        let mut consumer = command(|| {
            let passed = std::env::var("FRAME").unwrap().parse().unwrap();
            for frame in [passed, Run::join("camera").frame(412)] {
                drop(stage!("consume", frame));
                frame.finish();
            }
        });
        run(consumer.env("FRAME", frame.to_string())).expect(0);
    });
    assert_eq!((report.list("/runs").len(), report.at("/frames/count")), (1, 2));
    assert_eq!(report.row("/stages", "consume").at("/count"), 2);
}

fn a_restarted_run_is_a_new_instance(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let old = Run::new("camera").begin_frame();
        let restarted = Run::new("camera");
        let new = [restarted.begin_frame(), restarted.begin_frame()];
        assert_eq!(old.id(), new[0].id());
        old.finish();
        new[0].discard("restart");
        Run::join("camera").frame(1).finish();
    });
    let figures =
        |at| ["instance", "count", "dropped"].map(|key| report.at(&format!("/runs/{at}/{key}")));
    assert_eq!([figures(0), figures(1)], [[1, 1, 0], [2, 1, 1]]);
}

fn a_batched_stage_serves_each_of_its_frames(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let cameras = [Run::new("left"), Run::new("right")];
        let frames: Vec<_> = (0..4000).map(|at| cameras[at % 2].begin_frame()).collect();
        drop(lateframe::batch_stage("inference", &frames));
        frames.into_iter().for_each(Frame::finish);
    });
    report.assert_whole();
    assert_eq!(report.count("inference"), 1);
    for stage in ["/stages/0", "/stages/1"] {
        assert_eq!(
            ["count", "batches/count"].map(|key| report.at(&format!("{stage}/{key}"))),
            [2000, 1]
        );
    }
}

fn a_span_name_can_stand_for_frames(sandbox: &Sandbox) {
    let plain = sandbox.record("", || {
        for at in 0..5 {
            let _step = span!("step");
            let _forward = span!("forward");
            spans("layer", 2);
            spin(if at == 3 { 300_000 } else { 0 });
        }
    });
    assert!(plain.0["frames"]["latency"]["p50_ns"].is_null());
    plain.assert_warns("--frame NAME");

    let report = sandbox.report("trace.lft --frame step");
    assert_eq!((report.at("/frames/count"), report.at("/worst_frames/0/id")), (5, 3));
    assert_eq!(report.at("/frames/latency/max_ns"), report.span("step").at("/max_ns"));
    assert_eq!(
        (report.list("/stages").len(), report.row("/stages", "forward").at("/count")),
        (1, 5)
    );
    run(&mut sandbox.lateframe("report trace.lft --frame stpe")).expect(2).says("named \"stpe\"");
}

fn a_begin_may_be_recorded_after_the_frames_first_stage(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let (frame, sensor_ns) = (Run::new("camera").frame(0), now_ns());
        drop(stage!("decode", frame));
        frame.ready_for("publish", "queue");
        drop(stage!("publish", frame.begin_at(sensor_ns)));
        frame.finish();
    });
    assert_eq!(
        (report.at("/frames/unmeasured"), report.list("/worst_frames/0/stages").len()),
        (0, 2)
    );
}

fn mistakes_with_frames_are_named(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let camera = Run::new("camera");
        let wall_clock_ns = 1_790_000_000 * SECOND;
        camera.frame(0).begin_at(wall_clock_ns).finish();
        camera.frame(1).finish();
        for _ in 0..2 {
            let frame = camera.frame(2).begin();
            frame.ready_for("infrence", "queue");
            spin(1);
            drop(stage!("inference", frame));
            frame.finish();
            spin(1);
        }
    });
    assert_eq!((report.at("/frames/count"), report.at("/frames/unmeasured")), (2, 2));
    for words in
        ["ending before beginning", "only partly", "id that its run had used", "\"infrence\""]
    {
        report.assert_warns(words);
    }
}
