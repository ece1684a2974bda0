//! `lateframe.h`, over the `lateframe` crate.
//!
//! Every function here is unsafe for one reason: each pointer must be null, or else be to what the
//! header says, for as long as it says.

mod counters;
mod frames;
mod growing;
mod kernels;
mod latency;
mod names;
mod readings;
mod recording;
mod spans;
mod status;
pub(crate) mod text;
