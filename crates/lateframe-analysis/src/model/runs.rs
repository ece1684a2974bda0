//! Runs, the services that they are workers of, and the deadlines of their milestones.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{NameId, RunId, SourceId, Tables, Time};

/// Every trace of ours has this run, for the frames of any that it does not define.
pub(crate) const UNKNOWN_RUN: &str = "(unknown run)";

#[derive(Clone)]
pub(crate) struct Run {
    /// The one in which it started.
    pub(crate) source: SourceId,
    pub(crate) name: String,
    /// Counts the runs of this name from 1: by timeline, and then as they started.
    pub(crate) instance: u32,
    pub(crate) deadline_ns: Option<u64>,
    pub(crate) warmup: Warmup,
    /// The process that made it, where the trace says.
    pub(crate) pid: Option<u32>,
    /// The first of the runs that other processes made like this one, which may be itself.
    pub(crate) service: RunId,
    /// Those that its frames are expected to reach.
    pub(crate) milestones: Vec<Milestone>,
    /// For a run that stands for one kind of leg: whose legs they are, and which kind.
    pub(crate) legs_of: Option<(RunId, LegKind)>,
    /// Its service has other workers.
    pub(crate) has_peers: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Warmup {
    /// The frames whose begin was recorded before this.
    Until(Time),
    /// This many of the first frames.
    Frames(u64),
}

/// A leg is a frame's time from one milestone to the next of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LegKind {
    /// From the frame's begin.
    First,
    Gap,
    /// From the last milestone to the frame's finish. It has no figure and no deadline.
    Rest,
}

impl LegKind {
    pub(crate) const TIMED: [Self; 2] = [Self::First, Self::Gap];

    pub(crate) fn word(self) -> &'static str {
        ["first", "gap", "rest"][self as usize]
    }
}

#[derive(Clone)]
pub(crate) struct Milestone {
    pub(crate) name: NameId,
    /// By kind of leg.
    pub(crate) deadlines_ns: [Option<u64>; 3],
    /// Each kind of leg is compared with its like, so it has a run of its own. `None` with no deadline.
    pub(crate) leg_runs: Option<[RunId; 3]>,
}

impl Run {
    pub(crate) fn milestone(&self, name: NameId) -> Option<&Milestone> {
        self.milestones.iter().find(|it| it.name == name)
    }

    /// Adds it if the run does not have it yet.
    pub(crate) fn expect_milestone(&mut self, name: NameId) -> &mut Milestone {
        let at = self.milestones.iter().position(|it| it.name == name).unwrap_or_else(|| {
            self.milestones.push(Milestone { name, deadlines_ns: [None; 3], leg_runs: None });
            self.milestones.len() - 1
        });
        &mut self.milestones[at]
    }

    pub(crate) fn has_milestone_deadline(&self) -> bool {
        self.milestones.iter().any(|it| it.leg_runs.is_some())
    }
}

impl Tables {
    pub(crate) fn add_run(
        &mut self,
        source: SourceId,
        name: &str,
        deadline_ns: Option<u64>,
    ) -> RunId {
        let id = RunId(self.runs.len() as u32);
        self.runs.push(Run {
            source,
            name: name.into(),
            instance: 1,
            deadline_ns,
            warmup: Warmup::Frames(0),
            pid: None,
            service: id,
            milestones: Vec::new(),
            legs_of: None,
            has_peers: false,
        });
        id
    }

    /// The run itself, unless it stands for another's legs.
    pub(crate) fn whole_run(&self, run: RunId) -> RunId {
        self[run].legs_of.map_or(run, |it| it.0)
    }

    /// A reader adds the runs of one timeline in the order in which they started.
    pub(crate) fn number_instances(&mut self) {
        let mut runs: Vec<_> = self.runs.iter_mut().collect();
        runs.sort_by_key(|run| self.sources[run.source.index()].timeline);
        let mut counts = FxHashMap::default();
        for Run { name, instance, .. } in runs {
            *instance = *counts.entry(&*name).and_modify(|count| *count += 1).or_insert(1);
        }
    }

    /// Processes that each make the same run are the workers of one service. A process that makes it
    /// again has restarted it, so its second run goes with the others' second.
    pub(crate) fn find_services(&mut self) {
        let (mut made, mut firsts) = (FxHashMap::<_, u32>::default(), FxHashMap::default());
        for Run { source, name, deadline_ns, milestones, pid, service, .. } in &mut self.runs {
            let Some(pid) = *pid else { continue };
            let of_milestones: Vec<_> =
                milestones.iter().map(|it| (it.name, it.deadlines_ns)).collect();
            let kind = (*source, &*name, *deadline_ns, of_milestones);
            let earlier =
                *made.entry((kind.clone(), pid)).and_modify(|count| *count += 1).or_default();
            *service = *firsts.entry((kind, earlier)).or_insert(*service);
        }
        for at in 0..self.runs.len() {
            let first = self.runs[at].service.index();
            if first != at {
                (self.runs[at].has_peers, self.runs[first].has_peers) = (true, true);
            }
        }
    }

    /// Comes once every deadline is set.
    pub(crate) fn add_leg_runs(&mut self) {
        for whole in 0..self.runs.len() {
            for at in 0..self.runs[whole].milestones.len() {
                let deadlines_ns = self.runs[whole].milestones[at].deadlines_ns;
                let add = |kind: LegKind| {
                    let id = RunId(self.runs.len() as u32);
                    self.runs.push(Run {
                        deadline_ns: deadlines_ns[kind as usize],
                        service: id,
                        milestones: Vec::new(),
                        legs_of: Some((RunId(whole as u32), kind)),
                        ..self.runs[whole].clone()
                    });
                    id
                };
                let kinds = [LegKind::First, LegKind::Gap, LegKind::Rest];
                let leg_runs = (deadlines_ns != [None; 3]).then(|| kinds.map(add));
                self.runs[whole].milestones[at].leg_runs = leg_runs;
            }
        }
    }
}
