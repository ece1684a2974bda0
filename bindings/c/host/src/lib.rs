//! Only links `lateframe-c`.
//!
//! That crate is also built for firmware, which has no shared libraries. With the kinds of library
//! named here, one `cargo build` makes them and the command from the same dependencies.

extern crate lateframe_c;
