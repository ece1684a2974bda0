//! A thread that does one thing at a steady rate.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::os::SignalsBlocked;

/// Beats once at its start, then each period, and once more when it is dropped.
#[derive(Debug)]
pub struct Metronome {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
    pid: u32,
}

impl Metronome {
    pub const PERIODS: RangeInclusive<Duration> =
        Duration::from_micros(10)..=Duration::from_secs(86_400);

    pub fn start(period: Duration, mut beat: impl FnMut() + Send + 'static) -> io::Result<Self> {
        if !Self::PERIODS.contains(&period) {
            let why = format!("a sampling period is from 10 µs to a day, not {period:?}");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        }
        let stop = Arc::new(AtomicBool::new(false));
        let is_stopped = Arc::clone(&stop);
        let run = move || {
            let mut due = Instant::now();
            while !is_stopped.load(SeqCst) {
                let now = Instant::now();
                if now < due {
                    thread::park_timeout(due - now);
                    continue;
                }
                beat();
                // Beats that were missed are not made up for.
                due = if now < due + period { due + period } else { now + period };
            }
            beat();
        };
        // The application's signals must not be delivered to a thread that it does not know of.
        let _blocked = SignalsBlocked::new();
        let thread = thread::Builder::new().name("lateframe-count".into()).spawn(run)?;
        Ok(Self { stop, thread: Some(thread), pid: std::process::id() })
    }
}

impl Drop for Metronome {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
        match self.thread.take() {
            Some(thread) if self.pid == std::process::id() => {
                thread.thread().unpark();
                let _ = thread.join();
            }
            // A forked child has the handle, but not the thread.
            other => std::mem::forget(other),
        }
    }
}
