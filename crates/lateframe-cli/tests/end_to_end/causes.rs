//! `explain` on real threads: slow code, blocked threads, full queues, devices and batches.

use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::Duration;

use lateframe::{DeviceTrack, Frame, Run, now_ns, span, stage};
use serde_json::Value;

use crate::harness::{Report, Sandbox, run, tests};

tests![
    slow_code_is_told_from_a_blocked_thread,
    page_faults_are_counted_for_a_stage,
    fast_stages_are_not_all_metered,
    a_thread_held_up_by_a_full_queue_is_traced_to_the_slow_stage,
    a_kernel_and_the_queue_for_its_device_are_blamed,
    a_batch_waits_for_its_last_frame,
    a_stage_before_its_frame_is_reported,
    one_run_is_explained_by_its_own_figures,
    check_exits_with_the_verdict,
    predict_takes_changes_as_they_are_typed,
];

const MS: u64 = 1_000_000;

fn sleep(ms: u64) {
    thread::sleep(Duration::from_millis(ms));
}

/// Uses this much of the thread's CPU time, however long that takes.
fn compute(ms: u64) {
    let cpu_ms = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes only to `time`.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
    };
    let start = cpu_ms();
    while cpu_ms() - start < ms as f64 {}
}

fn camera(deadline_ms: u64) -> Run {
    Run::new("camera").with_deadline(Duration::from_millis(deadline_ms))
}

fn explain(sandbox: &Sandbox, application: fn(), arguments: &str) -> Report {
    run(&mut sandbox.recorder("", application)).expect(0);
    sandbox.explain(&format!("trace.lft {arguments}"))
}

fn time_in(frame: &Value, kind: &str) -> u64 {
    let parts = frame["parts"].as_array().unwrap().iter().filter(|part| part["kind"] == kind);
    parts.map(|part| part["ns"].as_u64().unwrap()).sum()
}

fn slow_code_is_told_from_a_blocked_thread(sandbox: &Sandbox) {
    let application = || {
        let camera = camera(60);
        for id in 0..12 {
            let frame = camera.begin_frame();
            let _stage = stage!("work", frame);
            drop((span!("think"), compute(if id == 4 { 80 } else { 1 })));
            drop((span!("lock"), sleep(if id == 8 { 200 } else { 0 })));
            frame.finish();
        }
    };
    let found = explain(sandbox, application, "--id 4,8");
    let [slow, blocked] = found.list("/late_frames") else { panic!("{found:?}") };
    // On a busy machine the slow frame is preempted as well, but its own work is what it was.
    assert!((79 * MS..90 * MS).contains(&time_in(slow, "run")), "{slow:#}");
    assert!(slow["cause"]["name"] == "think" && slow["cause"]["state"] != "blocked", "{slow:#}");
    assert_eq!(
        ["kind", "name", "state"].map(|key| &blocked["cause"][key]),
        ["off_cpu", "lock", "blocked"]
    );
    assert!(
        time_in(blocked, "run") < 10 * MS && time_in(blocked, "off_cpu") >= 190 * MS,
        "{blocked:#}"
    );
    run(&mut sandbox.lateframe("report trace.lft")).expect(0).prints("during lock");
}

fn page_faults_are_counted_for_a_stage(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let (frame, len) = (camera(1000).begin_frame(), 500 << 16);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the mapping is new, and every write is inside it.
        unsafe {
            let start = libc::mmap(
                std::ptr::null_mut(),
                len,
                libc::PROT_READ | libc::PROT_WRITE,
                flags,
                -1,
                0,
            );
            libc::madvise(start, len, libc::MADV_NOHUGEPAGE);
            let _stage = stage!("touch", frame);
            (0..500).for_each(|page| start.cast::<u8>().add(page << 16).write_volatile(1));
        }
        frame.finish();
    });
    assert!((500..520).contains(&report.span("touch").at("/thread/minor_faults")), "{report:?}");
}

fn fast_stages_are_not_all_metered(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        let frame = camera(1000).begin_frame();
        (0..100_000).for_each(|_| drop(stage!("tiny", frame)));
    });
    let (metered, elapsed_ns) =
        (report.span("tiny").at("/thread/count"), report.at("/duration_ns"));
    assert!((64..=66 + elapsed_ns / 200_000).contains(&metered), "{metered} in {elapsed_ns} ns");
    assert_eq!((report.count("tiny"), report.attempted()), (100_000, 200_001));
}

fn a_thread_held_up_by_a_full_queue_is_traced_to_the_slow_stage(sandbox: &Sandbox) {
    let application = || {
        let ((images, to_prepare), (inputs, to_infer)) =
            (sync_channel::<Frame>(2), sync_channel::<Frame>(1));
        let prepare = thread::spawn(move || {
            for frame in to_prepare {
                drop(stage!("prepare", frame));
                inputs.send(frame).unwrap();
            }
        });
        let infer = thread::spawn(move || {
            for frame in to_infer {
                drop((stage!("infer", frame), sleep(40)));
                frame.finish();
            }
        });
        let camera = camera(150);
        for _ in 0..100 {
            let frame = camera.begin_frame();
            images.try_send(frame).unwrap_or_else(|_| frame.discard("full"));
            sleep(12);
        }
        drop(images);
        [prepare, infer].into_iter().for_each(|thread| thread.join().unwrap());
    };
    let found = explain(sandbox, application, "");
    for list in ["/late_frames", "/dropped_frames"] {
        let frames = found.list(list);
        let right = frames
            .iter()
            .filter(|it| it["cause"]["kind"] == "overload" && it["cause"]["name"] == "infer");
        assert!(
            frames.len() > 10 && right.count() * 10 >= frames.len() * 9,
            "{:#}",
            found.0["causes"]
        );
    }
    assert_eq!(found.list("/dropped_frames")[0]["reason"], "full");
    assert!(found.0["late_frames"].to_string().contains(r#""via":"backpressure""#));
}

fn a_kernel_and_the_queue_for_its_device_are_blamed(sandbox: &Sandbox) {
    let application = || {
        let (camera, npu) = (camera(60), DeviceTrack::new("npu", "queue"));
        for id in 0..10 {
            let frame = camera.begin_frame();
            {
                let (_stage, start) = (stage!("infer", frame), now_ns());
                sleep(if id == 4 || id == 7 { 150 } else { 2 });
                let (end, own) = (now_ns(), if id == 7 { 2 * MS } else { 0 });
                if id == 7 {
                    let other = Run::new("other").begin_frame_at(start);
                    npu.kernel("upscale", start, end - own).frame(other).record();
                    other.finish();
                }
                npu.kernel("conv", if id == 7 { end - own } else { start }, end).record();
            }
            frame.finish();
        }
    };
    let found = explain(sandbox, application, "--run camera --id 4,7");
    let [slow, queued] = found.list("/late_frames") else { panic!("{found:?}") };
    assert_eq!(["kind", "name", "track"].map(|key| &slow["cause"][key]), ["run", "conv", "queue"]);
    let queue = queued["parts"].as_array().unwrap().iter().find(|part| part["kind"] == "queue");
    assert!(
        queue.is_some_and(
            |part| part["behind"]["run"] == "other" && part["ns"].as_u64() > Some(140 * MS)
        ),
        "{queued:#}"
    );
}

fn a_batch_waits_for_its_last_frame(sandbox: &Sandbox) {
    let application = || {
        let camera = camera(100);
        for pair in 0..8 {
            let frames = [camera.begin_frame(), camera.begin_frame()];
            thread::scope(|scope| {
                for frame in frames {
                    scope.spawn(move || {
                        drop((
                            stage!("decode", frame),
                            sleep(if frame.id() == 9 { 250 } else { 2 }),
                        ))
                    });
                }
            });
            drop(lateframe::batch_stage("infer", &frames));
            frames.into_iter().for_each(Frame::finish);
            sleep(pair);
        }
    };
    let found = explain(sandbox, application, "--id 8");
    let cause = &found.list("/late_frames")[0]["cause"];
    assert!(cause["name"] == "decode" && cause["frame"]["id"] == 9, "{found:#?}");
}

fn a_stage_before_its_frame_is_reported(sandbox: &Sandbox) {
    let application = || {
        let frame = camera(1).frame(0);
        let stage = stage!("work", frame);
        frame.begin_at(now_ns() + 5 * MS);
        drop((stage, sleep(20)));
        frame.finish();
    };
    explain(sandbox, application, "").assert_warns("work is stamped before its frame began");
}

fn one_run_is_explained_by_its_own_figures(sandbox: &Sandbox) {
    let frame = |run, id: u64, ms: u64| {
        let tags = serde_json::json!({"frame_id": id, "run": run});
        serde_json::json!({"ph": "X", "name": "work", "tid": run, "ts": id * 100_000, "dur": ms * 1000, "args": tags})
    };
    let slow = (0..10).map(|id| frame("a", id, if id < 5 { 50 } else { 10 }));
    let all: Value =
        slow.chain((0..90).map(|id| frame("b", id, 10 + u64::from(id == 7)))).collect();
    std::fs::write(sandbox.path("runs.json"), all.to_string()).unwrap();
    let explain =
        |name| run(sandbox.lateframe("explain runs.json --deadline 33ms --run").arg(name));
    explain("a").prints("5 of 10 frames (50.0%)");
    explain("b").prints("0 of 90 frames").prints("The slowest took 11.0 ms; --id 7");
    assert_eq!(sandbox.explain("runs.json --deadline 33ms --run a").at("/frames/count"), 10);
    let lacking = run(&mut sandbox.lateframe("explain runs.json --id 5,85-95,412,900-910"));
    assert!(!lacking.stderr.contains("85-95"));
    lacking.says("no frame matches --id 412").says("no frame matches --id 900-910");
    run(&mut sandbox.lateframe("explain runs.json --deadline 33m")).expect(2).says("ms or min");
}

fn check_exits_with_the_verdict(sandbox: &Sandbox) {
    sandbox.record("", || {
        let camera = camera(1000);
        camera.begin_frame().discard("busy");
        (0..3).for_each(|_| camera.begin_frame().finish());
    });
    let check = |budget: &str| {
        std::fs::write(sandbox.path("budget.toml"), budget).unwrap();
        run(&mut sandbox.lateframe("check trace.lft --budget budget.toml"))
    };
    check("[frames]\nmiss_rate = '25%'\n[health]\nlost_events = 0")
        .expect(0)
        .prints("The budget is met");
    check("[frames]\ndrop_rate = '24%'").expect(1).prints("BROKEN");
    check("[stages.infer]\np99 = '1s'").expect(2).says("no stage named \"infer\"");
    run(&mut sandbox.lateframe("explain trace.lft --deadline 33")).expect(2).says("its unit");
    run(&mut sandbox.lateframe("diff trace.lft trace.lft")).expect(0).prints("too little to tell");
}

fn predict_takes_changes_as_they_are_typed(sandbox: &Sandbox) {
    let application = || {
        let camera = camera(1000);
        for _ in 0..10 {
            let frame = camera.begin_frame();
            drop((stage!("a=b", frame), compute(2)));
            frame.finish();
        }
    };
    sandbox.record("", application);
    let predict =
        |arguments: &str| run(&mut sandbox.lateframe(&format!("predict trace.lft {arguments}")));
    let json =
        predict("--scale a=b=0.5X --workers a=b=5000 --rate 1.5x --format JSON").expect(0).stdout;
    let found: Value = serde_json::from_str(&json).unwrap();
    let changes = serde_json::json!({"scale": {"a=b": 0.5}, "workers": {"a=b": 5000}, "rate": 1.5});
    assert_eq!(found["changes"], changes);
    predict("--workers a=b=5000").expect(0).prints("5,000 workers for a=b");
    for (arguments, words) in [
        ("--workers a=b=0", "cannot have 0 workers"),
        ("--workers a=b=1.5", "give a stage and a count"),
        ("--scale a=b=-2", "cannot be scaled by -2"),
        ("--scale a=c=2", "the nearest that it has: \"a=b\""),
        ("--rate -1x", "the rate cannot be -1x"),
    ] {
        predict(arguments).expect(2).says(words);
    }
}
