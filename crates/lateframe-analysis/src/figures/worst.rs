//! The slowest frames, with where each one's time went.

use serde::Serialize;

use super::attributes::{Attributes, wall_clock_time};
use crate::frames::Frame;
use crate::model::{FrameId, SourceId, Tables, Time};

const KEPT: usize = 10;

/// `docs/report.md` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct WorstFrame {
    pub(crate) run: String,
    pub(crate) instance: u32,
    pub(crate) id: u64,
    pub(crate) outcome: &'static str,
    pub(crate) start_ns: u64,
    pub(crate) time: Option<String>,
    pub(crate) attributes: Attributes,
    pub(crate) latency_ns: u64,
    pub(crate) overhang_ns: Option<u64>,
    pub(crate) device_ns: Option<u64>,
    pub(crate) deadline_ns: Option<u64>,
    pub(crate) stages: Vec<WorstStage>,
    #[serde(skip)]
    pub(crate) frame: FrameId,
}

#[derive(Debug, Serialize)]
pub(crate) struct WorstStage {
    pub(crate) name: String,
    pub(crate) ns: u64,
    pub(crate) wait_ns: Option<u64>,
    pub(crate) resource: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) open: bool,
}

/// Slowest first, each with its begin.
#[derive(Default)]
pub(crate) struct Worst(Vec<((SourceId, Time), WorstFrame)>);

impl Worst {
    pub(crate) fn add(&mut self, frame: &Frame, tables: &Tables) {
        let Some(((begin, _), latency_ns)) = frame.lifetime().zip(frame.latency_ns()) else {
            return;
        };
        if self.0.get(KEPT - 1).is_some_and(|(_, last)| last.latency_ns >= latency_ns)
            || frame.is_apart()
        {
            return;
        }
        let place = self.0.partition_point(|(_, worse)| worse.latency_ns >= latency_ns);
        let finished = frame.waits().map(|(visit, wait)| (visit, wait, false));
        let open = frame.open_stages.iter().map(|visit| (visit, None, true));
        let stages = finished.chain(open).map(|(visit, wait, open)| WorstStage {
            open,
            name: tables[visit.name].into(),
            ns: visit.end.ns_since(visit.start),
            wait_ns: wait.as_ref().map(|wait| wait.ns),
            resource: wait.and_then(|wait| wait.resource).map(|name| tables[name].into()),
        });
        let run = &tables[frame.id.run];
        let worst = WorstFrame {
            run: run.name.clone(),
            instance: run.instance,
            id: frame.id.id,
            outcome: frame.outcome.word(),
            start_ns: 0,
            time: wall_clock_time(frame.id.run, begin, tables),
            attributes: Attributes::new(frame.attributes, tables),
            latency_ns,
            overhang_ns: frame.overhang_ns(),
            device_ns: frame.device_ns().map(|[all_ns, _]| all_ns),
            deadline_ns: frame.deadline_ns,
            stages: stages.collect(),
            frame: frame.id,
        };
        self.0.insert(place, ((run.source, begin), worst));
        self.0.truncate(KEPT);
    }

    /// Starts are given from each source's origin.
    pub(crate) fn finish(self, first_times: &[Time]) -> Vec<WorstFrame> {
        let place = |((source, begin), frame): ((SourceId, Time), _)| WorstFrame {
            start_ns: begin.ns_since(first_times[source.index()]),
            ..frame
        };
        self.0.into_iter().map(place).collect()
    }
}
