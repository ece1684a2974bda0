//! Undoes each candidate in a replay, and gives each frame the one that recovers most of its time.
//!
//! Delays are tried first, and then what went at its usual speed. Where neither recovers much, the
//! frame's own path decides.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::candidate::Candidate;
use super::carry::{Carry, Change, Trials};
use super::finding::{Finding, Verdict};
use super::remedies::{Remedies, Remedy};
use super::unexplained::Unexplained;
use super::{delays, slow_stages, structural};
use crate::baseline::{Baseline, Limits, Measured};
use crate::frames::{Ending, FrameSummary};
use crate::graph::Graph;
use crate::model::{Class, Time};
use crate::replay::Edit;
use crate::window::FrameNo;

/// Single candidates get this many times the work of one replay. The rest are tried by class.
const WORK_TIMES: u64 = 24;
const LEAST_WORK: u64 = 200_000;
/// This many classes are then tried, and this many candidates go on into the next window.
const MOST_KEPT: usize = 8;
/// A candidate below this part of a frame's excess is not its cause, even where it would just cure it.
const LEAST_PART: i64 = 10;
/// A frame is not dropped for an excess below this part of a typical frame.
const DROP_PART: i64 = 4;

/// A frame whose cause is sought.
struct Subject {
    finding: Finding,
    /// How far it is over its limit, and over a typical frame. One that did not finish counts as
    /// ending when the stages that it never reached would have.
    over_ns: Option<i64>,
    excess_ns: i64,
}

impl Subject {
    fn is_cured_by(&self, gain_ns: i64) -> bool {
        self.over_ns.is_some_and(|ns| gain_ns >= ns)
    }

    fn is_much(&self, gain_ns: i64) -> bool {
        gain_ns > 0 && (self.is_cured_by(gain_ns) || gain_ns >= self.excess_ns / 2)
    }
}

/// Goes through the windows in order.
pub(crate) struct Judge<'a> {
    baseline: &'a Baseline,
    limits: &'a Limits,
    carry: Carry,
    /// For each round, and for sampling, the candidates of earlier windows that still have an effect.
    carried: [Vec<Candidate>; 3],
    remedies: Remedies,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(baseline: &'a Baseline, limits: &'a Limits) -> Self {
        let (carry, carried, remedies) = Default::default();
        Self { baseline, limits, carry, carried, remedies }
    }

    /// The most frames first.
    pub(crate) fn remedies(&self) -> Vec<Remedy> {
        let found = self.remedies.0.values().copied().filter(|it| it.cured > 0);
        found.sorted_by_key(|it| std::cmp::Reverse(it.cured)).collect()
    }

    /// For those of the window's subjects that are selected, as they began.
    pub(crate) fn judge(
        &mut self,
        graph: &Graph,
        is_selected: impl Fn(&FrameSummary) -> bool,
    ) -> Vec<Finding> {
        let (window, baseline) = (&graph.window, self.baseline);
        let mut trials = Trials::new(graph, std::mem::take(&mut self.carry));
        let frames = (0..window.frames.len()).filter(|&it| window.frames[it].is_subject);
        let mut subjects: Vec<_> =
            frames.map(|frame| self.subject(graph, &trials, frame)).collect();
        let stages = slow_stages::find(graph, baseline);
        let mut rounds = [
            [stages.slow, delays::stalls(graph, baseline), delays::other_work(graph, baseline)]
                .concat(),
            [
                stages.occasional,
                structural::slow_batches(graph, baseline),
                structural::other_runs(graph),
            ]
            .concat(),
            stages.sampled,
        ];
        rounds.iter_mut().zip(&mut self.carried).for_each(|(own, carried)| own.append(carried));
        let [delays, usual, sampled] = &mut rounds;
        self.carried[2] = excuse_sampling(graph, &mut trials, sampled, &mut subjects);
        for (round, candidates) in [delays, usual].into_iter().enumerate() {
            self.carried[round] = try_round(graph, &mut trials, round, candidates, &mut subjects);
        }

        let mut unexplained = Unexplained { graph, baseline, loads: None };
        subjects.retain(|it| is_selected(window.frame(it.finding.frame)));
        for Subject { finding, over_ns, .. } in
            subjects.iter_mut().filter(|it| it.finding.cause.is_none())
        {
            let (replay, frame) = (&trials.replay, finding.frame);
            let dropped = window
                .frame(frame)
                .is_dropped()
                .then(|| unexplained.of_drop(replay, frame))
                .flatten();
            let over_ns = over_ns.filter(|_| finding.verdict == Verdict::Late && dropped.is_none());
            finding.cause = dropped
                .or(over_ns.and_then(|ns| unexplained.of_late(replay, finding, ns.max(0) as u64)));
        }

        let late = || subjects.iter().filter(|it| it.finding.verdict == Verdict::Late);
        let causes: Vec<_> = late().filter_map(|it| it.finding.cause).collect();
        let cures = |frame, ns| {
            let found = subjects
                .binary_search_by_key(&frame, |it| it.finding.frame)
                .map(|at| &subjects[at]);
            found.is_ok_and(|it| it.finding.verdict == Verdict::Late && it.is_cured_by(ns))
        };
        self.remedies.add(graph, &mut trials, &causes, &[&rounds[0], &rounds[1]], cures);
        self.carry = trials.after;
        subjects.into_iter().map(|it| it.finding).collect()
    }

    fn subject(&self, graph: &Graph, trials: &Trials, frame: FrameNo) -> Subject {
        let own = graph.window.frame(frame);
        let verdict = match own {
            _ if own.is_held_up() => Verdict::HeldUp,
            _ if self.limits.is_late(own) => Verdict::Late,
            _ if own.is_dropped() => Verdict::Dropped,
            _ => Verdict::Other,
        };
        let projected = trials.replay.finish(frame).filter(|_| own.ending != Ending::Finished);
        let end = if verdict == Verdict::Dropped {
            projected.unwrap_or(own.begin)
        } else {
            projected.unwrap_or(own.end).max(own.end)
        };
        let limit = self.limits.of(own.id.run).filter(|_| verdict == Verdict::Late);
        let over_ns = limit.map(|limit| (end - own.begin).saturating_sub_unsigned(limit.ns));
        // A frame with a stage that most frames skip is compared with those that have it.
        let (baseline, run) = (self.baseline, own.id.run);
        let stages = graph.window.spans_of(frame).map(|job| graph.window[job].stage);
        let extra = stages.filter(|&stage| baseline.is_occasional(run, stage)).sorted().dedup();
        let typical = extra.map(Measured::Stage).chain([Measured::Latency]);
        let typical_ns =
            typical.map(|what| baseline.median(run, what) as i64).fold(0, i64::saturating_add);
        let excess_ns = (end - own.begin).saturating_sub(typical_ns).max(over_ns.unwrap_or(0));
        let has_excess = verdict == Verdict::Late
            || verdict == Verdict::Dropped && excess_ns > typical_ns / DROP_PART;
        let is_near = |time: Time| (time - own.end).saturating_abs() <= excess_ns / 2;
        let is_replay_off = verdict == Verdict::Late
            && own.ending == Ending::Finished
            && !trials.replay.finish(frame).is_some_and(is_near);
        let finding = Finding { is_replay_off, ..Finding::new(frame, verdict) };
        Subject { finding, over_ns, excess_ns: if has_excess { excess_ns } else { i64::MAX } }
    }
}

fn edits_of<'a>(candidates: impl IntoIterator<Item = &'a Candidate>) -> Vec<Edit> {
    candidates.into_iter().flat_map(|it| it.edits.iter().copied()).collect()
}

/// Pairs each gain with its subject's place.
fn of_subjects(gains: Vec<(FrameNo, i64)>, subjects: &[Subject]) -> Vec<(usize, i64)> {
    let place = |frame| subjects.binary_search_by_key(&frame, |it| it.finding.frame).ok();
    gains.into_iter().filter_map(|(frame, ns)| Some((place(frame)?, ns))).collect()
}

/// A frame that would have been on time had no frame been sampled is only held up.
fn excuse_sampling(
    graph: &Graph,
    trials: &mut Trials,
    sampled: &mut [Candidate],
    subjects: &mut [Subject],
) -> Vec<Candidate> {
    sampled.sort_by_key(|it| it.period.0);
    for (at, gain_ns) in
        of_subjects(trials.run(Change::Sampling, edits_of(&*sampled), &[]), subjects)
    {
        let (own, subject) = (graph.window.frame(subjects[at].finding.frame), &mut subjects[at]);
        let may_be_excused = own.ending == Ending::Finished
            && !own.is_sampled()
            && !own.is_settled(graph.window.tables);
        if may_be_excused && subject.is_cured_by(gain_ns) {
            subject.finding.verdict = Verdict::HeldUp;
        }
        subject.finding.sampling_ns = gain_ns as u64;
        if subject.finding.verdict == Verdict::HeldUp
            || own.is_dropped() && gain_ns >= subject.excess_ns / 2
        {
            subject.finding.cause = sampled[..sampled.partition_point(|it| it.period.0 < own.end)]
                .last()
                .map(|it| it.cause);
        }
        subject.over_ns = subject.over_ns.map(|ns| (ns - gain_ns).max(1));
        subject.excess_ns = subject.excess_ns.saturating_sub(gain_ns).max(1);
    }
    let last = sampled.last().filter(|_| trials.after.contains_key(&Change::Sampling));
    last.map(|it| Candidate { edits: Vec::new(), ..it.clone() }).into_iter().collect()
}

/// Gives a cause to each subject that the candidates recover much of. Returns those that go on into the next window.
fn try_round(
    graph: &Graph,
    trials: &mut Trials,
    round: usize,
    candidates: &mut [Candidate],
    subjects: &mut [Subject],
) -> Vec<Candidate> {
    let is_open = |it: &Subject| {
        it.finding.cause.is_none() && matches!(it.finding.verdict, Verdict::Late | Verdict::Dropped)
    };
    if graph.window.cut.is_none() && !subjects.iter().any(is_open) {
        return Vec::new();
    }
    candidates.sort_by_key(|it| std::cmp::Reverse(it.ns));
    let mut together = vec![0; subjects.len()];
    of_subjects(trials.run(Change::All(round), edits_of(&*candidates), &[]), subjects)
        .into_iter()
        .for_each(|(at, ns)| together[at] = ns);
    // Removing one delay may let another frame get ahead, so one candidate can recover more than all do.
    let is_worth_it = subjects
        .iter()
        .zip(&together)
        .any(|(it, &ns)| is_open(it) && it.is_much(ns.saturating_mul(4)));
    let count = if is_worth_it {
        candidates.len()
    } else {
        candidates.len().min(usize::from(graph.window.cut.is_some()))
    };

    // For each subject, the best candidate, and that of each class with the class's whole gain.
    let mut best = vec![(0, 0); subjects.len()];
    let mut classes = vec![Vec::<(Class, i64, (i64, usize))>::new(); subjects.len()];
    let mut credit = |gains, id: usize, subjects: &[Subject]| {
        let Candidate { cause, ns, spares, .. } = candidates[id];
        for (at, gain_ns) in of_subjects(gains, subjects) {
            if Some(graph.window.frame(subjects[at].finding.frame).id.run) == spares {
                continue;
            }
            if gain_ns > best[at].0 && ns.max(gain_ns) >= subjects[at].excess_ns / LEAST_PART {
                best[at] = (gain_ns, id);
            }
            match classes[at].iter_mut().find(|it| it.0 == cause.class) {
                Some((_, sum_ns, most)) => {
                    (*sum_ns, *most) = (
                        sum_ns.saturating_add(gain_ns),
                        if gain_ns > most.0 { (gain_ns, id) } else { *most },
                    )
                }
                None => classes[at].push((cause.class, gain_ns, (gain_ns, id))),
            }
        }
    };
    let budget =
        trials.replay.events() + LEAST_WORK.max(WORK_TIMES * graph.activities.len() as u64 * 2);
    let (mut kept, mut rest) = (Vec::new(), FxHashMap::<Class, Vec<usize>>::default());
    for (id, candidate) in candidates[..count].iter().enumerate() {
        let change = Change::One(candidate.cause.number, candidate.cause.class);
        if trials.replay.events() > budget {
            rest.entry(candidate.cause.class).or_default().push(id);
            continue;
        }
        credit(trials.run(change, candidate.edits.clone(), &[]), id, subjects);
        kept.extend(
            (kept.len() < MOST_KEPT && trials.after.contains_key(&change))
                .then(|| Candidate { edits: Vec::new(), ..candidate.clone() }),
        );
    }
    for ids in rest.into_values().sorted().take(MOST_KEPT) {
        credit(
            trials.replay.try_out(&edits_of(ids.iter().map(|&id| &candidates[id])), &[]),
            ids[0],
            subjects,
        );
    }

    for (at, subject) in subjects.iter_mut().enumerate().filter(|it| is_open(it.1)) {
        let (own, all_ns) = (graph.window.frame(subject.finding.frame), together[at]);
        let of_class = classes[at]
            .iter()
            .max_by_key(|it| it.1)
            .filter(|it| it.1 >= all_ns / LEAST_PART)
            .map(|it| it.2);
        // Delays that struck at the same time hide each other, so the largest of them is taken.
        let is_near = |it: &Candidate| {
            it.period.0 < own.end
                && it.period.1 + subject.excess_ns > own.begin
                && it.spares != Some(own.id.run)
        };
        let largest = || Some((0, candidates.iter().take(8 * MOST_KEPT).position(is_near)?));
        let is_notable =
            |it: &(i64, usize)| candidates[it.1].ns.max(all_ns) >= subject.excess_ns / LEAST_PART;
        let chosen = match best[at] {
            best if best.0 > 0 && subject.is_cured_by(best.0) => Some(best),
            _ if all_ns >= subject.excess_ns / 2
                || subject.is_much(all_ns) && all_ns >= subject.excess_ns / 4 =>
            {
                of_class.or_else(largest).filter(is_notable)
            }
            _ => None,
        };
        subject.finding.cause = chosen.map(|(_, id)| candidates[id].cause);
        subject.finding.recovered_ns =
            chosen.map(|(ns, _)| ns as u64).filter(|&ns| ns > 0 && !subject.finding.is_replay_off);
    }
    kept
}
