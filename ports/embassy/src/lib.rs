//! Records Embassy's tasks for lateframe. `docs/embassy.md` is its manual.
//!
//! ```ignore
//! use lateframe_embassy::SpawnNamed as _;
//!
//! #[embassy_executor::main]
//! async fn main(spawner: Spawner) {
//!     lateframe_embassy::firmware::start(buffer, &config).unwrap();
//!     spawner.spawn(radio().unwrap());
//! }
//! ```

#![no_std]

mod header;
mod hooks;
mod spawn;
mod tracks;

pub use lateframe_core::{firmware, name, span, stage};
pub use spawn::SpawnNamed;
