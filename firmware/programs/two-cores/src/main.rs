//! Frames that go from one core to another and back, on one timeline from one dump.
//!
//! Each core has its own buffer and its own SysTick. The messages between them align the clocks.

#![no_std]
#![no_main]

use core::mem::MaybeUninit;

use boards::{SYSTICK, TIMER, Word, cores, println, work_us};
use lateframe_core::firmware::{self, Clock, Config, Run};
use lateframe_core::inference::{Board, Profiler};
use lateframe_core::{name, span, stage};

boards::entry!(main);

const FRAMES: u32 = 12;
const NONE: u32 = u32::MAX;

static mut BUFFERS: [[MaybeUninit<u8>; 4096]; 2] = [[MaybeUninit::uninit(); 4096]; 2];
/// The run in which a `Profiler` records.
static INFERENCE: Run = Run::new("inference");

// The mailbox: a frame's id each way, and how long core 1 worked on it.
static REQUEST: Word = Word::new(NONE);
static REPLY: Word = Word::new(NONE);
static WORKED_US: Word = Word::new(0);
static IS_READY: Word = Word::new(0);

fn main() {
    start_recording("app");
    work_us(5_000);
    cores::start_second(serve);
    cores::wait_until(|| IS_READY.get() != 0);

    let mut profiler: Profiler<_, 0> = Profiler::new(Board::new());
    profiler.enable();
    for _ in 0..FRAMES {
        profiler.mark_start();
        let id = profiler.frame_id();
        work_us(500);
        profiler.mark_preprocess_done();

        profiler.mark_ipc_start();
        firmware::sent(name!("request"), id);
        REQUEST.set(id);
        cores::wait_until(|| REPLY.get() == id);
        firmware::received(name!("reply"), id);
        profiler.mark_ipc_done(WORKED_US.get());
        profiler.mark_npu_done();

        firmware::counter(name!("timer_on_app"), shared_ticks());
        work_us(200);
        profiler.mark_end();
        println!("frame {id}: IPC overhead {} us", profiler.last().unwrap().ipc_overhead_us);
    }
    boards::dump_ram(c"ram.bin");
}

/// Core 1.
fn serve() {
    start_recording("dsp");
    IS_READY.set(1);
    for id in 0..FRAMES {
        cores::wait_until(|| REQUEST.get() == id);
        if id == 7 {
            // The request waits in the mailbox meanwhile.
            let _span = span!("housekeeping");
            work_us(1_000);
        }
        firmware::received(name!("request"), id);
        let start = SYSTICK.read();
        {
            let _stage = stage!("network", INFERENCE.frame(id));
            firmware::counter(name!("timer_on_dsp"), shared_ticks());
            work_us(3_000);
        }
        WORKED_US.set(SYSTICK.ticks_between(start, SYSTICK.read()) / (SYSTICK.hertz / 1_000_000));
        firmware::sent(name!("reply"), id);
        REPLY.set(id);
    }
}

/// Each core calls it once.
fn start_recording(domain: &str) {
    extern "C" fn this_core() -> u32 {
        cores::id()
    }
    let core = cores::id();
    // SAFETY: SysTick has no other use, and nothing else uses this core's buffer.
    let (clock, buffer) = unsafe { (Clock::systick(SYSTICK.hertz), &mut BUFFERS[core as usize]) };
    let config = Config::new(clock).core(core as u8, domain).shared_by_cores(this_core);
    firmware::start(buffer, &config).unwrap();
}

/// A timer that both cores can read. The alignment knows nothing of it, so the test judges by it.
fn shared_ticks() -> i32 {
    !TIMER.read() as i32
}
