//! The requests that a DSP's agent takes from its link.
#![no_main]

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use lateframe_core::firmware::agent::{Agent, Port, Refusal};
use lateframe_core::firmware::{self, Clock, Config, Lock, Mode};
use lateframe_core::format::remote::MAX_MESSAGE_LEN;

const LOG_LEN: usize = 4096;

static AGENT: Agent<Dsp> = Agent::new();
static mut LOG: [MaybeUninit<u8>; LOG_LEN] = [MaybeUninit::new(0); LOG_LEN];

extern "C" fn ticks() -> u32 {
    static NOW: AtomicU32 = AtomicU32::new(0);
    NOW.fetch_add(977, Relaxed)
}

extern "C" fn acquire() -> u32 {
    0
}

extern "C" fn release(_: u32) {}

struct Dsp;

impl Port for Dsp {
    fn lock(&self) -> u32 {
        acquire()
    }

    fn unlock(&self, key: u32) {
        release(key)
    }

    fn log_len(&self) -> usize {
        LOG_LEN
    }

    fn start_recorder(&self, len: usize, core: u8, names: u16) -> Result<(), Refusal> {
        // SAFETY: there is one thread, and the agent has stopped the recording that had the log.
        let (lock, log) = unsafe {
            (
                Lock::new(acquire, release),
                std::slice::from_raw_parts_mut((&raw mut LOG).cast(), len),
            )
        };
        let config =
            Config::new(Clock::function(ticks, 32, 1_000_000)).lock(lock).mode(Mode::STREAM);
        firmware::start(log, &config.core(core, "").names(names)).or(Err(Refusal::BadParameter))
    }

    fn write(&self, _: &[u8]) {}

    fn version(&self) -> &[u8] {
        b"v79"
    }

    fn thread(&self) -> Option<u32> {
        None
    }

    fn cycles(&self) -> Option<u64> {
        Some(ticks().into())
    }

    fn pmu_counters(&self) -> u32 {
        4
    }

    fn reserve_pmu(&self, _least: u32, most: u32, _timeout_us: u32) -> u32 {
        most.min(4)
    }

    fn select_pmu(&self, counter: u32, opcode: u32, _stid: u32) -> bool {
        assert!(counter < 4);
        opcode != 0
    }

    fn read_pmu(&self, _counter: u32) -> u32 {
        ticks()
    }

    fn assign_stid(&self, stid: u32) -> Option<u32> {
        Some(stid)
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // SAFETY: there is one thread.
    unsafe {
        AGENT.set_port(&Dsp);
        // As a host begins, to end any frame that the last one left.
        AGENT.receive(&[0; MAX_MESSAGE_LEN]);
        AGENT.receive(&lateframe_fuzz::with_good_checksums(bytes));
    }
    AGENT.tick();
});
