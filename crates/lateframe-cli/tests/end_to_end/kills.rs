//! `SIGKILL`, of the application, of `record` and of both.

use std::fs;

use lateframe::span;

use crate::harness::{Report, Sandbox, await_that, kill, rendezvous, run, spans, spin, tests};

tests![
    a_killed_application_keeps_every_span_under_record,
    a_killed_application_is_read_from_its_pool_and_recovered,
    an_application_outlives_a_killed_record_and_closes_the_trace,
    the_next_recording_clears_up_after_a_killed_one,
    pools_that_others_could_have_planted_are_not_read,
    another_user_can_neither_read_nor_plant_a_pool,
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
        assert_eq!(sandbox.pools(), [] as [std::path::PathBuf; 0]);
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
    assert!(sandbox.pools().is_empty());
    assert_every_span(&sandbox.report("moved.lft"));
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
    await_that(|| sandbox.pools().is_empty());
    let report = sandbox.report("trace.lft");
    report.assert_whole();
    assert_eq!(report.count("work"), 100_000);
}

fn the_next_recording_clears_up_after_a_killed_one(sandbox: &Sandbox) {
    kill_without_record(sandbox);
    run(&mut sandbox.lateframe("record -- true")).expect(0).says("left as it was");
    assert!(sandbox.pools().is_empty());
    assert_every_span(&sandbox.report("trace.lft"));
}

fn pools_that_others_could_have_planted_are_not_read(_: &Sandbox) {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = &Sandbox::with_pools_in_files();
    kill_without_record(sandbox);
    let folder = &sandbox.pools()[0];
    assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
    fs::set_permissions(folder, fs::Permissions::from_mode(0o777)).unwrap();
    let report = sandbox.report("trace.lft");
    assert!(report.count("work") < 123_457 && report.0["health"]["intact"] == false);
    assert!(report.0["health"]["lost_events"].is_null());
    report.assert_warns("not a folder private to");
}

fn another_user_can_neither_read_nor_plant_a_pool(default: &Sandbox) {
    use std::os::unix::fs::{PermissionsExt, chown};
    const OTHER: u32 = 65_534;

    if default.lacks_root() {
        return;
    }
    let sandbox = &Sandbox::with_pools_in_files();
    kill_without_record(sandbox);
    let folder = sandbox.pools().remove(0);
    let shared = folder.parent().unwrap();
    fs::set_permissions(shared, fs::Permissions::from_mode(0o1777)).unwrap();
    let mut other = sandbox.application(|| {
        let folder = std::path::PathBuf::from(crate::harness::given("FOLDER"));
        // SAFETY: it touches no memory.
        assert_eq!(unsafe { libc::setuid(OTHER) }, 0);
        assert!(folder.exists());
        let attempts = [
            fs::read_dir(&folder).map(drop),
            fs::read(folder.join("1.pool")).map(drop),
            fs::write(folder.join("2.pool"), ""),
            fs::rename(&folder, folder.with_extension("moved")),
        ];
        assert_eq!(
            attempts.map(|it| it.unwrap_err().kind()),
            [std::io::ErrorKind::PermissionDenied; 4]
        );
    });
    run(other.env("FOLDER", &folder)).expect(0);
    assert_every_span(&sandbox.report("trace.lft"));

    // As if that user had made the folder and its pool before us.
    chown(&folder, Some(OTHER), None).unwrap();
    sandbox.report("trace.lft").assert_warns("not a folder private to");
    assert_eq!(sandbox.record("", || spans("work", 1)).count("work"), 1);
    sandbox.report("trace.lft.old").assert_warns("not a folder private to");
}
