//! Ticks become nanoseconds.

use lateframe_core::format::{Block, ClockSource, Ticks};

use crate::builder::{Builder, END, begin, chunk, report, spans};

#[test]
fn the_rate_follows_the_pairs_and_keeps_their_mean_outside_them() {
    let mut trace = Builder::with_clock(ClockSource::TSC, 0, 0);
    // Half a nanosecond a tick, then a quarter: three eighths on average.
    for (ticks, reference_ns) in [(12_000, 6000), (10_000, 5000), (14_000, 6500)] {
        trace.block(Block::Pair {
            clock: 0,
            before: Ticks(ticks - 40),
            width_ticks: 80,
            reference_ns,
        });
    }
    let records = [(8000, 'a', 8800), (11_000, 'b', 13_000), (20_000, 'c', 28_000)]
        .map(|(start, name, end)| [(start, begin(name)), (end, END)]);
    let found = report(&trace.events(1, 0, 0, &chunk(0, &records.concat())).close(6)).unwrap();
    assert_eq!(spans(&found), [("a", 1, 300, 300), ("b", 1, 750, 750), ("c", 1, 3000, 3000)]);
    // Half a bracket is 15 ns, and the middle pair is 250 ns off the line.
    assert_eq!(found["health"]["clocks"][0]["error_ns"], 265);
}

#[test]
fn a_clock_without_pairs_uses_its_stated_rate_and_is_unaligned() {
    let mut trace = Builder::with_clock(ClockSource(99), 25_000_000, 2);
    let hour = 25_000_000 / 4 * 3600;
    let found =
        report(&trace.events(1, 0, 0, &chunk(0, &[(7, begin('a')), (7 + hour, END)])).close(2));
    let found = found.unwrap();
    assert_eq!(found["spans"][0]["total_ns"], 3_600_000_000_000u64);
    assert!(found["health"]["clocks"][0]["error_ns"].is_null());
}

#[test]
fn a_clock_with_no_rate_is_an_error_and_not_a_guess() {
    let bytes = Builder::with_clock(ClockSource::TSC, 0, 0).close(0);
    assert!(report(&bytes).unwrap_err().to_string().contains("clock's rate"));
}
