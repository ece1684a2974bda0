//! What a monitor has found since its last update. Times are on the reference clock.

use indexmap::IndexMap;

use super::Told;

#[derive(Default)]
pub struct Update {
    /// Every frame that ended between these two times has been counted, in this update or before.
    pub whole_from_ns: u64,
    pub to_ns: u64,
    /// By name, so a service's workers and restarts are one.
    pub runs: IndexMap<String, RunUpdate>,
    /// As they began.
    pub late: Vec<LateFrame>,
    /// The holes between frames that are freezes, as they began.
    pub freezes: Vec<LateFrame>,
    /// The oldest of the frames that are open past their limit now.
    pub stuck: Vec<StuckFrame>,
    pub losses: Losses,
    /// It is of another recording than the update before.
    pub is_new_recording: bool,
    /// The recording is over, and its open frames have been counted as unfinished.
    pub is_last: bool,
}

#[derive(Default)]
pub struct RunUpdate {
    pub deadline_ns: Option<u64>,
    /// It has that deadline, or one for a milestone.
    pub has_deadline: bool,
    pub ended: Vec<Ended>,
    /// The reason that the program gave for each drop.
    pub drops: Vec<String>,
    /// By milestone, and `first` or `gap`.
    pub legs: IndexMap<(String, &'static str), Legs>,
    /// For each stage, how long it has worked, and on how many frames at once at most.
    pub stages: IndexMap<String, (u64, usize)>,
    pub in_flight: u64,
    pub stuck: u64,
    /// On a board: the stretches whose frames never came, which may be given again, and up to when the others have.
    pub missed: Vec<(u64, u64)>,
    pub until_ns: Option<u64>,
    pub totals: Option<Totals>,
}

/// Of all of a run's frames since the board started, where that sends only the worst.
#[derive(Clone, Copy)]
pub struct Totals {
    pub frames: u64,
    pub late: u64,
    pub dropped: u64,
    pub per_second: Option<f64>,
    /// p50, p99 and the greatest.
    pub latency_ns: [Option<u64>; 3],
}

pub struct Ended {
    pub at_ns: u64,
    /// `None` where it does not count towards the run's latency.
    pub latency_ns: Option<u64>,
    pub outcome: &'static str,
}

#[derive(Default)]
pub struct Legs {
    pub deadline_ns: Option<u64>,
    /// The end and the length of each.
    pub times_ns: Vec<(u64, u64)>,
    pub late: u64,
}

/// A frame that is found late while it is open comes then, now and again as it ages, and at its end.
pub struct LateFrame {
    pub run: String,
    pub id: u64,
    /// With the two above, it tells the frame from every other.
    pub begin_ns: u64,
    pub age_ns: u64,
    /// As in `explain`: `cause.stage`, which may be empty, and `cause.reason.kind`.
    pub stage: String,
    pub reason: String,
    /// It has no deadline.
    pub is_outlier: bool,
    pub is_new: bool,
    /// It will not come again.
    pub is_final: bool,
    /// Only as many have this as the monitor was asked for.
    pub detail: Option<Box<Detail>>,
}

#[derive(Default)]
pub struct Detail {
    /// In a few words.
    pub label: String,
    pub told: Told,
    /// As `explain` has it in JSON, without its parts.
    pub account: serde_json::Value,
    pub begin_unix_ns: Option<u64>,
    /// That of the process that began it.
    pub pid: Option<u32>,
    pub stages: Vec<StageRun>,
}

pub struct StageRun {
    pub name: String,
    pub track: String,
    /// From the frame's begin. A frame that begins when it was due may have stages before that.
    pub start_ns: i64,
    pub ns: u64,
}

pub struct StuckFrame {
    pub run: String,
    pub id: u64,
    pub age_ns: u64,
    /// The innermost that is open.
    pub stage: Option<String>,
}

/// Since the recording began.
#[derive(Clone, Copy, Default)]
pub struct Losses {
    /// Events that found no room in a pool.
    pub dropped_events: u64,
    /// Events that the file could not take.
    pub unwritten_events: u64,
    pub unrecorded_processes: u64,
    /// How often the monitor itself has missed some events.
    pub gaps: u64,
}
