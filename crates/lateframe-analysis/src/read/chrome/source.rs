//! A file that has been read whole.

use std::path::PathBuf;

use super::frames::Frames;
use super::store::Store;
use crate::read::intervals::Intervals;

pub(in crate::read) struct Source {
    pub(super) path: PathBuf,
    pub(super) store: Store,
    pub(super) frames: Frames,
    /// Where tagged frames were on the host, if there is device work to tie to them.
    pub(super) launch_frames: Option<Intervals>,
    pub(super) faults: Faults,
}

/// What was read, and what was left out.
#[derive(Default)]
pub(super) struct Faults {
    pub(super) events: u64,
    pub(super) cut_at: Option<String>,
    pub(super) not_events: u64,
    pub(super) timeless: u64,
    pub(super) other_phases: u64,
    pub(super) backward: u64,
    pub(super) surplus_ends: u64,
    pub(super) bad_counters: u64,
    pub(super) aggregates: u64,
    pub(super) backward_flows: u64,
    /// What the recording behind one of lateframe's own exports is known to have lost.
    pub(super) lost_before_export: Option<u64>,
}
