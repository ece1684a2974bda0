//! The time whose reason is sought, and what the samples show of it.

use lateframe_core::format::{Activity, Obstacle};

use super::stacks::{Profile, unusual_stack};
use super::why::{Detail, Hint, Why};
use crate::baseline::Baseline;
use crate::graph::Graph;
use crate::model::{Kind, NameId, Reason, Sample, State, Time, TrackId, Usage};
use crate::window::{FrameNo, JobId};

/// Samples must show this part of the excess, since they may begin only once a stage is overdue.
const LEAST_PART: u64 = 4;
/// A task that let others run is explained by its thread only if the loop was idle for under this part,
/// or was blocked for half of the excess at a stretch, whose samples have no longer break than this.
const IDLE_PART: u64 = 5;
const BREAK_NS: u64 = 10_000_000;
/// It takes this many samples to name running code that on-time frames are mostly in too.
const LEAST_FOR_USUAL: usize = 6;
const WAITS: [Activity; 7] = [
    Activity::BLOCKED,
    Activity::LOCK,
    Activity::GIL,
    Activity::IO,
    Activity::SLEEP,
    Activity::DEVICE,
    Activity::PAGE_FAULT,
];

/// Where a delay lay, and what to compare it with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Period {
    /// A thread's or a device's, and never a task's.
    pub(crate) track: TrackId,
    pub(crate) from: Time,
    pub(crate) to: Time,
    /// The stage that it is, and how long that takes when it is on time.
    pub(crate) stage: Option<NameId>,
    pub(crate) typical_ns: u64,
}

pub(crate) struct Delay {
    pub(crate) frame: FrameNo,
    pub(crate) job: JobId,
    pub(crate) period: Period,
    pub(crate) excess_ns: u64,
    /// As in its cause.
    pub(crate) kind: Kind,
    pub(crate) name: Option<NameId>,
    pub(crate) state: Option<State>,
    pub(crate) usage: Option<[Usage; 2]>,
}

pub(super) struct Observed<'a> {
    pub(super) graph: &'a Graph<'a>,
    pub(super) baseline: &'a Baseline,
    pub(super) delay: &'a Delay,
    pub(super) samples: Vec<Sample>,
    is_awaiting: bool,
}

fn total<'a>(samples: impl Iterator<Item = &'a Sample>, of: fn(&Sample) -> u64) -> u64 {
    samples.map(of).fold(0, u64::saturating_add)
}

impl<'a> Observed<'a> {
    pub(super) fn new(graph: &'a Graph<'a>, baseline: &'a Baseline, delay: &'a Delay) -> Self {
        let (tables, Period { track, from, to, .. }) = (graph.window.tables, delay.period);
        let mut samples: Vec<_> = tables.evidence.between(track, from, to).collect();
        let is_task = graph.window.is_on_task(delay.job) && delay.usage.is_none();
        let is_idle =
            |it: &&Sample| it.call.is_some_and(|call| is_task && tables[call].contains("epoll"));
        if total(samples.iter().filter(is_idle), |it| it.ns)
            <= total(samples.iter(), |it| it.ns) / IDLE_PART
        {
            return Self { graph, baseline, delay, samples, is_awaiting: false };
        }
        let stretches = samples.chunk_by(|a, b| {
            !is_idle(&a) && !is_idle(&b) && b.time - a.time <= (b.ns + BREAK_NS) as i64
        });
        let longest =
            stretches.filter(|it| !is_idle(&&it[0])).max_by_key(|it| total(it.iter(), |it| it.ns));
        let blocked = longest.filter(|it| total(it.iter(), |it| it.ns) > delay.excess_ns / 2);
        let is_awaiting = blocked.is_none();
        samples = blocked.unwrap_or_default().to_vec();
        Self { graph, baseline, delay, samples, is_awaiting }
    }

    pub(super) fn is_much(&self, ns: u64) -> bool {
        ns > self.delay.excess_ns / LEAST_PART
    }

    pub(super) fn of(&self, activity: Activity) -> impl Iterator<Item = &Sample> + Clone {
        self.samples.iter().filter(move |it| it.activity == activity)
    }

    pub(super) fn ns(&self, activity: Activity) -> u64 {
        total(self.of(activity), |it| it.ns)
    }

    fn ordinary(&self) -> impl Iterator<Item = &Sample> + Clone {
        self.graph.window.tables.evidence.ordinary(self.delay.period.stage)
    }

    /// How long an on-time frame spends so. With few samples of those it errs high.
    fn typical_ns(&self, activity: Activity) -> u64 {
        let (all_ns, count) =
            (total(self.ordinary(), |it| it.ns) as f64, self.ordinary().count() as f64);
        let share = total(self.ordinary().filter(|it| it.activity == activity), |it| it.ns) as f64
            / all_ns.max(1.0);
        (self.delay.period.typical_ns as f64 * (share * count + 1.0) / (count + 1.0)) as u64
    }

    /// The kind of wait that is furthest beyond its typical time, and by how much.
    pub(super) fn longest_wait(&self) -> (Activity, u64) {
        let seen = WAITS.into_iter().map(|it| (it, self.ns(it))).filter(|it| it.1 > 0);
        let excesses =
            seen.map(|(activity, ns)| (activity, ns.saturating_sub(self.typical_ns(activity))));
        excesses.max_by_key(|it| it.1).unwrap_or((Activity::BLOCKED, 0))
    }

    fn cpu_ns(&self) -> u64 {
        total(self.samples.iter(), |it| it.cpu_ns).min(self.ns(Activity::RUNNABLE))
    }

    pub(super) fn cpu_excess_ns(&self) -> u64 {
        Some(self.cpu_ns())
            .filter(|&ns| ns > 0)
            .map_or(0, |ns| ns.saturating_sub(self.typical_ns(Activity::RUNNABLE)))
    }

    /// How much longer than in on-time frames the threads that share its work waited for a core.
    pub(super) fn helper_excess_ns(&self) -> u64 {
        let share = total(self.ordinary(), |it| it.helper_ns) as f64
            / total(self.ordinary(), |it| it.ns).max(1) as f64;
        total(self.samples.iter(), |it| it.helper_ns)
            .saturating_sub((share * self.delay.period.typical_ns as f64) as u64)
    }

    /// The time for which it wanted a core and had none.
    pub(super) fn runnable_ns(&self) -> u64 {
        let job = &self.graph.window[self.delay.job];
        match self.delay.usage {
            Some([usage, _]) if usage.blocks | usage.switches == 0 && usage.preemptions > 0 => {
                job.off_cpu_ns(job.ns() as u64)
            }
            Some([usage, _]) => self.ns(Activity::RUNNABLE).saturating_sub(usage.cpu_ns),
            None => self.ns(Activity::RUNNABLE) - self.cpu_ns(),
        }
    }

    /// With the stack in which it did `activity` for longer than on-time frames do, if `least` samples show one.
    pub(super) fn with_stack(&self, why: Why, activity: Activity, least: usize) -> Why {
        let (tables, late) =
            (self.graph.window.tables, self.of(activity).filter(|it| it.stack.is_some()));
        let is_enough = late.clone().count() >= least;
        let found = is_enough.then(|| {
            let usual = Profile::of(
                &tables.evidence,
                self.ordinary().filter(|it| it.activity == activity),
                Some,
            );
            let times = [
                self.ns(activity),
                self.typical_ns(activity),
                why.ns.min(self.delay.excess_ns) / LEAST_PART,
            ];
            let stack = unusual_stack(
                &tables.evidence,
                late.clone().filter_map(|it| Some((it.stack?, it.ns))),
                &usual,
                times,
            )?;
            let function = usual.function_in(tables, stack, activity == Activity::RUNNABLE);
            let is_usual_function = function.is_some_and(|it| usual.is_mostly_in(it));
            // So few samples may all be of the stage's ordinary end.
            (least == 1 || !is_usual_function || late.clone().count() >= LEAST_FOR_USUAL)
                .then_some(())?;
            let hint = Some(self.hint())
                .filter(|it| function.is_none() && matches!(it, Hint::Obstacle(_)));
            Some(Why { stack: Some(stack), function, is_usual_function, hint, ..why })
        });
        let is_spread = late.count() >= LEAST_FOR_USUAL
            && self.ns(activity) > self.typical_ns(activity) + why.ns / 2;
        found.flatten().unwrap_or(Why {
            hint: Some(if is_spread { Hint::Spread } else { self.hint() }),
            ..why
        })
    }

    /// The commonest value of `of` among those samples of `activity` that have one, if it is most of them.
    pub(super) fn commonest<T: Copy + Ord>(
        &self,
        activity: Activity,
        of: impl Fn(&Sample) -> Option<T>,
    ) -> Option<T> {
        let mut all: Vec<_> =
            self.of(activity).filter_map(|it| Some((of(it)?, it.ns as f64))).collect();
        all.sort_by_key(|it| it.0);
        let sum = |same: &[(T, f64)]| same.iter().map(|it| it.1).sum::<f64>();
        all.chunk_by(|a, b| a.0 == b.0)
            .find(|same| 2.0 * sum(same) > sum(&all))
            .map(|same| same[0].0)
    }

    pub(super) fn hint(&self) -> Hint {
        let tables = self.graph.window.tables;
        let mut obstacles = self.samples.iter().map(|it| it.obstacle);
        match obstacles.find(|&it| it != Obstacle::NONE) {
            Some(obstacle) => Hint::Obstacle(obstacle),
            None if self.is_awaiting => Hint::Awaited,
            None if tables[tables[self.delay.period.track].source].core_busy_ns.is_some() => {
                Hint::OnBoard
            }
            None if tables.evidence.samples.is_empty() => Hint::NotWatched,
            None => Hint::TooFewSamples,
        }
    }

    pub(super) fn unknown(&self) -> Why {
        Why {
            hint: Some(self.hint()),
            detail: Detail::None,
            ..Why::new(Reason::Unknown, self.delay.excess_ns)
        }
    }
}
