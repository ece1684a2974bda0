//! Counts the late frames that each of a few changes would have put on time.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::candidate::{Candidate, Cause, Load};
use super::carry::{Change, Trials};
use crate::graph::{Graph, Slot};
use crate::model::{Class, Kind, NameId, Scope};
use crate::replay::Edit;
use crate::window::FrameNo;

/// The commonest causes of a window that are tried as a whole.
const TRIED: usize = 6;
/// An overloaded stage is given workers until each would be busy for this share of the time.
const EASY_LOAD: f64 = 0.95;
/// It gets as many as this percentage of its late frames need.
const NEARLY_ALL: usize = 90;

#[derive(Clone, Copy)]
pub(crate) struct Remedy {
    pub(crate) class: Class,
    /// For overload, how many workers the stage has and would have. Any other cause is taken away.
    pub(crate) workers: Option<[usize; 2]>,
    pub(crate) cured: u64,
}

#[derive(Default)]
pub(super) struct Remedies(pub(super) IndexMap<Class, Remedy, FxBuildHasher>);

fn workers_for(load: Load) -> usize {
    let needed = (load.share * load.workers as f64 / EASY_LOAD).ceil() as usize;
    (load.workers + 1).max(if load.is_too_much() { needed } else { 0 })
}

impl Remedies {
    /// `causes` are those of the window's late frames. `count_cured` says how many of those are on
    /// time with some gains, given whether they come from more workers.
    pub(super) fn add(
        &mut self,
        graph: &Graph,
        trials: &mut Trials,
        causes: &[Cause],
        candidates: &[&[Candidate]],
        count_cured: impl Fn(Vec<(FrameNo, i64)>, bool) -> u64,
    ) {
        let causes: Vec<_> = causes.iter().sorted_by_key(|it| it.class.group()).collect();
        let classes = causes.chunk_by(|a, b| a.class.group() == b.class.group());
        for same in classes.sorted_by_key(|it| std::cmp::Reverse(it.len())).take(TRIED) {
            let class = same[0].class;
            let loads =
                same.iter().filter_map(|it| it.load).filter(|_| class.kind == Kind::Overload);
            let wanted: Vec<_> =
                loads.map(|load| [workers_for(load), load.workers]).sorted().collect();
            let workers = wanted.get(wanted.len() * NEARLY_ALL / 100).map(|&[has, had]| [had, has]);
            // The frames that fewer workers cured in earlier windows stay counted.
            let remedy = self.0.entry(class.group()).or_insert(Remedy { class, workers, cured: 0 });
            remedy.workers = remedy.workers.into_iter().chain(workers).max_by_key(|it| it[1]);
            let turns = |stage: Option<NameId>| {
                let of_stage = move |job| Some(graph.window[job].stage) == stage;
                let all = graph.turns.iter().enumerate();
                all.filter(move |(_, it)| (it.job..=graph.activities[it.last].job).any(of_stage))
            };
            let gains = match remedy.workers.zip(class.stage) {
                Some(([had, has], stage)) => {
                    let queues =
                        turns(class.stage).map(|(_, it)| (it.queue, has - had)).sorted().dedup();
                    trials.run(Change::Workers(stage), Vec::new(), &queues.collect::<Vec<_>>())
                }
                None if class.scope == Scope::Between => {
                    let edits = turns(class.stage)
                        .map(|(id, _)| Edit { slot: Slot::Tail(id), ns: i64::MAX });
                    trials.run(Change::Class(class.group()), edits.collect(), &[])
                }
                None => {
                    let own = candidates
                        .iter()
                        .copied()
                        .flatten()
                        .filter(|it| it.cause.class.group() == class.group());
                    trials.run(
                        Change::Class(class.group()),
                        own.flat_map(|it| it.edits.iter().copied()).collect(),
                        &[],
                    )
                }
            };
            remedy.cured += count_cured(gains, remedy.workers.is_some());
        }
    }
}
