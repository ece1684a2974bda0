//! Cuts a wait for a track into what held that track, in time that does not grow with the backlog.

use rustc_hash::FxHashMap;

use super::part::{Ahead, Behind, Kind, Part};
use super::scene::{Holder, Lane, Scene, Stint};
use crate::model::{NameId, Time};

/// A wait over more stints than this is summed up, behind the last frame ahead.
const LISTED: usize = 6;
/// In such a wait, other work is told apart by this many names, and the rest counts as the last.
const NAMES: usize = 8;

/// Readies every lane for [`cut`].
pub(super) fn index(scene: &mut Scene) {
    // For each frame, the last track that it was seen on.
    let mut seen = vec![usize::MAX; scene.frames.len()];
    for (track, lane) in scene.lanes.iter_mut().enumerate() {
        let (mut framed_ns, mut frames) = (0, 0);
        lane.framed_before = vec![(0, 0)];
        for stint in &lane.stints {
            if let Holder::Job(job) | Holder::Backpressure(job) = stint.holder {
                framed_ns += stint.end.ns_since(stint.start);
                let last =
                    std::mem::replace(&mut seen[scene.jobs[job.index()].frame.index()], track);
                frames += u32::from(last != track);
            }
            lane.framed_before.push((framed_ns, frames));
        }
        index_other_work(lane);
    }
}

fn index_other_work(lane: &mut Lane) {
    let mut totals = FxHashMap::<NameId, u64>::default();
    for stint in &lane.stints {
        if let Holder::Other(name) = stint.holder {
            *totals.entry(name).or_default() += stint.end.ns_since(stint.start);
        }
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

/// Whether a frame that waited over `from..to` was kept back, and not queued: the track was mostly
/// idle, and last served a frame that began only after `from`.
pub(super) fn is_hold(scene: &Scene, lane: &Lane, from: Time, to: Time) -> bool {
    let end = lane.stints.partition_point(|stint| stint.start < to);
    let is_newer = |stint: &Stint| matches!(stint.holder, Holder::Job(job) if scene.frames[scene[job].frame].begin > from);
    lane.stints[..end].last().is_some_and(is_newer) && {
        let first = lane.stints[..end].partition_point(|stint| stint.end <= from);
        let served_ns = lane.framed_before[end].0 - lane.framed_before[first].0;
        let other_ns = lane.other_work.iter().map(|(_, sums)| until(sums, to) - until(sums, from));
        served_ns + other_ns.sum::<u64>() <= to.ns_since(from) / 2
    }
}

/// The time of one name's other work that had ended by `time`.
fn until(sums: &[(Time, u64)], time: Time) -> u64 {
    sums[..sums.partition_point(|it| it.0 <= time)].last().map_or(0, |it| it.1)
}

/// Gives `emit` parts that fill `from..to`, the latest first. Each is `wait` with its own kind.
pub(super) fn cut(lane: &Lane, from: Time, to: Time, mut wait: Part, mut emit: impl FnMut(Part)) {
    let end = lane.stints.partition_point(|stint| stint.start < to);
    let near =
        lane.stints[..end].iter().rev().take(LISTED + 1).take_while(|it| it.end > from).count();
    // Of many, only the other work since the last frame is listed.
    let is_listed = |stint: &&Stint| near <= LISTED || matches!(stint.holder, Holder::Other(_));
    let (mut cursor, mut rest, own) = (to, end, wait.job);
    for stint in lane.stints[end - near.min(LISTED)..end].iter().rev().take_while(is_listed) {
        let (start, end) = (stint.start.max(from), stint.end.min(to));
        emit(Part { ns: cursor.ns_since(end), ..wait });
        emit(held(stint.holder, end.ns_since(start), Part { job: own, ..wait }));
        (cursor, rest) = (start, rest - 1);
        // A stall belongs to the job that it delayed, which may be another frame's.
        if let Holder::Job(job) = stint.holder {
            wait.job = Some(job);
        }
    }
    let last_end = if near > LISTED { lane.stints[rest - 1].end.min(cursor) } else { from };
    emit(Part { ns: cursor.ns_since(last_end), ..wait });
    if near > LISTED {
        sum_up(lane, rest, from, last_end, wait, emit);
    }
}

/// For the stints before `end`. The last frame among them sat through the same gaps and other work,
/// so those are passed on to the wait behind it, and blamed on whatever made it late.
fn sum_up(lane: &Lane, end: usize, from: Time, to: Time, wait: Part, mut emit: impl FnMut(Part)) {
    let first = lane.stints[..end].partition_point(|stint| stint.end <= from);
    let (head, tail) = (lane.stints[first], lane.stints[end - 1]);
    let outside_of = |is_it: &dyn Fn(Holder) -> bool| {
        let cut_off = [(head, from.ns_since(head.start)), (tail, tail.end.ns_since(to))];
        cut_off.into_iter().filter(|it| is_it(it.0.holder)).map(|it| it.1).sum::<u64>()
    };
    let ((before_ns, before), (after_ns, after)) =
        (lane.framed_before[first], lane.framed_before[end]);
    let framed_ns =
        after_ns - before_ns - outside_of(&|holder| !matches!(holder, Holder::Other(_)));
    let passed = |ns| if framed_ns > 0 { ns } else { 0 };
    let mut gap_ns = to.ns_since(from) - framed_ns;
    if framed_ns > 0 {
        // The last stint by whose end any frame's time was added.
        let last = lane.framed_before[..end].partition_point(|it| it.0 < after_ns) - 1;
        let part = held(lane.stints[last].holder, framed_ns, wait);
        let ahead = part.ahead.map(|ahead| Ahead { count: (after - before).max(1), ..ahead });
        emit(Part { ahead, passed_ns: gap_ns, ..part });
    }
    for (at, (name, sums)) in lane.other_work.iter().enumerate() {
        let is_counted_here = |holder| {
            let Holder::Other(own) = holder else { return false };
            let place = lane.other_work.iter().position(|it| it.0 == own);
            place.unwrap_or(lane.other_work.len() - 1) == at
        };
        let ns = until(sums, tail.end) - until(sums, head.start) - outside_of(&is_counted_here);
        gap_ns -= ns;
        emit(Part { passed_ns: passed(ns), ..held(Holder::Other(*name), ns, wait) });
    }
    emit(Part { ns: gap_ns, passed_ns: passed(gap_ns), ..wait });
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
