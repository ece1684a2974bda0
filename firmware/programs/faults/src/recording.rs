//! Makes a recording for each fault in each mode. All go out of the UART, one after another.

use core::mem::MaybeUninit;

use boards::SYSTICK;
use lateframe_core::firmware::{self, Clock, Config, Mode, Run};

use crate::{Fault, chip};

const FRAMES: u32 = 24;
const STRUCK: [u32; 3] = [7, 13, 19];

static mut BUFFER: [MaybeUninit<u8>; 4096] = [MaybeUninit::uninit(); 4096];
static CAMERA: Run = Run::new("video").with_deadline_us(8_000);

/// Prints a line for each recording: its fault, its mode and its length. Then it ends the program.
///
/// `between` waits for the next frame, and `process` is given the frame's fault.
pub async fn record_each(
    faults: &[Fault],
    mut between: impl AsyncFnMut(),
    mut process: impl AsyncFnMut(firmware::Frame, Option<Fault>),
) -> ! {
    for &fault in faults {
        chip::STOPS_COUNTER.set((fault == Fault::StoppedCounter).into());
        for is_stream in [true, false] {
            start(if is_stream { Mode::STREAM } else { Mode::worst_frames(3) });
            let mut len = 0;
            let mut send = |bytes: &[u8]| {
                len += bytes.len();
                boards::uart_write(bytes);
            };
            for id in 0..FRAMES {
                between().await;
                let frame = CAMERA.frame(id).begin();
                process(frame, STRUCK.contains(&id).then_some(fault)).await;
                frame.finish();
                if is_stream {
                    firmware::drain(&mut send);
                }
            }
            firmware::flush(&mut send);
            firmware::stop();
            boards::println!("{fault:?} {} {len}", if is_stream { "stream" } else { "worst" });
        }
    }
    boards::exit(0)
}

fn start(mode: Mode) {
    let buffer = &raw mut BUFFER;
    // SAFETY: SysTick has no other use, and the last recording in the buffer has stopped.
    let (clock, buffer) = unsafe { (Clock::systick(SYSTICK.hertz), &mut *buffer) };
    firmware::start(buffer, &Config::new(clock).mode(mode).names(20)).unwrap();
}
