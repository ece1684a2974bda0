//! A frame whose cause is sought, and what counts as recovering it.

use super::finding::{Finding, Verdict};
use crate::window::FrameNo;

pub(super) struct Subject {
    pub(super) finding: Finding,
    /// How far it is over its limit, and over a typical frame. One that did not finish counts as
    /// ending when the stages that it never reached would have.
    pub(super) over_ns: Option<i64>,
    pub(super) excess_ns: i64,
    /// Frames were being dropped for overload. They would have taken any room that a change made,
    /// which a replay does not show, so only a delay that the frame itself met can be its cause.
    pub(super) is_among_drops: bool,
}

impl Subject {
    pub(super) fn needs_cause(&self) -> bool {
        self.finding.cause.is_none()
            && matches!(self.finding.verdict, Verdict::Late | Verdict::Dropped)
    }

    pub(super) fn is_cured_by(&self, gain_ns: i64) -> bool {
        self.over_ns.is_some_and(|ns| gain_ns >= ns)
    }

    pub(super) fn is_much(&self, gain_ns: i64) -> bool {
        gain_ns > 0 && (self.is_cured_by(gain_ns) || gain_ns >= self.excess_ns / 2)
    }
}

/// Pairs each gain with its subject's place.
pub(super) fn of_subjects(gains: Vec<(FrameNo, i64)>, subjects: &[Subject]) -> Vec<(usize, i64)> {
    let place = |frame| subjects.binary_search_by_key(&frame, |it| it.finding.frame).ok();
    gains.into_iter().filter_map(|(frame, ns)| Some((place(frame)?, ns))).collect()
}
