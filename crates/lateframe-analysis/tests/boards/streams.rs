//! Byte streams and hex lines.

use std::cell::{Cell, RefCell};

use lateframe_core::firmware::{self, Lock, Mode};

use crate::board::{Board, config, flushed, wait, work};
use crate::{assert_warns, attempted, figures, refusal, report};

const SPANS: u64 = 3000;

fn stream() -> Vec<u8> {
    let (_board, mut bytes) = (Board::started(2048, &config().mode(Mode::STREAM)), Vec::new());
    for _ in 0..SPANS / 10 {
        work(10);
        firmware::drain(&mut |more| bytes.extend_from_slice(more));
    }
    [bytes, flushed()].concat()
}

#[test]
fn a_stream_that_is_drained_in_time_loses_nothing() {
    let found = report(&[b"U-Boot 2026.10\r\n", &stream()[..]].concat());
    assert_eq!(figures(&found, "work", ["count", "total_ns"]), [SPANS, SPANS * 100_000]);
    assert!(found["health"]["intact"] == true && found["health"]["lost_events"] == 0);
}

#[test]
fn a_listener_may_join_at_any_byte() {
    let bytes = stream();
    for at in (1..bytes.len() - 600).step_by(211) {
        let found = report(&bytes[at..]);
        let heard = figures(&found, "work", ["count"])[0];
        assert!(
            heard + 80 >= SPANS * (bytes.len() - at) as u64 / bytes.len() as u64,
            "{heard} from {at}"
        );
        assert_eq!(attempted(&found), 2 * SPANS);
    }
    assert_warns(&report(&bytes[5000..]), "sent before the listener joined");
    assert!(refusal(&bytes[300..1200]).contains("capture for longer"));
}

#[test]
fn lost_and_flipped_bytes_cost_only_their_chunks() {
    let (bytes, mut random) = (stream(), fastrand::Rng::with_seed(3));
    for _ in 0..60 {
        let mut damaged = bytes.clone();
        let (at, other) = (random.usize(500..9000), random.usize(10_000..bytes.len() - 1000));
        damaged[other] ^= 1 << random.u8(..8);
        damaged.drain(at..at + random.usize(1..40));
        let found = report(&damaged);
        let [count, min, max] = figures(&found, "work", ["count", "min_ns", "max_ns"]);
        assert!(
            count > SPANS - 100 && [min, max] == [100_000; 2] && attempted(&found) == 2 * SPANS,
            "{found:#}"
        );
        assert_warns(&found, "in 2 places of the stream");
    }
    assert_warns(&report(&bytes[..bytes.len() - 5]), "cut off");
}

#[test]
fn a_stream_that_falls_behind_drops_and_goes_on() {
    let (_board, mut bytes) = (Board::started(2048, &config().mode(Mode::STREAM)), Vec::new());
    for _ in 0..4 {
        work(1000);
        firmware::drain(&mut |more| bytes.extend_from_slice(more));
    }
    let found = report(&[bytes, flushed()].concat());
    assert_eq!(
        (attempted(&found), figures(&found, "work", ["min_ns", "max_ns"])),
        (8000, [100_000; 2])
    );
    assert_warns(&found, "drain it more often");
}

#[test]
fn a_ring_that_is_flushed_twice_counts_each_event_once_and_those_dropped_meanwhile() {
    let (_board, mut bytes, mut calls) = (Board::started(4096, &config()), Vec::new(), 0);
    work(50);
    firmware::flush(&mut |more| {
        bytes.extend_from_slice(more);
        calls += 1;
        work(1);
    });
    work(30);
    let found = report(&[bytes, flushed()].concat());
    assert_eq!(
        (figures(&found, "work", ["count"]), &found["health"]["dropped_events"]),
        ([80], &(2 * calls).into())
    );
}

#[test]
fn hex_lines_are_read_however_a_console_saved_them() {
    let (_board, mut lines) = (Board::started(4096, &config()), Vec::new());
    work(100);
    firmware::hex_lines(&mut |line| lines.push(line.to_owned()), firmware::flush);
    let log = |line: fn(&str) -> String| lines.iter().map(|it| line(it)).collect::<String>();
    let wide = format!("\u{feff}{}", log(|it| format!("{it}\r\n")))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let logs = [
        log(|it| format!("{it}\n")).into_bytes(),
        log(|it| {
            format!("[00:00:01.250,000] \x1b[0m<inf> app: {it}\x1b[0m\r\nbattery: 3.7 V\r\n\r\n")
        })
        .into_bytes(),
        log(|it| format!("  {}  \r", it.to_uppercase())).into_bytes(),
        log(|it| format!("{{\"message\":\"{}\"}}\n", it.to_lowercase())).into_bytes(),
        ("{\"message\":\"boot\"}\r\n".repeat(300) + &log(|it| format!("{it}\n"))).into_bytes(),
        wide,
    ];
    for log in logs {
        let found = report(&log);
        assert_eq!(
            (figures(&found, "work", ["count"]), &found["health"]["intact"]),
            ([100], &true.into())
        );
    }
    assert!(
        refusal(log(|it| format!("{}\n", &it[..it.len().min(30)])).as_bytes())
            .contains("cut short")
    );
}

#[test]
fn an_interrupt_that_records_during_a_flush_is_no_restart() {
    let (_board, mut bytes) = (Board::started(16_384, &config().mode(Mode::STREAM)), Vec::new());
    let mut interrupts = 0;
    for _ in 0..5 {
        work(500);
        firmware::flush(&mut |more| {
            bytes.extend_from_slice(more);
            interrupts += 1;
            drop((lateframe_core::span!("uart"), wait(2)));
        });
    }
    assert_eq!(report(&bytes)["health"]["warnings"].to_string().matches("chunk").count(), 0);
    let found = report(&[bytes, flushed()].concat());
    assert_eq!(
        ["work", "uart"].map(|name| figures(&found, name, ["count"])[0]),
        [2500, interrupts]
    );
    assert_eq!(found["health"]["clocks"].as_array().unwrap().len(), 1);
    assert_eq!(attempted(&found), 2 * (2500 + interrupts));
}

#[test]
fn a_ring_that_laps_between_flushes_has_overwritten_events_and_no_damage() {
    let _board = Board::started(4096, &config());
    let [first, second] = [(); 2].map(|()| (work(3000), flushed()).1);
    let found = report(&[&first[..], &second].concat());
    let health = &found["health"];
    assert_eq!(attempted(&found), 12_000);
    assert!(health["intact"] == true && health["missing_events"] == 0, "{health:#}");

    let mut damaged = [&first[..], &second].concat();
    damaged[first.len() / 2] ^= 1;
    assert_warns(&report(&damaged), "lost with damaged or missing chunks");
}

#[test]
fn a_flush_that_preempts_a_sink_says_so_and_the_drain_then_sends_all() {
    for preempted_call in 1..=12 {
        let _board = Board::started(2560, &config().mode(Mode::STREAM));
        work(150);
        let (mut bytes, mut calls, mut outcome) = (Vec::new(), 0, None);
        firmware::drain(&mut |more| {
            calls += 1;
            if calls == preempted_call {
                work(3);
                outcome = Some(firmware::try_flush(&mut |_| panic!("the sink is in use")));
            }
            bytes.extend_from_slice(more);
        });
        assert!(outcome.unwrap().unwrap_err().bytes > 0);
        let found = report(&bytes);
        assert_eq!(figures(&found, "work", ["count"]), [153]);
        assert!(found["health"]["lost_events"] == 0 && found["health"]["intact"] == true);
    }
}

#[test]
fn a_flush_that_preempts_a_drain_outside_its_sink_sends_all_itself() {
    thread_local! {
        static UNTIL: Cell<u32> = const { Cell::new(0) };
        static WIRE: RefCell<(Vec<u8>, Option<usize>)> = RefCell::default();
    }
    fn send(bytes: &[u8]) {
        WIRE.with_borrow_mut(|wire| wire.0.extend_from_slice(bytes));
    }
    extern "C" fn acquire() -> u32 {
        0
    }
    /// A task of higher priority runs as the lock is released.
    extern "C" fn release(_: u32) {
        if UNTIL.replace(UNTIL.get().saturating_sub(1)) == 1
            && firmware::try_flush(&mut send).is_ok()
        {
            WIRE.with_borrow_mut(|wire| wire.1 = Some(wire.0.len()));
        }
    }
    let mut whole = 0;
    for releases in 1..=12 {
        // SAFETY: only the thread that has the board records.
        let config = config().mode(Mode::STREAM).lock(unsafe { Lock::new(acquire, release) });
        let _board = Board::started(2560, &config);
        work(150);
        UNTIL.set(releases);
        firmware::drain(&mut send);
        let (bytes, at_return) = WIRE.take();
        whole += u32::from(at_return.is_some());
        for sent in [&bytes[..at_return.unwrap_or(bytes.len())], &bytes] {
            let found = report(sent);
            assert_eq!(figures(&found, "work", ["count"]), [150]);
            assert!(found["health"]["lost_events"] == 0 && found["health"]["intact"] == true);
        }
    }
    // A drain takes the lock once, and then three times for each block, of which one starts the sink.
    assert_eq!(whole, 8);
}

#[test]
fn a_stream_without_a_last_flush_does_not_claim_to_be_whole() {
    let (_board, mut bytes) = (Board::started(2560, &config().mode(Mode::STREAM)), Vec::new());
    for _ in 0..20 {
        work(20);
        firmware::drain(&mut |more| bytes.extend_from_slice(more));
    }
    let found = report(&bytes);
    assert!(found["health"]["lost_events"].is_null());
    assert_warns(&found, "does not end with a whole flush");
}
