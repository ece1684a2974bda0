//! Finds the holes in one run as its intervals come, in a fixed amount of memory.
//!
//! An interval is judged by the pace before it. It counts as a hole once the intervals after it show
//! that the run has not simply changed its rate, or lost its period. A run that keeps losing frames has
//! not changed its rate, so it keeps the pace that it had.

use super::pace::{Hole, HoleKind, Interval, LEAST_INTERVALS, MOST_INTERVALS, Pace};
use crate::model::{Run, Time};

/// A pace is forgotten after this many groups of intervals in a row that have none.
const UNSTEADY_GROUPS: u32 = 3;
/// A run that has gone on for fewer periods than this is still starting.
const STARTING_PERIODS: u64 = 4;
/// What the name of an HTTP route's run starts with. OpenTelemetry has the last for any other method.
const HTTP_METHODS: [&str; 11] = [
    "GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH", "QUERY", "HTTP",
];

/// Counts of intervals, which say how far the holes can be trusted. The last two are of chosen ones.
#[derive(Clone, Copy, Default)]
pub(crate) struct Steadiness {
    pub(crate) all: u64,
    /// Those among others that keep a period, and of those the ones whose ids are a sequence.
    pub(crate) paced: u64,
    pub(crate) in_sequence: u64,
    /// Long ones that may be holes, or may be idleness or frames that the trace lacks.
    pub(crate) unjudged: u64,
    /// Those in which the ids jump, and the time does not account for that.
    pub(crate) id_jumps: u64,
}

#[derive(Default)]
pub(crate) struct HoleFinder {
    deadline_ns: Option<u64>,
    is_service: bool,
    /// The intervals from which the next pace will be learnt.
    group: Vec<Interval>,
    pace: Option<Pace>,
    unsteady_groups: u32,
    /// The longest chosen interval since the run last had a pace.
    longest_unpaced_ns: u64,
    /// When the run began, or last came back from what may have been idleness.
    since: Time,
    /// The hole that the run is still catching up from.
    open: Option<Hole>,
    unconfirmed: Vec<Hole>,
    steadiness: Steadiness,
}

fn longest_chosen_ns(intervals: &[Interval], also_ns: u64) -> u64 {
    intervals.iter().filter(|it| it.is_chosen).map(Interval::gap_ns).fold(also_ns, u64::max)
}

impl HoleFinder {
    /// A worker's frames stop when others get the requests, and those with milestones or of an HTTP
    /// route are requests too.
    pub(crate) fn is_service(run: &Run) -> bool {
        let is_route = run.name.split(' ').next().is_some_and(|it| HTTP_METHODS.contains(&it));
        run.has_peers || run.has_milestone_deadline() || is_route
    }

    pub(crate) fn new(run: &Run, deadline_ns: Option<u64>, first_begin: Time) -> Self {
        let is_service = Self::is_service(run);
        Self { deadline_ns, is_service, since: first_begin, ..Self::default() }
    }

    pub(crate) fn pace(&self) -> Option<Pace> {
        self.pace
    }

    /// `found` gets each chosen hole, up to a few dozen intervals after it.
    #[inline]
    pub(crate) fn add(&mut self, interval: Interval, found: &mut impl FnMut(Hole)) {
        if self.is_service {
            return;
        }
        if self.judge(interval) {
            self.group.push(interval);
        }
        if self.group.len() == MOST_INTERVALS {
            self.end_group(found);
        }
    }

    pub(crate) fn finish(&mut self, found: &mut impl FnMut(Hole)) -> Steadiness {
        if self.group.len() >= LEAST_INTERVALS {
            self.end_group(found);
        }
        self.close();
        match self.unsteady_groups {
            0 => self.unconfirmed.drain(..).for_each(found),
            _ => self.steadiness.unjudged += self.unconfirmed.len() as u64,
        }
        // The run may have lost its period before the first interval that is chosen.
        if self.pace.is_none() && longest_chosen_ns(&self.group, self.longest_unpaced_ns) > 0 {
            self.steadiness.unjudged = self.steadiness.unjudged.max(self.steadiness.paced.min(1));
        }
        self.steadiness
    }

    /// False for an interval in which the run catches up, which says nothing of its pace.
    #[inline]
    fn judge(&mut self, interval: Interval) -> bool {
        let Some(pace) = self.pace else { return true };
        if self.open.as_mut().is_some_and(|hole| hole.extend(&interval)) {
            return false;
        }
        self.close();
        self.open = pace.hole(interval);
        let is_jump = self.open.is_none() && interval.is_chosen && interval.skips_ids();
        self.steadiness.id_jumps += u64::from(is_jump);
        true
    }

    #[inline]
    fn close(&mut self) {
        let Some(hole) = self.open.take() else { return };
        let (Interval { last, next, may_hide_frames, is_chosen }, ids) =
            (hole.interval, hole.missing_ids());
        let going_ns = last.woke.ns_since(self.since);
        // A burst of even requests looks like a period until it stops, for longer than it went on.
        let is_busy = ids.is_some_and(|ids| ids > 0) || hole.kind() == HoleKind::Overrun;
        let is_starting = going_ns / STARTING_PERIODS < hole.pace.period_ns;
        let may_be_idle = hole.ns() > going_ns && (is_starting || !is_busy);
        self.since = if may_be_idle { next.woke } else { self.since };
        if !is_chosen {
            return;
        }
        if may_be_idle || may_hide_frames {
            self.steadiness.unjudged += 1;
        } else {
            self.steadiness.id_jumps += u64::from(ids.is_none() && hole.interval.skips_ids());
            self.unconfirmed.push(hole);
        }
    }

    fn end_group(&mut self, found: &mut impl FnMut(Hole)) {
        let mut group = std::mem::take(&mut self.group);
        let longest_ns = |also| longest_chosen_ns(&group, also);
        let count = group.len() as u64;
        let kept = self.pace.filter(|it| it.is_losing(&group));
        match kept.or_else(|| Pace::of(&group, self.deadline_ns)) {
            Some(pace) => {
                let is_earlier = |it: &mut Hole| it.interval.next.begin <= group[0].last.begin;
                for hole in self.unconfirmed.extract_if(.., is_earlier) {
                    match pace.is_long(hole.ns()) || hole.is_loss() {
                        true => found(hole),
                        false => self.steadiness.unjudged += u64::from(hole.may_be_loss()),
                    }
                }
                match self.pace.replace(pace) {
                    Some(_) => {}
                    None if self.steadiness.all == 0 => {
                        group.iter().for_each(|&it| _ = self.judge(it))
                    }
                    None => {
                        let ns = longest_ns(std::mem::take(&mut self.longest_unpaced_ns));
                        self.steadiness.unjudged += u64::from(pace.is_long(ns));
                    }
                }
                self.unsteady_groups = 0;
                self.steadiness.paced += count;
                self.steadiness.in_sequence += count * u64::from(pace.has_sequence);
            }
            None if self.pace.is_none() => {
                self.longest_unpaced_ns = longest_ns(self.longest_unpaced_ns)
            }
            None => {
                self.unsteady_groups += 1;
                if self.unsteady_groups == UNSTEADY_GROUPS {
                    self.close();
                    let least = usize::from(group.iter().any(|it| it.is_chosen));
                    self.steadiness.unjudged +=
                        self.unconfirmed.drain(..).count().max(least) as u64;
                    self.pace = None;
                }
            }
        }
        self.steadiness.all += count;
        group.clear();
        self.group = group;
    }
}
