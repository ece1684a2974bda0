//! Says which run a key in the file stands for.

use std::collections::BTreeMap;

use lateframe_core::format::{FrameRef, MilestoneDeadlines, RunKey};
use rustc_hash::FxHashMap;

use super::clock::reference_time;
use crate::model::{FrameId, RunId, SourceId, Tables, Time, UNKNOWN_RUN, Warmup};

pub(super) struct RunEntry {
    pub(super) started_ns: u64,
    pub(super) deadline_ns: u64,
    pub(super) joins: bool,
    pub(super) name: String,
    pub(super) milestones: String,
    pub(super) pid: u32,
}

enum Target {
    Run(RunId),
    /// Whichever was the newest, of the instances with this place in `Runs::instances`.
    Newest(usize),
}

pub(super) struct Runs {
    targets: FxHashMap<RunKey, Target>,
    /// For each name, when each instance started, in order.
    instances: Vec<Vec<(Time, RunId)>>,
    keys: FxHashMap<RunId, RunKey>,
    pub(super) unknown: RunId,
}

fn expect_milestones(text: &str, run: RunId, tables: &mut Tables) {
    for MilestoneDeadlines { name, first_ns, gap_ns } in MilestoneDeadlines::parse_all(text) {
        let name = tables.name(name);
        tables.runs[run.index()].expect_milestone(name).deadlines_ns =
            [first_ns, gap_ns, 0].map(|ns| Some(ns).filter(|&ns| ns > 0));
    }
}

impl Runs {
    pub(super) fn new<'a>(
        timeline: SourceId,
        entries: impl Iterator<Item = (SourceId, RunKey, &'a RunEntry)>,
        tables: &mut Tables,
    ) -> Self {
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|&(source, key, run)| (run.joins, run.started_ns, key, source));
        entries.dedup_by_key(|&mut (_, key, _)| key);
        let (mut targets, mut instances) = (FxHashMap::default(), Vec::<Vec<(Time, RunId)>>::new());
        let (mut places, mut keys) = (BTreeMap::new(), FxHashMap::default());
        for (source, key, run) in entries {
            let place = *places.entry(&run.name).or_insert_with(|| {
                instances.push(Vec::new());
                instances.len() - 1
            });
            let (same_name, deadline_ns) = (&mut instances[place], Some(run.deadline_ns));
            let deadline_ns = deadline_ns.filter(|&ns| ns > 0);
            if run.joins && !same_name.is_empty() {
                for &(_, id) in same_name.iter().filter(|_| deadline_ns.is_some()) {
                    let joined = &mut tables.runs[id.index()];
                    joined.deadline_ns = joined.deadline_ns.or(deadline_ns);
                }
                for &(_, id) in same_name.iter().filter(|_| !run.milestones.is_empty()) {
                    expect_milestones(&run.milestones, id, tables);
                }
                targets.insert(key, Target::Newest(place));
            } else {
                let id = tables.add_run(source, &run.name, deadline_ns);
                tables.runs[id.index()].pid = Some(run.pid).filter(|&pid| pid > 0);
                expect_milestones(&run.milestones, id, tables);
                same_name.push((reference_time(run.started_ns), id));
                targets.insert(key, Target::Run(id));
                keys.insert(id, key);
            }
        }
        Self { targets, instances, keys, unknown: tables.add_run(timeline, UNKNOWN_RUN, None) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    /// A run's first mark counts.
    pub(super) fn end_warmup(&self, key: RunKey, time: Time, tables: &mut Tables) {
        let warmup = &mut tables.runs[self.run(key, time).index()].warmup;
        if !matches!(*warmup, Warmup::Until(earlier) if earlier < time) {
            *warmup = Warmup::Until(time);
        }
    }

    pub(super) fn frame(&self, frame: FrameRef, time: Time) -> Option<FrameId> {
        (frame.run != FrameRef::NONE.run)
            .then(|| FrameId { run: self.run(frame.run, time), id: frame.id })
    }

    /// Whether the key stands for the same run at all times.
    pub(super) fn is_fixed(&self, key: RunKey) -> bool {
        !matches!(self.targets.get(&key), Some(&Target::Newest(place)) if self.instances[place].len() > 1)
    }

    /// That which started the run, or 0 for the run that stands in for undefined ones.
    pub(super) fn key(&self, run: RunId) -> RunKey {
        self.keys.get(&run).copied().unwrap_or_default()
    }

    pub(super) fn run(&self, key: RunKey, time: Time) -> RunId {
        match self.targets.get(&key) {
            Some(&Target::Run(id)) => id,
            Some(&Target::Newest(place)) => {
                let instances = &self.instances[place];
                instances[instances.partition_point(|&(start, _)| start <= time).saturating_sub(1)]
                    .1
            }
            None => self.unknown,
        }
    }
}
