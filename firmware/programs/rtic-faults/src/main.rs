//! The pipeline of `faults` on RTIC. `logger` and `uart` are defined outside the application.

#![no_std]
#![no_main]

mod monotonic;

use faults::Fault;
use faults::pipeline;
use rtic_time::Timebase;

use crate::monotonic::{Duration, Mono};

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
    Fault::Ceiling,
];

fn reset() {
    unsafe extern "C" {
        fn main() -> !;
    }
    // SAFETY: RTIC defines it, to be called once after reset.
    unsafe { main() }
}

async fn delay(us: u32) {
    Mono::delay(Duration::from_ticks(us / (1_000_000 / faults::chip::HERTZ))).await;
}

async fn logger(_: app::logger::Context<'static>) -> ! {
    pipeline::logger().await
}

fn uart(_: app::uart::Context) {
    pipeline::uart();
}

#[lateframe_rtic::record(monotonic = Mono)]
#[rtic::app(device = faults::chip, peripherals = false, dispatchers = [SOFTWARE_0, SOFTWARE_1, SOFTWARE_4])]
mod app {
    use faults::pipeline::{self, FAULT_US};
    use faults::recording::record_each;
    use faults::{Fault, chip};

    use crate::{FAULTS, Mono, delay, logger, uart};

    #[shared]
    struct Shared {
        settings: u32,
    }

    #[local]
    struct Local {}

    #[init]
    fn init(_: init::Context) -> (Shared, Local) {
        Mono::start();
        logger::spawn().unwrap();
        radio::spawn().unwrap();
        camera::spawn().unwrap();
        (Shared { settings: 0 }, Local {})
    }

    #[idle]
    fn idle(_: idle::Context) -> ! {
        loop {
            chip::sleep(|| false);
        }
    }

    #[task(priority = 2, shared = [settings])]
    async fn camera(mut cx: camera::Context) -> ! {
        let process = async |frame, fault| {
            cx.shared.settings.lock(|settings| *settings += 1);
            cx.local_spawner.filter(pipeline::filter_us(fault)).unwrap();
            if fault == Some(Fault::Ceiling) {
                saver::spawn(1_000 + FAULT_US).unwrap();
            }
            pipeline::process(frame, fault, delay).await;
        };
        record_each(FAULTS, async || delay(3_000).await, process).await
    }

    #[task(priority = 2, local_task = true)]
    async fn filter(_: filter::Context, us: u32) {
        boards::work_us(us);
    }

    #[task(priority = 3)]
    async fn radio(_: radio::Context) -> ! {
        pipeline::radio(delay).await
    }

    #[task(priority = 1, shared = [settings])]
    async fn saver(mut cx: saver::Context, us: u32) {
        cx.shared.settings.lock(|_| boards::work_us(us));
    }

    #[task(binds = SOFTWARE_2, priority = 3)]
    fn sensor(_: sensor::Context) {
        pipeline::sensor();
    }

    extern "Rust" {
        #[task(priority = 1)]
        async fn logger(_: logger::Context<'static>) -> !;

        #[task(binds = SOFTWARE_3, priority = 3)]
        fn uart(_: uart::Context);
    }
}
