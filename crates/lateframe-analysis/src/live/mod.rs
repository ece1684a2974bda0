//! Follows a recording while it goes on, for `lateframe top`, metrics and OpenTelemetry.
//!
//! A [`Monitor`] holds a small sifted trace in memory. At each update it appends what is new, runs both
//! passes on that as `explain` does, and sifts it again. So it has no rule of its own for what is late or why.
//! A [`BoardMonitor`] does the same with the newest part of a board's capture.
//! The items here serve the command only, and may change in any release.
#![allow(missing_docs)]

mod board;
mod capture;
mod count;
mod due;
mod follow;
mod found;
mod freezes;
mod input;
mod late;
mod monitor;
mod recent;
mod update;

pub use board::BoardMonitor;
pub use follow::Follower;
pub use late::reasons;
pub use monitor::Monitor;
pub use recent::{LegView, Recent, RunView, StageView};
pub use update::{
    Detail, Ended, LateFrame, Legs, Losses, RunUpdate, StageRun, StuckFrame, Totals, Update,
};

pub use crate::write::Told;
