//! The camera pipeline of `embassy-faults` and `rtic-faults`, and the faults that are planted in it.
//!
//! `camera` makes the frames. `radio` outranks it, `filter` has its priority, and `logger` is below
//! it. Each fault gets a recording of its own in each mode, and strikes frames 7, 13 and 19.

#![no_std]

pub mod chip;
mod fault;
pub mod pipeline;
pub mod recording;

pub use fault::Fault;
