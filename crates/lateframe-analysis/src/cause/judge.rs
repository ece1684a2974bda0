//! Finds the cause of each of a window's late and dropped frames.
//!
//! Delays are tried first, and then what went at its usual speed. Where neither recovers much, the
//! frame's own path decides.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::candidate::Candidate;
use super::carry::{Carry, Change, Trials};
use super::finding::{Finding, Verdict};
use super::load::Loads;
use super::reasons::add_reason;
use super::remedies::{Remedies, Remedy};
use super::round::{edits_of, try_round};
use super::stragglers::Stragglers;
use super::subject::{Subject, of_subjects};
use super::unexplained::Unexplained;
use super::{delays, slow_stages, structural};
use crate::baseline::{Baseline, Limits, Measured};
use crate::frames::{Ending, FrameSummary};
use crate::graph::Graph;
use crate::model::Time;
use crate::reason::Reasons;
use crate::window::{Form, FrameNo};

/// A frame is not dropped for an excess below this part of a typical frame.
const DROP_PART: i64 = 4;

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

    pub(crate) fn remedies(self) -> Vec<Remedy> {
        self.remedies.0.into_values().collect()
    }

    /// For those of the window's subjects that are selected, as they began.
    pub(crate) fn judge(
        &mut self,
        graph: &Graph,
        is_selected: impl Fn(&FrameSummary) -> bool,
    ) -> Vec<Finding> {
        let window = &graph.window;
        // A frame is explained by whichever of its deadlines it missed by most.
        let is_of_legs = |frame: FrameNo| {
            let own = window.frame(frame);
            own.is_late && own.missed_ns > own.over_own_ns(window.tables)
        };
        let is_selected = |frame| is_selected(window.frame(frame));
        let subjects = (0..window.frames.len()).filter(|&it| window.frames[it].is_subject);
        let (of_legs, whole): (Vec<_>, Vec<_>) = subjects.partition(|&it| is_of_legs(it));
        let mut findings = match whole.is_empty() && !of_legs.is_empty() {
            true => {
                (self.carry, self.carried) = Default::default();
                Vec::new()
            }
            false => self.judge_frames(graph, whole, is_selected),
        };
        for (at, legs) in graph.legs.iter().enumerate() {
            let (all, remedies) = (&legs.window.legs, std::mem::take(&mut self.remedies));
            let late = (0..all.len())
                .filter(|&it| legs.window.frames[it].is_subject && is_of_legs(all[it].frame));
            let mut judge = Self { remedies, ..Self::new(self.baseline, self.limits) };
            let found = judge.judge_frames(legs, late.collect(), |leg| is_selected(all[leg].frame));
            self.remedies = judge.remedies;
            let is_worst = |it: &Finding| {
                let of = all[it.frame];
                of.leg.is_some_and(|leg| leg.over_ns() == window.frame(of.frame).missed_ns)
            };
            let worst = found.into_iter().filter(is_worst);
            findings.extend(worst.map(|it| Finding {
                frame: all[it.frame].frame,
                leg: Some((at, it.frame)),
                ..it
            }));
        }
        // No leg is left to explain a frame whose milestones are not all in the window.
        findings.extend(
            of_legs
                .into_iter()
                .filter(|&it| is_selected(it))
                .map(|it| Finding::new(it, Verdict::Late)),
        );
        findings.sort_by_key(|it| it.frame);
        findings.dedup_by_key(|it| it.frame);
        findings
    }

    fn judge_frames(
        &mut self,
        graph: &Graph,
        frames: Vec<FrameNo>,
        is_selected: impl Fn(FrameNo) -> bool,
    ) -> Vec<Finding> {
        let (window, baseline) = (&graph.window, self.baseline);
        let mut trials = Trials::new(graph, std::mem::take(&mut self.carry));
        let loads = window.frames.iter().any(|it| it.frame.is_dropped()).then(|| Loads::new(graph));
        let subject = |frame| Subject {
            is_among_drops: loads.as_ref().is_some_and(|it| it.is_shedding(frame)),
            ..self.subject(graph, &trials, frame)
        };
        let mut subjects: Vec<_> = frames.into_iter().map(subject).collect();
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
        let mut reasons = Reasons::new(graph, baseline);
        for Candidate { cause, period, .. } in rounds.iter_mut().flatten() {
            add_reason(cause, Some(*period), (graph, baseline), &mut reasons);
        }
        rounds.iter_mut().zip(&mut self.carried).for_each(|(own, carried)| own.append(carried));
        let [delays, usual, sampled] = &mut rounds;
        self.carried[2] = excuse_sampling(graph, &mut trials, sampled, &mut subjects);
        for (round, candidates) in [delays, usual].into_iter().enumerate() {
            self.carried[round] = try_round(graph, &mut trials, round, candidates, &mut subjects);
        }

        let mut unexplained = Unexplained { graph, baseline, loads };
        let tried: FxHashMap<_, _> =
            subjects.iter().filter_map(|it| Some((it.finding.frame, it.finding.cause?))).collect();
        subjects.retain(|it| is_selected(it.finding.frame));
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
            finding
                .cause
                .iter_mut()
                .for_each(|it| add_reason(it, None, (graph, baseline), &mut reasons));
        }

        // A frame that only waited for another to join its batch has that one's cause.
        let stragglers = Stragglers::new(graph);
        for Subject { finding, over_ns, .. } in &mut subjects {
            let own = finding.cause.filter(|_| finding.verdict == Verdict::Late);
            let Some(other) = own.and_then(|it| stragglers.awaited(finding.frame, &it)) else {
                continue;
            };
            let theirs = tried.get(&other).copied().or_else(|| {
                let (other, over_ns) =
                    (Finding::new(other, Verdict::Late), (*over_ns)?.max(0) as u64);
                let mut cause = unexplained.of_late(&trials.replay, &other, over_ns)?;
                add_reason(&mut cause, None, (graph, baseline), &mut reasons);
                Some(cause)
            });
            if theirs.zip(own).is_some_and(|(theirs, own)| theirs.class.stage != own.class.stage) {
                (finding.cause, finding.recovered_ns) = (theirs, None);
            }
        }

        let late = || subjects.iter().filter(|it| it.finding.verdict == Verdict::Late);
        let causes: Vec<_> = late().filter_map(|it| it.finding.cause).collect();
        let cures = |frame, ns, adds_workers: bool| {
            let found = subjects
                .binary_search_by_key(&frame, |it| it.finding.frame)
                .map(|at| &subjects[at]);
            found.is_ok_and(|it| {
                it.finding.verdict == Verdict::Late
                    && it.is_cured_by(ns)
                    && (adds_workers || !it.is_among_drops)
            })
        };
        // A frame is on time only once all of its late legs are, and its other deadlines are met.
        let number = |frame: FrameNo| window.frames[frame].number;
        let is_late_otherwise = |frame| {
            window.legs.get(frame).map_or(window.frame(frame).missed_ns > 0, |it| it.is_whole_late)
        };
        let late_legs =
            late().filter(|_| !window.legs.is_empty()).counts_by(|it| number(it.finding.frame));
        let count_cured = |gains: Vec<(FrameNo, i64)>, adds_workers| {
            let cured = gains
                .into_iter()
                .filter(|&(frame, ns)| cures(frame, ns, adds_workers) && !is_late_otherwise(frame));
            match window.legs.is_empty() {
                true => cured.count() as u64,
                false => cured
                    .counts_by(|it| number(it.0))
                    .iter()
                    .filter(|&(it, count)| late_legs.get(it) == Some(count))
                    .count() as u64,
            }
        };
        self.remedies.add(graph, &mut trials, &causes, &[&rounds[0], &rounds[1]], count_cured);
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
        let limit = self.limits.of_frame(own).filter(|_| verdict == Verdict::Late);
        let over_ns = limit.map(|limit| (end - own.begin).saturating_sub_unsigned(limit.ns));
        // A frame with a stage that most frames skip is compared with those that have it.
        let (baseline, run) = (self.baseline, own.id.run);
        let stages = graph.window.spans_of(frame).map(|job| graph.window[job].stage);
        let extra = stages.filter(|&stage| baseline.is_occasional(run, stage)).sorted().dedup();
        let typical = extra.map(Measured::Stage).chain([Measured::Latency]);
        let typical_ns =
            typical.map(|what| baseline.median(run, what) as i64).fold(0, i64::saturating_add);
        let excess_ns = (end - own.begin).saturating_sub(typical_ns).max(over_ns.unwrap_or(0));
        // With no typical frame, one that was waiting for no stage may as well have failed by itself.
        let is_waiting =
            || graph.window.jobs_of(frame).any(|it| graph.window[it].form == Form::Expected);
        let has_excess = verdict == Verdict::Late
            || verdict == Verdict::Dropped
                && excess_ns > typical_ns / DROP_PART
                && (typical_ns > 0 || is_waiting());
        let is_near = |time: Time| (time - own.end).saturating_abs() <= excess_ns / 2;
        let is_replay_off = verdict == Verdict::Late
            && own.ending == Ending::Finished
            && !trials.replay.finish(frame).is_some_and(is_near);
        let finding = Finding { is_replay_off, ..Finding::new(frame, verdict) };
        Subject {
            finding,
            over_ns,
            excess_ns: if has_excess { excess_ns } else { i64::MAX },
            is_among_drops: false,
        }
    }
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
