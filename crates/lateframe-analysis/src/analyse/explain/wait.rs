//! Cuts a wait for a track into what held that track, in time that does not grow with the backlog.

use rustc_hash::FxHashMap;

use super::part::{Ahead, Behind, Kind, Part};
use super::scene::{Holder, Lane, Stint};
use crate::model::{NameId, Time};

/// A wait over more stints than this is summed up, behind the last frame ahead.
const LISTED: usize = 6;
/// In such a wait, other work is told apart by this many names, and the rest counts as the last.
const NAMES: usize = 8;

/// Readies `lane` for [`cut`].
pub(super) fn index(lane: &mut Lane) {
    let (mut framed_ns, mut totals) = (0, FxHashMap::<NameId, u64>::default());
    lane.framed_before = vec![0];
    for stint in &lane.stints {
        match stint.holder {
            Holder::Other(name) => {
                *totals.entry(name).or_default() += stint.end.ns_since(stint.start)
            }
            _ => framed_ns += stint.end.ns_since(stint.start),
        }
        lane.framed_before.push(framed_ns);
    }
    let mut names: Vec<_> = totals.into_iter().collect();
    names.sort_by_key(|&(name, ns)| (std::cmp::Reverse(ns), name));
    lane.other_work = names.iter().take(NAMES).map(|&(name, _)| (name, Vec::new())).collect();
    for stint in &lane.stints {
        let Holder::Other(name) = stint.holder else { continue };
        let last = lane.other_work.len() - 1;
        let at = lane.other_work.iter().position(|it| it.0 == name).unwrap_or(last);
        let sums = &mut lane.other_work[at].1;
        sums.push((stint.end, sums.last().map_or(0, |it| it.1) + stint.end.ns_since(stint.start)));
    }
}

/// Gives `emit` parts that fill `from..to`, the latest first. Each is `wait` with its own kind.
pub(super) fn cut(lane: &Lane, from: Time, to: Time, wait: Part, mut emit: impl FnMut(Part)) {
    let end = lane.stints.partition_point(|stint| stint.start < to);
    let near =
        lane.stints[..end].iter().rev().take(LISTED + 1).take_while(|it| it.end > from).count();
    let mut cursor = to;
    let mut list = |stint: &Stint, emit: &mut dyn FnMut(Part)| {
        let (start, end) = (stint.start.max(from), stint.end.min(to));
        emit(Part { ns: cursor.ns_since(end), ..wait });
        emit(held(stint.holder, end.ns_since(start), wait));
        cursor = start;
    };
    if near <= LISTED {
        // A stall belongs to the job that it delayed, which may be another frame's.
        let mut wait = wait;
        for stint in lane.stints[end - near..end].iter().rev() {
            let delayed = wait.job;
            list(stint, &mut |part| {
                emit(if part.kind == Kind::Gap { Part { job: delayed, ..part } } else { part });
            });
            if let Holder::Job(job) = stint.holder {
                wait.job = Some(job);
            }
        }
        return emit(Part { ns: cursor.ns_since(from), ..wait });
    }

    let first = lane.stints[..end].partition_point(|stint| stint.end <= from);
    let (head, tail) = (lane.stints[first], lane.stints[end - 1]);
    let outside = |stint: Stint| from.ns_since(stint.start) + stint.end.ns_since(to);
    let outside_of = |is_it: &dyn Fn(Holder) -> bool| -> u64 {
        [head, tail].into_iter().filter(|stint| is_it(stint.holder)).map(outside).sum()
    };
    let framed_ns = lane.framed_before[end]
        - lane.framed_before[first]
        - outside_of(&|holder| !matches!(holder, Holder::Other(_)));
    let mut gap_ns = to.ns_since(from) - framed_ns;
    for (at, (name, sums)) in lane.other_work.iter().enumerate() {
        let until = |time: Time| {
            sums[..sums.partition_point(|it| it.0 <= time)].last().map_or(0, |it| it.1)
        };
        let is_counted_here = |holder| {
            let Holder::Other(own) = holder else { return false };
            let place = lane.other_work.iter().position(|it| it.0 == own);
            place.unwrap_or(lane.other_work.len() - 1) == at
        };
        let ns = until(tail.end) - until(head.start) - outside_of(&is_counted_here);
        gap_ns -= ns;
        emit(held(Holder::Other(*name), ns, wait));
    }
    // The last stint by whose end any frame's time was added.
    let total = lane.framed_before[end];
    let last = lane.framed_before[..end].partition_point(|&ns| ns < total).saturating_sub(1);
    if framed_ns > 0 {
        let part = held(lane.stints[last].holder, framed_ns, wait);
        let others: usize = lane
            .other_work
            .iter()
            .map(|(_, sums)| {
                sums.partition_point(|it| it.0 <= tail.end)
                    - sums.partition_point(|it| it.0 <= head.start)
            })
            .sum();
        let count = (end - first - others) as u32;
        emit(Part { ahead: part.ahead.map(|ahead| Ahead { count, ..ahead }), ..part });
    }
    emit(Part { ns: gap_ns, ..wait });
}

pub(super) fn held(holder: Holder, ns: u64, wait: Part) -> Part {
    let queue = |job, how| Part {
        kind: Kind::Queue,
        ahead: Some(Ahead { job, count: 1, how }),
        ns,
        ..wait
    };
    match holder {
        Holder::Job(job) => queue(job, Behind::Track),
        Holder::Backpressure(job) => queue(job, Behind::Backpressure),
        Holder::Other(name) => Part { kind: Kind::OtherWork, name: Some(name), ns, ..wait },
    }
}
