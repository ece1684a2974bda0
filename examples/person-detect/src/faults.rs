//! Faults to plant in the pipeline, so that `lateframe explain` has something to find.
//!
//! None of them is instrumented: the trace holds only the pipeline's usual spans.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, io, thread};

use clap::ValueEnum;
use lateframe::Frame;

/// A fault strikes the frames whose id is this much past a multiple of `SPACING`.
const VICTIM: u64 = 8;
const SPACING: u64 = 12;
/// With this many, the busy process slows a stage by far more than a shared machine does by itself.
const RIVAL_THREADS: usize = 4;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Fault {
    /// Preprocessing does its work over and over
    SlowStage,
    /// Postprocessing sorts its history of scores, in a function that has no span
    SlowCode,
    /// Another process spins on the pipeline's core
    BusyProcess,
    /// Another thread holds a lock that postprocessing needs
    HeldLock,
}

pub struct Faults {
    fault: Option<Fault>,
    /// How long each lasts.
    length: Duration,
    results: Arc<Mutex<()>>,
    holder: Option<Sender<()>>,
    rival: Option<Child>,
}

impl Faults {
    /// Call it before the pipeline's threads start.
    pub fn plant(fault: Option<Fault>, fps: u32) -> io::Result<Self> {
        let length = Duration::from_secs(2) / fps;
        let mut faults = Self { fault, length, results: Arc::default(), holder: None, rival: None };
        if fault == Some(Fault::HeldLock) {
            let ((holder, requests), results) = (channel(), Arc::clone(&faults.results));
            faults.holder = Some(holder);
            thread::Builder::new().name("uploader".into()).spawn(move || {
                for () in requests {
                    let _held = results.lock();
                    upload_results(length * 5 / 6);
                }
            })?;
        }
        if fault == Some(Fault::BusyProcess) {
            // The threads and the child that start from here on inherit it.
            let core = core_affinity::get_core_ids().and_then(|cores| cores.last().copied());
            core.filter(|&core| core_affinity::set_for_current(core))
                .ok_or(io::Error::other("cannot keep to one core"))?;
            let mut rival = Command::new(std::env::current_exe()?);
            rival.args(["--be-rival", "--fps", &fps.to_string()]).stdin(Stdio::piped());
            faults.rival = Some(rival.spawn()?);
        }
        Ok(faults)
    }

    pub fn at_capture(&self, frame: Frame) {
        if frame.id() % SPACING != VICTIM {
            return;
        }
        if let Some(holder) = &self.holder {
            let _ = holder.send(());
        }
    }

    pub fn at_inference(&self, frame: Frame) {
        let rival = self.rival.as_ref().filter(|_| frame.id() % SPACING == VICTIM);
        if let Some(mut rival) = rival.and_then(|rival| rival.stdin.as_ref()) {
            let _ = rival.write_all(b"!");
        }
    }

    pub fn preprocess<T>(&self, frame: Frame, work: impl Fn() -> T) -> T {
        if self.fault == Some(Fault::SlowStage) && frame.id() % SPACING == VICTIM {
            repeat_for(self.length / 2, || drop(hint::black_box(work())));
        }
        work()
    }

    pub fn postprocess(&self, frame: Frame) {
        if self.fault == Some(Fault::SlowCode) && frame.id() % SPACING == VICTIM {
            recalibrate_threshold(self.length / 2);
        }
    }

    pub fn lock_results(&self) -> MutexGuard<'_, ()> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Spins once for each byte on standard input, until that is closed.
    pub fn be_rival(&self) {
        while io::stdin().read_exact(&mut [0]).is_ok() {
            let spin = || repeat_for(self.length, hint::spin_loop);
            thread::scope(|scope| (0..RIVAL_THREADS).for_each(|_| drop(scope.spawn(spin))));
        }
    }
}

impl Drop for Faults {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.rival.as_mut().map(Child::wait);
    }
}

fn upload_results(length: Duration) {
    thread::sleep(length);
}

fn recalibrate_threshold(length: Duration) {
    let start = Instant::now();
    while start.elapsed() < length {
        let mut history: Vec<_> = (0..20_000u32).map(|at| at.wrapping_mul(2_654_435_761)).collect();
        history.sort_unstable();
        hint::black_box(history);
    }
}

fn repeat_for(length: Duration, work: impl Fn()) {
    let start = Instant::now();
    while start.elapsed() < length {
        work();
    }
}
