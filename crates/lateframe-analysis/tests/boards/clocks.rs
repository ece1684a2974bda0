//! Narrow counters, through wraps, resets and changes of rate.

use lateframe_core::firmware::{self, StartError};
use lateframe_core::span;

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
