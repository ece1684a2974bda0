//! The pieces into which a frame's latency is cut.

use serde::Serialize;

use crate::model::{FrameId, Kind, NameId, State, TrackId, Usage};
use crate::window::{JobId, Segment};

/// The frames that a queue part waited for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Ahead {
    /// The last of them, and where it was.
    pub(crate) frame: FrameId,
    pub(crate) track: TrackId,
    pub(crate) count: usize,
    pub(crate) how: Behind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Behind {
    /// On the track that it wanted.
    Track,
    /// That track was held up by a full queue, and they were further down the pipeline.
    Backpressure,
    /// They were to share a batch with it, and were not ready.
    Batch,
}

#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) kind: Kind,
    /// The one that it is in, or waited for. `None` after the last.
    pub(crate) stage: Option<NameId>,
    /// The span that ran, or for a gap what held the frame back. `None` for a queue and other gaps.
    pub(crate) name: Option<NameId>,
    /// The one that it is in, or came before.
    pub(crate) job: JobId,
    pub(crate) ahead: Option<Ahead>,
    pub(crate) off_cpu: Option<(State, Usage)>,
    pub(crate) ns: u64,
    pub(crate) typical_ns: u64,
    /// How much of it the frame stood in line for a worker.
    pub(crate) queued_ns: u64,
    /// How often the span ran, and how often it usually does.
    pub(crate) calls: u64,
    pub(crate) typical_calls: u64,
    /// It is what the spans within this one leave over.
    pub(crate) has_children: bool,
    pub(crate) is_layer: bool,
}

impl Part {
    pub(crate) fn new(kind: Kind, stage: Option<NameId>, job: JobId) -> Self {
        let (name, ahead, off_cpu, ns, typical_ns, queued_ns, calls, typical_calls) =
            Default::default();
        let (has_children, is_layer) = (false, false);
        Self {
            kind,
            stage,
            name,
            job,
            ahead,
            off_cpu,
            ns,
            typical_ns,
            queued_ns,
            calls,
            typical_calls,
            has_children,
            is_layer,
        }
    }

    pub(crate) fn running(piece: &Segment, job: JobId) -> Self {
        let Segment { start, end, name, stage, calls, has_children, is_layer, .. } = *piece;
        let (name, ns, calls) = (Some(name), end.ns_since(start), calls.into());
        Self { name, ns, calls, has_children, is_layer, ..Self::new(Kind::Run, Some(stage), job) }
    }

    /// What makes parts of different frames the same part. A gap is one part, whatever held it back.
    pub(crate) fn key(&self) -> (Kind, Option<NameId>, Option<NameId>) {
        (self.kind, self.stage, self.name.filter(|_| self.kind != Kind::Gap))
    }

    pub(crate) fn excess_ns(&self) -> u64 {
        self.ns.saturating_sub(self.typical_ns)
    }
}
