//! A board in this process. The recorder is global, so there is one at a time.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, PoisonError};

use lateframe_core::firmware::{self, Clock, Config, Lock, StartError};

static ONE: Mutex<()> = Mutex::new(());
static COUNTER: AtomicU32 = AtomicU32::new(0);
/// Each reading moves the counter, as a start needs.
static RUNS: AtomicBool = AtomicBool::new(false);

extern "C" fn read() -> u32 {
    COUNTER.fetch_add(RUNS.load(Relaxed).into(), Relaxed)
}

extern "C" fn read_falling() -> u32 {
    !read()
}

extern "C" fn acquire() -> u32 {
    0
}

extern "C" fn release(_: u32) {}

pub(crate) fn wait(ticks: u32) {
    COUNTER.fetch_add(ticks, Relaxed);
}

pub(crate) fn reset_counter() {
    COUNTER.store(0, Relaxed);
}

pub(crate) fn with_clock(bits: u8, counts_down: bool, hertz: u32) -> Config<'static> {
    let clock = match counts_down {
        true => Clock::function(read_falling, bits, hertz).counting_down(),
        false => Clock::function(read, bits, hertz),
    };
    // SAFETY: only the thread that holds `ONE` records.
    Config::new(clock).lock(unsafe { Lock::new(acquire, release) })
}

/// A tick is a microsecond.
pub(crate) fn config() -> Config<'static> {
    with_clock(32, false, 1_000_000)
}

/// `count` spans named `work` of 100 ticks, 10 apart.
pub(crate) fn work(count: u32) {
    for _ in 0..count {
        wait(10);
        let _span = lateframe_core::span!("work");
        wait(100);
    }
}

pub(crate) fn flushed() -> Vec<u8> {
    let mut bytes = Vec::new();
    firmware::flush(&mut |more| bytes.extend_from_slice(more));
    bytes
}

pub(crate) struct Board {
    ram: *mut [MaybeUninit<u8>],
    _one: MutexGuard<'static, ()>,
}

impl Board {
    pub(crate) fn new(len: usize) -> Self {
        let ram = Box::leak(vec![MaybeUninit::new(0xa5); len].into_boxed_slice());
        Self { ram, _one: ONE.lock().unwrap_or_else(PoisonError::into_inner) }
    }

    pub(crate) fn started(len: usize, config: &Config) -> Self {
        let board = Self::new(len);
        board.start(config, true).unwrap();
        board
    }

    /// As after a reset, which leaves RAM as it was.
    pub(crate) fn ram(&self) -> &'static mut [MaybeUninit<u8>] {
        firmware::stop();
        // SAFETY: it is leaked, and the recorder has just let go of it.
        unsafe { &mut *self.ram }
    }

    pub(crate) fn start(&self, config: &Config, clock_runs: bool) -> Result<(), StartError> {
        COUNTER.store(1_000_000, Relaxed);
        RUNS.store(clock_runs, Relaxed);
        let started = firmware::start(self.ram(), config);
        RUNS.store(false, Relaxed);
        started
    }

    pub(crate) fn dump(&self) -> Vec<u8> {
        // SAFETY: every byte has a value, and nothing records meanwhile.
        unsafe { &*(self.ram as *const [u8]) }.to_vec()
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        firmware::stop();
    }
}
