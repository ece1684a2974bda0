//! A thread that does one thing at a steady rate.

use std::io;
use std::ops::RangeInclusive;
use std::thread;
use std::time::{Duration, Instant};

use lateframe_core::format::SAMPLING_THREAD;

use crate::own_thread::{OwnThread, StopFlag};

/// Beats once at its start, then each period, and once more when it is dropped.
#[derive(Debug)]
pub struct Metronome {
    thread: Option<OwnThread>,
    pid: u32,
}

impl Metronome {
    pub const PERIODS: RangeInclusive<Duration> =
        Duration::from_micros(10)..=Duration::from_secs(86_400);

    pub fn check(period: Duration) -> io::Result<()> {
        let why = || format!("a period is from 10 µs to a day, not {period:?}");
        let is_allowed = Self::PERIODS.contains(&period);
        is_allowed.then_some(()).ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, why()))
    }

    pub fn start(period: Duration, mut beat: impl FnMut() + Send + 'static) -> io::Result<Self> {
        Self::check(period)?;
        let run = move |mut flag: StopFlag| {
            let mut due = Instant::now();
            while flag.holds() {
                let now = Instant::now();
                if now < due {
                    thread::park_timeout((due - now).min(StopFlag::PERIOD));
                    continue;
                }
                beat();
                // Beats that were missed are not made up for.
                due = if now < due + period { due + period } else { now + period };
            }
            beat();
        };
        Ok(Self { thread: Some(OwnThread::spawn(SAMPLING_THREAD, run)?), pid: std::process::id() })
    }
}

impl Drop for Metronome {
    fn drop(&mut self) {
        match self.thread.take() {
            Some(thread) if self.pid == std::process::id() => thread.stop(|| {}),
            // A forked child has the handle, but not the thread.
            other => std::mem::forget(other),
        }
    }
}
