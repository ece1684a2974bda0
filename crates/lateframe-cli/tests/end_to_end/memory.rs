//! A recording takes memory in proportion to what it holds, and none that the application needs.

use std::fs;
use std::process::Command;
use std::sync::Barrier;

use crate::harness::{
    LATEFRAME, Sandbox, await_success, await_that, command_line, fork, frames, limit, rendezvous,
    run, segment_bytes, spans, tests,
};

tests![
    a_quiet_process_takes_kilobytes,
    a_busy_process_grows_to_its_limit_and_no_further,
    the_application_has_all_of_dev_shm_and_may_empty_it,
    segments_that_are_removed_at_logout_lose_nothing,
    two_thousand_live_threads_lose_nothing,
    many_pools_fit_a_small_address_space,
    record_ends_with_its_commands_status_when_memory_is_short,
];

/// What all segments take while the application is at its rendezvous.
fn bytes_at_rendezvous(sandbox: &Sandbox, options: &str, application: fn()) -> u64 {
    let recorder =
        sandbox.recorder(options, application).stderr(std::process::Stdio::null()).spawn();
    sandbox.await_file("ready");
    let bytes = segment_bytes();
    fs::write(sandbox.path("go"), "").unwrap();
    assert!(recorder.unwrap().wait().unwrap().success());
    bytes
}

/// Has each of `count` forked children record some frames, and runs `meanwhile` while all are alive.
fn with_children(count: u64, meanwhile: fn()) {
    let child = |number| {
        fork(|| {
            frames(10);
            fs::write(format!("child {number}"), "").unwrap();
            await_that(|| fs::exists("done").unwrap());
        })
    };
    let children: Vec<_> = (0..count).map(child).collect();
    (0..count).for_each(|number| await_that(|| fs::exists(format!("child {number}")).unwrap()));
    meanwhile();
    fs::write("done", "").unwrap();
    children.into_iter().for_each(await_success);
}

fn a_quiet_process_takes_kilobytes(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    let bytes = bytes_at_rendezvous(sandbox, "", || with_children(50, rendezvous));
    assert!(bytes < 50 * 100_000, "{bytes}");
    assert_eq!((sandbox.report("trace.lft").at("/frames/count"), sandbox.pools().len()), (500, 0));
}

fn a_busy_process_grows_to_its_limit_and_no_further(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    let bytes = bytes_at_rendezvous(sandbox, "--ring --pool-size 2MiB", || {
        spans("work", 500_000);
        rendezvous();
    });
    assert!((1 << 20..=2 << 20).contains(&bytes), "{bytes}");
}

fn the_application_has_all_of_dev_shm_and_may_empty_it(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    let script = r#"mount -t tmpfs -o size=1m tmpfs /dev/shm && "$0" record --ring -- "$@""#;
    let mut command = sandbox.inside(Command::new("unshare"));
    command.args(["--mount", "sh", "-c", script, LATEFRAME]).args(command_line(|| {
        spans("work", 100_000);
        assert_eq!(fs::read_dir("/dev/shm").unwrap().count(), 0);
        fs::write("/dev/shm/own", vec![1; 1 << 20]).unwrap();
        await_success(fork(|| spans("work", 100_000)));
    }));
    run(&mut command).expect(0);
    let report = sandbox.report("trace.lft");
    report.assert_whole();
    assert_eq!(report.count("work"), 200_000);
}

fn segments_that_are_removed_at_logout_lose_nothing(sandbox: &Sandbox) {
    if sandbox.lacks_root() {
        return;
    }
    let mut recorder = sandbox.recorder("--ring", || {
        frames(100);
        rendezvous();
        frames(100);
        run(&mut crate::harness::command(|| frames(7))).expect(0);
    });
    let mut recorder = recorder.stderr(std::process::Stdio::null()).spawn().unwrap();
    sandbox.await_file("ready");
    run(Command::new("ipcrm").arg("--all=shm")).expect(0);
    run(&mut sandbox.lateframe("snapshot trace.lft -o after.lft")).expect(0);
    fs::write(sandbox.path("go"), "").unwrap();
    assert!(recorder.wait().unwrap().success());
    sandbox.report("trace.lft").assert_whole();
    assert_eq!(
        ["after.lft", "trace.lft"].map(|name| sandbox.report(name).at("/frames/count")),
        [100, 207]
    );
}

fn two_thousand_live_threads_lose_nothing(_: &Sandbox) {
    fn serve<const SPANS: u64>() {
        let all_live = Barrier::new(2001);
        std::thread::scope(|scope| {
            for _ in 0..2000 {
                let work = || {
                    spans("serve", SPANS);
                    all_live.wait();
                    all_live.wait();
                };
                std::thread::Builder::new()
                    .stack_size(128 << 10)
                    .spawn_scoped(scope, work)
                    .unwrap();
            }
            all_live.wait();
            frames(100);
            all_live.wait();
        });
    }

    // In the stream each fills its first chunk, and so asks for a large one.
    for (mode, each, application) in [("", 150, serve::<150> as fn()), ("--ring", 20, serve::<20>)]
    {
        let report = Sandbox::new().record(mode, application);
        report.assert_whole();
        assert_eq!((report.count("serve"), report.at("/frames/count")), (2000 * each, 100));
    }
}

fn many_pools_fit_a_small_address_space(sandbox: &Sandbox) {
    let mut recorder = sandbox.recorder("", || with_children(60, || {}));
    run(limit(&mut recorder, libc::RLIMIT_AS as _, 500_000_000)).expect(0);
    let report = sandbox.report("trace.lft");
    assert_eq!((report.at("/frames/count"), report.at("/health/unrecorded_processes")), (600, 0));
}

fn record_ends_with_its_commands_status_when_memory_is_short(sandbox: &Sandbox) {
    let mut recorder = sandbox.recorder("", || {
        frames(200_000);
        std::process::exit(7);
    });
    run(limit(&mut recorder, libc::RLIMIT_AS as _, 300_000_000))
        .expect(7)
        .says("800,000 events recorded");
}
