//! Pools the statistics of runs that are long over, since a service may start no end of them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use lateframe_core::format::{Block, RunKey, Subject};

use super::statistics::{self, Statistics};
use crate::read::{Raw, StatisticKey};

/// This many of those that were active last stay apart.
const APART: usize = 32;
const POOLED_NAME: &str = "(earlier runs)";

/// The deadline of each run that is pooled. Those with one deadline share a pool.
pub(super) struct Retired(BTreeMap<u64, u64>);

/// No recorder makes such a key.
fn pool_key(deadline_ns: u64) -> u64 {
    deadline_ns | 1 << 63
}

impl Retired {
    pub(super) fn new(raw: Raw, whole: &Statistics) -> io::Result<Self> {
        let mut runs = BTreeSet::new();
        raw.blocks(|block, _| {
            if let Block::Run { key, started_ns, deadline_ns, joins: false, .. } = block
                && key.0 != pool_key(deadline_ns)
            {
                let finishes = StatisticKey {
                    of: Subject::FINISHES,
                    number: key.0,
                    name: String::new(),
                    domain: String::new(),
                };
                let active_ns = whole.get(&finishes).map_or(started_ns, |(_, it)| it.max);
                runs.insert((active_ns, key.0, deadline_ns));
            }
        })?;
        Ok(Self(
            runs.into_iter()
                .rev()
                .skip(APART)
                .map(|(_, key, deadline_ns)| (key, deadline_ns))
                .collect(),
        ))
    }

    pub(super) fn has(&self, run: RunKey) -> bool {
        self.0.contains_key(&run.0)
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = Block<'static>> {
        let deadlines: BTreeSet<_> = self.0.values().copied().collect();
        let pool = |deadline_ns| Block::Run {
            key: RunKey(pool_key(deadline_ns)),
            started_ns: 0,
            deadline_ns,
            joins: false,
            name: POOLED_NAME,
        };
        deadlines.into_iter().map(pool)
    }

    pub(super) fn pool(&self, all: Statistics) -> Statistics {
        let mut pooled = Statistics::new();
        for (key, (detail, statistic)) in all {
            let is_of_frames = key.of >= Subject::FINISHED;
            let number = self
                .0
                .get(&key.number)
                .filter(|_| is_of_frames)
                .map_or(key.number, |&ns| pool_key(ns));
            if !is_of_frames {
                pooled.insert(key, (detail, statistic));
            } else if statistic.count > 0 || key.of == Subject::FINISHES {
                statistics::add(
                    &mut pooled.entry(StatisticKey { number, ..key }).or_default().1,
                    &statistic,
                );
            }
        }
        pooled
    }
}
