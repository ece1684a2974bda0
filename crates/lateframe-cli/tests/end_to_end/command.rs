//! How `record` treats its command and its file.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::harness::{Ran, Sandbox, command_line, kill, rendezvous, run, spans, tests};

tests![
    the_status_and_the_output_are_the_commands,
    a_shells_children_share_one_file,
    a_command_without_events_replaces_nothing_and_gets_advice,
    a_command_that_cannot_run_leaves_no_file,
    an_output_that_cannot_be_written_is_refused_first,
    a_trace_may_be_renamed_while_it_is_written,
    completions_know_the_options,
    signals_end_the_command_and_not_the_recording,
];

fn the_status_and_the_output_are_the_commands(sandbox: &Sandbox) {
    let mut recorder = sandbox.recorder("", || {
        spans("work", 3);
        println!("result");
        std::process::exit(7);
    });
    assert_eq!(run(&mut recorder).expect(7).says("3 spans").says("0 lost").stdout, "result\n");
}

fn a_shells_children_share_one_file(sandbox: &Sandbox) {
    let mut recorder = sandbox.lateframe("record -o shared.lft -- sh -c");
    recorder
        .args([r#""$@" & "$@"; wait; cd /; "$@""#, "sh"])
        .args(command_line(|| spans("work", 10)));
    run(&mut recorder).expect(0);
    assert_eq!(sandbox.files(), ["shared.lft"]);
    assert_eq!(sandbox.report("shared.lft").count("work"), 30);
}

fn a_command_without_events_replaces_nothing_and_gets_advice(sandbox: &Sandbox) {
    run(&mut sandbox.lateframe("record -- true"))
        .expect(0)
        .says("no events")
        .says("lateframe::span!");
    sandbox.report("trace.lft").assert_warns("no events");

    sandbox.record("", || spans("precious", 1));
    let before = fs::read(sandbox.path("trace.lft")).unwrap();
    run(&mut sandbox.lateframe("record -- true")).expect(0).says("left as it was");
    run(&mut sandbox.lateframe("record -- no-such-program")).expect(127);
    run(sandbox.application(|| {}).env("LATEFRAME_OUTPUT", "trace.lft")).expect(0);
    assert_eq!(fs::read(sandbox.path("trace.lft")).unwrap(), before);
    assert_eq!(sandbox.files(), ["trace.lft"]);

    // After these, a gate must not pass on the earlier trace.
    run(&mut sandbox.lateframe("record -- false")).expect(1).says("holds none");
    sandbox.report("trace.lft").assert_warns("no events");
    run(&mut sandbox.recorder("", || {})).expect(0).says("it has the recorder");
    run(&mut sandbox.recorder("--paused", || spans("work", 1))).expect(0).says("resume");
    assert_eq!(fs::read(sandbox.path("trace.lft.old")).unwrap(), before);
    assert_eq!(sandbox.files(), ["trace.lft", "trace.lft.old"]);

    assert_eq!(sandbox.record("", || spans("newer", 1)).count("newer"), 1);
}

fn a_command_that_cannot_run_leaves_no_file(sandbox: &Sandbox) {
    run(&mut sandbox.lateframe("record -- no-such-program")).expect(127).says("cannot run no-such");
    assert!(sandbox.files().is_empty() && sandbox.pools().is_empty());
}

fn an_output_that_cannot_be_written_is_refused_first(sandbox: &Sandbox) {
    for options in [
        "-o no/folder.lft",
        "-o /dev/null",
        "-o .",
        "-o new/",
        "-o -",
        "--max-size 1kB",
        "--pool-size 5",
    ] {
        let ran = run(&mut sandbox.lateframe(&format!("record {options} -- touch ran")));
        assert_eq!(ran.expect(2).says("cannot record to").stderr.lines().count(), 1);
    }
    assert!(sandbox.files().is_empty());
}

fn a_trace_may_be_renamed_while_it_is_written(sandbox: &Sandbox) {
    run(&mut sandbox.recorder("", || {
        spans("work", 20_000);
        crate::harness::await_that(|| fs::metadata("trace.lft").unwrap().len() > 50_000);
        fs::rename("trace.lft", "rotated.lft").unwrap();
        spans("work", 5);
    }))
    .expect(0);
    assert_eq!(sandbox.report("rotated.lft").count("work"), 20_005);
}

fn completions_know_the_options(sandbox: &Sandbox) {
    for shell in ["bash", "zsh", "fish"] {
        let script = run(&mut sandbox.lateframe(&format!("completions {shell}"))).expect(0).stdout;
        assert!(script.contains("deadline") && script.contains("parquet"));
    }
}

fn signals_end_the_command_and_not_the_recording(_: &Sandbox) {
    // Ctrl-C goes to the whole group, and a service manager may signal `record` alone.
    for (signal, to_group) in [(libc::SIGINT, true), (libc::SIGTERM, false), (libc::SIGHUP, false)]
    {
        let sandbox = Sandbox::new();
        let mut recorder = sandbox.recorder("", || {
            spans("work", 100);
            rendezvous();
        });
        // SAFETY: the call is safe between fork and exec. A background job starts with some ignored.
        unsafe { recorder.pre_exec(move || Ok(_ = libc::signal(signal, libc::SIG_DFL))) };
        let child = recorder.process_group(0).stderr(Stdio::piped()).spawn().unwrap();
        sandbox.await_file("ready");
        kill(if to_group { child.id().wrapping_neg() } else { child.id() }, signal);
        Ran::from(child.wait_with_output().unwrap()).expect(128 + signal).says("100 spans");
        assert!(sandbox.pools().is_empty());
    }
}
