//! The median of each part over those of a run's on-time frames that had its stage.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::order::Order;
use super::part::{Key, Kind};
use super::parts::Scratch;
use super::scene::{JobId, Scene};
use crate::analyse::{FrameNo, Limits};
use crate::model::{NameId, Usage};

/// Beside the one that held a frame up. Each may take a look through all of its jobs.
const BRANCHES: usize = 2000;

#[derive(Default)]
pub(crate) struct Typical {
    /// 0 where none was on time. The medians are then those of late frames, and none is of a wait.
    pub(crate) on_time: usize,
    /// The one whose latency is the median.
    pub(crate) frame: Option<FrameNo>,
    parts: FxHashMap<Key, u64>,
    /// Of spans with their time off the CPU left in, and of that time.
    walls: FxHashMap<Key, u64>,
    /// Of single jobs, by name.
    services: FxHashMap<NameId, u64>,
    usages: FxHashMap<NameId, Usage>,
    /// The stages that most frames go without.
    occasional: FxHashSet<NameId>,
}

/// Values by key, for medians.
struct Samples<K>(FxHashMap<K, Vec<u64>>);

impl<K: Hash + Eq> Samples<K> {
    fn new() -> Self {
        Self(FxHashMap::default())
    }

    fn add(&mut self, key: K, value: u64) {
        self.0.entry(key).or_default().push(value);
    }

    /// Each key's values are made up to its `count` with zeros, for the frames that lacked it.
    fn medians(self, count: impl Fn(&K) -> usize) -> FxHashMap<K, u64> {
        let median = |mut values: Vec<u64>, count: usize| {
            values.sort_unstable();
            let (all, zeros) = (count.max(values.len()), count.saturating_sub(values.len()));
            let at = |rank: usize| rank.checked_sub(zeros).map_or(0, |rank| values[rank]);
            at((all - 1) / 2) + (at(all / 2) - at((all - 1) / 2)).div_ceil(2)
        };
        let each = |(key, values)| {
            let count = count(&key);
            (key, median(values, count))
        };
        self.0.into_iter().map(each).collect()
    }
}

impl Typical {
    /// By run.
    pub(super) fn learn(
        scene: &Scene,
        order: &Order,
        limits: &Limits,
        sample: &[FrameNo],
    ) -> Vec<Self> {
        let mut all: Vec<_> = scene.tables.runs.iter().map(|_| Self::default()).collect();
        for frames in sample.chunk_by(|&a, &b| scene.frames[a].id.run == scene.frames[b].id.run) {
            let first = &scene.frames[frames[0]];
            let typical = &mut all[first.id.run.index()];
            typical.on_time = if limits.is_on_time(first) { frames.len() } else { 0 };
            let mut by_latency = frames.to_vec();
            let middle = by_latency
                .select_nth_unstable_by_key(frames.len() / 2, |&it| scene.frames[it].age_ns());
            typical.frame = Some(*middle.1);
            typical.learn_jobs(scene, frames);
            // Time off the CPU is placed by how long each span usually lasts, so that comes first.
            if !typical.usages.is_empty() {
                typical.walls = typical.medians(scene, order, frames, true);
            }
            typical.parts = typical.medians(scene, order, frames, false);
        }
        all
    }

    fn learn_jobs(&mut self, scene: &Scene, frames: &[FrameNo]) {
        let (mut services, mut counts) = (Samples::new(), Samples::new());
        for job in frames.iter().flat_map(|&frame| scene.jobs_of.of(frame)).map(|&job| &scene[job])
        {
            services.add(job.name, job.duration_ns());
            for usage in job.usage.iter() {
                let each =
                    [usage.blocks, usage.preemptions, usage.minor_faults, usage.major_faults];
                (0..).zip(each).for_each(|(at, count)| counts.add((job.name, at), count.into()));
            }
        }
        self.services = services.medians(|_| 0);
        let counts = counts.medians(|_| 0);
        for &(name, _) in counts.keys().filter(|key| key.1 == 0) {
            let [blocks, preemptions, minor_faults, major_faults] =
                [0, 1, 2, 3].map(|at| counts[&(name, at)] as u32);
            self.usages.insert(
                name,
                Usage { blocks, preemptions, minor_faults, major_faults, ..Usage::default() },
            );
        }
    }

    /// Takes in every branch of each frame, since a late frame may be held up by any. Only one of
    /// them can, so a part that several have counts as its longest.
    fn medians(
        &mut self,
        scene: &Scene,
        order: &Order,
        frames: &[FrameNo],
        of_walls: bool,
    ) -> FxHashMap<Key, u64> {
        let (mut samples, mut scratch) = (Samples::new(), Scratch::default());
        let [mut sums, mut longest] = [(); 2].map(|()| FxHashMap::<Key, u64>::default());
        let mut known = FxHashSet::<JobId>::default();
        // For each stage, how many frames had it, and the last of them.
        let mut visits = FxHashMap::<Option<NameId>, (usize, Option<FrameNo>)>::default();
        for &frame in frames {
            known.clear();
            let (mut jobs, mut branches) = (scene.jobs_of.of(frame).iter().rev(), 0..BRANCHES);
            scratch.walker(scene, order, frame).walk_frame(None);
            loop {
                let walked = scratch.steps.iter().filter(|step| step.kind == Kind::Run);
                known.extend(walked.filter_map(|step| step.job));
                for step in scratch.steps.iter().filter(|_| of_walls) {
                    *sums.entry(step.key()).or_default() += step.ns;
                }
                let parts = scratch.parts(scene, self).iter();
                for part in parts.filter(|part| !of_walls || part.kind == Kind::OffCpu) {
                    *sums.entry(part.key()).or_default() += part.ns;
                }
                for (key, ns) in sums.drain() {
                    longest.entry(key).and_modify(|most| *most = ns.max(*most)).or_insert(ns);
                }
                let next = jobs.find(|job| !known.contains(job)).zip(branches.next());
                let Some((&job, _)) = next else { break };
                scratch.walker(scene, order, frame).walk_job(job, |job| known.contains(&job));
            }
            for (key, ns) in longest.drain().filter(|it| self.on_time > 0 || it.0.kind.is_work()) {
                samples.add(key, ns);
                let (count, last) = visits.entry(key.stage).or_default();
                *count += usize::from(last.replace(frame) != Some(frame));
            }
        }
        visits.insert(None, (frames.len(), None));
        let rare = visits.iter().filter(|(_, (count, _))| 2 * count <= frames.len());
        self.occasional = rare.filter_map(|(stage, _)| *stage).collect();
        samples.medians(|key| visits[&key.stage].0)
    }

    pub(super) fn is_occasional(&self, stage: NameId) -> bool {
        self.occasional.contains(&stage)
    }

    #[inline]
    pub(super) fn ns(&self, key: Key) -> u64 {
        self.parts.get(&key).copied().unwrap_or(0)
    }

    pub(super) fn wall_ns(&self, key: Key) -> u64 {
        self.walls.get(&key).copied().unwrap_or(0)
    }

    pub(super) fn service_ns(&self, name: NameId) -> Option<u64> {
        self.services.get(&name).copied()
    }

    /// Only the counts are filled in.
    pub(crate) fn usage(&self, stage: NameId) -> Usage {
        self.usages.get(&stage).copied().unwrap_or_default()
    }
}
