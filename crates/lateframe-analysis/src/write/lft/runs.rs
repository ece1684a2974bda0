//! Pools the statistics of runs that are long over, since a service may start no end of them.

use std::collections::{BTreeMap, BTreeSet};

use lateframe_core::format::{Block, RunKey, Subject};

use super::statistics::{self, Statistics};
use crate::read::{Raw, StatisticKey};

const POOLED_NAME: &str = "(earlier runs)";

pub(super) struct Retired {
    /// The deadline of each run that is pooled. Those with one deadline share a pool.
    runs: BTreeMap<u64, u64>,
    /// The deadline of each pool, now or from earlier.
    pools: BTreeSet<u64>,
}

/// No recorder makes such a key.
fn pool_key(deadline_ns: u64) -> u64 {
    deadline_ns | 1 << 63
}

pub(super) fn is_pool(run: RunKey) -> bool {
    run.0 >> 63 == 1
}

/// Whether a statistic's number is a run's key.
fn is_of_run(key: &StatisticKey) -> bool {
    key.of != Subject::TRACK && key.number > 0
}

impl Retired {
    /// The runs that were active last stay apart, as many as fit in `share` bytes and in what the
    /// other statistics leave of as many again.
    pub(super) fn new(raw: Raw, whole: &Statistics, share: u64) -> Self {
        let others = whole.iter().filter(|(key, _)| !is_of_run(key));
        let others_len: u64 = others.map(|(key, entry)| statistics::len(key, entry)).sum();
        let room = share + if whole.is_empty() { 0 } else { share.saturating_sub(others_len) };
        // The time of each one's last finish, and the length of its statistics.
        let mut known = BTreeMap::<u64, (u64, u64)>::new();
        for (key, entry) in whole.iter().filter(|(key, _)| is_of_run(key)) {
            let (active_ns, len) = known.entry(key.number).or_default();
            *active_ns = if key.of == Subject::FINISHES { entry.1.max } else { *active_ns };
            *len += statistics::len(key, entry);
        }
        let (mut runs, mut pools) = (Vec::new(), BTreeSet::new());
        for block in raw.runs() {
            match block {
                Block::Run { key, deadline_ns, .. } if key.0 == pool_key(deadline_ns) => {
                    _ = pools.insert(deadline_ns)
                }
                Block::Run { key, started_ns, deadline_ns, joins: false, .. } => {
                    let (active_ns, len) = known.get(&key.0).copied().unwrap_or_default();
                    runs.push((
                        active_ns.max(started_ns),
                        key.0,
                        deadline_ns,
                        len + block.encoded_len() as u64,
                    ));
                }
                _ => {}
            }
        }
        runs.sort_unstable_by(|a, b| b.cmp(a));
        let mut used = 0;
        let surplus = runs.into_iter().skip_while(|&(.., len)| {
            used += len;
            used <= room
        });
        let runs: BTreeMap<_, _> =
            surplus.map(|(_, key, deadline_ns, _)| (key, deadline_ns)).collect();
        pools.extend(runs.values());
        Self { runs, pools }
    }

    pub(super) fn has(&self, run: RunKey) -> bool {
        self.runs.contains_key(&run.0)
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = Block<'static>> {
        let pool = |deadline_ns| Block::Run {
            key: RunKey(pool_key(deadline_ns)),
            started_ns: 0,
            deadline_ns,
            joins: false,
            name: POOLED_NAME,
            milestones: "",
            pid: 0,
        };
        self.pools.iter().copied().map(pool)
    }

    pub(super) fn pool(&self, all: Statistics) -> Statistics {
        let mut pooled = Statistics::new();
        for (key, (detail, statistic)) in all {
            let number = self.runs.get(&key.number).map_or(key.number, |&ns| pool_key(ns));
            if !is_of_run(&key) {
                pooled.insert(key, (detail, statistic));
            } else if statistic.count > 0 || statistics::is_of_times(key.of) {
                let (of, key) = (key.of, StatisticKey { number, ..key });
                let (_, sum) = pooled.entry(key).or_insert_with(|| (detail, Default::default()));
                statistics::add(of, sum, &statistic);
            }
        }
        pooled
    }
}
