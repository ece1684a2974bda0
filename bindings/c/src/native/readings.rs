//! Reads a list of counters: for the program, for the timeline and across a span.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use lateframe::counters::{Counts, Reading};

use super::counters::List;
use super::spans::OpenSpan;

// It lies at the start of a `lateframe_counts_t`. Any bits are a valid one.
const _: () = assert!(size_of::<Counts>() <= 96 * 8 && align_of::<Counts>() <= 8);

/// `lateframe_reading_t`.
#[repr(C)]
struct PlainReading {
    value: f64,
    coverage: f64,
    quality: c_int,
}

impl From<Reading> for PlainReading {
    fn from(reading: Reading) -> Self {
        match reading {
            Reading::Exact(value) => Self { value, coverage: 1.0, quality: 1 },
            Reading::Scaled { value, coverage, .. } => Self { value, coverage, quality: 2 },
            _ => Self { value: f64::NAN, coverage: 0.0, quality: 0 },
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_read_counters(
    list: Option<&List>,
    counts: Option<&mut MaybeUninit<Counts>>,
) {
    if let Some(counts) = counts {
        counts.write(list.map(|list| list.counters.read()).unwrap_or_default());
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lateframe_counters_between(
    list: Option<&List>,
    before: Option<&Counts>,
    after: Option<&Counts>,
    readings: *mut PlainReading,
    room: usize,
) -> usize {
    let Some((list, after)) = list.zip(after).filter(|_| !readings.is_null()) else { return 0 };
    let write = |count: usize, reading: Reading| {
        // SAFETY: fewer than `room` have been written, and the array has that many.
        unsafe { readings.add(count).write(reading.into()) };
        count + 1
    };
    match before {
        Some(before) => list.counters.between(before, after).take(room).fold(0, write),
        None => list.counters.totals(after).take(room).fold(0, write),
    }
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_sample(
    list: Option<&List>,
    before: Option<&Counts>,
    after: Option<&Counts>,
) {
    if let (Some(list), Some(before), Some(after)) = (list, before, after) {
        list.counters.sample(before, after);
    }
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_start_counting(
    list: Option<&List>,
    before: Option<&mut MaybeUninit<Counts>>,
) {
    lateframe_read_counters(list.filter(|_| lateframe::is_recording()), before);
}

#[unsafe(no_mangle)]
extern "C" fn lateframe_end_counted(span: OpenSpan, list: Option<&List>, before: Option<&Counts>) {
    let span = span.into_guard();
    if let Some((list, before)) = list.zip(before).filter(|_| span.is_recorded()) {
        list.counters.end_guard(span, before);
    }
}
