//! Streams JSON for the readers of the formats that are written in it.

mod format;
mod scalar;
mod walk;
mod window;

pub(super) use format::Format;
pub(super) use scalar::Raw;
pub(super) use window::{Fault, Flaw, Window};
