//! `lateframe top`, on a terminal of 80 by 24.

use std::fs;

use lateframe::{Run, now_ns};

use crate::harness::{
    Sandbox, await_that, await_uptime, frames, kill, rendezvous, run, spans, tests,
    with_drain_keeping_up,
};
use crate::live::{Running, hang, service};
use crate::terminal::Terminal;

tests![
    a_late_frame_opens_to_its_waterfall,
    a_stuck_frame_shows_until_it_ends,
    a_signal_leaves_the_terminal_as_it_was,
    a_long_trace_is_read_from_its_end,
    without_a_terminal_it_prints_one_screen_of_inert_text,
    what_is_no_recording_is_refused,
];

fn top(sandbox: &Sandbox) -> Terminal {
    sandbox.await_file("trace.lft");
    Terminal::start(sandbox.lateframe("top trace.lft"), [80, 24])
}

fn a_late_frame_opens_to_its_waterfall(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "--keep-late 300kB", service);
    let mut terminal = top(sandbox);
    terminal.await_screen(&[
        "250 ms",
        "stage load",
        "token first",
        " 700 ",
        " s 2900 ",
        "repeats retry ran more times than usual",
    ]);
    terminal.press("\r");
    terminal.await_screen(&[
        "Frame 2900 of camera took",
        "300 times",
        "time typical",
        "retry, blocked",
    ]);
    terminal.press("\r");
    running.finish();
    terminal.await_screen(&["up to the recording's end"]);
    terminal.press("q");
    terminal.assert_ends_as_it_was_found();
}

fn a_stuck_frame_shows_until_it_ends(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "--ring", hang);
    let terminal = top(sandbox);
    terminal.await_screen(&["Stuck now: frame 19 of camera, open for", "in infer", "open 19 "]);
    running.tell("go");
    terminal.await_screen(&["1 late of", " s 19 "]);
    running.finish();
}

fn a_signal_leaves_the_terminal_as_it_was(sandbox: &Sandbox) {
    sandbox.record("", || frames(10));
    for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGINT] {
        let mut terminal = top(sandbox);
        terminal.await_screen(&["camera"]);
        match signal {
            libc::SIGINT => terminal.press("\x03"),
            _ => kill(terminal.child.id(), signal),
        }
        terminal.assert_ends_as_it_was_found();
    }
}

fn a_long_trace_is_read_from_its_end(sandbox: &Sandbox) {
    let mut recorder = sandbox.recorder("", || {
        await_uptime(60);
        let camera = Run::new("camera").with_deadline(std::time::Duration::from_secs(30));
        let late = |id| camera.frame(id).begin_at(now_ns() - 40_000_000_000).finish();
        late(111_111);
        while fs::metadata("trace.lft").map_or(0, |it| it.len()) < 10 << 20 {
            with_drain_keeping_up(|| spans("filler", 100_000));
        }
        late(222_222);
        rendezvous();
    });
    let mut recorder = recorder.stderr(std::process::Stdio::null()).spawn().unwrap();
    sandbox.await_file("ready");
    let mut screen = String::new();
    await_that(|| {
        screen = run(&mut sandbox.lateframe("top trace.lft")).expect(0).stdout;
        screen.contains("222222")
    });
    assert!(!screen.contains("111111") && !screen.contains("Stuck"), "{screen}");
    fs::write(sandbox.path("go"), "").unwrap();
    assert!(recorder.wait().unwrap().success());
}

fn without_a_terminal_it_prints_one_screen_of_inert_text(sandbox: &Sandbox) {
    sandbox.record("", || Run::new("\x1b[2J相机").begin_frame().finish());
    let ran =
        run(&mut sandbox.lateframe("top trace.lft")).expect(0).prints("[2J相机").prints("of 1");
    assert!(!ran.stdout.contains('\x1b'));
}

fn what_is_no_recording_is_refused(sandbox: &Sandbox) {
    fs::write(sandbox.path("trace.json"), "[]").unwrap();
    run(&mut sandbox.lateframe("top trace.json")).expect(2).says("is no recording");
    run(&mut sandbox.lateframe("top absent.lft")).expect(2).says("absent.lft");
}
