//! A window's contents as they wait in the sorter: its header, its frames, and then each track's events.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::contents::{FrameNo, Input, Member, Ready};
use super::others::Others;
use crate::model::{
    Attribute, Collection, DomainId, FrameId, Measure, NameId, Role, Shape, SourceId, Time,
    TrackId, Usage,
};

#[derive(Deserialize, Serialize)]
pub(super) enum Item<'a> {
    Header {
        timeline: SourceId,
        cut: Option<FrameNo>,
    },
    Frame(Member),
    Span(SpanItem<'a>),
    /// Spans that are like this one but for their names, their starts from its start, and their lengths.
    Plain(SpanItem<'a>, Vec<(NameId, u32, u32)>),
    /// What came before the stage of this frame that starts on this track at this time.
    Others(FrameId, TrackId, Time, Others),
    Ready(FrameId, Ready),
    Sampled(FrameId, Time),
    Milestone(FrameId, Time, NameId, TrackId),
    Attribute(Attribute),
    Sample(TrackId, NameId, (Time, Time, f64)),
    Input(Input),
    Collection(Collection),
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct SpanItem<'a> {
    pub(super) track: TrackId,
    pub(super) domain: DomainId,
    pub(super) name: NameId,
    pub(super) start: Time,
    /// For a span that never ended, for as long as it was observed.
    pub(super) ns: u64,
    pub(super) is_open: bool,
    pub(super) shape: Shape,
    pub(super) role: Role,
    pub(super) frames: Cow<'a, [FrameId]>,
    pub(super) stage: Option<NameId>,
    pub(super) holds_thread: bool,
    pub(super) operator: Option<NameId>,
    pub(super) launch: Option<(TrackId, Time)>,
    pub(super) usage: Option<Usage>,
    pub(super) measures: Cow<'a, [Measure]>,
}
