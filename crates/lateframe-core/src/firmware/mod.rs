//! The recorder for bare metal and RTOSes. `docs/firmware.md` is its manual.
//!
//! ```
//! use core::mem::MaybeUninit;
//! use lateframe_core::firmware::{self, Clock, Config, Lock, Run};
//!
//! static CAMERA: Run = Run::new("camera").with_deadline_us(33_000);
//!
//! # extern "C" fn read_timer() -> u32 {
//! #     static TICKS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
//! #     TICKS.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
//! # }
//! # extern "C" fn acquire() -> u32 { 0 }
//! # extern "C" fn release(_: u32) {}
//! # let buffer = Box::leak(Box::new([MaybeUninit::uninit(); 4096]));
//! let config = Config::new(Clock::function(read_timer, 32, 48_000_000));
//! # let config = config.lock(unsafe { Lock::new(acquire, release) });
//! firmware::start(buffer, &config)?;
//!
//! let frame = CAMERA.begin_frame();
//! {
//!     let _stage = lateframe_core::stage!("inference", frame);
//!     let _span = lateframe_core::span!("conv_1");
//! }
//! frame.finish();
//!
//! let mut uart = Vec::new();
//! firmware::flush(&mut |bytes| uart.extend_from_slice(bytes));
//! # assert!(!uart.is_empty());
//! # Ok::<(), firmware::StartError>(())
//! ```

#[doc(hidden)]
#[allow(missing_docs)]
pub mod agent;
mod chunks;
mod clock;
mod config;
mod events;
mod hot;
mod interrupts;
mod names;
mod send;
mod sleep;
mod start;
mod state;
mod tasks;
mod word;
mod worst;

pub(crate) use clock::now;
pub use clock::{Clock, clock_changed, clock_wrapped, keep_time};
pub use config::{Config, Lock, Mode};
pub use events::{Frame, Run, Span, begin_stage, counter, marker, received, sent, span, stage};
pub use hot::{begin, end, switch_task};
#[doc(hidden)]
pub use interrupts::{mask as mask_interrupts, restore as restore_interrupts};
pub use names::Name;
pub use send::{Sink, Unsent, drain, flush, hex_lines, send_previous, try_flush};
pub use sleep::{begin_sleep, clock_ticked, end_sleep, watch_clock};
pub use start::{StartError, on_start, start, stop};
#[doc(hidden)]
pub use state::with_lock;
pub use tasks::{Interrupt, above_interrupts, interrupt, task_event};

pub use crate::format::notes::TaskEvent;

/// Begins a span, which ends when the guard is dropped.
#[macro_export]
macro_rules! span {
    ($name:literal) => {
        $crate::firmware::span($crate::name!($name))
    };
}

/// Begins a span that works on a frame. What nests inside belongs to that frame.
#[macro_export]
macro_rules! stage {
    ($name:literal, $frame:expr) => {
        $crate::firmware::stage($crate::name!($name), $frame)
    };
}

/// A [`Name`](crate::firmware::Name) of this place in the source.
#[macro_export]
macro_rules! name {
    ($text:literal) => {{
        static NAME: $crate::firmware::Name<'static> = $crate::firmware::Name::new($text);
        &NAME
    }};
}
