//! Chooses the frames of each window, from their summaries as they began.
//!
//! A frame that is to be explained comes with the frames before it, back to when the pipeline was
//! calm, and with those that began while it was in flight.

use std::collections::VecDeque;

use super::contents::Member;
use super::item::Item;
use crate::frames::{Ending, FrameSummary};
use crate::model::{FrameId, RunId, SourceId, Tables, Time};
use crate::spill::{Key, Sorter};

/// The frames before a subject go back past this many calm ones of its run, but not past `LEAD_IN`.
const CALM_FRAMES: usize = 6;
const LEAD_IN: usize = 1024;
/// They go back this many in any case where attributes may explain a delay, which takes frames to compare with.
const COMPARED_FRAMES: usize = 128;
/// A window that has this many frames takes no further stretch of them.
const ENOUGH_FRAMES: usize = 1024;
const MOST_FRAMES: u64 = 8192;
/// A window is cut at about this many spans, where a stage or a kernel counts as several.
const MOST_SPANS: u64 = 400_000;
/// Two windows that go on from each other share this part of their frames, on each side of the cut.
const OVERLAP_PART: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// To learn what is typical.
    Sample,
    /// To explain the holes in a run's cadence.
    Holes,
    Explain,
    /// Each frame is in just one window.
    Predict,
}

/// What the caller says of a frame.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub(crate) is_subject: bool,
    /// It was so quick that no backlog can have held it up.
    pub(crate) is_calm: bool,
}

/// The frames of one run in one window whose ids differ only in their last six bits.
pub(super) struct IdPage {
    pub(super) page: (RunId, u64),
    pub(super) ids: u64,
    pub(super) from: Time,
    pub(super) to: Time,
    pub(super) window: Key,
}

pub(super) fn page_of(id: FrameId) -> (RunId, u64) {
    (id.run, id.id / 64)
}

/// Frames that began one after another in one window.
pub(super) struct Stretch {
    pub(super) timeline: SourceId,
    pub(super) from: Time,
    /// Until when other work belongs to it. Where the next window goes on, that takes the rest.
    pub(super) to: Time,
    /// The first and last time of anything of its frames.
    pub(super) whole: (Time, Time),
    pub(super) window: Key,
}

#[derive(Default)]
struct Chooser {
    timeline: Option<SourceId>,
    /// The frames since the last that was taken, each with whether it is calm.
    recent: VecDeque<(Member, bool)>,
    /// Frames before those have been left out.
    has_skipped: bool,
    /// The last end of any subject, and how many more frames may be taken for beginning before that.
    followers: Option<(Time, usize)>,
    members: Vec<Member>,
    windows: u64,
}

pub(crate) struct Plan<'a> {
    pub(super) tables: &'a Tables,
    most_frames: usize,
    least_lead_in: usize,
    choosers: [Chooser; 4],
    pub(super) sorter: Sorter,
    pub(super) pages: Vec<IdPage>,
    pub(super) stretches: [Vec<Stretch>; 4],
    pub(super) has_repeats: bool,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(spans_a_frame: u64, has_numbers: bool, tables: &'a Tables) -> Self {
        let most_frames = (MOST_SPANS / spans_a_frame.max(1)).clamp(16, MOST_FRAMES) as usize;
        let (choosers, sorter, pages, stretches, has_repeats) = Default::default();
        let least_lead_in = if has_numbers { COMPARED_FRAMES } else { 0 };
        Self { tables, most_frames, least_lead_in, choosers, sorter, pages, stretches, has_repeats }
    }

    /// Every frame comes in order, once for each purpose that is in use.
    pub(crate) fn add(
        &mut self,
        purpose: Purpose,
        number: u64,
        frame: &FrameSummary,
        choice: Choice,
    ) {
        let timeline = Some(self.tables.timeline_of(frame.id.run));
        if self.choosers[purpose as usize].timeline != timeline {
            self.close(purpose, false);
            let chooser = &mut self.choosers[purpose as usize];
            *chooser = Chooser { timeline, windows: chooser.windows, ..Chooser::default() };
        }
        self.has_repeats |= frame.is_repeat;
        let (chooser, is_subject) = (&mut self.choosers[purpose as usize], choice.is_subject);
        let member =
            Member { frame: *frame, number, is_subject, has_context: true, follows_skip: false };
        if is_subject {
            let until = chooser.followers.map_or(frame.end, |it| it.0.max(frame.end));
            chooser.followers = Some((until, self.most_frames));
            self.take_lead_in(purpose, frame.id.run);
            return self.take(purpose, member);
        }
        if let Some((_, left)) =
            chooser.followers.as_mut().filter(|it| frame.begin <= it.0 && it.1 > 0)
        {
            *left -= 1;
            return self.take(purpose, member);
        }
        chooser.recent.push_back((member, choice.is_calm));
        if chooser.recent.len() > LEAD_IN.min(self.most_frames) {
            let is_queued = |at: usize| {
                let earlier = &chooser.recent[at].0.frame;
                earlier.ending == Ending::Finished && earlier.end > frame.begin
            };
            // A frame that is late further on may have waited for all of so deep a backlog.
            if purpose == Purpose::Explain && is_queued(0) && is_queued(chooser.recent.len() / 2) {
                return self.take_recent(purpose, 0, 0);
            }
            (_, chooser.has_skipped) = (chooser.recent.pop_front(), true);
        }
    }

    fn take_lead_in(&mut self, purpose: Purpose, run: RunId) {
        let recent = &self.choosers[purpose as usize].recent;
        let mut calm =
            recent.iter().enumerate().rev().filter(|(_, it)| it.1 && it.0.frame.id.run == run);
        let least = if purpose == Purpose::Explain { self.least_lead_in } else { 0 };
        let whole =
            calm.nth(CALM_FRAMES - 1).map_or(0, |it| it.0).min(recent.len().saturating_sub(least));
        let is_in_flight = |it: &(Member, bool)| it.0.frame.last >= recent[whole].0.frame.begin;
        self.take_recent(purpose, recent.iter().position(is_in_flight).unwrap_or(0), whole);
    }

    /// Takes the recent frames from `first` on. Those from `whole` on have all that they waited for.
    fn take_recent(&mut self, purpose: Purpose, first: usize, whole: usize) {
        let chooser = &mut self.choosers[purpose as usize];
        let has_skipped = std::mem::take(&mut chooser.has_skipped) || first > 0;
        let recent = chooser.recent.drain(..).collect::<Vec<_>>();
        if has_skipped && chooser.members.len() >= ENOUGH_FRAMES.min(self.most_frames / 2) {
            self.close(purpose, false);
        }
        for (at, (member, _)) in recent.into_iter().enumerate().skip(first) {
            let (has_context, follows_skip) =
                (!has_skipped || at > whole, has_skipped && at == first);
            self.take(purpose, Member { has_context, follows_skip, ..member });
        }
    }

    fn take(&mut self, purpose: Purpose, member: Member) {
        if self.choosers[purpose as usize].members.len() >= self.most_frames {
            self.close(purpose, true);
        }
        self.choosers[purpose as usize].members.push(member);
    }

    /// Ends the present window. With `goes_on`, the next takes up where it stops.
    pub(super) fn close(&mut self, purpose: Purpose, goes_on: bool) {
        let chooser = &mut self.choosers[purpose as usize];
        let mut members = std::mem::take(&mut chooser.members);
        let Some(timeline) = chooser.timeline.filter(|_| !members.is_empty()) else { return };
        // A stream may be held up by any frame that begins while it lasts.
        let last_begin = members[members.len() - 1].frame.begin;
        let streaming =
            members.iter().position(|it| it.frame.has_milestones && it.frame.end > last_begin);
        let streams = streaming.map_or(0, |first| (members.len() - first).min(members.len() / 4));
        let overlap = if purpose == Purpose::Predict {
            0
        } else {
            members.len().div_ceil(OVERLAP_PART).max(streams)
        };
        let cut = goes_on.then(|| members.len() - 2 * overlap);
        if let Some(cut) = cut {
            chooser.members = members[cut..].to_vec();
            let shared = chooser.members[..overlap].iter_mut().chain(&mut members[cut + overlap..]);
            shared.for_each(|member| member.is_subject = false);
        }
        let window = (purpose as u32, chooser.windows);
        chooser.windows += 1;

        self.sorter.select(window);
        self.sorter.push(&Item::Header { timeline, cut });
        members.iter().for_each(|&member| self.sorter.push(&Item::Frame(member)));
        let stretches = &mut self.stretches[purpose as usize];
        for same in members.chunk_by(|_, next| !next.follows_skip) {
            let (from, last) = (same[0].frame.begin, same.iter().map(|it| it.frame.last).max());
            let last = last.unwrap_or(from);
            let first = same.iter().map(|it| it.frame.first).fold(from, Time::min);
            stretches.push(Stretch { timeline, from, to: last, whole: (first, last), window });
        }
        if let Some((stretch, member)) =
            stretches.last_mut().zip(members.last()).filter(|_| goes_on)
        {
            stretch.to = member.frame.begin;
        }
        members.sort_by_key(|it| (page_of(it.frame.id), it.frame.begin));
        for same in members.chunk_by(|a, b| page_of(a.frame.id) == page_of(b.frame.id)) {
            let (first, frames) = (same[0].frame, same.iter().map(|it| it.frame));
            let ids = frames.clone().fold(0, |ids, it| ids | 1 << (it.id.id % 64));
            let to = frames.map(|it| it.last).max().unwrap_or(first.last);
            self.pages.push(IdPage { page: page_of(first.id), ids, from: first.begin, to, window });
        }
    }
}
