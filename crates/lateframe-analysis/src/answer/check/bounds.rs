//! Judges one figure by what was seen, and by the worst that what was not seen could make of it.

use std::rc::Rc;

use crate::figures::{Distribution, mean, percentile};
use crate::model::budget::{Amount, Statistic};

/// What a recorder calls every name that it had no room for.
pub(super) const TOO_MANY_NAMES: &str = "(too many names)";

/// Stands for a time with no bound. Any percentile that takes in part of it is above every limit.
const ENDLESS_NS: u64 = u64::MAX;

/// Frames or spans that may belong to a figure, and are not in it.
#[derive(Clone)]
pub(super) struct Unseen {
    /// `None` where there may be any number.
    pub(super) count: Option<u64>,
    /// The most that each can have taken, where that is known.
    pub(super) most_ns: Option<u64>,
    /// It follows "since".
    pub(super) reason: Rc<str>,
}

impl Unseen {
    /// `None` for a count of 0.
    pub(super) fn counted(count: u64, reason: impl FnOnce(u64) -> String) -> Option<Self> {
        (count > 0).then(|| Self { count: Some(count), ..Self::any_number(&reason(count)) })
    }

    pub(super) fn any_number(reason: &str) -> Self {
        Self { count: None, most_ns: None, reason: reason.into() }
    }
}

pub(super) enum Judgement {
    Met(Amount),
    Broken(Amount),
    /// With the reason, which follows "since".
    Unknown(String),
}

/// The most that there are of `unseen`.
fn total(unseen: &[Unseen]) -> Option<u64> {
    unseen.iter().try_fold(0u64, |sum, it| sum.checked_add(it.count?))
}

pub(super) fn unknown(unseen: &[Unseen]) -> Judgement {
    let reasons: Vec<_> = unseen.iter().map(|it| &*it.reason).collect();
    Judgement::Unknown(reasons.join(", and "))
}

/// `stays_met` says whether the limit holds with that many more, all of them bad.
fn judge(
    measured: Amount,
    is_met: bool,
    unseen: &[Unseen],
    stays_met: impl FnOnce(u64) -> bool,
) -> Judgement {
    match is_met {
        false => Judgement::Broken(measured),
        true if unseen.is_empty() || total(unseen).is_some_and(stays_met) => {
            Judgement::Met(measured)
        }
        true => unknown(unseen),
    }
}

pub(super) fn at_most(found: u64, most: u64, unseen: &[Unseen]) -> Judgement {
    judge(Amount::Count(found), found <= most, unseen, |more| found.saturating_add(more) <= most)
}

/// Loss can only hide that this is met.
pub(super) fn at_least(found: u64, least: u64, unseen: &[Unseen]) -> Judgement {
    match total(unseen) {
        _ if found >= least => Judgement::Met(Amount::Count(found)),
        Some(more) if found.saturating_add(more) < least => Judgement::Broken(Amount::Count(found)),
        _ => unknown(unseen),
    }
}

pub(super) fn share(found: u64, of: u64, most: f64, unseen: &[Unseen]) -> Judgement {
    let with = |more: u64| (found as f64 + more as f64) / (of as f64 + more as f64);
    // 7 in 100 must meet "7%", however the two divisions round.
    let is_within = |more| with(more) <= most * (1.0 + 1e-12);
    let unseen = if most >= 1.0 { &[] } else { unseen };
    judge(Amount::Share(with(0)), is_within(0), unseen, is_within)
}

/// The times that one limit is judged on.
#[derive(Default)]
pub(super) struct Times<'a> {
    /// Those of the report's figure.
    pub(super) ended: Option<&'a Distribution>,
    /// Those that the report leaves out and that are over the limit, each with how often it came.
    pub(super) over: Vec<(u64, u64)>,
    pub(super) unseen: Vec<Unseen>,
    /// What is unseen may have changed some of the times, and not only added to them.
    pub(super) may_differ: bool,
}

impl Times<'_> {
    /// `None` where there is no time to judge.
    pub(super) fn judge(mut self, which: Statistic, most_ns: u64) -> Option<Judgement> {
        self.over.sort_unstable();
        let counts = self.over.iter().map(|it| it.1).chain(self.ended.map(Distribution::count));
        let count = Some(counts.fold(0, u64::saturating_add)).filter(|&count| count > 0)?;
        let Some(measured) = self.figure(which, count, 0, 0) else {
            return Some(Judgement::Unknown("only its mean and its greatest were kept".into()));
        };
        let each_ns = self.unseen.iter().map(|it| it.most_ns.unwrap_or(ENDLESS_NS)).max();
        let stays_met = |more: u64| {
            let worst = count.checked_add(more).and(each_ns);
            let worst = worst.and_then(|each_ns| self.figure(which, count, more, each_ns));
            worst.is_some_and(|ns| ns <= most_ns)
        };
        Some(judge(Amount::Ns(measured), measured <= most_ns, &self.unseen, stays_met))
    }

    /// Of the `count` that are known, and `more` of `each_ns`.
    fn figure(&self, which: Statistic, count: u64, more: u64, each_ns: u64) -> Option<u64> {
        let known =
            self.ended.and_then(Distribution::max_ns).max(self.over.last().map(|it| it.0))?;
        let greatest = known.max(each_ns);
        let per_mille = match which {
            Statistic::Max => return Some(greatest),
            Statistic::Mean if each_ns == ENDLESS_NS => return Some(ENDLESS_NS),
            Statistic::Mean => {
                let over = self.over.iter().copied().chain([(each_ns, more)]);
                let totals = over.map(|(ns, count)| u128::from(ns) * u128::from(count));
                let ended = self.ended.map_or(0, |it| it.total_ns().into());
                return Some(mean(count + more, totals.fold(ended, u128::saturating_add)));
            }
            Statistic::P50 => 500,
            Statistic::P90 => 900,
            Statistic::P95 => 950,
            Statistic::P99 => 990,
            Statistic::P999 => 999,
        };
        // At worst, the times that differ were the least.
        let (all, replaced) = if self.may_differ { (count, more) } else { (count + more, 0) };
        let at_rank = |rank: u64| self.at_rank(rank.saturating_add(replaced)).unwrap_or(greatest);
        self.ended
            .is_none_or(Distribution::has_percentiles)
            .then(|| percentile(all, per_mille, at_rank))
    }

    fn at_rank(&self, rank: u64) -> Option<u64> {
        let mut ended = self.ended.into_iter().flat_map(Distribution::ranked).peekable();
        let (mut over, mut passed) = (self.over.iter().copied().peekable(), 0u64);
        loop {
            let is_next = |it: &(u64, u64)| ended.peek().is_none_or(|other| it.0 < other.0);
            let (ns, count) = over.next_if(is_next).or_else(|| ended.next())?;
            passed = passed.saturating_add(count);
            if passed > rank {
                return Some(ns);
            }
        }
    }
}
