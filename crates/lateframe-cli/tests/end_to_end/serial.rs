//! `capture`, from a pseudo-terminal.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::mem::MaybeUninit;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use lateframe_core::firmware::{self, Clock, Config, Lock, Mode, Run};

use crate::harness::{Sandbox, await_that, kill, run, tests};
use crate::terminal::{Terminal, pseudo_terminal};

tests![
    every_byte_of_a_stream_arrives_until_an_interrupt,
    a_silent_or_absent_port_leaves_the_file_alone,
    top_follows_a_capture_through_a_restart,
    top_waits_for_a_log_to_have_hex_lines_and_follows_its_name,
];

/// Starts a stream on a clock of `hertz`.
fn start(read: extern "C" fn() -> u32, hertz: u32) {
    extern "C" fn acquire() -> u32 {
        0
    }
    extern "C" fn release(_: u32) {}
    // SAFETY: only this thread records.
    let config =
        Config::new(Clock::function(read, 32, hertz)).lock(unsafe { Lock::new(acquire, release) });
    firmware::start(Box::leak(Box::new([MaybeUninit::uninit(); 4096])), &config.mode(Mode::STREAM))
        .unwrap();
}

/// A board, whose stream goes to standard output. It has every byte that a terminal would change.
fn board() {
    extern "C" fn read() -> u32 {
        lateframe::now_ns() as u32
    }
    start(read, 1_000_000_000);
    let mut uart = |bytes: &[u8]| std::io::stdout().write_all(bytes).unwrap();
    for value in 0..5000 {
        drop((
            lateframe_core::span!("work"),
            firmware::counter(lateframe_core::name!("value"), value),
        ));
        firmware::drain(&mut uart);
    }
    firmware::flush(&mut uart);
    std::io::stdout().flush().unwrap();
}

fn every_byte_of_a_stream_arrives_until_an_interrupt(sandbox: &Sandbox) {
    let (bytes, (mut end, port)) =
        (sandbox.application(board).output().unwrap().stdout, pseudo_terminal());
    assert!((0..=255).all(|byte| bytes.contains(&byte)));
    let mut capture = sandbox
        .lateframe(&format!("capture {port} --baud 921600"))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut said, mut text) = (BufReader::new(capture.stderr.take().unwrap()), String::new());
    said.read_line(&mut text).unwrap();
    end.write_all(&bytes).unwrap();
    await_that(|| fs::read(sandbox.path("capture.lft")).is_ok_and(|saved| saved == bytes));
    kill(capture.id(), libc::SIGINT);
    said.read_to_string(&mut text).unwrap();
    assert!(capture.wait().unwrap().success() && text.contains("5,000 spans"), "{text}");
    assert_eq!(sandbox.report("capture.lft").attempted(), 15_000);
}

fn a_silent_or_absent_port_leaves_the_file_alone(sandbox: &Sandbox) {
    let (_end, port) = pseudo_terminal();
    fs::write(sandbox.path("capture.lft"), "earlier").unwrap();
    run(&mut sandbox.lateframe(&format!("capture {port} --duration 50ms")))
        .expect(2)
        .says("nothing came");
    run(&mut sandbox.lateframe("capture no-such-port")).expect(2).says("cannot open no-such-port");
    assert_eq!(fs::read(sandbox.path("capture.lft")).unwrap(), b"earlier");
}

/// A board with 100 frames, of which frame 77 is late.
fn camera() {
    static CAMERA: Run = Run::new("camera").with_deadline_us(5000);
    static MICROSECONDS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn read() -> u32 {
        MICROSECONDS.fetch_add(1, Relaxed)
    }
    start(read, 1_000_000);
    let mut uart = |bytes: &[u8]| std::io::stdout().write_all(bytes).unwrap();
    for id in 0..100 {
        let (frame, us) = (CAMERA.begin_frame(), if id == 77 { 8000 } else { 2000 });
        drop((lateframe_core::stage!("infer", frame), MICROSECONDS.fetch_add(us, Relaxed)));
        frame.finish();
        MICROSECONDS.fetch_add(10_000 - us, Relaxed);
        firmware::drain(&mut uart);
    }
    firmware::flush(&mut uart);
    std::io::stdout().flush().unwrap();
}

fn top_follows_a_capture_through_a_restart(sandbox: &Sandbox) {
    let (bytes, (mut end, port)) =
        (sandbox.application(camera).output().unwrap().stdout, pseudo_terminal());
    let mut capture =
        sandbox.lateframe(&format!("capture {port}")).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(capture.stderr.take().unwrap()).lines();
    said.next();
    end.write_all(&bytes).unwrap();
    assert!(said.next().unwrap().unwrap().contains("lateframe top capture.lft"));
    let mut terminal = Terminal::start(sandbox.lateframe("top capture.lft"), [80, 24]);
    terminal.await_screen(&["1 late of 100", " s 77 8.00 ms"]);
    end.write_all(&bytes).unwrap();
    terminal.await_screen(&["2 late of 200", "1 restart"]);
    terminal.press("\r");
    terminal.await_screen(&["Frame 77 of camera took 8.00 ms", "infer"]);
    kill(capture.id(), libc::SIGINT);
    assert!(capture.wait().unwrap().success());
}

fn top_waits_for_a_log_to_have_hex_lines_and_follows_its_name(sandbox: &Sandbox) {
    let (bytes, mut lines) = (sandbox.application(camera).output().unwrap().stdout, String::new());
    firmware::hex_lines(&mut |line| lines += &format!("[1.5] {line}\n"), |sink| sink(&bytes));
    let mut log = fs::File::create(sandbox.path("uart.log")).unwrap();
    writeln!(log, "[0.0] booting").unwrap();
    run(&mut sandbox.lateframe("top uart.log")).expect(2).says("no capture from a board");
    let terminal = Terminal::start(sandbox.lateframe("top uart.log"), [80, 24]);
    terminal.await_screen(&["nothing from a board yet"]);
    write!(log, "{lines}{lines}").unwrap();
    terminal.await_screen(&["2 late of 200"]);
    fs::write(sandbox.path("next.log"), lines).unwrap();
    fs::rename(sandbox.path("next.log"), sandbox.path("uart.log")).unwrap();
    terminal.await_screen(&["1 late of 100"]);
}
