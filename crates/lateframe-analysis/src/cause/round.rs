//! Undoes each of a set of candidates in a replay, and gives each frame the one that recovers most.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::candidate::Candidate;
use super::carry::{Change, Trials};
use super::subject::{Subject, of_subjects};
use crate::frames::covered_ns;
use crate::graph::Graph;
use crate::model::{Class, Kind};
use crate::replay::Edit;

/// Single candidates get this many times the work of one replay. The rest are tried by class.
const WORK_TIMES: u64 = 24;
const LEAST_WORK: u64 = 200_000;
/// This many classes are then tried, and this many candidates go on into the next window.
const MOST_KEPT: usize = 8;
/// A candidate below this part of a frame's excess is not its cause, even where it would just cure it.
const LEAST_PART: i64 = 10;
/// A change that seems to recover more than this many times its own length has only happened to alter
/// the order of a queue, which the program may not allow.
const MOST_TIMES: i64 = 3;
/// After each this many candidates, the rest are left out if they are too small to change an answer.
const LOOK_STEP: usize = 16;
/// This many members of a class are looked at for one to stand for it.
const LOOK_BACK: usize = 1024;

pub(super) fn edits_of<'a>(candidates: impl IntoIterator<Item = &'a Candidate>) -> Vec<Edit> {
    candidates.into_iter().flat_map(|it| it.edits.iter().copied()).collect()
}

/// Delays that came at the same time count once.
fn most_gain_ns<'a>(candidates: impl IntoIterator<Item = &'a Candidate>) -> i64 {
    let times = candidates.into_iter().map(|it| (it.period.1 + -it.ns, it.period.1));
    (covered_ns(&mut times.collect::<Vec<_>>()) as i64).saturating_mul(MOST_TIMES)
}

/// How much a candidate recovers, and its place in the list.
type Gain = (i64, usize);

/// What the trials have shown for one subject.
#[derive(Clone, Default)]
struct Gains {
    /// With all candidates undone at once.
    together_ns: i64,
    /// The best of those that cure it, with the weight that it was chosen by.
    cure: Option<(Gain, i64)>,
    /// For each class, the sum of its gains and its best.
    classes: Vec<(Class, i64, Gain)>,
}

impl Gains {
    fn add(&mut self, graph: &Graph, subject: &Subject, candidate: &Candidate, gain: Gain) {
        // A delay that was over long before the frame began may help it only by chance, as by making
        // other batches, so it counts half.
        let own = graph.window.frame(subject.finding.frame);
        let is_far = own.begin.ns_since(candidate.period.1) > own.age_ns();
        if subject.is_among_drops && (is_far || candidate.ns < subject.excess_ns / 2) {
            return;
        }
        let weight = if is_far { gain.0 / 2 } else { gain.0 };
        let is_notable = candidate.ns.max(gain.0) >= subject.excess_ns / LEAST_PART;
        if is_notable && subject.is_cured_by(gain.0) && self.cure.is_none_or(|it| weight > it.1) {
            self.cure = Some((gain, weight));
        }
        match self.classes.iter_mut().find(|it| it.0 == candidate.cause.class.group()) {
            Some((_, sum_ns, best)) => {
                *sum_ns = sum_ns.saturating_add(gain.0);
                *best = if gain.0 > best.0 { gain } else { *best };
            }
            None => self.classes.push((candidate.cause.class.group(), gain.0, gain)),
        }
    }

    /// The one that cures the frame. Or else, if all of them recover much, the best of the class that
    /// recovers most.
    fn choose(&self, graph: &Graph, subject: &Subject, candidates: &[Candidate]) -> Option<Gain> {
        let (own, excess_ns) = (graph.window.frame(subject.finding.frame), subject.excess_ns);
        let counted_ns = || self.classes.iter().map(|it| it.1).max().unwrap_or(0);
        let all_ns = if subject.is_among_drops { counted_ns() } else { self.together_ns };
        let of_class =
            self.classes.iter().max_by_key(|it| it.1).filter(|it| it.1 >= all_ns / LEAST_PART);
        // Delays that struck at the same time hide each other, so the largest of them is taken.
        let is_near = |it: &Candidate| {
            it.period.0 < own.end
                && it.period.1 + excess_ns > own.begin
                && it.spares != Some(own.id.run)
                && it.ns >= excess_ns / LEAST_PART
        };
        let largest = || Some((0, candidates.iter().take(8 * MOST_KEPT).position(is_near)?));
        let is_much = all_ns >= excess_ns / 2 || subject.is_much(all_ns) && all_ns >= excess_ns / 4;
        self.cure
            .map(|it| it.0)
            .or_else(|| is_much.then(|| of_class.map(|it| it.2).or_else(largest))?)
    }
}

/// Gives a cause to each subject that the candidates recover much of. Returns those that go on into
/// the next window.
pub(super) fn try_round(
    graph: &Graph,
    trials: &mut Trials,
    round: usize,
    candidates: &mut [Candidate],
    subjects: &mut [Subject],
) -> Vec<Candidate> {
    let is_cut = graph.window.cut.is_some();
    if !is_cut && !subjects.iter().any(Subject::needs_cause) {
        return Vec::new();
    }
    candidates.sort_by_key(|it| std::cmp::Reverse(it.ns));
    let most_ns = most_gain_ns(&*candidates);
    let mut all = vec![Gains::default(); subjects.len()];
    for (at, ns) in
        of_subjects(trials.run(Change::All(round), edits_of(&*candidates), &[]), subjects)
    {
        all[at].together_ns = ns.min(most_ns);
    }
    // Removing one delay may let another frame get ahead, so one candidate can recover more than all do.
    let has_hope = |(subject, gains): &(&Subject, &Gains)| {
        subject.needs_cause() && subject.is_much(gains.together_ns.saturating_mul(4))
    };
    let is_settled = |all: &[Gains], ns: i64| {
        let mut open = subjects.iter().zip(all).filter(has_hope);
        open.all(|(_, gains)| gains.cure.is_some_and(|(_, weight)| weight >= ns))
    };
    // A class's gain goes to the last of its members that began before the frame ended.
    let credit = |all: &mut [Gains], gains, ids: &[usize]| {
        let most_ns = most_gain_ns(ids.iter().map(|&id| &candidates[id]));
        for (at, ns) in of_subjects(gains, subjects) {
            let own = graph.window.frame(subjects[at].finding.frame);
            let begun = &ids[..ids.partition_point(|&id| candidates[id].period.0 < own.end).max(1)];
            // Work of no frame may be anywhere, so it takes one that this frame waited for.
            let is_other_work = candidates[ids[0]].cause.class.kind == Kind::OtherWork;
            let latest = begun.iter().rev().take(if is_other_work { LOOK_BACK } else { 0 });
            let in_its_way = latest.filter(|&&id| candidates[id].cause.frame == own.id);
            let id =
                *in_its_way.max_by_key(|&&id| candidates[id].ns).unwrap_or(&begun[begun.len() - 1]);
            if Some(own.id.run) != candidates[id].spares {
                all[at].add(graph, &subjects[at], &candidates[id], (ns.min(most_ns), id));
            }
        }
    };

    let budget =
        trials.replay.events() + LEAST_WORK.max(WORK_TIMES * graph.activities.len() as u64 * 2);
    let (mut kept, mut rest) = (Vec::new(), FxHashMap::<Class, Vec<usize>>::default());
    for (id, candidate) in candidates.iter().enumerate() {
        // The largest may hold up the frames of the next window.
        if id % LOOK_STEP == usize::from(is_cut)
            && rest.is_empty()
            && is_settled(&all, candidate.ns)
        {
            break;
        }
        if trials.replay.events() > budget {
            rest.entry(candidate.cause.class.group()).or_default().push(id);
            continue;
        }
        let change = Change::One(candidate.cause.number, candidate.cause.class);
        credit(&mut all, trials.run(change, candidate.edits.clone(), &[]), &[id]);
        if kept.len() < MOST_KEPT && trials.after.contains_key(&change) {
            kept.push(Candidate { edits: Vec::new(), ..candidate.clone() });
        }
    }
    let tried_alone = rest.values().map(|ids| ids[0]).min().unwrap_or(candidates.len());
    for mut ids in rest.into_values().sorted().take(MOST_KEPT) {
        ids.sort_by_key(|&id| candidates[id].period.0);
        let edits = edits_of(ids.iter().map(|&id| &candidates[id]));
        credit(&mut all, trials.replay.try_out(&edits, &[]), &ids);
    }

    for (subject, gains) in subjects.iter_mut().zip(all).filter(|it| it.0.needs_cause()) {
        let (chosen, finding) = (gains.choose(graph, subject, candidates), &mut subject.finding);
        finding.cause = chosen.map(|(_, id)| candidates[id].cause);
        finding.is_one_of_many = chosen.is_some_and(|(_, id)| id >= tried_alone);
        let is_known = !finding.is_one_of_many && !finding.is_replay_off;
        finding.recovered_ns = chosen.map(|(ns, _)| ns as u64).filter(|&ns| ns > 0 && is_known);
    }
    kept
}
