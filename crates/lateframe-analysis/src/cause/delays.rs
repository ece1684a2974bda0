//! Finds the delays outside any stage: work of no frame, and time that nothing recorded accounts for.

use rustc_hash::FxHashMap;

use super::candidate::{Candidate, Cause, least_ns};
use crate::baseline::{Baseline, Measured, Quartiles};
use crate::frames::Ending;
use crate::graph::{Graph, Slot};
use crate::model::{Class, Kind, NameId};
use crate::replay::Edit;
use crate::window::{Form, FrameNo, JobId};

/// The time before a job that nothing recorded accounts for.
pub(super) struct Gap {
    pub(super) job: JobId,
    pub(super) frame: FrameNo,
    /// The job's name, or `None` before the frame's end.
    pub(super) before: Option<NameId>,
    /// Where it lies. That for which it kept its worker comes first.
    slots: [Edit; 2],
}

impl Gap {
    pub(super) fn ns(&self) -> i64 {
        self.slots[0].ns.saturating_add(self.slots[1].ns)
    }
}

/// Those of the frames for which the window has all that happened.
pub(super) fn gaps<'a>(graph: &'a Graph) -> impl Iterator<Item = Gap> + 'a {
    let window = &graph.window;
    let frames = (0..window.frames.len()).filter(|&frame| window.is_whole(frame));
    let jobs = frames.flat_map(|frame| {
        // One that did not finish was waiting for its next stage at the end, and lost no time there.
        let end = (window.frame(frame).ending == Ending::Finished).then(|| window.end_of(frame));
        window.spans_of(frame).chain(end).map(move |job| (frame, job))
    });
    jobs.map(move |(frame, job)| {
        let (first, whole) =
            (graph.activities_of(job).start, |slot| Edit { slot, ns: graph.recorded_ns(slot) });
        let slots = match graph.turn_of(job) {
            Some(turn) => {
                let setup_ns =
                    graph.recorded_ns(Slot::Setup(turn)) - graph.turns[turn].other_work_ns;
                [Edit { slot: Slot::Setup(turn), ns: setup_ns.max(0) }, whole(Slot::Delay(turn))]
            }
            None => [whole(Slot::Lag(first)), Edit { slot: Slot::Lag(first), ns: 0 }],
        };
        Gap {
            job,
            frame,
            before: (window[job].form != Form::End).then_some(window[job].name),
            slots,
        }
    })
}

pub(super) fn gap_class(graph: &Graph, job: JobId) -> Class {
    let stage = (graph.window[job].form != Form::End).then_some(graph.window[job].stage);
    let is_paced = graph.waits_on_clock(job);
    let name = graph.turn_of(job).and_then(|turn| graph.held_back_by(&graph.turns[turn]));
    Class { is_paced, ..Class::new(Kind::Gap, name.filter(|_| !is_paced), stage) }
}

pub(super) fn stalls(graph: &Graph, baseline: &Baseline) -> Vec<Candidate> {
    let (window, mut found, mut least) = (&graph.window, Vec::new(), (usize::MAX, 0));
    for gap in gaps(graph) {
        least = if least.0 == gap.frame {
            least
        } else {
            (gap.frame, least_ns(graph, baseline, gap.frame))
        };
        if gap.ns() <= least.1 {
            continue;
        }
        let usual = baseline.of(window.frame(gap.frame).id.run, Measured::Gap(gap.before));
        let (ns, start) = (gap.ns() - usual.median as i64, window[gap.job].start);
        // Taking out a wait from before the frame was due would let a replay run ahead of the clock.
        let own = window.frame(gap.frame);
        let is_ahead = own.is_scheduled && start + -gap.ns() < own.begin;
        if !is_ahead && ns > least.1 && usual.is_unusually_high(gap.ns() as f64) {
            let [first, second] = gap.slots;
            let edits = vec![
                Edit { ns: ns.min(first.ns), ..first },
                Edit { ns: (ns - first.ns).max(0), ..second },
            ];
            let cause = Cause::new(
                graph,
                gap_class(graph, gap.job),
                gap.frame,
                gap.job,
                [gap.ns() as u64, usual.median as u64],
            );
            found.push(Candidate::new(cause, edits, ns, (start + -ns, start)));
        }
    }
    // One of a pool's workers stood idle while frames waited for the others.
    for (id, turn) in
        graph.turns.iter().enumerate().filter(|(_, it)| it.stall_ns > (it.end - it.start) / 2)
    {
        let frame = window[turn.job]
            .frame
            .filter(|&it| window.is_whole(it) && turn.stall_ns > least_ns(graph, baseline, it));
        let class = Class::new(Kind::Gap, None, Some(window[turn.job].stage));
        let cause =
            frame.map(|frame| Cause::new(graph, class, frame, turn.job, [turn.stall_ns as u64, 0]));
        let edit = Edit { slot: Slot::Tail(id), ns: turn.stall_ns };
        found.extend(cause.map(|cause| {
            Candidate::new(cause, vec![edit], edit.ns, (turn.freed + -turn.stall_ns, turn.freed))
        }));
    }
    found
}

/// Each span of no frame that a frame waited for. One that is part of its worker's loop counts only
/// for as long as it ran longer than usual.
pub(super) fn other_work(graph: &Graph, baseline: &Baseline) -> Vec<Candidate> {
    let window = &graph.window;
    let is_other = |job: JobId| window[job].frame.is_none() && window[job].is_recorded();
    let mut routine = FxHashMap::<NameId, Vec<f64>>::default();
    let in_loops = graph.folded.iter().filter(|(_, slot)| matches!(slot, Slot::Tail(_)));
    in_loops.for_each(|(&job, _)| {
        routine.entry(window[job].name).or_default().push(window[job].ns() as f64)
    });
    let routine: FxHashMap<_, _> =
        routine.into_iter().map(|(name, mut all)| (name, Quartiles::of(&mut all, 0))).collect();

    // The first frame that each one kept waiting, for a worker or for an event loop.
    let mut waiters = std::collections::BTreeMap::new();
    for (activity, own) in graph.activities.iter().enumerate().filter(|_| window[0].frame.is_none())
    {
        let Some(frame) = window[own.job].frame else { continue };
        let edges = graph.edges_of(activity).iter().map(|edge| graph.activities[edge.from].job);
        let busy = own.begins.map(|turn| &graph.turns[turn]).into_iter().flat_map(|turn| {
            let (all, is_expected) =
                (&graph.busy[turn.worker], window[turn.job].form == Form::Expected);
            let earlier = &all[..all.partition_point(|it| {
                it.start < if is_expected { window.frame(frame).end } else { turn.start }
            })];
            earlier
                .iter()
                .rev()
                .take_while(move |it| it.end > turn.ready && window[it.job].frame.is_none())
                .map(|it| it.job)
        });
        edges
            .chain(busy)
            .filter(|&job| is_other(job))
            .for_each(|job| _ = waiters.entry(job).or_insert(frame));
    }
    let candidate = |(job, frame): (JobId, FrameNo)| {
        let (own, usual) =
            (&window[job], routine.get(&window[job].name).copied().unwrap_or_default());
        let ns = own.ns() - usual.median as i64;
        (ns > least_ns(graph, baseline, frame) && usual.is_unusually_high(own.ns() as f64))
            .then_some(())?;
        let share =
            |it| (graph.recorded_ns(Slot::Work(it)) as f64 * ns as f64 / own.ns() as f64) as i64;
        let edits = graph.activities_of(job).map(|it| Edit { slot: Slot::Work(it), ns: share(it) });
        let edits = edits.chain(graph.folded.get(&job).map(|&slot| Edit { slot, ns }));
        let class = Class::new(Kind::OtherWork, Some(own.name), None);
        let cause = Cause::new(graph, class, frame, job, [own.ns() as u64, usual.median as u64]);
        Some(Candidate::new(cause, edits.collect(), ns, (own.start, own.end)))
    };
    waiters.into_iter().filter_map(candidate).collect()
}
