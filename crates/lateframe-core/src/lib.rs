//! lateframe without `std`, an allocator or compare-and-swap: the recorder for firmware.
//!
//! Start at [`firmware`]. Programs on Linux link the `lateframe` crate instead.
//!
//! ```
//! fn resize() {
//!     let _span = lateframe_core::span!("resize"); // inert until `firmware::start`
//! }
//! resize();
//! ```
#![no_std]
#![deny(unsafe_code)]

#[doc(hidden)]
pub mod cuda;
#[allow(unsafe_code)]
pub mod firmware;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod format;
pub mod inference;
#[doc(hidden)]
pub mod numbered;
pub mod region;
