//! The pipeline of `faults` on Embassy, with a thread executor and two in interrupts.

#![no_std]
#![no_main]

mod sleepy;
mod time_driver;

use embassy_executor::{InterruptExecutor, SendSpawner, Spawner};
use embassy_time::{Duration, Timer, with_timeout};
use faults::Fault;
use faults::chip::Interrupt;
use faults::pipeline::{self, FAULT_US, Signal};
use faults::recording::record_each;
use lateframe_embassy::{SpawnNamed as _, firmware, name};

boards::entry!(reset);

const FAULTS: &[Fault] = &[
    Fault::Rival,
    Fault::Peer,
    Fault::Storm,
    Fault::Inversion,
    Fault::Sleep,
    Fault::StoppedCounter,
    Fault::Device,
    Fault::SlowLayer,
    Fault::Crowd,
];
/// With the six other tasks, these fill the port's table.
const SENSORS: usize = 10;

static MIDDLE: InterruptExecutor = InterruptExecutor::new();
static HIGH: InterruptExecutor = InterruptExecutor::new();
static TO_UPDATE: Signal = Signal::new();

fn reset() {
    main();
}

// The entry is the board's, so the attribute that Embassy would give `main` is a harmless one.
#[embassy_executor::main(entry = "cold", executor = "sleepy::Executor")]
async fn main(spawner: Spawner) {
    Interrupt::SOFTWARE_0.enable(1);
    Interrupt::SOFTWARE_1.enable(2);
    for device in [Interrupt::ALARM, Interrupt::SOFTWARE_2, Interrupt::SOFTWARE_3] {
        device.enable(3);
    }
    let (middle, high) = (MIDDLE.start(Interrupt::SOFTWARE_0), HIGH.start(Interrupt::SOFTWARE_1));
    spawner.spawn(logger().unwrap());
    high.spawn(radio().unwrap());
    spawner.spawn(filter(1).unwrap());
    spawner.spawn(filter(1).unwrap());
    for _ in 0..SENSORS {
        spawner.spawn(sensor().unwrap());
    }
    // The sensors get their one poll before any recording, which has no room for their names.
    Timer::after_millis(2).await;
    middle.spawn(camera(middle).unwrap());
    high.spawn(updater().unwrap());
}

async fn delay(us: u32) {
    Timer::after_micros(us.into()).await;
}

#[embassy_executor::task]
async fn camera(spawner: SendSpawner) -> ! {
    let process = async |frame, fault| {
        spawner.spawn(filter(100).unwrap());
        spawner.spawn(filter(pipeline::filter_us(fault)).unwrap());
        if fault == Some(Fault::Crowd) {
            TO_UPDATE.signal(FAULT_US);
        }
        // The timer that this leaves set must not pass for the cause of other wakes.
        let work = pipeline::process(frame, fault, delay);
        with_timeout(Duration::from_millis(50), work).await.unwrap();
    };
    record_each(FAULTS, async || delay(3_000).await, process).await
}

#[embassy_executor::task(pool_size = 2)]
async fn filter(us: u32) {
    boards::work_us(us);
}

#[embassy_executor::task]
async fn radio() -> ! {
    pipeline::radio(delay).await
}

#[embassy_executor::task]
async fn logger() -> ! {
    pipeline::logger().await
}

#[embassy_executor::task(pool_size = SENSORS)]
async fn sensor() {
    core::future::pending().await
}

#[embassy_executor::task]
async fn updater() -> ! {
    loop {
        let us = TO_UPDATE.wait().await;
        delay(3_000).await;
        boards::work_us(us);
    }
}

#[unsafe(no_mangle)]
extern "C" fn SOFTWARE_0() {
    // SAFETY: this is the executor's interrupt, which nothing raises before it has started.
    unsafe { MIDDLE.on_interrupt() }
}

#[unsafe(no_mangle)]
extern "C" fn SOFTWARE_1() {
    // SAFETY: this is the executor's interrupt, which nothing raises before it has started.
    unsafe { HIGH.on_interrupt() }
}

/// It records nothing, as a handler in a chip's own crate would not.
#[unsafe(no_mangle)]
extern "C" fn SOFTWARE_2() {
    pipeline::sensor();
}

#[unsafe(no_mangle)]
extern "C" fn SOFTWARE_3() {
    let _track = firmware::interrupt(name!("uart"));
    pipeline::uart();
}
