//! `SIGKILL`, of the application, of `record` and of both.

use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use lateframe::span;

use crate::harness::{Report, Sandbox, await_that, kill, rendezvous, run, spans, spin, tests};

tests![
    a_killed_application_keeps_every_span_under_record,
    a_killed_application_is_read_from_its_pool_and_recovered,
    a_kill_at_any_moment_loses_nothing_that_was_written,
    an_application_outlives_a_killed_record_and_closes_the_trace,
    the_next_recording_clears_up_after_a_killed_one,
    pools_that_others_could_have_planted_are_not_read,
];

fn record_and_die() {
    let _open = span!("open at the kill");
    spans("work", 123_457);
    kill(std::process::id(), libc::SIGKILL);
}

fn kill_without_record(sandbox: &Sandbox) {
    let ran = run(sandbox.application(record_and_die).env("LATEFRAME_OUTPUT", "trace.lft"));
    assert_eq!(ran.status, None);
}

#[track_caller]
fn assert_every_span(report: &Report) {
    assert_eq!((report.count("work"), report.at("/health/lost_events")), (123_457, 0));
    assert_eq!(report.at("/health/unfinished_spans"), 1);
}

fn a_killed_application_keeps_every_span_under_record(sandbox: &Sandbox) {
    for mode in ["", "--ring"] {
        run(&mut sandbox.recorder(mode, record_and_die)).expect(128 + libc::SIGKILL);
        assert_eq!((sandbox.files(), sandbox.pool_folders()), (vec!["trace.lft".into()], vec![]));
        assert_every_span(&sandbox.report("trace.lft"));
    }
}

fn a_killed_application_is_read_from_its_pool_and_recovered(sandbox: &Sandbox) {
    kill_without_record(sandbox);
    let report = sandbox.report("trace.lft");
    assert_every_span(&report);
    report.assert_warns("lateframe recover trace.lft");

    // The evidence is put aside, and the service is started again under the same name.
    fs::rename(sandbox.path("trace.lft"), sandbox.path("moved.lft")).unwrap();
    assert_eq!(sandbox.record("", || spans("restarted", 1)).count("restarted"), 1);
    assert_every_span(&sandbox.report("moved.lft"));

    run(&mut sandbox.lateframe("recover moved.lft")).expect(0);
    assert!(sandbox.pool_folders().is_empty());
    assert_every_span(&sandbox.report("moved.lft"));
}

/// Counts each finished span in a file, where the count outlives the process.
fn count_spans_for_ever() {
    let file = fs::File::options().read(true).write(true).open("count").unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the file is 8 bytes long, and the mapping is never removed.
    let count = unsafe {
        let start =
            libc::mmap(std::ptr::null_mut(), 8, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        AtomicU64::from_ptr(start.cast())
    };
    loop {
        drop(span!("work"));
        count.fetch_add(1, SeqCst);
    }
}

fn a_kill_at_any_moment_loses_nothing_that_was_written(_: &Sandbox) {
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..24 {
        let sandbox = Sandbox::new();
        let count =
            || u64::from_ne_bytes(fs::read(sandbox.path("count")).unwrap().try_into().unwrap());
        fs::write(sandbox.path("count"), [0; 8]).unwrap();
        let is_ring = round % 3 == 2;
        let mut command: Command = match round % 2 {
            0 => sandbox.recorder(
                if is_ring { "--ring --pool-size 256KiB" } else { "" },
                count_spans_for_ever,
            ),
            _ => sandbox.application(count_spans_for_ever),
        };
        command.env("LATEFRAME_OUTPUT", "trace.lft").env("LATEFRAME_RING", is_ring.to_string());
        let child = command.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
        await_that(|| count() > 0);
        std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
        kill(child.id().wrapping_neg(), libc::SIGKILL);
        // The pipe closes once all of the group is dead.
        child.wait_with_output().unwrap();

        let report = sandbox.report("trace.lft");
        let uncounted = report.attempted() - 2 * count();
        assert!(uncounted <= 2, "round {round}: {uncounted} events more than were counted");
        assert_eq!(report.at("/health/missing_events"), 0);
        if report.at("/health/lost_events") == 0 {
            assert_eq!(report.count("work"), count() + uncounted / 2);
        }
        run(&mut sandbox.lateframe("recover trace.lft")).expect(0);
        let recovered = sandbox.report("trace.lft");
        assert_eq!(
            (recovered.count("work"), recovered.attempted()),
            (report.count("work"), report.attempted())
        );
    }
}

fn an_application_outlives_a_killed_record_and_closes_the_trace(sandbox: &Sandbox) {
    let mut recorder = sandbox.recorder("", || {
        spans("work", 50_000);
        rendezvous();
        spin(1000);
        spans("work", 50_000);
    });
    let mut recorder = recorder.spawn().unwrap();
    sandbox.await_file("ready");
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    fs::write(sandbox.path("go"), "").unwrap();
    await_that(|| sandbox.pool_folders().is_empty());
    let report = sandbox.report("trace.lft");
    report.assert_whole();
    assert_eq!(report.count("work"), 100_000);
}

fn the_next_recording_clears_up_after_a_killed_one(sandbox: &Sandbox) {
    kill_without_record(sandbox);
    run(&mut sandbox.lateframe("record -- true")).expect(0).says("left as it was");
    assert!(sandbox.pool_folders().is_empty());
    assert_every_span(&sandbox.report("trace.lft"));
}

fn pools_that_others_could_have_planted_are_not_read(sandbox: &Sandbox) {
    use std::os::unix::fs::PermissionsExt;

    kill_without_record(sandbox);
    let folder = &sandbox.pool_folders()[0];
    assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
    fs::set_permissions(folder, fs::Permissions::from_mode(0o777)).unwrap();
    let report = sandbox.report("trace.lft");
    assert!(report.count("work") < 123_457 && report.0["health"]["intact"] == false);
    assert!(report.0["health"]["lost_events"].is_null());
    report.assert_warns("not a folder private to");
}
