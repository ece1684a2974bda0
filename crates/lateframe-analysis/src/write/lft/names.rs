//! Pools the statistics of the rarest names, since a program may make no end of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use lateframe_core::format::Subject;

use super::statistics::{self, Statistics};
use crate::read::StatisticKey;

const POOLED_NAME: &str = "(other names)";

fn is_named(key: &StatisticKey) -> bool {
    key.of != Subject::TRACK && !key.name.is_empty() && key.name != POOLED_NAME
}

/// The commonest names stay apart, as many as fit in `room` bytes, and so do those that are in `kept`.
pub(super) fn pool(all: Statistics, kept: &Statistics, room: u64) -> Statistics {
    // The greatest count of each, and the length of its statistics.
    let mut names = BTreeMap::<&str, (u64, u64)>::new();
    for (key, entry) in all.iter().filter(|(key, _)| is_named(key)) {
        let (count, len) = names.entry(&key.name).or_default();
        (*count, *len) = (entry.1.count.max(*count), *len + statistics::len(key, entry));
    }
    let (mut names, mut used): (Vec<_>, _) = (names.into_iter().collect(), 0);
    names.sort_by_key(|&(_, (count, _))| Reverse(count));
    let surplus = names.into_iter().skip_while(|(_, (_, len))| {
        used += len;
        used <= room
    });
    let surplus: BTreeSet<String> = surplus.map(|(name, _)| name.into()).collect();

    let mut pooled = Statistics::new();
    for (key, (detail, statistic)) in all {
        // What is kept has been taken from its own statistic, whose sums may now be below zero.
        let stays = !is_named(&key) || !surplus.contains(&key.name) || kept.contains_key(&key);
        if stays && key.name != POOLED_NAME {
            pooled.insert(key, (detail, statistic));
        } else {
            let (of, name) = (key.of, POOLED_NAME.into());
            statistics::add(
                of,
                &mut pooled.entry(StatisticKey { name, ..key }).or_default().1,
                &statistic,
            );
        }
    }
    pooled
}
