//! Frames of a fixed amount of work, back to back: `steady ROUNDS FRAMES DEADLINE_US`.
//!
//! It prints its own median and p99 in nanoseconds.

use std::hint::black_box;
use std::time::{Duration, Instant};

use lateframe::{Run, stage};

fn main() {
    let numbers: Vec<u64> = std::env::args().skip(1).map(|word| word.parse().unwrap()).collect();
    let run = Run::new("camera").with_deadline(Duration::from_micros(numbers[2]));
    let time = |_| {
        let (start, frame) = (Instant::now(), run.begin_frame());
        let work = stage!("work", frame);
        // One chain of multiplications, whose speed no cache or neighbouring core changes.
        black_box(
            (0..black_box(numbers[0]))
                .fold(1u64, |sum, at| (sum ^ at).wrapping_mul(0x9e37_79b9).rotate_left(7)),
        );
        drop(work);
        frame.finish();
        start.elapsed().as_nanos()
    };
    let mut times: Vec<_> = (0..numbers[1]).map(time).collect();
    times.sort_unstable();
    println!("{} {}", times[times.len() / 2], times[times.len() * 99 / 100]);
}
