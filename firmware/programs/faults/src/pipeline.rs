//! The work of each task, which knows nothing of the executor or of its port.

use boards::{IRQ, TIMER, Word, work_us};
use cortex_m::peripheral::NVIC;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::mutex::Mutex;
use embassy_sync::signal;
use lateframe_core::firmware::Frame;
use lateframe_core::{span, stage};

use crate::Fault;
use crate::chip::{self, Interrupt};

/// What a fault adds.
pub const FAULT_US: u32 = 5_000;
const SENSOR_US: u32 = 1_000;
const LAYER_US: u32 = 1_000;
const STORM_INTERRUPTS: u32 = 25;

/// Tells a task how long to work for.
pub type Signal = signal::Signal<CriticalSectionRawMutex, u32>;

static BUS: Mutex<CriticalSectionRawMutex, ()> = Mutex::new(());
static CAPTURED: Signal = Signal::new();
static TO_SEND: Signal = Signal::new();
static TO_LOG: Signal = Signal::new();
static STORM_LEFT: Word = Word::new(0);

/// Waits for so many microseconds, on the executor's own timer.
pub trait Delay: AsyncFn(u32) {}

impl<T: AsyncFn(u32)> Delay for T {}

/// How long `filter` works for, while the camera waits for the sensor.
pub fn filter_us(fault: Option<Fault>) -> u32 {
    if fault == Some(Fault::Peer) { SENSOR_US + FAULT_US } else { 100 }
}

/// One frame of `camera`.
pub async fn process(frame: Frame, fault: Option<Fault>, delay: impl Delay) {
    let extra_us = |planted| if fault == Some(planted) { FAULT_US } else { 0 };
    {
        let _stage = stage!("capture", frame);
        if fault == Some(Fault::Rival) {
            TO_SEND.signal(FAULT_US);
        }
        if fault == Some(Fault::Inversion) {
            TO_LOG.signal(SENSOR_US + FAULT_US);
        }
        start_sensor(SENSOR_US + extra_us(Fault::Device));
        CAPTURED.wait().await;
    }
    {
        let _stage = stage!("inference", frame);
        {
            let _span = span!("conv_1");
            work_us(LAYER_US);
        }
        if fault == Some(Fault::Storm) {
            STORM_LEFT.set(STORM_INTERRUPTS);
            IRQ.start(ticks(260), || NVIC::pend(Interrupt::SOFTWARE_3));
        }
        let _span = span!("conv_2");
        work_us(2 * LAYER_US + extra_us(Fault::SlowLayer));
    }
    let _stage = stage!("publish", frame);
    let _bus = BUS.lock().await;
    delay(500 + extra_us(Fault::Sleep) + extra_us(Fault::StoppedCounter)).await;
}

/// The task `radio`, which wakes in the camera's second layer when it has something to send.
pub async fn radio(delay: impl Delay) -> ! {
    loop {
        let us = TO_SEND.wait().await;
        delay(SENSOR_US + 2 * LAYER_US).await;
        work_us(us);
    }
}

/// The task `logger`.
pub async fn logger() -> ! {
    loop {
        let us = TO_LOG.wait().await;
        let _bus = BUS.lock().await;
        work_us(us);
    }
}

/// The handler of `SOFTWARE_2`, which stands for the sensor's interrupt.
pub fn sensor() {
    CAPTURED.signal(0);
}

/// The handler of `SOFTWARE_3`, which stands for the UART's interrupt.
pub fn uart() {
    work_us(FAULT_US / STORM_INTERRUPTS);
    STORM_LEFT.set(STORM_LEFT.get() - 1);
    if STORM_LEFT.get() == 0 {
        IRQ.stop();
        NVIC::unpend(Interrupt::SOFTWARE_3);
    }
}

/// In QEMU, the MPS2's timer may wake a sleeping core a whole period late. So the period is short,
/// and the slow clock says when the sensor is done.
fn start_sensor(us: u32) {
    static DONE_AT: Word = Word::new(0);
    DONE_AT.set(chip::now() + us / (1_000_000 / chip::HERTZ));
    IRQ.start(ticks(250), || {
        if chip::now() >= DONE_AT.get() {
            IRQ.stop();
            NVIC::pend(Interrupt::SOFTWARE_2);
        }
    });
}

fn ticks(us: u32) -> u32 {
    us * (TIMER.hertz / 1_000_000)
}
