//! The one loop that times every recorder, the floor included.

use std::arch::asm;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::clock;

pub const SPANS_PER_BATCH: u64 = 1_000;

/// Untimed batches on each thread, which absorb the registration of the thread and the site.
const WARM_UP_BATCHES: u64 = 20;

pub trait Recorder: Sync {
    /// Begins a span named "work", calls [`work`] and ends the span. Implementations are always
    /// inlined, so that the loop holds just what an application's own function would.
    fn span(&self, thread: u32);

    /// Surrounds each batch, for a recorder that must be told of frames. This is timed too.
    #[inline(always)]
    fn batch(&self, spans: impl FnOnce()) {
        spans();
    }
}

/// Stands for the application's code. It is no instructions, but the compiler must assume that it
/// changes memory, so a recorder cannot keep its flag or cursor in a register across it.
#[inline(always)]
pub fn work() {
    // SAFETY: the assembly is empty.
    unsafe { asm!("", options(nostack, preserves_flags)) }
}

/// Hides a value from the optimiser, without the store and load that `black_box` adds.
#[inline(always)]
pub fn opaque(mut value: u64) -> u64 {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("/* {0} */", inout(reg) value, options(nostack, preserves_flags)) }
    value
}

#[inline(never)]
pub fn run_batches(recorder: &impl Recorder, thread: u32, batches: u64) {
    for _ in 0..batches {
        recorder.batch(|| {
            // With a known count, the compiler would unroll the cheap cases and not the others.
            let mut left = SPANS_PER_BATCH;
            while left != 0 {
                recorder.span(thread);
                left = opaque(left) - 1;
            }
        });
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Load {
    pub threads: u32,
    /// Timed batches on each thread.
    pub batches: u64,
}

/// Nanoseconds a span, averaged over the recording threads.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    /// What the application feels, including any time that background work took its core.
    pub wall_ns: f64,
    pub cpu_ns: f64,
}

impl Load {
    /// Every span that [`Self::time`] attempts, timed or not.
    pub fn total_spans(self) -> u64 {
        u64::from(self.threads) * (WARM_UP_BATCHES + self.batches) * SPANS_PER_BATCH
    }

    pub fn time(self, recorder: &impl Recorder) -> Cost {
        let warm = Barrier::new(self.threads as usize);
        let time_thread = |thread| {
            run_batches(recorder, thread, WARM_UP_BATCHES);
            warm.wait();
            let (wall, cpu) = (Instant::now(), clock::thread_cpu_time());
            run_batches(recorder, thread, self.batches);
            let cpu = clock::thread_cpu_time() - cpu;
            (wall.elapsed(), cpu)
        };
        let spans = (u64::from(self.threads) * self.batches * SPANS_PER_BATCH) as f64;
        let mut cost = Cost { wall_ns: 0.0, cpu_ns: 0.0 };
        thread::scope(|scope| {
            let threads: Vec<_> =
                (0..self.threads).map(|thread| scope.spawn(move || time_thread(thread))).collect();
            for thread in threads {
                let (wall, cpu) = thread.join().expect("a recording thread panicked");
                cost.wall_ns += wall.as_nanos() as f64 / spans;
                cost.cpu_ns += cpu.as_nanos() as f64 / spans;
            }
        });
        cost
    }
}
