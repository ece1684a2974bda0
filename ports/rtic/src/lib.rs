//! Records RTIC's tasks for lateframe. `docs/rtic.md` is its manual.
//!
//! ```ignore
//! #[lateframe_rtic::record(monotonic = Mono)]
//! #[rtic::app(device = nrf52840_pac, dispatchers = [SWI0_EGU0])]
//! mod app {
//!     // As before.
//! }
//! ```

#![no_std]

mod hardware;
mod monotonic;
mod software;

pub use lateframe_core::{firmware, name, span, stage};
pub use lateframe_rtic_macros::record;

/// What the attribute's code calls.
#[doc(hidden)]
pub mod export {
    pub use lateframe_rtic_macros::software_task;

    pub use crate::hardware::HardwareTask;
    pub use crate::monotonic::{Monotonic, Rate, follow, may_sleep};
    pub use crate::software::SoftwareTask;

    /// Comes first in `init`.
    #[inline]
    pub fn install() {
        crate::firmware::on_start(lateframe_async::announce);
    }
}
