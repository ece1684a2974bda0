//! The trace format and encoder of lateframe. Needs no `std`, allocator or compare-and-swap.
//!
//! Applications link the `lateframe` crate instead. The bytes are stable and are described in
//! `docs/trace-format.md`; the Rust items here serve the other lateframe crates only.
//!
//! ```
//! use lateframe_core::format::{NameId, Record, Records};
//!
//! let mut chunk = [0; 16];
//! let length = Record::Begin { name: NameId(2) }.encode(300, &mut chunk).unwrap();
//! assert_eq!(chunk[..length], [0x02, 0x80, 0x2c, 0x01]);
//!
//! let first = Records::new(&chunk[..length]).next();
//! assert_eq!(first, Some(Ok((300, Record::Begin { name: NameId(2) }))));
//! ```
#![no_std]
#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod format;
