//! `record --keep-late`: statistics for all frames and detail for the worst, in fixed space.

use std::fs::{self, File};
use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::Duration;

use lateframe::{DeviceTrack, Frame, Run, counter, marker, now_ns, span, stage};
use lateframe_core::format::SUMMARY_LEN;
use serde_json::Value;

use crate::harness::{
    Report, Sandbox, await_success, await_that, await_uptime, fork, kill, rendezvous, run, spans,
    tests,
};

tests![
    sifting_changes_no_figure,
    a_long_run_stays_within_its_size_and_keeps_the_worst,
    the_frames_that_held_a_late_one_up_are_kept_with_it,
    a_snapshot_and_a_killed_recording_have_every_event,
    threads_and_processes_that_come_and_go_do_not_fill_it,
    runs_that_come_and_go_do_not_fill_it,
    warm_up_that_is_marked_after_a_sifting_still_counts,
    a_backlog_too_long_to_follow_is_counted_once_and_passes_no_budget,
    what_needs_every_frame_is_refused_or_flagged,
    the_time_around_a_late_frame_and_a_marker_is_kept_when_asked,
];

const FRAMES: u64 = 20_000;
const SIZE: u64 = 200_000;
/// How long before it was recorded frame `id` began, in milliseconds. Every 50th is late.
fn head_start_ms(id: u64) -> u64 {
    match id {
        1000 => 55_000,
        _ if id.is_multiple_of(50) => 20_000 + id,
        _ => 0,
    }
}

/// Two threads, with every kind of event. Each hundredth frame is dropped.
fn pipeline() {
    await_uptime(60);
    let (camera, npu) = (
        Run::new("camera").with_deadline(Duration::from_secs(10)),
        DeviceTrack::new("npu", "queue"),
    );
    let (sender, receiver) = sync_channel::<Frame>(4);
    let worker = thread::spawn(move || {
        let _all = span!("worker");
        for frame in receiver {
            let stage = stage!("infer", frame);
            spans("layer", 3);
            npu.kernel("conv", now_ns() - 500, now_ns()).record();
            stage.argument("boxes", frame.id());
            drop(stage);
            counter!("score", frame.id());
            frame.finish();
        }
    });
    for id in 0..FRAMES {
        let frame = camera.begin_frame_at(now_ns().saturating_sub(head_start_ms(id) * 1_000_000));
        drop(stage!("prepare", frame));
        drop((span!("housekeeping"), marker!("tick")));
        if id % 100 == 99 {
            frame.discard("busy");
        } else {
            frame.ready_for("infer", "queue");
            sender.send(frame).unwrap();
        }
        if id == 9 {
            camera.end_warmup();
        }
    }
    drop(sender);
    worker.join().unwrap();
}

#[track_caller]
fn assert_has_the_pipeline(report: &Report) {
    report.assert_whole();
    let finished = FRAMES - FRAMES / 100;
    let counts = ["count", "warmup/count", "late", "dropped", "unfinished", "unmeasured"]
        .map(|key| report.at(&format!("/frames/{key}")));
    assert_eq!(counts, [finished - 10, 10, FRAMES / 50 - 1, FRAMES / 100, 0, 0]);
    assert_eq!(
        ["prepare", "infer", "layer", "conv", "worker"].map(|name| report.count(name)),
        [FRAMES, finished, 3 * finished, finished, 1]
    );
    assert_eq!(report.row("/stages", "infer").at("/wait/count"), finished - 10);
    assert_eq!(report.row("/markers", "tick").at("/count"), FRAMES);
    assert_eq!(
        report.at("/health/events") + report.at("/health/discarded_events"),
        FRAMES * 7 + finished * 12 + 2
    );
}

/// Equal, but for percentiles, which are within 1%.
#[track_caller]
fn assert_alike(whole: &Value, sifted: &Value, key: &str) {
    match (whole, sifted) {
        (Value::Object(whole), Value::Object(_)) => {
            whole.iter().for_each(|(key, value)| assert_alike(value, &sifted[key], key))
        }
        (Value::Array(whole), Value::Array(sifted)) if whole.len() == sifted.len() => {
            whole.iter().zip(sifted).for_each(|(whole, sifted)| assert_alike(whole, sifted, key));
        }
        (Value::Number(a), Value::Number(b))
            if a.is_f64() || key.starts_with('p') && key.ends_with("_ns") =>
        {
            let (a, b, share) =
                (a.as_f64().unwrap(), b.as_f64().unwrap(), if a.is_f64() { 1e-9 } else { 0.01 });
            assert!((a - b).abs() <= a * share, "{key} is {b}, not {a}");
        }
        _ => assert_eq!(whole, sifted, "{key}"),
    }
}

fn sifting_changes_no_figure(sandbox: &Sandbox) {
    let whole = sandbox.record("", pipeline);
    assert_has_the_pipeline(&whole);
    let (mut bytes, mut discarded) = (fs::read(sandbox.path("trace.lft")).unwrap(), 0);
    let summary = bytes.split_off(bytes.len() - SUMMARY_LEN);
    // The second time is of a trace that has been sifted already.
    for max_len in [1_000_000, SIZE] {
        let (trace, trace_len) =
            (&File::open(sandbox.path("trace.lft")).unwrap(), bytes.len() as u64);
        let sifting = lateframe_pool::Sifting {
            trace,
            trace_len,
            pending: &summary,
            live: &[],
            surroundings: &Default::default(),
            max_len,
            is_last: true,
        };
        bytes = lateframe_analysis::sift(&sifting).unwrap();
        fs::write(sandbox.path("trace.lft"), [&bytes[..], &summary].concat()).unwrap();

        let sifted = sandbox.report("trace.lft");
        assert!(bytes.len() as u64 <= max_len && sifted.at("/health/discarded_events") > discarded);
        discarded = sifted.at("/health/discarded_events");
        for key in
            ["duration_ns", "frames", "runs", "stages", "spans", "domains", "counters", "markers"]
        {
            assert_alike(&whole.0[key], &sifted.0[key], key);
        }
        assert_eq!(whole.0["worst_frames"], sifted.0["worst_frames"]);
    }
}

fn a_long_run_stays_within_its_size_and_keeps_the_worst(sandbox: &Sandbox) {
    let mut recorder = sandbox.recorder(&format!("--keep-late {SIZE}"), pipeline);
    let mut child = recorder.stderr(std::process::Stdio::null()).spawn().unwrap();
    await_that(|| {
        assert!(fs::metadata(sandbox.path("trace.lft")).map_or(0, |it| it.len()) <= SIZE);
        child.try_wait().unwrap().is_some()
    });
    let report = sandbox.report("trace.lft");
    assert_has_the_pipeline(&report);
    assert!(report.at("/health/trace_bytes") <= SIZE);
    assert_eq!(sandbox.files(), ["trace.lft"]);

    let explained = sandbox.explain("trace.lft");
    let kept: Vec<_> =
        explained.list("/late_frames").iter().map(|it| it["id"].as_u64().unwrap()).collect();
    assert!(
        kept.contains(&1000) && (1..=20).all(|place| kept.contains(&(FRAMES - 50 * place))),
        "{kept:?}"
    );
}

fn the_frames_that_held_a_late_one_up_are_kept_with_it(sandbox: &Sandbox) {
    let application = || {
        let (hurried, patient) = (
            Run::new("hurried").with_deadline(Duration::from_millis(300)),
            Run::new("patient").with_deadline(Duration::from_secs(60)),
        );
        for id in 0..6000 {
            let frames = [patient.begin_frame(), hurried.begin_frame()];
            for frame in frames {
                let stage = stage!("infer", frame);
                spans("layer", 5);
                if id == 100 && frame == frames[0] {
                    drop((span!("reload"), thread::sleep(Duration::from_millis(900))));
                }
                drop(stage);
                frame.finish();
            }
        }
    };
    let report = sandbox.record(&format!("--keep-late {SIZE}"), application);
    assert!(report.at("/health/discarded_events") > 10 * report.at("/health/events"), "{report:?}");
    let found = sandbox.explain("trace.lft --run hurried --id 100");
    let frame = &found.list("/late_frames")[0];
    assert!(
        frame["cause"]["name"] == "reload" && frame["cause"]["frame"]["run"] == "patient",
        "{frame:#}"
    );
    let layer =
        frame["parts"].as_array().unwrap().iter().find(|part| part["name"] == "layer").unwrap();
    assert!(layer["typical_ns"].as_u64() > Some(0) && frame["doubts"].is_null(), "{frame:#}");
}

fn a_snapshot_and_a_killed_recording_have_every_event(sandbox: &Sandbox) {
    let application = || {
        pipeline();
        rendezvous();
    };
    let mut child = sandbox.recorder(&format!("--keep-late {SIZE}"), application).spawn().unwrap();
    sandbox.await_file("ready");
    run(&mut sandbox.lateframe("snapshot trace.lft -o snapshot.lft")).expect(0);
    assert_has_the_pipeline(&sandbox.report("snapshot.lft"));

    kill(child.id(), libc::SIGKILL);
    child.wait().unwrap();
    assert_has_the_pipeline(&sandbox.report("trace.lft"));
    fs::write(sandbox.path("go"), "").unwrap();
    await_that(|| {
        sandbox.report("trace.lft").0["health"]["warnings"].to_string().contains("was killed")
    });
    run(&mut sandbox.lateframe("recover trace.lft")).expect(0);
    let recovered = sandbox.report("trace.lft");
    assert_has_the_pipeline(&recovered);
    assert!(recovered.at("/health/trace_bytes") <= SIZE);
}

fn threads_and_processes_that_come_and_go_do_not_fill_it(sandbox: &Sandbox) {
    let application = || {
        for _ in 0..60 {
            await_success(fork(|| {
                (0..60).for_each(|_| thread::spawn(|| spans("task", 20)).join().unwrap())
            }));
        }
    };
    let report = sandbox.record(&format!("--keep-late {SIZE} --pool-size 4MiB"), application);
    report.assert_whole();
    assert_eq!((report.count("task"), report.at("/domains/0/spans")), (72_000, 72_000));
    assert!(report.at("/health/trace_bytes") < 30_000);
}

/// Lets the drain find the file full, and sift it.
fn await_sifting() {
    let inode = || std::os::unix::fs::MetadataExt::ino(&fs::metadata("trace.lft").unwrap());
    let before = inode();
    await_that(|| {
        spans("filler", 1000);
        inode() != before
    });
}

fn runs_that_come_and_go_do_not_fill_it(sandbox: &Sandbox) {
    let application = || {
        await_uptime(21);
        for number in 0..3000 {
            let run = Run::new(format!("caller {number}")).with_deadline(Duration::from_secs(10));
            (0..10).for_each(|_| run.begin_frame().finish());
            run.begin_frame_at(now_ns().saturating_sub(if number == 5 {
                20_000_000_000
            } else {
                0
            }))
            .finish();
        }
    };
    let report = sandbox.record(&format!("--keep-late {SIZE}"), application);
    report.assert_whole();
    assert_eq!((report.at("/frames/count"), report.at("/frames/late")), (33_000, 1));
    assert_eq!(report.0["worst_frames"][0]["run"], "caller 5");
}

fn warm_up_that_is_marked_after_a_sifting_still_counts(sandbox: &Sandbox) {
    let application = || {
        let camera = Run::new("camera");
        let frames = |count| {
            (0..count)
                .map(|_| camera.begin_frame())
                .for_each(|frame| drop((stage!("work", frame), frame.finish())))
        };
        frames(5000);
        await_sifting();
        camera.end_warmup();
        frames(3000);
    };
    let report = sandbox.record(&format!("--keep-late {SIZE}"), application);
    assert_eq!(
        [
            report.at("/frames/warmup/count"),
            report.at("/frames/count"),
            report.at("/stages/0/count")
        ],
        [5000, 3000, 3000]
    );
}

fn a_backlog_too_long_to_follow_is_counted_once_and_passes_no_budget(sandbox: &Sandbox) {
    let application = || {
        let camera = Run::new("camera");
        let frames: Vec<_> = (0..20_000).map(|_| camera.begin_frame()).collect();
        await_sifting();
        frames.into_iter().for_each(Frame::finish);
    };
    let report = sandbox.record(&format!("--keep-late {SIZE}"), application);
    assert_eq!(
        (
            report.at("/frames/count") + report.at("/frames/unmeasured"),
            report.at("/frames/unfinished")
        ),
        (20_000, 0)
    );
    report.assert_warns("no room to follow");
    fs::write(sandbox.path("budget.toml"), "[frames]\np50 = '1h'").unwrap();
    run(&mut sandbox.lateframe("check trace.lft --budget budget.toml"))
        .expect(2)
        .says("no room to follow");
}

fn what_needs_every_frame_is_refused_or_flagged(sandbox: &Sandbox) {
    sandbox.record(&format!("--keep-late {SIZE}"), pipeline);
    run(&mut sandbox.lateframe("report trace.lft --warmup 3")).expect(2).says("only statistics");
    run(&mut sandbox.lateframe("diff trace.lft trace.lft")).expect(0).says("intervals are wider");
    run(&mut sandbox.lateframe("explain trace.lft")).expect(0).prints("kept the detail of");
    let report = sandbox.report("trace.lft --deadline 50s");
    report.assert_warns("not the recording's own");
    assert_eq!(report.at("/frames/late"), 1);
    run(&mut sandbox.lateframe("record --keep-late 1kB -- true")).expect(2).says("at least 200 kB");
}

/// Frame 5,000 is late, and a marker comes before frame 15,000. Each has a pause on either side of its 20 neighbours.
fn two_events() {
    await_uptime(60);
    let camera = Run::new("camera").with_deadline(Duration::from_secs(10));
    for id in 0..FRAMES {
        matches!(id % 10_000, 4990 | 5011).then(|| thread::sleep(Duration::from_millis(700)));
        (id == 15_000).then(|| marker!("crash"));
        let frame = camera.begin_frame();
        (id == 5000).then(|| frame.set_deadline(Duration::from_nanos(1)));
        drop((stage!("infer", frame), spans("layer", 3)));
        frame.finish();
    }
}

fn the_time_around_a_late_frame_and_a_marker_is_kept_when_asked(sandbox: &Sandbox) {
    let kept = |options: &str| {
        assert_eq!(
            sandbox.record(&format!("--keep-late 200kB {options}"), two_events).at("/frames/count"),
            FRAMES
        );
        let table =
            run(&mut sandbox.lateframe("export trace.lft --format csv --table frames -o -"))
                .expect(0)
                .stdout;
        let mut reader = csv::Reader::from_reader(table.as_bytes());
        let column = reader.headers().unwrap().iter().position(|it| it == "frame_id").unwrap();
        let ids: Vec<u64> =
            reader.records().map(|row| row.unwrap()[column].parse().unwrap()).collect();
        [4990..5000, 5001..5011, 14_990..15_000, 15_000..15_011]
            .map(|mut range| range.all(|id| ids.contains(&id)))
    };
    assert_eq!(kept("--keep-before 500ms"), [true, false, false, false]);
    assert_eq!(kept("--keep-before 500ms --keep-after 500ms --keep-marker crash"), [true; 4]);
}
