//! What waited for what in one window: activities, the edges between them, and the queues for tracks.
//!
//! Each file in `rules` infers one kind of wait. What the program recorded always wins.

mod activities;
mod backlog;
mod build;
mod draft;
#[cfg(test)]
pub(crate) mod example;
mod rules;
mod structure;
mod turns;

pub(crate) use backlog::Backlog;
pub(crate) use build::Context;
pub(crate) use structure::{ActivityId, Busy, Edge, Graph, QueueId, Slot, Turn, TurnId};
