//! A worker that never comes back from a frame, in every way that a recording can be read.

use std::fs;
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use lateframe::{Frame, Run, span, stage};

use crate::harness::{Sandbox, rendezvous, run, tests};

tests![
    a_hang_is_late_at_a_normal_exit_however_the_trace_is_kept,
    a_hang_is_late_in_a_snapshot,
    a_frame_whose_pipeline_stopped_ages_no_further,
    a_frame_in_flight_at_exit_does_not_age_through_exit_handlers,
    a_hang_while_a_runtime_shuts_down_is_late,
];

const SERVED: u64 = 5000;

/// The worker hangs with frame `SERVED`, and two more wait behind it. Nothing is recorded after
/// that, so only the time at which the process was last observed shows the hang.
fn hang() {
    let (warm, camera) =
        (Run::new("warm"), Run::new("camera").with_deadline(Duration::from_millis(20)));
    let ((sender, frames), (has_hung, hung)) = (channel::<Frame>(), channel());
    thread::spawn(move || {
        for (frame, count) in frames.iter().zip(0..) {
            let guards = (stage!("infer", frame), span!("npu ioctl"));
            if count == SERVED {
                has_hung.send(()).unwrap();
                loop {
                    thread::park();
                }
            }
            drop((guards.1, guards.0));
            frame.finish();
            has_hung.send(()).unwrap();
        }
    });
    for count in 0..SERVED + 3 {
        let frame = if count < SERVED { &warm } else { &camera }.begin_frame();
        frame.ready_for("infer", "queue");
        sender.send(frame).unwrap();
        if count <= SERVED {
            hung.recv().unwrap();
        }
    }
    thread::sleep(Duration::from_millis(100));
}

#[track_caller]
fn assert_shows_the_hang(sandbox: &Sandbox, trace: &str) {
    let found = sandbox.explain(&format!("{trace} --run camera"));
    assert_eq!(["late", "late_unfinished"].map(|key| found.at(&format!("/frames/{key}"))), [3, 3]);
    assert!(found.at("/frames/latency/min_ns") >= 100_000_000);
    let cause = &found.list("/causes")[0];
    assert!(cause["name"] == "npu ioctl" && cause["late"] == 3, "{cause:#}");
    fs::write(sandbox.path("budget.toml"), "[spans.'npu ioctl']\nmax = '99ms'").unwrap();
    run(&mut sandbox.lateframe(&format!("check {trace} --budget budget.toml"))).expect(1);
}

fn a_hang_is_late_at_a_normal_exit_however_the_trace_is_kept(_: &Sandbox) {
    for options in ["", "--keep-late 200kB", "--ring"] {
        let sandbox = Sandbox::new();
        sandbox.record(options, hang);
        assert_shows_the_hang(&sandbox, "trace.lft");
    }
}

fn a_hang_is_late_in_a_snapshot(sandbox: &Sandbox) {
    let application = || {
        hang();
        rendezvous();
    };
    let mut child = sandbox.recorder("", application).spawn().unwrap();
    sandbox.await_file("ready");
    run(&mut sandbox.lateframe("snapshot trace.lft -o snapshot.lft")).expect(0);
    fs::write(sandbox.path("go"), "").unwrap();
    assert!(child.wait().unwrap().success());
    assert_shows_the_hang(sandbox, "snapshot.lft");
}

fn a_frame_whose_pipeline_stopped_ages_no_further(sandbox: &Sandbox) {
    for mode in ["", "--keep-late 200kB"] {
        let report = sandbox.record(mode, || {
            let camera = Run::new("camera").with_deadline(Duration::from_millis(300));
            lateframe::plug_in::abandon(camera.begin_frame());
            camera.begin_frame();
            thread::sleep(Duration::from_millis(400));
        });
        assert_eq!((report.at("/frames/unfinished"), report.at("/frames/late")), (2, 1));
    }
}

const DEADLINE: Duration = Duration::from_millis(300);

fn a_frame_in_flight_at_exit_does_not_age_through_exit_handlers(sandbox: &Sandbox) {
    extern "C" fn slow() {
        thread::sleep(2 * DEADLINE);
    }
    let report = sandbox.record("", || {
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(slow) };
        let _ = Run::new("camera").with_deadline(DEADLINE).begin_frame();
        std::process::exit(0);
    });
    assert_eq!([report.at("/frames/unfinished"), report.at("/frames/late")], [1, 0]);
}

fn a_hang_while_a_runtime_shuts_down_is_late(sandbox: &Sandbox) {
    run(&mut sandbox.recorder("", || {
        lateframe::ending::note_exit();
        let _ = Run::new("camera").with_deadline(DEADLINE).begin_frame();
        thread::sleep(2 * DEADLINE);
        crate::harness::kill(std::process::id(), libc::SIGKILL);
    }))
    .expect(137);
    assert_eq!(sandbox.report("trace.lft").at("/frames/late_unfinished"), 1);
}
