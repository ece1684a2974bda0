//! `capture`, from a pseudo-terminal.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::mem::MaybeUninit;
use std::process::Stdio;

use lateframe_core::firmware::{self, Clock, Config, Lock, Mode};

use crate::harness::{Sandbox, await_that, kill, run, tests};
use crate::terminal::pseudo_terminal;

tests![
    every_byte_of_a_stream_arrives_until_an_interrupt,
    a_silent_or_absent_port_leaves_the_file_alone
];

/// A board, whose stream goes to standard output. It has every byte that a terminal would change.
fn board() {
    extern "C" fn read() -> u32 {
        lateframe::now_ns() as u32
    }
    extern "C" fn acquire() -> u32 {
        0
    }
    extern "C" fn release(_: u32) {}
    // SAFETY: only this thread records.
    let config = Config::new(Clock::function(read, 32, 1_000_000_000))
        .lock(unsafe { Lock::new(acquire, release) });
    firmware::start(Box::leak(Box::new([MaybeUninit::uninit(); 4096])), &config.mode(Mode::STREAM))
        .unwrap();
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
