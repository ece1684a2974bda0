//! Narrow counters, through wraps, resets, sleeps and changes of rate.

use lateframe_core::firmware::{self, Mode, Run, StartError};
use lateframe_core::{span, stage};
use serde_json::Value;

use crate::board::{Board, config, reset_counter, wait, with_clock, work};
use crate::{assert_warns, attempted, figures, refusal, report};

#[test]
fn a_span_of_many_wraps_has_its_length_on_every_kind_of_counter() {
    for (bits, counts_down) in
        [16, 24, 32].into_iter().flat_map(|bits| [(bits, false), (bits, true)])
    {
        let (board, third) = (
            Board::started(2048, &with_clock(bits, counts_down, 1_000_000)),
            (u32::MAX >> (32 - bits)) / 3,
        );
        let polled = span!("polled");
        (0..20).for_each(|_| (wait(third), firmware::keep_time()).1);
        drop(polled);
        assert_eq!(
            figures(&report(&board.dump()), "polled", ["total_ns"]),
            [20_000 * u64::from(third)]
        );
    }
}

#[test]
fn the_wrap_interrupt_keeps_time_whether_or_not_events_fall_between() {
    let board = Board::started(4096, &with_clock(16, true, 1_000_000));
    reset_counter();
    firmware::clock_changed(1_000_000);
    let (all, mut random, mut phase) = (span!("all"), fastrand::Rng::with_seed(1), 0i32);
    for _ in 0..200 {
        let event = if random.bool() { random.i32(100..65_000) } else { phase };
        wait((event - phase) as u32);
        (event != phase).then(|| firmware::marker(lateframe_core::name!("between")));
        // The handler reads the counter on its last value, or a little after.
        phase = random.i32(-1..50);
        wait((65_536 + phase - event) as u32);
        firmware::clock_wrapped();
    }
    drop(all);
    assert_eq!(
        figures(&report(&board.dump()), "all", ["total_ns"]),
        [(200 * 65_536 + phase) as u64 * 1000]
    );
}

#[test]
fn a_reset_and_a_new_rate_leave_times_right() {
    let board = Board::started(4096, &with_clock(24, false, 100_000_000));
    let all = span!("all");
    for hertz in [100_000_000, 12_000_000, 32_768_000, 100_000_000] {
        firmware::keep_time();
        reset_counter();
        firmware::clock_changed(hertz);
        drop((span!("millisecond"), wait(hertz / 1000)));
    }
    drop(all);
    let found = report(&board.dump());
    let [min, max] = figures(&found, "millisecond", ["min_ns", "max_ns"]);
    assert!(
        min >= 999_990
            && max <= 1_000_010
            && figures(&found, "all", ["total_ns"])[0].abs_diff(4_000_000) <= 10,
        "{found:#}"
    );
}

#[test]
fn a_clock_that_never_moves_or_that_stops_is_reported_and_gives_no_zeros() {
    let board = Board::new(4096);
    assert_eq!(board.start(&config(), false), Err(StartError::StuckClock));
    assert!(refusal(&board.dump()).contains("the clock of core 0 did not move"));

    board.start(&config(), true).unwrap();
    work(10);
    (0..200).for_each(|_| drop(span!("work")));
    let found = report(&board.dump());
    assert_eq!(
        (figures(&found, "work", ["count", "min_ns"]), attempted(&found)),
        ([10, 100_000], 420)
    );
    assert_warns(&found, "400 events left out, since the clock stood still");
}

static RUN: Run = Run::new("camera").with_deadline_us(33_000);

/// A frame after a pause of 23,000 ticks, with `inside` as its one stage.
fn frame(inside: impl FnOnce()) {
    wait(23_000);
    let frame = RUN.begin_frame();
    drop((stage!("infer", frame), inside()));
    frame.finish();
}

fn frames(report: &Value) -> [u64; 4] {
    let frames = &report["frames"];
    [&frames["count"], &frames["late"], &frames["latency"]["min_ns"], &frames["latency"]["max_ns"]]
        .map(|it| it.as_u64().unwrap())
}

fn in_each_mode(hertz: u32, test: impl Fn(&Board)) {
    for mode in [Mode::RING, Mode::worst_frames(3)] {
        test(&Board::started(4096, &with_clock(32, false, hertz).mode(mode)));
    }
}

#[test]
fn a_frame_of_many_wraps_has_its_length() {
    in_each_mode(1_000_000, |board| {
        let stall = || (0..4001).for_each(|_| (wait(1 << 30), firmware::keep_time()).1);
        (0..10).for_each(|at| frame(|| (wait(10_000), (at == 5).then(stall)).0));
        let (found, ns) = (report(&board.dump()), ((4001 << 30) + 10_000) * 1000);
        assert_eq!(frames(&found), [10, 1, 10_000_000, ns]);
        assert_eq!(figures(&found, "infer", ["max_ns", "total_ns"]), [ns, ns + 90_000_000]);
    });
}

#[test]
fn a_rate_may_change_to_any_other() {
    for (first, next) in [(480_000_000, 1_024), (32_768, 480_000_000), (u32::MAX, 1)] {
        let board = Board::started(2048, &with_clock(32, false, first));
        firmware::clock_changed(next);
        drop((span!("second"), wait(next)));
        let [ns] = figures(&report(&board.dump()), "second", ["total_ns"]);
        assert!(ns.abs_diff(1_000_000_000) <= 1_000_000_000 / u64::from(first) + 1, "{ns}");
    }
}

#[test]
fn time_asleep_is_added_whether_the_counter_stopped_wrapped_or_ran() {
    for (bits, counted) in [(32, 10), (16, 1_000_000), (32, 1_000_000)] {
        let board = Board::started(4096, &with_clock(bits, false, 1_000_000));
        for _ in 0..5 {
            frame(|| {
                firmware::begin_sleep();
                wait(counted);
                firmware::end_sleep(32_768, 32_768);
            });
        }
        assert_eq!(frames(&report(&board.dump())), [5, 5, 1_000_000_000, 1_000_000_000]);
    }
}

#[test]
fn a_frame_that_begins_on_waking_gets_none_of_the_sleep() {
    in_each_mode(1_000_000, |board| {
        for _ in 0..8 {
            wait(100);
            firmware::begin_sleep();
            wait(3);
            let frame = RUN.begin_frame();
            let stage = stage!("infer", frame);
            wait(40);
            firmware::end_sleep(1000, 1000);
            wait(960);
            drop(stage);
            frame.finish();
        }
        let found = report(&board.dump());
        assert_eq!(frames(&found), [8, 0, 1_000_000, 1_000_000]);
        assert!(found["duration_ns"].as_u64().unwrap() > 7_000_000_000, "{found:#}");
    });
}

#[test]
fn late_and_lost_ticks_add_nothing_to_a_counter_that_runs() {
    let (board, mut random) = (Board::started(4096, &config()), fastrand::Rng::with_seed(3));
    let (all, mut late, mut total) = (span!("all"), 0, 0);
    for _ in 0..2000 {
        firmware::begin_sleep();
        let (next, lost) = (random.u32(0..1000), random.u32(0..20) / 19 * 7000);
        wait(1000 + lost + next - late);
        (total, late) = (total + 1000 + lost + next - late, next);
        firmware::clock_ticked(1, 1000);
    }
    drop(all);
    assert_eq!(figures(&report(&board.dump()), "all", ["total_ns"]), [u64::from(total) * 1000]);
}

#[test]
fn frames_are_left_out_while_the_clock_stands_still() {
    let board = Board::started(4096, &config());
    (0..10).for_each(|_| frame(|| wait(10_000)));
    for _ in 0..3 {
        let frame = RUN.begin_frame();
        drop(stage!("infer", frame));
        frame.finish();
    }
    (0..10).for_each(|_| frame(|| wait(10_000)));
    let found = report(&board.dump());
    assert_eq!(frames(&found), [20, 0, 10_000_000, 10_000_000]);
    assert_eq!(figures(&found, "infer", ["count", "min_ns"]), [20, 10_000_000]);
    assert_warns(&found, "3 frames left out, having taken no tick");
}

#[test]
fn a_frame_is_left_out_if_the_counter_is_reset_in_it() {
    in_each_mode(1_000_000, |board| {
        for at in 0..40 {
            frame(|| (wait(4000), (at % 20 == 9).then(reset_counter), wait(6000)).0);
        }
        let found = report(&board.dump());
        assert_eq!(frames(&found), [38, 0, 10_000_000, 10_000_000]);
        assert_eq!(figures(&found, "infer", ["count", "max_ns"]), [38, 10_000_000]);
        assert!(found["duration_ns"].as_u64().unwrap() < 1_400_000_000, "{found:#}");
        assert_eq!(found["holes"].as_array().map_or(0, Vec::len), 0, "{found:#}");
        assert_warns(&found, "reset");
    });
}

#[test]
fn long_pauses_that_happen_to_end_near_zero_are_no_resets() {
    let board = Board::started(4096, &config());
    reset_counter();
    firmware::clock_changed(1_000_000);
    (0..9).for_each(|_| frame(|| wait((1 << 30) - 23_000)));
    assert_eq!(frames(&report(&board.dump()))[..2], [9, 9]);
}

#[test]
fn time_starts_at_zero_whatever_the_counter_reads() {
    let board = Board::started(4096, &config().mode(Mode::worst_frames(3)));
    frame(|| wait(10_000));
    // The counter ticks once while the start waits to see it move.
    assert_eq!(report(&board.dump())["duration_ns"], 33_001_000);
}
