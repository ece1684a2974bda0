//! A thread that samples counters at a steady rate.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use lateframe_pool::Metronome;

use super::{Counters, Counts};

/// Samples counters until it is dropped, and once more then.
#[derive(Debug)]
#[must_use = "sampling ends at once unless this is bound to a name, such as `_sampler`"]
pub struct Sampler {
    _thread: Metronome,
}

impl Sampler {
    pub(super) fn start(
        counters: Arc<Counters>,
        period: Duration,
        turns: usize,
    ) -> io::Result<Self> {
        let mut last = counters.read();
        let beat = move || {
            let now = counters.read();
            counters.sample(&last, &now);
            // Samples with no value stand for the other turns, and give the total its coverage.
            (1..turns).for_each(|_| counters.sample(&now, &Counts::default()));
            last = now;
        };
        Metronome::start(period, beat).map(|_thread| Self { _thread })
    }
}
