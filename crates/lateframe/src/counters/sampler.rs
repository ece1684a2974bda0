//! A thread that samples counters at a steady rate.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use lateframe_pool::Metronome;

use super::{Counters, Multiplexing};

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
        multiplexing: Option<Arc<Multiplexing>>,
    ) -> io::Result<Self> {
        let mut last = counters.read();
        let beat = move || {
            let now = counters.read();
            counters.sample(&last, &now);
            if let Some(multiplexing) = multiplexing.as_ref().filter(|_| crate::is_recording()) {
                multiplexing.count(counters.reader.set.descriptions());
            }
            last = now;
        };
        Metronome::start(period, beat).map(|_thread| Self { _thread })
    }
}
