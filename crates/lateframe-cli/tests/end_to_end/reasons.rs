//! Why real threads were late, as `record` sees it from outside.

use std::hint::black_box;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use lateframe::{Run, stage};
use serde_json::{Value, json};

use crate::harness::{Sandbox, command_line, run, skips, tests};

tests![
    a_sleep_and_a_read_are_named_with_their_functions,
    a_lock_is_named_with_its_holder_and_what_that_was_doing,
    running_code_is_named_by_perf_events_or_the_timer_and_otherwise_says_what_would_tell,
    no_stacks_leaves_the_kind_of_wait,
    time_outside_any_span_has_a_reason_too,
    a_rival_for_the_core_is_named,
    a_program_in_a_namespace_of_its_own_is_found,
    evidence_is_kept_by_a_ring_and_a_sifted_trace_and_is_exported,
    watching_sends_no_signal_and_changes_no_count_of_events,
];

/// It is long, so that a busy machine cannot hide it.
pub(crate) const FAULT: Duration = Duration::from_millis(400);
const STRUCK: u64 = 12;

/// Twenty short frames, of which one calls `fault` in its stage.
pub(crate) fn frames(mut fault: impl FnMut()) {
    let run = Run::new("camera").with_deadline(FAULT / 2);
    for id in 0..20 {
        let frame = run.begin_frame();
        {
            let _stage = stage!("track", frame);
            (id == STRUCK).then(&mut fault);
        }
        frame.finish();
        thread::sleep(Duration::from_millis(5));
    }
}

pub(crate) fn reason_in(sandbox: &Sandbox) -> Value {
    sandbox.explain(&format!("trace.lft --id {STRUCK}")).0["late_frames"][0]["cause"]["reason"]
        .clone()
}

pub(crate) fn reason(sandbox: &Sandbox, options: &str, application: fn()) -> Value {
    run(&mut sandbox.recorder(options, application)).expect(0);
    reason_in(sandbox)
}

#[track_caller]
pub(crate) fn assert_named(reason: &Value, kind: &str, function: &str) {
    let is_named = reason["stack"]
        .as_array()
        .is_some_and(|all| all.iter().any(|it| it.as_str().unwrap().ends_with(function)));
    assert!(reason["kind"] == kind && is_named, "{reason:#}");
}

#[inline(never)]
fn back_off() {
    thread::sleep(FAULT);
    black_box(());
}

#[inline(never)]
fn rebuild_index() {
    let start = Instant::now();
    while start.elapsed() < FAULT {
        black_box((0..10_000u64).map(black_box).sum::<u64>());
    }
}

#[inline(never)]
fn fetch_labels() {
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    thread::spawn(move || {
        back_off();
        writer.write_all(b"!")
    });
    reader.read_exact(&mut [0]).unwrap();
}

fn a_sleep_and_a_read_are_named_with_their_functions(sandbox: &Sandbox) {
    let slept = reason(sandbox, "", || frames(back_off));
    assert_named(&slept, "sleep", "back_off");
    assert_eq!(slept["call"], "clock_nanosleep");
    let read = reason(sandbox, "", || frames(fetch_labels));
    assert_named(&read, "io", "fetch_labels");
    assert_eq!(read["call"], "read on a pipe");
    run(&mut sandbox.lateframe("explain trace.lft"))
        .expect(0)
        .prints("The usual cure")
        .prints("its stack:");
}

fn a_lock_is_named_with_its_holder_and_what_that_was_doing(sandbox: &Sandbox) {
    static RESULTS: Mutex<()> = Mutex::new(());
    #[inline(never)]
    fn lookup() {
        let (locked, wait) = mpsc::channel();
        let upload = move || Some((RESULTS.lock(), locked.send(()))).map(|_held| back_off());
        thread::Builder::new().name("uploader".into()).spawn(upload).unwrap();
        wait.recv().unwrap();
        drop(black_box(RESULTS.lock()));
    }
    let found = reason(sandbox, "", || frames(lookup));
    assert_named(&found, "lock", "lookup");
    assert_eq!(found["other"]["thread"], "uploader", "{found:#}");
    assert!(found["other"]["stack"].to_string().contains("back_off"), "{found:#}");
}

/// Leaves root only an ordinary user's rights to other processes, perf events and locked memory.
fn drop_privileges(command: &mut Command) -> &mut Command {
    let [ipc_lock, sys_ptrace, sys_admin, perfmon] = [14, 19, 21, 38];
    // SAFETY: the calls touch no memory.
    unsafe {
        command.pre_exec(move || {
            for capability in [ipc_lock, sys_ptrace, sys_admin, perfmon] {
                libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0);
            }
            Ok(())
        })
    }
}

/// As Docker's default profile does.
fn refuse_perf(command: &mut Command) -> &mut Command {
    let rule = |code, jf, k| libc::sock_filter { code, jt: 0, jf, k };
    let call = libc::SYS_perf_event_open as u32;
    let mut rules = [
        rule(0x20, 0, 0),
        rule(0x15, 1, call),
        rule(6, 0, libc::SECCOMP_RET_ERRNO | 1),
        rule(6, 0, libc::SECCOMP_RET_ALLOW),
    ];
    // SAFETY: the calls read only the program, and allocate nothing.
    unsafe {
        command.pre_exec(move || {
            let program = libc::sock_fprog { len: 4, filter: rules.as_mut_ptr() };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program);
            Ok(())
        })
    }
}

/// Keeps the machine's other tests from taking the cores of the program, or of `record`, which watches it.
pub(crate) fn favour(command: &mut Command) -> &mut Command {
    let raise = || {
        // SAFETY: the call touches no memory.
        unsafe { libc::nice(-20) };
        Ok(())
    };
    // SAFETY: the closure only makes a system call.
    unsafe { command.pre_exec(raise) }
}

fn running_code_is_named_by_perf_events_or_the_timer_and_otherwise_says_what_would_tell(
    sandbox: &Sandbox,
) {
    let application = || frames(rebuild_index);
    if sandbox.lacks_root() {
        return;
    }
    let without_perf = |options| {
        run(refuse_perf(favour(&mut sandbox.recorder(options, application)))).expect(0);
        reason_in(sandbox)
    };
    let bare = without_perf("");
    assert_eq!(json!([bare["kind"], bare["stack"]]), json!(["code", null]));
    assert!(bare["hint"].to_string().contains("--stack-timer"), "{bare:#}");
    assert_named(&without_perf("--stack-timer"), "code", "rebuild_index");
    run(drop_privileges(favour(&mut sandbox.recorder("", application)))).expect(0);
    let found = reason_in(sandbox);
    if !skips(!found["hint"].to_string().contains("Perf events were"), "perf events are refused") {
        assert_named(&found, "code", "rebuild_index");
    }
}

fn no_stacks_leaves_the_kind_of_wait(sandbox: &Sandbox) {
    let found = reason(sandbox, "--no-stacks", || frames(back_off));
    assert_eq!(json!([found["kind"], found["stack"]]), json!(["sleep", null]));
    assert!(found["hint"].to_string().contains("--no-stacks"), "{found:#}");
    assert!(
        !String::from_utf8_lossy(&std::fs::read(sandbox.path("trace.lft")).unwrap())
            .contains("back_off")
    );
}

fn time_outside_any_span_has_a_reason_too(sandbox: &Sandbox) {
    let application = || {
        let run = Run::new("camera").with_deadline(FAULT / 2);
        for id in 0..20 {
            let frame = run.begin_frame();
            drop(stage!("detect", frame));
            (id == STRUCK).then(back_off);
            drop(stage!("track", frame));
            frame.finish();
            thread::sleep(Duration::from_millis(5));
        }
    };
    assert_named(&reason(sandbox, "", application), "sleep", "back_off");
}

fn a_rival_for_the_core_is_named(sandbox: &Sandbox) {
    let application = || {
        // SAFETY: all zeros is an empty set, and the calls touch only that.
        unsafe {
            let mut one = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
            libc::sched_setaffinity(0, size_of_val(&one), &one);
        }
        frames(|| {
            let rival = thread::Builder::new().name("compressor".into());
            let rival = rival.spawn(rebuild_index).unwrap();
            // SAFETY: the call touches no memory.
            unsafe { libc::nice(20) };
            while !rival.is_finished() {}
        })
    };
    if !sandbox.lacks_root() {
        run(favour(&mut sandbox.recorder("", application))).expect(0);
        let found = reason_in(sandbox);
        let other = &found["other"];
        assert_eq!(
            json!([found["kind"], other["thread"], other["same_process"]]),
            json!(["preempted", "compressor", true]),
            "{found:#}"
        );
    }
}

fn a_program_in_a_namespace_of_its_own_is_found(sandbox: &Sandbox) {
    if sandbox.lacks_root()
        || skips(Command::new("unshare").arg("-V").output().is_ok(), "there is no unshare")
    {
        return;
    }
    run(sandbox
        .lateframe("record -- unshare --pid --fork")
        .args(command_line(|| frames(back_off))))
    .expect(0);
    assert_named(&reason_in(sandbox), "sleep", "back_off");
}

fn evidence_is_kept_by_a_ring_and_a_sifted_trace_and_is_exported(sandbox: &Sandbox) {
    let application = || {
        frames(back_off);
        crate::harness::frames(20_000);
    };
    for options in ["--ring", "--keep-late 200kB"] {
        let found = (
            run(&mut sandbox.recorder(options, application)).expect(0),
            sandbox.explain("trace.lft --run camera"),
        )
            .1;
        let late =
            found.list("/late_frames").iter().find(|it| it["id"] == STRUCK && it["instance"] == 1);
        assert_named(&late.unwrap()["cause"]["reason"], "sleep", "back_off");
    }
    for format in ["chrome", "csv --table samples"] {
        run(&mut sandbox.lateframe(&format!("export trace.lft -o out --format {format}")))
            .expect(0);
        assert!(
            String::from_utf8_lossy(&std::fs::read(sandbox.path("out")).unwrap())
                .contains("back_off"),
            "{format}"
        );
        std::fs::remove_file(sandbox.path("out")).unwrap();
    }
}

fn watching_sends_no_signal_and_changes_no_count_of_events(sandbox: &Sandbox) {
    let application = || {
        // Any signal or stop ends this call early, whatever the handler's flags.
        // SAFETY: the calls write only to `event`.
        frames(|| unsafe {
            let mut event = std::mem::zeroed();
            assert_eq!(
                libc::epoll_wait(libc::epoll_create1(0), &mut event, 1, FAULT.as_millis() as i32),
                0
            );
        })
    };
    assert_eq!(reason(sandbox, "", application)["kind"], "io");
    assert_eq!(sandbox.report("trace.lft").attempted(), 20 * 4);
}
