//! No command destroys a file that it did not make for that purpose.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, SystemTime};

use crate::harness::{Sandbox, await_that, frames, kill, rendezvous, run, spans, tests};

tests![
    an_output_that_is_a_trace_is_refused,
    record_refuses_what_is_not_a_trace_or_is_named_in_its_command,
    recording_again_keeps_the_earlier_trace_and_its_permissions,
    a_crash_loop_keeps_its_first_crash_in_three_files,
    a_trace_that_has_not_got_its_name_is_read_under_it,
    a_snapshot_keeps_an_earlier_one_and_refuses_any_other_trace,
    a_users_own_files_beside_the_trace_are_spared,
    a_link_to_a_trace_that_is_yet_to_be_made_is_followed,
    an_interrupted_output_leaves_nothing,
    names_in_hints_and_errors_are_quoted_and_inert,
];

/// As many as `COUNT` says, and then it ends as `END` does.
fn some_frames() {
    frames(std::env::var("COUNT").unwrap().parse().unwrap());
    await_that(|| !fs::exists("trace.lft.partial").unwrap());
    match &*std::env::var("END").unwrap() {
        "killed" => kill(std::process::id(), libc::SIGKILL),
        status => std::process::exit(status.parse().unwrap()),
    }
}

fn counts<const N: usize>(sandbox: &Sandbox, names: [&str; N]) -> [u64; N] {
    names.map(|name| sandbox.report(name).at("/frames/count"))
}

fn an_output_that_is_a_trace_is_refused(sandbox: &Sandbox) {
    sandbox.record("", || frames(3));
    fs::copy(sandbox.path("trace.lft"), sandbox.path("a.lft")).unwrap();
    fs::write(
        sandbox.path("other.json"),
        r#"[{"ph":"X","name":"a","ts":0,"dur":1,"pid":1,"tid":1}]"#,
    )
    .unwrap();
    fs::write(sandbox.path("budget.toml"), "[frames]\nmin_count = 1").unwrap();
    // An export may replace an earlier export.
    (0..2).for_each(|_| {
        _ = run(&mut sandbox.lateframe("export a.lft --format chrome -o own.json")).expect(0)
    });
    let commands = [
        "report",
        "explain",
        "check --budget budget.toml",
        "diff a.lft",
        "export --format perfetto",
    ];
    let cases =
        commands.iter().flat_map(|it| ["a.lft", "other.json", "own.json"].map(|name| (*it, name)));
    for (command, name) in cases.chain([("export --format chrome", "other.json")]) {
        let before = fs::read(sandbox.path(name)).unwrap();
        run(&mut sandbox.lateframe(&format!("{command} trace.lft -o {name}")))
            .expect(2)
            .says("choose another output");
        assert_eq!(fs::read(sandbox.path(name)).unwrap(), before, "{command}");
    }
    for name in ["report.json", "report.html", "report.csv", "report.txt"].repeat(2) {
        run(&mut sandbox.lateframe(&format!("report a.lft -o {name}"))).expect(0);
    }
}

fn record_refuses_what_is_not_a_trace_or_is_named_in_its_command(sandbox: &Sandbox) {
    fs::write(sandbox.path("app.sh"), "touch ran").unwrap();
    std::os::unix::fs::symlink("app.sh", sandbox.path("link.lft")).unwrap();
    let refused = |arguments| run(&mut sandbox.lateframe(arguments)).expect(2);
    refused("record -o app.sh -- sh ./app.sh").says("named in the command");
    refused("record -o link.lft -- sh app.sh").says("named in the command");
    refused("record -o new.lft -- touch ran --reference=./new.lft").says("named in the command");
    refused("record -o app.sh -- touch ran").says("not a trace");
    refused("record -o link.lft -- touch ran").says("not a trace");
    let mut application = sandbox.application(|| frames(1));
    run(application.env("LATEFRAME_OUTPUT", "app.sh")).expect(0).says("not a trace");
    assert_eq!(sandbox.files(), ["app.sh", "link.lft"]);
    assert_eq!(fs::read_to_string(sandbox.path("app.sh")).unwrap(), "touch ran");
}

fn recording_again_keeps_the_earlier_trace_and_its_permissions(sandbox: &Sandbox) {
    sandbox.record("", || frames(1));
    fs::set_permissions(sandbox.path("trace.lft"), Permissions::from_mode(0o600)).unwrap();
    sandbox.record("--keep-late 200kB", || frames(2));
    assert_eq!(counts(sandbox, ["trace.lft", "trace.lft.old"]), [2, 1]);
    run(&mut sandbox.application(|| {
        let _recording = lateframe::Recording::start("trace.lft").unwrap();
        frames(3);
    }))
    .expect(0);
    run(&mut sandbox.lateframe("record -- true")).expect(0).says("left as it was");
    assert_eq!(counts(sandbox, ["trace.lft", "trace.lft.old", "trace.lft.first"]), [3, 2, 1]);
    for name in sandbox.files() {
        assert_eq!(
            fs::metadata(sandbox.path(&name)).unwrap().permissions().mode() & 0o777,
            0o600,
            "{name}"
        );
    }
}

fn a_crash_loop_keeps_its_first_crash_in_three_files(_: &Sandbox) {
    let has_status = cfg!(target_env = "gnu");
    for (is_supervised, crash) in [(true, "1"), (false, "killed"), (!has_status, "1")] {
        let sandbox = Sandbox::new();
        let start = |count: u64, end| {
            let mut command = match is_supervised {
                true => sandbox.recorder("", some_frames),
                false => sandbox.application(some_frames),
            };
            run(command.envs([
                ("LATEFRAME_OUTPUT", "trace.lft"),
                ("COUNT", &count.to_string()),
                ("END", end),
            ]));
        };
        (1..=3).for_each(|count| start(count, "0"));
        (4..=9).for_each(|count| start(count, crash));
        let names = ["trace.lft", "trace.lft.first", "trace.lft.old"];
        assert_eq!(
            (sandbox.files(), counts(&sandbox, names)),
            (names.map(String::from).into(), [9, 4, 8])
        );

        // A crash long after the last one starts a loop of its own.
        start(10, crash);
        let long_ago = SystemTime::now() - Duration::from_secs(7200);
        fs::File::open(sandbox.path("trace.lft.old")).unwrap().set_modified(long_ago).unwrap();
        (11..=14).for_each(|count| start(count, crash));
        assert_eq!(counts(&sandbox, names), [14, 10, 13]);
    }
}

fn a_trace_that_has_not_got_its_name_is_read_under_it(sandbox: &Sandbox) {
    sandbox.record("", || frames(1));
    let script = r#"kill -STOP $PPID; until grep -q ') T ' /proc/$PPID/stat; do :; done; "$@"; kill -9 $PPID"#;
    let mut recorder = sandbox.lateframe("record -- sh -c");
    run(recorder.args([script, "sh"]).args(crate::harness::command_line(|| frames(2))));
    assert_eq!((counts(sandbox, ["trace.lft"]), sandbox.files().len()), ([2], 2));
    sandbox.record("", || frames(3));
    assert_eq!(counts(sandbox, ["trace.lft", "trace.lft.old"]), [3, 2]);
}

fn a_snapshot_keeps_an_earlier_one_and_refuses_any_other_trace(sandbox: &Sandbox) {
    run(&mut sandbox.recorder("-o other.lft", || frames(1))).expect(0);
    let mut recorder = sandbox.recorder("--ring", || {
        frames(2);
        lateframe::snapshot("incident.lft").unwrap();
        frames(2);
        rendezvous();
    });
    let recorder = recorder.stderr(std::process::Stdio::null()).spawn();
    sandbox.await_file("ready");
    run(&mut sandbox.lateframe("snapshot trace.lft -o other.lft")).expect(2).says("no snapshot");
    run(&mut sandbox.lateframe("snapshot trace.lft -o incident.lft")).expect(0);
    fs::write(sandbox.path("go"), "").unwrap();
    assert!(recorder.unwrap().wait().unwrap().success());
    assert_eq!(counts(sandbox, ["other.lft", "incident.lft.old", "incident.lft"]), [1, 2, 4]);
}

fn an_interrupted_output_leaves_nothing(sandbox: &Sandbox) {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let mut report = sandbox.lateframe("report - -o report.txt");
        let mut report = report.stdin(std::process::Stdio::piped()).spawn().unwrap();
        // It opens its output first, and no pipe holds this much.
        let mut input = report.stdin.take().unwrap();
        std::io::Write::write_all(&mut input, &[b' '; 2 << 20]).unwrap();
        kill(report.id(), signal);
        assert_eq!((report.wait().unwrap().signal(), sandbox.files()), (Some(signal), vec![]));
    }
}

fn names_in_hints_and_errors_are_quoted_and_inert(sandbox: &Sandbox) {
    let record = |name: &str| {
        let mut command = sandbox.lateframe("record -o");
        run(command.args([name, "--"]).args(crate::harness::command_line(|| spans("work", 1))))
    };
    record("my trace.lft").expect(0).says("next: lateframe report 'my trace.lft', or");
    let (steering, missing) =
        (record("\x1b[2J$(x).lft").expect(0), record("\x1b[2J/t.lft").expect(2));
    assert!(!steering.says(r"report $'\x1B[2J$(x).lft'").stderr.contains('\x1b'));
    assert!(!missing.says("cannot record to $'").stderr.contains('\x1b'));
}

fn a_users_own_files_beside_the_trace_are_spared(sandbox: &Sandbox) {
    let names = ["trace.lft.partial", "trace.lft.old", "trace.lft.first"];
    names.iter().for_each(|name| fs::write(sandbox.path(name), name).unwrap());
    (0..3).for_each(|_| _ = sandbox.record("", || frames(1)));
    for name in names {
        assert_eq!(fs::read_to_string(sandbox.path(&format!("{name}~"))).unwrap(), name);
    }
}

fn a_link_to_a_trace_that_is_yet_to_be_made_is_followed(sandbox: &Sandbox) {
    std::os::unix::fs::symlink("on-volume.lft", sandbox.path("trace.lft")).unwrap();
    sandbox.record("", || frames(3));
    assert_eq!(sandbox.report("on-volume.lft").at("/frames/count"), 3);
}
