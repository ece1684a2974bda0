//! Plays a graph again with some durations, workers or arrivals changed. Tracks are queues, since a
//! change may alter who waits for whom.

mod engine;
mod state;
mod trial;

pub(crate) use engine::{Edit, Engine};
pub(crate) use trial::Replay;
