//! Replays one window after another with a set of changes, and carries each queue's state across.

use rustc_hash::FxHashMap;

use super::changes::Named;
use super::workers::{ByStage, Pools};
use crate::answer::analysis::Analysis;
use crate::figures::{Frames, Latencies, MilestoneRow, Milestones, RunFrames};
use crate::frames::{Ending, FrameSummary, Reached};
use crate::graph::{Graph, Slot};
use crate::model::{NameId, SourceId, Tables, Time};
use crate::replay::{Edit, Engine};
use crate::window::{Form, FrameNo};

#[derive(Default)]
pub(super) struct Facts {
    /// By stage, as frames first met them.
    pub(super) workers: ByStage,
    /// A bit for each scale that changed something.
    pub(super) scaled: u32,
    /// The CPU time of the stages that were metered, and the time that the replay covers.
    pub(super) cpu_ns: f64,
    pub(super) elapsed_ns: f64,
    /// Frames that begin as soon as an earlier one has ended, and dropped ones that no full queue explains.
    pub(super) chained: u64,
    pub(super) unexplained_drops: u64,
    pub(super) has_batches: bool,
}

pub(super) struct Played {
    pub(super) frames: Frames,
    pub(super) runs: Vec<RunFrames>,
    pub(super) milestones: Vec<MilestoneRow>,
    pub(super) facts: Facts,
}

pub(super) struct Player<'a> {
    changes: &'a Named,
    /// The timeline, its first begin, and how far frames that follow each other have moved from their times.
    clock: Option<(SourceId, Time, i64)>,
    pools: Pools,
    /// The last end in any window of this timeline.
    reached: Time,
    latencies: Latencies,
    milestones: Milestones,
    facts: Facts,
}

impl<'a> Player<'a> {
    pub(super) fn new(changes: &'a Named) -> Self {
        let (clock, pools, reached, latencies, milestones, facts) = Default::default();
        Self { changes, clock, pools, reached, latencies, milestones, facts }
    }

    pub(super) fn finish(self, tables: &Tables) -> Played {
        let (frames, runs) = self.latencies.finish(tables);
        Played { frames, runs, milestones: self.milestones.finish(tables), facts: self.facts }
    }

    pub(super) fn play(&mut self, graph: &Graph, analysis: &Analysis) {
        let (window, rate) = (&graph.window, self.changes.rate);
        if self.clock.is_none_or(|it| it.0 != window.timeline) {
            (self.clock, self.pools) =
                (Some((window.timeline, window.frame(0).begin, 0)), Pools::default());
            self.reached = window.frame(0).begin;
        }
        let Some((_, origin, drift_ns)) = self.clock else { return };
        let clock =
            move |time: Time| origin + ((time - origin) as f64 / rate).round() as i64 + drift_ns;
        let mut engine = Engine::new(graph, clock);
        engine.scales_batches = true;
        self.scale(graph, &mut engine);
        self.pools.assign(graph, &mut engine, &self.changes.workers);
        engine.play_to_the_end();

        let from = self.reached;
        for (number, own) in window.frames.iter().map(|it| it.frame).enumerate() {
            let first = graph.activities_of(window.jobs_of(number).start).start;
            let begin = engine.end(first).unwrap_or(clock(own.begin));
            let (as_recorded, is_dropped) = (
                (begin + (own.end - own.begin), own.ending),
                matches!(own.ending, Ending::Dropped(_)),
            );
            let (end, ending) = match engine.end(graph.finish_of(number)) {
                _ if own.ending != Ending::Finished
                    && !(is_dropped && graph.may_be_served(number)) =>
                {
                    as_recorded
                }
                Some(end) => (end, Ending::Finished),
                None if is_dropped => (begin, own.ending),
                None if graph.queues.iter().any(|it| it.overflow.is_some()) => {
                    (begin, Ending::Dropped(None))
                }
                None => as_recorded,
            };
            self.facts.unexplained_drops += u64::from(is_dropped && !graph.may_be_served(number));
            if !graph.edges_of(first).is_empty()
                && !graph.arrivals[window.jobs_of(number).start].is_paced
            {
                self.facts.chained += 1;
                self.clock = Some((window.timeline, origin, drift_ns + (end - clock(own.end))));
            }
            self.reached = self.reached.max(end);
            let summary = FrameSummary { begin, end, ending, ..own };
            let milestones = replayed_milestones(graph, &engine, number, (begin, end));
            let frame = summary.to_frame(&milestones, &analysis.pass.order, analysis.tables);
            self.latencies.add(&frame, analysis.tables);
            self.milestones.add(&frame, analysis.tables);
        }
        self.facts.elapsed_ns += (self.reached - from) as f64;
        self.facts.has_batches |= !graph.batchings.is_empty();
        self.pools.note(graph, &engine, (self.reached - from) as f64, &mut self.facts.workers);
    }

    fn scale(&mut self, graph: &Graph, engine: &mut Engine) {
        let scales = &self.changes.scales;
        let factor = |watched: u32| {
            scales
                .iter()
                .zip(0..)
                .filter(|it| watched >> it.1 & 1 == 1)
                .map(|it| it.0.1)
                .product::<f64>()
        };
        let mut cuts = vec![0.0; graph.activities.len()];
        for (activity, cut) in cuts.iter_mut().enumerate() {
            let (job, own_ns) =
                (graph.job_of(activity), graph.recorded_ns(Slot::Work(activity)) as f64);
            let cut_ns = match job.form {
                Form::Earlier | Form::Others => own_ns,
                _ if scales.is_empty() => 0.0,
                _ => graph
                    .pieces(activity)
                    .inspect(|it| self.facts.scaled |= it.watched)
                    .map(|it| (it.end - it.start) as f64 * (1.0 - factor(it.watched)))
                    .sum(),
            };
            *cut = cut_ns;
            let slots = [Slot::Work(activity)]
                .into_iter()
                .chain(graph.folded.get(&graph.activities[activity].job).copied());
            slots.for_each(|slot| engine.edit(Edit { slot, ns: cut_ns.round() as i64 }));
            let cpu_share = job
                .usage
                .filter(|_| !job.is_copy)
                .map_or(0.0, |it| (it.cpu_ns as f64 / job.ns().max(1) as f64).min(1.0));
            self.facts.cpu_ns += (own_ns - cut_ns) * cpu_share;
        }
        // A turn that a frame never reached changes as much as the real ones of its name do.
        let mut totals = FxHashMap::<NameId, [f64; 2]>::default();
        let turns = || {
            graph
                .turns
                .iter()
                .filter(|_| !scales.is_empty())
                .map(|turn| (turn, &graph.window[turn.job]))
        };
        for (turn, job) in turns().filter(|it| it.1.is_recorded()) {
            let [ns, cut_ns] = totals.entry(job.name).or_default();
            *ns += (turn.end - turn.start) as f64;
            *cut_ns += cuts[turn.first..=turn.last].iter().sum::<f64>();
        }
        for (turn, job) in turns().filter(|it| it.1.form == Form::Expected) {
            let share = totals.get(&job.name).map_or(0.0, |[ns, cut_ns]| cut_ns / ns.max(1.0));
            engine
                .edit(Edit { slot: Slot::Work(turn.first), ns: (job.ns() as f64 * share) as i64 });
        }
    }
}

/// Each comes as long after the last of its frame's work to end before it as it did when recorded.
fn replayed_milestones(
    graph: &Graph,
    engine: &Engine,
    frame: FrameNo,
    (begin, end): (Time, Time),
) -> Vec<Reached> {
    let (recorded, own) = (graph.window.milestones_of(frame), graph.window.frame(frame));
    if recorded.is_empty() {
        return Vec::new();
    }
    let (last_ended, mut earliest) = (graph.last_ended(frame), begin);
    let replayed = |it: &Reached| {
        let activity = last_ended(it.time);
        let time = engine
            .end(activity)
            .filter(|_| own.ending == Ending::Finished)
            .map(|ended| ended + (it.time - graph.activities[activity].end));
        earliest = time.unwrap_or(begin + (it.time - own.begin)).min(end).max(earliest);
        Reached { time: earliest, ..*it }
    };
    recorded.iter().map(replayed).collect()
}
