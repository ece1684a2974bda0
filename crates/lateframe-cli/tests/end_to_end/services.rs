//! What happens to services: signals, `exec`, daemons, and containers that share a volume.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use libc::{SIGHUP, SIGINT, SIGTERM};

use crate::harness::{
    Sandbox, await_that, command, command_line, fork, frames, kill, on_signal, rendezvous, run,
    tests,
};

tests![
    a_fatal_signal_leaves_a_closed_trace_and_no_pool,
    a_signal_to_the_whole_group_closes_the_trace_too,
    the_applications_own_handlers_are_left_alone,
    exec_goes_on_in_the_same_trace,
    record_returns_at_once_and_goes_on_recording_a_daemon,
    a_new_recording_cuts_a_daemons_short_and_says_so,
    a_program_that_starts_after_the_command_has_ended_is_recorded,
    two_containers_on_one_volume_keep_both_runs,
    workers_that_are_all_replaced_at_once_share_one_trace,
    a_worker_that_outlives_its_parent_closes_the_trace_when_it_is_signalled,
];

fn recording_itself(sandbox: &Sandbox, application: fn()) -> Command {
    let mut command = sandbox.application(application);
    command.env("LATEFRAME_OUTPUT", "trace.lft");
    command
}

#[track_caller]
fn assert_closed_with(sandbox: &Sandbox, count: u64) {
    assert!(sandbox.pools().is_empty());
    let report = sandbox.report("trace.lft");
    report.assert_whole();
    assert_eq!(report.at("/frames/count"), count);
}

fn a_fatal_signal_leaves_a_closed_trace_and_no_pool(sandbox: &Sandbox) {
    for (signal, is_ring) in [(SIGTERM, "0"), (SIGTERM, "1"), (SIGINT, "0"), (SIGHUP, "0")] {
        let mut application = recording_itself(sandbox, || {
            let signal = std::env::var("SIGNAL").unwrap().parse().unwrap();
            // SAFETY: it touches no memory. A shell starts a background job with SIGINT ignored.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
            frames(100);
            kill(std::process::id(), signal);
            unreachable!();
        });
        application.env("SIGNAL", signal.to_string()).env("LATEFRAME_RING", is_ring);
        assert_eq!(application.status().unwrap().signal(), Some(signal));
        assert_closed_with(sandbox, 100);
    }
}

fn a_signal_to_the_whole_group_closes_the_trace_too(sandbox: &Sandbox) {
    let mut application = recording_itself(sandbox, || {
        frames(1);
        fork(|| {
            frames(10);
            rendezvous();
        });
        await_that(|| false);
    });
    let child = application.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    sandbox.await_file("ready");
    kill(child.id().wrapping_neg(), SIGTERM);
    assert_eq!(child.wait_with_output().unwrap().status.signal(), Some(SIGTERM));
    await_that(|| sandbox.pools().is_empty());
    assert_closed_with(sandbox, 11);
}

fn the_applications_own_handlers_are_left_alone(sandbox: &Sandbox) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: i32) {
        CALLS.fetch_add(1, SeqCst);
    }

    run(&mut recording_itself(sandbox, || {
        on_signal(SIGHUP, count);
        frames(1);
        // As tokio's does, this handler calls the one that it finds.
        let flag = std::sync::Arc::default();
        signal_hook::flag::register(SIGTERM, std::sync::Arc::clone(&flag)).unwrap();
        [SIGHUP, SIGTERM]
            .into_iter()
            .for_each(|signal| signal_hook::low_level::raise(signal).unwrap());
        assert!(CALLS.load(SeqCst) == 1 && flag.load(SeqCst));
        frames(1);
    }))
    .expect(0);
    assert_closed_with(sandbox, 2);
}

fn exec_goes_on_in_the_same_trace(sandbox: &Sandbox) {
    run(&mut recording_itself(sandbox, || {
        frames(30);
        panic!("{}", command(|| frames(7)).exec());
    }))
    .expect(0);
    assert_closed_with(sandbox, 37);
    assert_eq!(sandbox.files(), ["trace.lft"]);
}

fn leave_a_daemon() {
    frames(3);
    fork(|| {
        // SAFETY: nothing in this process uses any of them again.
        (0..1024).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        frames(10);
        rendezvous();
        frames(90);
        fs::write("done", "").unwrap();
    });
    await_that(|| fs::exists("ready").unwrap());
    std::process::exit(5);
}

fn record_returns_at_once_and_goes_on_recording_a_daemon(sandbox: &Sandbox) {
    run(&mut sandbox.recorder("", leave_a_daemon)).expect(5).says("recorded until it ends");
    sandbox.report("trace.lft").assert_warns("has not ended");
    fs::write(sandbox.path("go"), "").unwrap();
    await_that(|| sandbox.pools().is_empty());
    assert_closed_with(sandbox, 103);
}

fn a_new_recording_cuts_a_daemons_short_and_says_so(sandbox: &Sandbox) {
    run(&mut sandbox.recorder("", leave_a_daemon)).expect(5);
    assert_eq!(sandbox.record("", || frames(1)).at("/frames/count"), 1);
    fs::write(sandbox.path("go"), "").unwrap();
    sandbox.await_file("done");
    let earlier = sandbox.report("trace.lft.old");
    earlier.assert_warns("cut short");
    assert_eq!(earlier.at("/frames/count"), 13);
}

fn a_program_that_starts_after_the_command_has_ended_is_recorded(_: &Sandbox) {
    for has_earlier in [false, true] {
        let sandbox = Sandbox::new();
        has_earlier.then(|| sandbox.record("", || frames(1)));
        let script =
            r#"{ until [ -e go ]; do sleep 0.01; done; "$@"; "$@"; touch done; } > log 2>&1 &"#;
        let mut recorder = sandbox.lateframe("record -- sh -c");
        run(recorder.args([script, "sh"]).args(command_line(|| frames(100)))).expect(0);
        fs::write(sandbox.path("go"), "").unwrap();
        sandbox.await_file("done");
        assert_closed_with(&sandbox, 200);
        assert!(!sandbox.path("trace.lft.2").exists());
    }
}

fn two_containers_on_one_volume_keep_both_runs(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    let container = |application| {
        let mut command = sandbox.inside(Command::new("unshare"));
        command.args(["--ipc", "--pid", "--fork"]).args(command_line(application));
        command.env("LATEFRAME_OUTPUT", "trace.lft").spawn().unwrap()
    };
    let mut first = container(|| {
        frames(50);
        rendezvous();
        frames(50);
    });
    sandbox.await_file("ready");
    assert!(container(|| frames(100)).wait().unwrap().success());
    fs::write(sandbox.path("go"), "").unwrap();
    assert!(first.wait().unwrap().success());
    assert_closed_with(sandbox, 200);
    assert_eq!(sandbox.report("trace.lft trace.lft.2").at("/frames/count"), 200);
    // The file beside it is not read with a later recording, and stays with its own.
    assert_eq!(sandbox.record("", || frames(1)).at("/frames/count"), 1);
    assert_eq!(sandbox.report("trace.lft.old").at("/frames/count"), 200);
}

/// As in a server that loads the application only in its workers, the master does not record.
fn workers_that_are_all_replaced_at_once_share_one_trace(sandbox: &Sandbox) {
    fn master() {
        lateframe::ending::leave();
        for _ in 0..3 {
            assert!(command(|| frames(10)).status().unwrap().success());
        }
    }
    run(&mut recording_itself(sandbox, master)).expect(0);
    assert_closed_with(sandbox, 30);
    assert_eq!(sandbox.files(), ["trace.lft"]);
    // Another run of the server has a trace of its own.
    run(&mut recording_itself(sandbox, master)).expect(0);
    assert_closed_with(sandbox, 30);
    assert_eq!(sandbox.files(), ["trace.lft", "trace.lft.old"]);
}

fn a_worker_that_outlives_its_parent_closes_the_trace_when_it_is_signalled(sandbox: &Sandbox) {
    let mut application = recording_itself(sandbox, || {
        fork(|| {
            frames(1);
            rendezvous();
            frames(1);
            kill(std::process::id(), SIGTERM);
        });
        await_that(|| fs::exists("ready").unwrap());
    });
    assert!(application.status().unwrap().success());
    fs::write(sandbox.path("go"), "").unwrap();
    await_that(|| sandbox.pools().is_empty());
    assert_closed_with(sandbox, 2);
}
