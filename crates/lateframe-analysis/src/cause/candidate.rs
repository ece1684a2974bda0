//! A cause, and the edits that would undo it.

use serde::Serialize;

use crate::baseline::{Baseline, Measured};
use crate::graph::Graph;
use crate::model::{Class, FrameId, NameId, RunId, Time, TrackId, Usage};
use crate::reason::{Period, Why};
use crate::replay::Edit;
use crate::window::{FrameNo, JobId};

/// A delay below this part of a typical frame is no candidate.
const LEAST_PART: u64 = 50;

#[derive(Clone, Copy)]
pub(crate) struct Cause {
    pub(crate) class: Class,
    /// The frame in which it arose, with its number and its begin.
    pub(crate) frame: FrameId,
    pub(crate) number: u64,
    pub(crate) begin: Time,
    pub(crate) track: Option<TrackId>,
    /// That frame and its job, in the window in which it was found.
    pub(crate) place: (FrameNo, JobId),
    /// Its reason, and the time that that is of.
    pub(crate) why: Option<(Why, Period)>,
    pub(crate) ns: u64,
    pub(crate) typical_ns: u64,
    /// What the stage's thread used, and the counts that it usually has.
    pub(crate) usage: Option<[Usage; 2]>,
    /// How often the span ran in that time, where that is known.
    pub(crate) calls: u64,
    pub(crate) repeats: Option<Repeats>,
    pub(crate) batch: Option<BatchFill>,
    pub(crate) load: Option<Load>,
    /// Another stage that cannot keep up.
    pub(crate) also_overloaded: Option<NameId>,
    /// The spans within the one that it names are a network's layers.
    pub(crate) has_layers: bool,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Repeats {
    pub(crate) count: u64,
    pub(crate) typical_count: u64,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct BatchFill {
    pub(crate) size: usize,
    pub(crate) most: usize,
    #[serde(skip)]
    pub(crate) resource: Option<NameId>,
}

/// How busy a stage's workers were asked to be, around one frame.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Load {
    /// The work that came, over the time that the workers had. Above 1 it cannot be done.
    #[serde(rename = "load")]
    pub(crate) share: f64,
    pub(crate) workers: usize,
    pub(crate) arrivals_hz: f64,
    /// How many frames came at once, where that is what this one waited behind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) burst: Option<usize>,
}

impl Load {
    pub(crate) fn is_too_much(self) -> bool {
        self.share >= 0.98 && self.burst.is_none()
    }
}

impl Cause {
    pub(super) fn new(
        graph: &Graph,
        class: Class,
        frame: FrameNo,
        job: JobId,
        [ns, typical_ns]: [u64; 2],
    ) -> Self {
        let (place, member, job) = ((frame, job), &graph.window.frames[frame], &graph.window[job]);
        let (usage, calls, repeats, batch, load, has_layers) = Default::default();
        let (frame, number, begin) = (member.frame.id, member.number, member.frame.begin);
        let track = (job.form != crate::window::Form::End).then_some(job.track);
        Self {
            class,
            frame,
            number,
            begin,
            track,
            place,
            why: None,
            ns,
            typical_ns,
            usage,
            calls,
            repeats,
            batch,
            load,
            also_overloaded: None,
            has_layers,
        }
    }
}

#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) cause: Cause,
    pub(super) edits: Vec<Edit>,
    /// How much time the edits take away, and when that was.
    pub(super) ns: i64,
    pub(super) period: (Time, Time),
    /// It is this run's own work, and a cause only for the frames of others.
    pub(super) spares: Option<RunId>,
}

impl Candidate {
    pub(super) fn new(cause: Cause, edits: Vec<Edit>, ns: i64, period: (Time, Time)) -> Self {
        Self { cause, edits, ns, period, spares: None }
    }
}

/// The least delay that is worth trying to undo in this frame.
pub(super) fn least_ns(graph: &Graph, baseline: &Baseline, frame: FrameNo) -> i64 {
    let run = graph.window.frame(frame).id.run;
    let typical_ns = baseline.median(run, Measured::Latency);
    (typical_ns.min(graph.window.tables[run].deadline_ns.unwrap_or(u64::MAX)) / LEAST_PART) as i64
}
