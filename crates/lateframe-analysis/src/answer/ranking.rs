//! Counts late and dropped frames by cause, with those whose detail a recording has discarded.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::account::Account;
use super::analysis::Analysis;
use crate::cause::{Finding, Remedy, Verdict};
use crate::figures::RunFrames;
use crate::graph::Graph;
use crate::model::{
    Aggregate, CauseRow, CausesNotKept, Class, FrameId, Kind, RunId, Scope, Statistic, Subject,
    Tables,
};

/// Whether a frame is late, by how much, and of equals the first.
type Badness = (bool, u64, Reverse<u64>);

/// The first few of a tally's counts are of frames that each have one cause.
const COUNTS_OF_FRAMES: usize = 3;
const CURED: usize = 4;

#[derive(Default)]
struct Tally<'a> {
    /// The late frames, the dropped, those that are both, the frames in which it arose, and those that
    /// its remedy cures, as an aggregate stores them. Those wrap, since a frame that is kept may show
    /// another cause than it was counted under.
    counts: [u64; 5],
    worst: Option<(Badness, FrameId, u64)>,
    /// That of the worst frame whose detail is in the trace.
    story: Option<(Badness, Account<'a>)>,
}

#[derive(Default)]
pub(super) struct Ranking<'a> {
    tallies: BTreeMap<(Option<Class>, RunId), Tally<'a>>,
    /// The causes that arose in this window, and in the one before, by the number of their frame.
    arose: [FxHashSet<(Class, u64)>; 2],
}

impl<'a> Ranking<'a> {
    pub(super) fn add(&mut self, analysis: &Analysis<'a>, graph: &Graph<'a>, findings: &[Finding]) {
        self.arose = [FxHashSet::default(), std::mem::take(&mut self.arose[0])];
        let mut worst = BTreeMap::new();
        for finding in
            findings.iter().filter(|it| matches!(it.verdict, Verdict::Late | Verdict::Dropped))
        {
            let (member, is_late) =
                (&graph.window.frames[finding.frame], finding.verdict == Verdict::Late);
            let (frame, key) =
                (&member.frame, (finding.cause.map(|it| it.class), member.frame.id.run));
            let arose = finding.cause.map(|it| (it.class.group(), it.number));
            let is_new =
                arose.is_some_and(|it| self.arose[0].insert(it) && !self.arose[1].contains(&it));
            let tally = self.tallies.entry(key).or_default();
            tally.add(
                [is_late, frame.is_dropped(), is_late && frame.is_dropped(), is_new, false]
                    .map(u64::from),
            );
            let has_limit = analysis.limits.of_frame(frame).is_some() || frame.missed_ns > 0;
            let over_ns = if has_limit { analysis.limits.over_ns(frame) } else { frame.age_ns() };
            let badness = (is_late, over_ns, Reverse(member.number));
            if tally.worst.is_none_or(|it| badness > it.0) {
                tally.worst = Some((badness, frame.id, frame.age_ns()));
                worst.insert(key, (badness, finding));
            }
        }
        for (key, (badness, finding)) in worst {
            self.tallies.entry(key).or_default().story =
                Some((badness, analysis.account(graph, finding)));
        }
    }

    /// Each is counted with the first run that has its cause.
    pub(super) fn add_remedies(&mut self, remedies: &[Remedy]) {
        for remedy in remedies {
            let own = self
                .tallies
                .iter_mut()
                .find(|it| it.0.0.map(Class::group) == Some(remedy.class.group()));
            own.into_iter().for_each(|(_, tally)| tally.add([0, 0, 0, 0, remedy.cured]));
        }
    }

    /// With the discarded frames that each cures, the most frames first. `tried` has the workers.
    pub(super) fn remedies(&self, tried: &[Remedy]) -> Vec<Remedy> {
        let all = self.tallies.iter().filter_map(|(key, it)| Some((key.0?, it.counts)));
        let all: Vec<_> = all
            .sorted_by_key(|(class, counts)| (class.group(), Reverse(counts[0] as i64)))
            .collect();
        let remedy = |same: &[(Class, [u64; 5])]| {
            let (class, cured) =
                (same[0].0, same.iter().fold(0, |sum: u64, it| sum.wrapping_add(it.1[CURED])));
            let workers =
                tried.iter().find(|it| it.class.group() == class.group()).and_then(|it| it.workers);
            let is_known = cured as i64 > 0 && (workers.is_some() || class.kind != Kind::Overload);
            is_known.then_some(Remedy { class, workers, cured })
        };
        let groups = all.chunk_by(|a, b| a.0.group() == b.0.group());
        groups.filter_map(remedy).sorted_by_key(|it| Reverse(it.cured)).collect()
    }

    /// Takes in the discarded frames of the runs that `is_selected`, where their deadline is the same.
    pub(super) fn absorb(&mut self, tables: &Tables, is_selected: impl Fn(RunId) -> bool) {
        for (subject, statistic) in tables.sources.iter().flat_map(|source| &source.aggregates) {
            if let Subject::Cause { run, class, deadline_ns } = *subject
                && deadline_ns == tables[run].deadline_ns
                && is_selected(run)
            {
                let (tally, over_ns) = (
                    self.tallies.entry((class, run)).or_default(),
                    statistic.max.saturating_sub(deadline_ns.unwrap_or(0)),
                );
                tally.add([0, 1, 2, 3, 4].map(|at| statistic.sum(at)));
                let worst = (
                    (over_ns > 0, over_ns, Reverse(u64::MAX)),
                    FrameId { run, id: statistic.min },
                    statistic.max,
                );
                tally.worst = tally.worst.or(Some(worst));
            }
        }
    }

    /// What the figures of the runs that `is_selected` count beyond the frames that have a row here.
    pub(super) fn not_kept(
        &self,
        runs: &[RunFrames],
        tables: &Tables,
        is_selected: impl Fn(RunId) -> bool,
    ) -> Option<CausesNotKept> {
        let mut ranked = BTreeMap::<_, Tally>::new();
        for ((_, run), tally) in &self.tallies {
            ranked.entry(tables[*run].service).or_default().add(tally.counts);
        }
        let mut rest = CausesNotKept::default();
        for run in
            runs.iter().filter(|it| is_selected(it.id) && tables.source_of(it.id).is_sifted())
        {
            let [late, dropped, ..] = ranked.get(&run.id).map(|it| it.counts).unwrap_or_default();
            rest.late = rest.late.saturating_add(run.frames.late.unwrap_or(0).saturating_sub(late));
            rest.dropped = rest.dropped.saturating_add(run.frames.dropped.saturating_sub(dropped));
        }
        Some(rest).filter(|it| it.late > 0 || it.dropped > 0)
    }

    /// Outliers are left out, since where they begin changes as a recording goes on.
    pub(super) fn aggregates(&self, tables: &Tables) -> impl Iterator<Item = Aggregate> {
        self.tallies.iter().filter_map(|(&(class, run), tally)| {
            let (deadline_ns, (_, worst, ns)) = (tables[run].deadline_ns, tally.worst?);
            (deadline_ns.is_some() || tables[run].has_milestone_deadline()).then_some(())?;
            let statistic = Statistic {
                min: worst.id,
                max: ns,
                sums: tally.counts.into(),
                ..Statistic::counting(1)
            };
            Some((Subject::Cause { run, class, deadline_ns }, statistic))
        })
    }

    /// The most frames first, each with the account of its worst frame.
    pub(super) fn finish(self, tables: &Tables) -> Vec<(CauseRow, Option<Account<'a>>)> {
        // For each group: its commonest class, whether it has other stages, and its sums.
        let mut groups = BTreeMap::<_, (Option<Class>, bool, Tally)>::new();
        let frames = |tally: &Tally| {
            Reverse((tally.counts[0] as i64).saturating_add(tally.counts[1] as i64))
        };
        for ((class, _), tally) in self.tallies.into_iter().sorted_by_key(|it| frames(&it.1)) {
            let (first, is_spread, sum) =
                groups.entry(class.map(Class::group)).or_insert((class, false, Tally::default()));
            *is_spread |=
                first.map(|it| it.stage) != class.map(|it| it.stage) && frames(&tally).0 > 0;
            sum.add(tally.counts);
            sum.worst = sum.worst.max(tally.worst);
            sum.story = [sum.story.take(), tally.story].into_iter().flatten().max_by_key(|it| it.0);
        }
        clear_deficits(groups.values_mut().map(|it| &mut it.2.counts).collect());
        let row = |(class, several_stages, tally): (Option<Class>, bool, Tally<'a>)| {
            let ([late, dropped, late_dropped, arose, _], (badness, worst, ns)) =
                (tally.counts.map(|count| (count as i64).max(0) as u64), tally.worst?);
            let (text, story) = (
                class.map(|it| it.map(|name| tables[name].to_owned())),
                tally.story.map(|it| it.1),
            );
            let is_countable =
                class.is_some_and(|it| it.kind != Kind::Overload && it.scope != Scope::Between);
            let is_on_board = tables[tables[worst.run].source].core_busy_ns.is_some();
            let row = CauseRow {
                kind: class.map(|it| it.kind),
                name: text.clone().and_then(|it| it.name).unwrap_or_default(),
                subject: text.clone().and_then(|it| it.subject),
                cure: class.and_then(|it| {
                    let reason = it.reason?;
                    let on_board = reason.cure_on_board().filter(|_| is_on_board);
                    on_board
                        .or(reason.cure(it.subject.map(|name| &tables[name])))
                        .filter(|_| it.group().reason.is_some() && it.scope != Scope::Usual)
                }),
                several_stages,
                is_on_board,
                stage: text.and_then(|it| it.stage),
                state: class.and_then(|it| it.state),
                reason: class.and_then(|it| it.reason),
                late,
                dropped,
                late_dropped: late_dropped.min(late).min(dropped),
                occurrences: is_countable.then_some(arose),
                worst: tables.frame_name(worst).owned(),
                worst_latency_ns: badness.0.then_some(ns),
                scope: class.map_or(Scope::Whole, |it| it.scope),
                paced: class.is_some_and(|it| it.is_paced),
                place: story.as_ref().and_then(|it| Some(it.cause.as_ref()?.track?.label())),
                group: class.map(Class::group),
            };
            (late > 0 || dropped > 0).then_some((row, story))
        };
        let mut rows: Vec<_> = groups.into_values().filter_map(row).collect();
        rows.sort_by_key(|(row, _)| {
            Reverse((row.late.saturating_add(row.dropped - row.late_dropped), row.worst_latency_ns))
        });
        rows
    }
}

/// A kept frame that now shows another cause than it was counted under can leave that count below 0.
/// The largest counts, which it changes least, make up for that, so that all still add up to the frames.
fn clear_deficits(mut all: Vec<&mut [u64; 5]>) {
    for at in 0..COUNTS_OF_FRAMES {
        all.sort_by_key(|counts| counts[at] as i64);
        let below = all.iter().map(|counts| (counts[at] as i64).min(0).unsigned_abs());
        let mut deficit = below.fold(0, u64::saturating_add);
        for counts in all.iter_mut().rev() {
            let count = (counts[at] as i64).max(0) as u64;
            (counts[at], deficit) = (count.saturating_sub(deficit), deficit.saturating_sub(count));
        }
    }
}

impl<'a> Analysis<'a> {
    /// The row that a late frame would have on its own, and its account.
    pub(crate) fn row_of(
        &self,
        graph: &Graph<'a>,
        finding: &Finding,
    ) -> Option<(CauseRow, Account<'a>)> {
        let mut ranking = Ranking::default();
        ranking.add(self, graph, std::slice::from_ref(finding));
        let (row, account) = ranking.finish(self.tables).pop()?;
        Some((row, account?))
    }
}

impl Tally<'_> {
    fn add(&mut self, more: [u64; 5]) {
        self.counts = [0, 1, 2, 3, 4].map(|at| self.counts[at].wrapping_add(more[at]));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_count_below_zero_is_taken_from_the_largest() {
        let mut all = [7, -2i64 as u64, 40].map(|late| [late, 1, 0, 0, 0]);
        super::clear_deficits(all.iter_mut().collect());
        assert_eq!(all.map(|it| [it[0], it[1]]), [[7, 1], [0, 1], [38, 1]]);
    }
}
