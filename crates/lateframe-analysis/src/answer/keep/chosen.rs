//! Takes frames and windows of time, for as long as they fit.

use super::sizes::Item;
use super::{Around, FrameNo, Keep, Keeper, Missed};
use crate::baseline::mixed;
use crate::frames::FrameSummary;
use crate::model::Time;

const SAMPLES: usize = 100;
/// Overload is told from the pace of this many frames.
const PACE: usize = 17;
/// After this many in a row that do not fit, no more windows are tried.
const TRIES: usize = 64;
/// The room for surroundings is shared among this many, and one that does not fit is halved up to this often.
const SHARED_AMONG: usize = 8;
const HALVINGS: u32 = 16;

/// What has been chosen so far.
pub(super) struct Chosen<'a> {
    keeper: &'a Keeper<'a>,
    /// For each item, itself if it is not taken, or else a later one to try.
    next: Vec<usize>,
    /// Frames that count as taken only so that no window takes them.
    left_out: Vec<FrameNo>,
    pub(super) windows: Vec<(Time, Time)>,
    pub(super) spent: u64,
}

impl<'a> Chosen<'a> {
    pub(super) fn new(keeper: &'a Keeper<'a>) -> Self {
        Self {
            keeper,
            next: (0..=keeper.items.len()).collect(),
            left_out: Vec::new(),
            windows: Vec::new(),
            spent: 0,
        }
    }

    pub(super) fn finish(self) -> Keep {
        let is_taken = |&at: &usize| self.next[at] != at;
        let mut frames: Vec<_> = self.keeper.places.iter().map(is_taken).collect();
        self.left_out.iter().for_each(|&frame| frames[frame] = false);
        Keep { frames, windows: self.windows.into_iter().collect() }
    }

    /// The time from the first of `starts` for which that is whole and fits, with all that is yet to come.
    pub(super) fn take_newest(&mut self, starts: impl IntoIterator<Item = Time>, limit: u64) {
        let keeper = self.keeper;
        let mut starts = starts.into_iter().filter(|&from| keeper.is_whole(from, keeper.now));
        starts.find_map(|from| self.take(from, Time::MAX, limit));
        self.windows.push((keeper.now.after(1), Time::MAX));
    }

    /// On-time frames at random, with as many of one run as of another.
    pub(super) fn take_sample(&mut self, limit: u64) {
        let Keeper { analysis, frames, .. } = self.keeper;
        let is_fit =
            |it: &&FrameSummary| analysis.limits.is_on_time(it) && it.is_kept(analysis.tables);
        let mut sample: Vec<_> = frames.iter().filter(is_fit).collect();
        sample.sort_by_cached_key(|frame| mixed(frame.id.id));
        let mut ranks = vec![0; analysis.tables.runs.len()];
        sample.sort_by_cached_key(|frame| {
            ranks[frame.id.run.index()] += 1;
            ranks[frame.id.run.index()]
        });
        sample.iter().take(SAMPLES).for_each(|it| _ = self.take(it.begin, it.end, limit));
    }

    /// The time before and after each of `periods`. Where that does not fit, both are halved.
    pub(super) fn take_around(&mut self, periods: &[(Time, Time)], around: &Around, limit: u64) {
        let mut failures = 0;
        for (at, &(begin, end)) in periods.iter().enumerate() {
            let Some((first, last)) = self.keeper.whole_around(begin, end) else { continue };
            // Each leaves room for a few of those after it.
            let own_limit = self.spent
                + limit.saturating_sub(self.spent) / (periods.len() - at).min(SHARED_AMONG) as u64;
            let fits = (0..HALVINGS).any(|halvings| {
                let from = Time(begin.0.saturating_sub_unsigned(around.before_ns >> halvings));
                let to = Time(end.0.saturating_add_unsigned(around.after_ns >> halvings));
                self.take(from.max(first), to.min(last), own_limit).is_some()
            });
            failures = if fits { 0 } else { failures + 1 };
            if failures == TRIES {
                break;
            }
        }
    }

    /// The first item from `at` on that is not taken.
    fn untaken(&mut self, mut at: usize) -> usize {
        while self.next[at] != at {
            self.next[at] = self.next[self.next[at]];
            at = self.next[at];
        }
        at
    }

    /// Each takes nothing and returns `None` if more than `limit` would then be spent in all.
    fn take_items(&mut self, places: &[usize], limit: u64) -> Option<()> {
        let bytes: u64 = places.iter().map(|&at| self.keeper.items[at].bytes).sum();
        self.spent = Some(self.spent + bytes).filter(|&spent| spent <= limit)?;
        places.iter().for_each(|&at| self.next[at] = at + 1);
        Some(())
    }

    pub(super) fn take_alone(&mut self, frame: FrameNo, limit: u64) -> Option<()> {
        let at = self.keeper.places[frame];
        if self.next[at] == at { self.take_items(&[at], limit) } else { Some(()) }
    }

    pub(super) fn leave_out(&mut self, frame: FrameNo) {
        let at = self.keeper.places[frame];
        self.next[at] = at + 1;
        self.left_out.push(frame);
    }

    pub(super) fn take(&mut self, from: Time, to: Time, limit: u64) -> Option<()> {
        let (mut places, mut bytes) = (Vec::new(), self.spent);
        let mut at = self.untaken(self.keeper.reach.partition_point(|&reach| reach < from));
        while let Some(item) =
            self.keeper.items.get(at).filter(|item| item.begin <= to && bytes <= limit)
        {
            if item.end >= from {
                places.push(at);
                bytes += item.bytes;
            }
            at = self.untaken(at + 1);
        }
        self.take_items(&places, limit).map(|()| self.windows.push((from, to)))
    }

    /// Each from the begin of the frame in which its cause arose, if that fits.
    pub(super) fn take_all(&mut self, findings: &[&Missed], limit: u64) {
        let (keeper, mut failures, mut alone_bytes) = (self.keeper, 0, 0);
        for finding in findings {
            let Item { begin, end, .. } = *keeper.item(finding.frame);
            let Missed { arose, is_overload, .. } = **finding;
            let paced =
                if is_overload { keeper.begin_before(begin, PACE).min(arose) } else { arose };
            if failures < TRIES && keeper.is_whole(begin, end) {
                let mut starts =
                    [paced, arose, begin].into_iter().filter(|&from| keeper.is_whole(from, end));
                failures = if starts.any(|from| self.take(from, end, limit).is_some()) {
                    0
                } else {
                    failures + 1
                };
            }
            // Frames that are kept alone must not crowd out the context of all others.
            let before = self.spent;
            if alone_bytes < limit / 2 && self.take_alone(finding.frame, limit).is_some() {
                alone_bytes += self.spent - before;
            }
        }
    }
}
