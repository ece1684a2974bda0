//! What the starter of a recording chooses for all of its processes.

use std::io;

use lateframe_core::format::Mode;

use super::Sifter;
use super::control::MAX_TEXT_LEN;
use crate::pool::{MAX_LEN, MIN_LEN};

/// The most that a process's pool grows to.
const DEFAULT_POOL_LEN: u64 = 16 << 20;
/// Room for the first blocks and one whole chunk.
const MIN_TRACE_LEN: u64 = 64_000;

/// Room for the statistics of a hundred names, and for some frames.
const MIN_SIFTED_LEN: u64 = 200_000;

/// How much time a sifted trace keeps on each side of a late frame, and of some markers.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub before_ns: u64,
    pub after_ns: u64,
    /// Their names, one to a line.
    pub markers: String,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub mode: Mode,
    /// For each process.
    pub pool_len: u64,
    pub max_trace_len: Option<u64>,
    /// With this, a trace that is full is rewritten smaller, and again at its end.
    pub sifter: Option<Sifter>,
    pub surroundings: Surroundings,
    pub start_paused: bool,
    /// Stamp events with `CLOCK_MONOTONIC` even where the processor's counter would do.
    pub monotonic_clock: bool,
    /// Leave a file that is already at the output alone, until there is an event.
    pub keep_previous: bool,
    /// The starter records nothing and stays to the end, so the others need no drain on standby.
    pub external_drain: bool,
    /// Each thread copies its own stack on a timer, for `lateframe record` to unwind.
    pub stack_timer: bool,
    /// Lists with commas: what to count on every stage, and on which other spans.
    pub counters: String,
    pub counted_spans: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: Mode::STREAM,
            pool_len: DEFAULT_POOL_LEN,
            max_trace_len: None,
            sifter: None,
            surroundings: Surroundings::default(),
            start_paused: false,
            monotonic_clock: false,
            keep_previous: false,
            external_drain: false,
            stack_timer: false,
            counters: String::new(),
            counted_spans: String::new(),
        }
    }
}

impl Settings {
    pub fn check(&self) -> io::Result<()> {
        let refuse = |why| Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        if !(MIN_LEN as u64..=MAX_LEN as u64).contains(&self.pool_len) {
            return refuse(format!("a pool takes 256 KiB to 1 GiB, not {} bytes", self.pool_len));
        }
        let lists = [&self.counters, &self.counted_spans, &self.surroundings.markers];
        if lists.iter().any(|list| list.len() > MAX_TEXT_LEN) {
            return refuse(format!(
                "a list of counters, spans or markers has at most {MAX_TEXT_LEN} bytes"
            ));
        }
        if let Err(error) = lateframe_counters::Counter::list(&self.counters) {
            return refuse(error.to_string());
        }
        match self.max_trace_len {
            Some(cap) if cap < MIN_SIFTED_LEN && self.sifter.is_some() => {
                refuse(format!("keeping late frames takes at least 200 kB, not {cap} bytes"))
            }
            Some(cap) if cap < MIN_TRACE_LEN => {
                refuse(format!("the size cap must be at least 64 kB, not {cap} bytes"))
            }
            _ => Ok(()),
        }
    }
}
