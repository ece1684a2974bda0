//! For how long the spans, stages and waits that never ended had lasted. No figure of a report
//! takes them in, but a budget is held to them.

use crate::frames::Frame;
use crate::frames::{Observation, OpenSpan};
use crate::model::{DomainId, FrameStep, NameId, RunId, Sampling, Tables};

#[derive(Default)]
pub(crate) struct OpenTimes {
    pub(crate) spans: Vec<(NameId, DomainId, u64)>,
    pub(crate) stages: Vec<(RunId, NameId, DomainId, u64)>,
    /// By the stage that was waited for, which has not ended or not begun.
    pub(crate) waits: Vec<(RunId, NameId, u64)>,
    /// How many were open in a process that died unwatched, and so may have lasted any time.
    pub(crate) unwatched_spans: u64,
    pub(crate) unwatched_frames: u64,
}

impl OpenTimes {
    pub(crate) fn of_spans(spans: &[OpenSpan], observation: &Observation, tables: &Tables) -> Self {
        let aged = spans.iter().filter_map(|span| {
            let until = observation.span_open_until(span, tables)?;
            Some((span.name, span.domain, until.ns_since(span.start)))
        });
        let unwatched = spans.iter().filter(|span| tables.unwatched.contains(&span.track));
        Self { spans: aged.collect(), unwatched_spans: unwatched.count() as u64, ..Self::default() }
    }

    pub(crate) fn add_frame(&mut self, frame: &Frame, tables: &Tables) {
        let is_unwatched = || frame.tracks().any(|track| tables.unwatched.contains(&track));
        self.unwatched_frames += u64::from(frame.open_until.is_some() && is_unwatched());
        // The stages of a sampled frame are judged with the profiler's cost.
        if frame.sampling == Some(Sampling::Sampled) && !frame.is_warmup {
            return;
        }
        let stages = frame.open_stages.iter();
        self.stages
            .extend(stages.map(|it| (frame.id.run, it.name, it.domain, it.end.ns_since(it.start))));
        let Some(until) = frame.open_until else { return };
        for event in frame.events {
            let FrameStep::Ready { stage, .. } = event.step else { continue };
            let later = |visits: &[crate::frames::Visit]| {
                let later = &visits[visits.partition_point(|it| it.start < event.time)..];
                later.iter().find(|it| it.name == stage).map(|it| it.start)
            };
            if later(frame.visits).is_none() {
                let end = later(frame.open_stages).unwrap_or(until);
                self.waits.push((frame.id.run, stage, end.ns_since(event.time)));
            }
        }
    }
}
