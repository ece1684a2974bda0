//! Dumps of RAM.

use lateframe_analysis::Options;
use lateframe_core::firmware::{self, Mode, Name, Run, StartError};
use lateframe_core::format::board::{Header, MAGIC};
use lateframe_core::{name, span, stage};

use crate::board::{Board, config, wait, work};
use crate::{assert_warns, attempted, explain, figures, refusal, report, report_with};

#[test]
fn a_buffer_is_found_anywhere_with_every_kind_of_event() {
    static CAMERA: Run = Run::new("camera").with_deadline_us(500);
    let board = Board::started(4096, &config().core(2, "sensor hub"));
    for id in 0..4 {
        let frame = CAMERA.frame(id).begin();
        frame.ready_for(name!("infer"));
        wait(7);
        let stage = stage!("infer", frame);
        work(if id == 2 { 9 } else { 1 });
        firmware::counter(name!("level"), -3 * id as i32);
        firmware::marker(name!("</script>"));
        drop(stage);
        if id == 3 { frame.discard(name!("stale")) } else { frame.finish() }
    }
    for before in [0, 1, 70_001] {
        let found = report(&[vec![b'{'; before], board.dump(), vec![0xff; 99]].concat());
        assert_eq!(figures(&found, "work", ["count", "total_ns"]), [12, 1_200_000]);
        assert_eq!(figures(&found, "infer", ["count", "self_ns", "max_ns"]), [4, 120_000, 990_000]);
        let values = [
            "/frames/count",
            "/frames/late",
            "/frames/dropped",
            "/stages/0/wait/max_ns",
            "/health/lost_events",
        ];
        assert_eq!(
            values.map(|at| found.pointer(at).unwrap().as_u64().unwrap()),
            [3, 1, 1, 7000, 0]
        );
        assert_eq!(
            [&found["domains"][0]["name"], &found["markers"][0]["name"]],
            ["sensor hub", "</script>"]
        );
        assert_eq!(found["counters"][0]["min"], -9.0);
    }
}

#[test]
fn a_full_buffer_accounts_for_every_event_in_each_mode() {
    for (mode, lost) in [
        (Mode::RING, "overwritten_events"),
        (Mode::STOP_WHEN_FULL, "dropped_events"),
        (Mode::STREAM, "dropped_events"),
    ] {
        let board = Board::started(2048, &config().mode(mode));
        let all = span!("all");
        work(5000);
        drop(all);
        let found = report(&board.dump());
        assert_eq!(
            (attempted(&found), &found["health"][lost]),
            (10_002, &found["health"]["lost_events"])
        );
        let [count, min, max] = figures(&found, "work", ["count", "min_ns", "max_ns"]);
        assert!(count > 100 && [min, max] == [100_000; 2], "{found:#}");
    }
}

#[test]
fn tasks_get_tracks_and_their_time_away_is_off_the_cpu() {
    static CAMERA: Run = Run::new("camera").with_deadline_us(500);
    let board = Board::started(8192, &config());
    for id in 0..9 {
        firmware::switch_task(name!("vision"));
        let frame = CAMERA.frame(id).begin();
        let stage = stage!("infer", frame);
        wait(200);
        drop((firmware::interrupt(name!("uart")), work(if id == 4 { 10 } else { 0 })));
        drop(stage);
        frame.finish();
    }
    let found = report(&board.dump());
    let tracks: Vec<_> = found["domains"][0]["tracks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["name"].as_str().unwrap(), it["spans"].as_u64().unwrap()))
        .collect();
    assert_eq!(tracks, [("vision", 9), ("uart", 10)]);
    assert_eq!(found["domains"][0]["busy_ns"], 9 * 200_000 + 10 * 100_000);
    let cause = &explain(&board.dump())["late_frames"][0]["cause"];
    assert!(
        cause["state"] == "preempted"
            && cause["ns"] == 1_100_000
            && cause["meanwhile"]["track"] == "uart",
        "{cause}"
    );
}

#[test]
fn names_past_the_room_share_one_and_are_counted() {
    let board = Board::started(2048, &config().names(1));
    for text in ["first", "second", "a third, which is long"] {
        drop((firmware::span(&Name::new(text)), wait(5)));
    }
    let found = report(&board.dump());
    assert_eq!(
        [figures(&found, "second", ["count"]), figures(&found, "(too many names)", ["count"])],
        [[1], [1]]
    );
    assert_warns(&found, "make room for more names");
}

#[test]
fn a_buffer_too_small_says_what_it_needs() {
    let board = Board::new(300);
    let Err(StartError::BufferTooSmall(needed)) = board.start(&config(), true) else { panic!() };
    work(3);
    assert!(
        refusal(&board.dump())
            .contains(&format!("too small to record into; it needs {needed} bytes"))
    );
    drop(board);
    let board = Board::started(needed as usize, &config());
    work(3);
    assert_eq!(figures(&report(&board.dump()), "work", ["count"]), [3]);
}

#[test]
fn a_dump_that_is_cut_or_taken_in_mid_write_gives_what_is_intact() {
    let board = Board::started(2048, &config());
    work(400);
    let before = board.dump();
    work(90);
    let after = board.dump();
    let header =
        before.windows(8).position(|it| it == MAGIC.map(u32::to_le_bytes).concat()).unwrap();
    let (whole, mut complaints) = (figures(&report(&before), "work", ["count"])[0], 0);
    for at in (header + Header::LEN as usize + 16..before.len()).step_by(4) {
        // The core ran on while the debugger was at this byte.
        let found = report(&[&before[..at], &after[at..]].concat());
        let [count, min, max] = figures(&found, "work", ["count", "min_ns", "max_ns"]);
        assert!(count > whole / 3 && [min, max] == [100_000; 2], "at {at}: {found:#}");
        complaints += u32::from(
            found["health"]["warnings"]
                .to_string()
                .contains("being written while the dump was taken"),
        );
        if at < before.len() - 40 {
            assert_warns(&report(&before[..at]), "before the buffer does");
        }
    }
    assert!(complaints > 0);

    let mut busy = before.clone();
    busy[header + std::mem::offset_of!(Header, flags)] = Header::BUSY as u8;
    assert_warns(&report(&busy), "in the middle of a write");
}

#[test]
fn no_flipped_bit_makes_reading_panic() {
    static CAMERA: Run = Run::new("camera").with_deadline_us(150);
    for mode in [Mode::RING, Mode::worst_frames(1)] {
        let board = Board::started(1800, &config().names(4).mode(mode));
        for id in 0..40 {
            let frame = CAMERA.frame(id).begin();
            drop((stage!("infer", frame), work(1 + id % 2)));
            frame.finish();
        }
        let (dump, mut random) = (board.dump(), fastrand::Rng::with_seed(1));
        let readable = (0..dump.len()).filter(|&at| {
            let mut flipped = dump.clone();
            flipped[at] ^= if at % 4 == 3 { 0x80 } else { 1 << random.u8(..8) };
            report_with(&[&flipped], &Options::new()).is_ok()
        });
        assert!(readable.count() > dump.len() - 60);
    }
}

#[test]
fn a_recording_is_sent_after_a_reset_with_the_span_that_was_running() {
    let board = Board::new(2048);
    assert!(!firmware::send_previous(board.ram(), &mut |_| panic!()));
    board.start(&config(), true).unwrap();
    work(20);
    firmware::begin(name!("hang"));
    let mut sent = Vec::new();
    assert!(firmware::send_previous(board.ram(), &mut |bytes| sent.extend_from_slice(bytes)));
    board.start(&config(), true).unwrap();
    work(5);
    let found = report(&[sent, crate::board::flushed()].concat());
    assert_eq!(
        (figures(&found, "work", ["count"]), &found["health"]["unfinished_spans"]),
        ([25], &1.into())
    );
}

#[test]
fn a_task_switch_inside_a_handler_takes_effect_when_the_outermost_is_left() {
    let board = Board::started(4096, &config());
    firmware::switch_task(name!("first"));
    firmware::begin(name!("preempted"));
    wait(100);
    {
        let _outer = (firmware::interrupt(name!("uart")), wait(1));
        let _span = lateframe_core::span!("receive");
        {
            let _inner = firmware::interrupt(name!("tick"));
            let _span = lateframe_core::span!("schedule");
            firmware::switch_task(name!("second"));
            wait(2);
        }
        wait(4);
    }
    drop((lateframe_core::span!("urgent"), wait(500)));
    firmware::switch_task(name!("first"));
    wait(100);
    firmware::end();

    let found = report(&board.dump());
    let self_ns = |name| figures(&found, name, ["self_ns"])[0];
    assert_eq!(
        ["preempted", "receive", "schedule", "urgent"].map(self_ns),
        [707_000, 6000, 2000, 500_000]
    );
}

#[test]
fn ram_with_no_recording_is_told_what_else_is_read() {
    let message = refusal(&[0xa5; 4096]);
    assert!(message.contains("RAM dump") && message.contains("--from spinnaker"), "{message}");
}
