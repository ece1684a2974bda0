//! Holds another tool's events, which may come in any order, and replays them track by track.
//!
//! The reader of each such format fills an [`Importer`]. `docs/import.md` says what becomes what.

mod frames;
mod importer;
mod lanes;
mod names;
mod replay;
mod serving_steps;
mod store;

pub(super) use importer::{Importer, LATEST_NS, MAX_TRACKS, OverLimit, Source};
pub(super) use lanes::Lanes;
pub(super) use names::Named;
pub(super) use replay::too_deep;
pub(super) use store::{Details, Kind, Place, Slice, Store, sort};
