//! The reason for a delay on a board, from who had its core and what the task waited for.

mod shares;
mod waits;

use itertools::Itertools;
use shares::{Amount, Share, Shares};

use super::delay::Observed;
use super::why::{Detail, Hint, Why};
use crate::model::schedule::{BoardName, Schedule};
use crate::model::{Kind, NameId, Reason, Time, Track};
use crate::window::Form;

/// What is typical is taken from this many of a stage's on-time runs, among this many spans on each side.
const COMPARED: usize = 9;
const NEAR_SPANS: usize = 512;

/// The evidence of a board's scheduler.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scheduled {
    /// The task or handler that had the core or the lock, or that ended the wait.
    pub(crate) other: Option<NameId>,
    pub(crate) is_interrupt: bool,
    /// The span that it was in.
    pub(crate) span: Option<NameId>,
    /// How often it took the core.
    pub(crate) turns: Option<u64>,
    /// What the task waited for.
    pub(crate) call: Option<&'static str>,
    pub(crate) is_inversion: bool,
    /// Who preempted the holder, and for how long.
    pub(crate) behind: Option<(NameId, u64)>,
    /// What the holder was itself waiting for, and for how long.
    pub(crate) holder_waited: Option<(Option<&'static str>, u64)>,
    /// The wait that is described is that of this task, for which the frame's task was waiting.
    pub(crate) through: Option<NameId>,
    pub(crate) idle_ns: Option<u64>,
    /// The one task that had the core throughout a wait.
    pub(crate) running: Option<NameId>,
}

struct Board<'a> {
    seen: &'a Observed<'a>,
    schedule: &'a Schedule,
    task: BoardName,
    /// For a gap before a stage, the task that had the frame before.
    sender: Option<BoardName>,
    is_gap: bool,
}

/// `None` if the task was running.
pub(super) fn find(seen: &Observed) -> Option<Why> {
    let unknown = || Some(Why { hint: Some(Hint::NoSchedule), ..seen.unknown() });
    let Some(board) = Board::new(seen) else { return unknown() };
    let (period, typical) = (seen.delay.period, board.typical());
    let shares = Shares::of(board.schedule, board.task, board.sender, (period.from, period.to));
    let excess = |(&share, amount): (&Share, &Amount)| {
        let usual = typical.iter().map(|it| it.ns(share)).sorted_unstable().nth(typical.len() / 2);
        let assumed_ns = if share == Share::Running { period.typical_ns } else { 0 };
        (share, Amount { ns: amount.ns.saturating_sub(usual.unwrap_or(assumed_ns)), ..*amount })
    };
    // Rivals add up, so that several of them outweigh one wait.
    let kind = |it: &(Share, Amount)| match it.0 {
        Share::Preempted(_) | Share::Displaced(_) => None,
        share => Some(share),
    };
    let kinds = shares.0.iter().map(excess).into_group_map_by(kind).into_iter();
    let totals = kinds.map(|(kind, same)| (same.iter().map(|it| it.1.ns).sum::<u64>(), kind, same));
    let most = totals.max_by_key(|it| (it.0, it.1)).filter(|it| seen.is_much(it.0));
    let Some((share, amount)) = most.and_then(|it| it.2.into_iter().max_by_key(|it| it.1.ns))
    else {
        return unknown();
    };
    board.describe(share, Amount { ns: amount.ns.min(seen.delay.excess_ns), ..amount })
}

/// The task or handler that preempted it most, whether or not that is typical.
pub(super) fn contention(seen: &Observed) -> Option<Why> {
    let (board, period) = (Board::new(seen)?, seen.delay.period);
    let shares = Shares::of(board.schedule, board.task, board.sender, (period.from, period.to));
    let rivals = shares.0.into_iter().filter(|it| matches!(it.0, Share::Preempted(_)));
    let (share, amount) = rivals.max_by_key(|it| it.1.ns)?;
    board.describe(share, amount)
}

/// A thread's id is one more than its task's.
fn task_of(track: &Track) -> Option<BoardName> {
    Some(track.thread?.1.checked_sub(1)? as BoardName)
}

impl<'a> Board<'a> {
    fn new(seen: &'a Observed<'a>) -> Option<Self> {
        let (window, delay) = (&seen.graph.window, seen.delay);
        let (tables, job) = (window.tables, &window[delay.job]);
        let is_gap = delay.kind == Kind::Gap && delay.period.to <= job.start;
        let track = &tables
            [if is_gap && job.form == Form::Nested { job.track } else { delay.period.track }];
        let schedule = tables[track.source].schedule.as_ref()?;
        // A gap is of the task that ends it, which may have no stage there.
        let task = match is_gap {
            true => schedule.running(job.start + -1)?,
            false => task_of(track)?,
        };
        let before = seen.graph.arrivals[delay.job].after.map(|it| &tables[window[it].track]);
        let sender = before.filter(|it| is_gap && it.source == track.source).and_then(task_of);
        let sender = sender.filter(|&it| it != task);
        Some(Self { seen, schedule, task, sender, is_gap })
    }

    /// The shares of the same stage, or of the gap before it, where that was on time.
    fn typical(&self) -> Vec<Shares> {
        let (delay, Some(task)) = (self.seen.delay, self.schedule.tasks.get(&self.task)) else {
            return Vec::new();
        };
        let (job, period) = (&self.seen.graph.window[delay.job], delay.period);
        let at = task.spans.partition_point(|it| it.2 < job.end);
        let near =
            &task.spans[at.saturating_sub(NEAR_SPANS)..task.spans.len().min(at + NEAR_SPANS)];
        let most_ns = (job.ns() as u64).saturating_sub(delay.excess_ns / 2);
        let same = near.iter().filter(|it| self.name(it.0) == Some(job.name) && it.2 != job.end);
        let times = same.filter_map(|&(_, start, end)| match self.is_gap {
            true => Some((start + -(period.typical_ns.min(1 << 62) as i64), start)),
            false => (end.ns_since(start) < most_ns).then_some((start, end)),
        });
        let nearest = times.k_smallest_by_key(COMPARED, |it| (it.0 - period.from).abs());
        nearest.map(|times| Shares::of(self.schedule, self.task, self.sender, times)).collect()
    }

    fn name(&self, name: BoardName) -> Option<NameId> {
        self.schedule.names.get(&name).copied()
    }

    /// With the span that covers most of `times`, if any does.
    fn other(&self, other: BoardName, times: (Time, Time)) -> Scheduled {
        let Some(task) = self.schedule.tasks.get(&other).filter(|it| !it.is_shared) else {
            return Scheduled::default();
        };
        let on_core = |from: Time, to: Time| {
            let turns = self.schedule.turns((from.max(times.0), to.min(times.1)));
            turns.filter(|it| it.0.task == Some(other)).map(|it| it.2.ns_since(it.1)).sum::<u64>()
        };
        let spans =
            task.spans(times).map(|it| (it.0, on_core(it.1, it.2))).into_grouping_map().sum();
        let most = spans.into_iter().max_by_key(|it| (it.1, it.0));
        let span =
            most.filter(|it| it.1 > on_core(times.0, times.1) / 2).and_then(|it| self.name(it.0));
        Scheduled {
            other: self.name(other),
            is_interrupt: task.is_handler,
            span,
            ..Scheduled::default()
        }
    }

    fn describe(&self, share: Share, amount: Amount) -> Option<Why> {
        let times = amount.times?;
        let rival =
            |other| Scheduled { turns: Some(amount.turns.max(1)), ..self.other(other, times) };
        let (kind, evidence, hint) = match share {
            Share::Running => return None,
            Share::Displaced(other) if self.may_be_below(other, times) => {
                (Reason::Unknown, rival(other), Some(Hint::NoWaits))
            }
            Share::Preempted(other) | Share::Displaced(other)
                if self.schedule.is_idle(Some(other)) =>
            {
                (Reason::Unknown, rival(other), Some(Hint::IdleWhileReady))
            }
            Share::Preempted(other) | Share::Displaced(other) => {
                (Reason::Preempted, rival(other), None)
            }
            Share::HeldOff(other) => {
                let call = Some("critical section");
                (
                    Reason::Lock,
                    Scheduled { call, is_inversion: true, ..self.other(other, times) },
                    None,
                )
            }
            Share::Waiting(wait) => self.describe_wait(wait, amount, times, 0),
        };
        let is_unnamed =
            matches!(kind, Reason::Preempted | Reason::Lock) && evidence.other.is_none();
        let hint = if is_unnamed { Some(Hint::SharedTrack) } else { hint };
        Some(Why { detail: Detail::Board(evidence), hint, ..Why::new(kind, amount.ns) })
    }

    /// Where the board records only switches: whether `other` may have run only because the task was waiting.
    /// One that preempts is in no span yet, and is not the next to run once the stage is over.
    fn may_be_below(&self, other: BoardName, times: (Time, Time)) -> bool {
        let is_handler = |task| self.schedule.tasks.get(&task).is_some_and(|it| it.is_handler);
        let Some(rival) = self.schedule.tasks.get(&other).filter(|it| !it.is_handler) else {
            return false;
        };
        let end = self.seen.graph.window[self.seen.delay.job].end;
        let own = self.schedule.tasks.get(&self.task).map_or(&[][..], |it| &it.spans);
        let next = own[own.partition_point(|it| it.2 <= end)..].iter().find(|it| it.1 >= end);
        let later =
            self.schedule.turns((end, next.map_or(Time::MAX, |it| it.1))).map(|it| it.0.task);
        let mut later = later.filter(|it| it.is_none_or(|it| it != self.task && !is_handler(it)));
        is_handler(self.task)
            || rival.spans((times.0 + -1, times.0)).next().is_some()
            || later.next().flatten() == Some(other)
    }
}
