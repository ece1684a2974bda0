//! Why a real periodic loop began a frame late, as `record` sees it from outside.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use lateframe::{Run, span, stage};

use crate::harness::{Sandbox, run, skips, spin, tests};
use crate::reasons::{FAULT, assert_named};

tests![a_freeze_between_frames_names_its_function, a_short_wait_for_a_core_names_the_rival];

#[inline(never)]
fn reconnect() {
    thread::sleep(FAULT);
    black_box(());
}

fn a_freeze_between_frames_names_its_function(sandbox: &Sandbox) {
    run(&mut sandbox.recorder("", || {
        let run = Run::new("camera");
        for id in 0..40 {
            (id == 30).then(reconnect);
            thread::sleep(Duration::from_millis(50));
            let frame = run.begin_frame();
            drop(stage!("track", frame));
            frame.finish();
        }
    }))
    .expect(0)
    .says("before frame 30; sleeps in ");
    let explanation = sandbox.explain("trace.lft");
    assert_named(&explanation.0["holes"][0]["cause"]["reason"], "sleep", "reconnect");
}

/// Puts the calling thread on `core`, ahead of all ordinary threads and of those with a lower priority.
fn take_core(core: usize, priority: i32) -> bool {
    // SAFETY: all zeros is a valid set and a valid parameter, and the calls only read them.
    unsafe {
        let (mut set, mut parameter): (libc::cpu_set_t, libc::sched_param) = std::mem::zeroed();
        libc::CPU_SET(core, &mut set);
        parameter.sched_priority = priority;
        libc::sched_setaffinity(0, size_of_val(&set), &set) == 0
            && libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_FIFO, &parameter) == 0
    }
}

fn a_short_wait_for_a_core_names_the_rival(sandbox: &Sandbox) {
    if skips(thread::spawn(|| take_core(0, 10)).join().unwrap(), "real-time priorities are refused")
    {
        return;
    }
    run(&mut sandbox.recorder("", || {
        let rival = thread::Builder::new().name("can_rx".into()).spawn(|| {
            take_core(0, 20);
            for _ in 0..10 {
                thread::sleep(Duration::from_millis(200));
                let _span = span!("parse");
                spin(3500);
            }
        });
        let (run, rival, mut due) = (Run::new("loop"), rival.unwrap(), Instant::now());
        take_core(0, 10);
        while !rival.is_finished() {
            while due < Instant::now() {
                due += Duration::from_millis(1);
            }
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let frame = run.begin_frame();
            drop(stage!("control", frame));
            frame.finish();
        }
    }))
    .expect(0);
    // The watcher is an ordinary thread, so on a busy machine it misses some of the ten.
    let explanation = sandbox.explain("trace.lft");
    let mut reasons = explanation.list("/holes").iter().map(|hole| &hole["cause"]["reason"]);
    let is_named = reasons.any(|it| {
        it["kind"] == "preempted"
            && it["other"]["thread"] == "can_rx"
            && it["other"]["span"] == "parse"
    });
    assert!(is_named, "{:#}", explanation.0["holes"]);
}
