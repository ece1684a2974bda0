//! Binds flow events to the slices that they join.

use super::tracks::{ThreadNo, Tracks};
use crate::model::{Link, Time};
use crate::read::import::{Kind, Slice, Store};

/// How far back from its time a flow looks for the slice around it.
const SEARCH: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Start,
    Through,
    /// It binds to the slice around it, as the others do.
    End,
    EndAtNext,
}

pub(super) struct Point {
    pub(super) flow: usize,
    pub(super) time: Time,
    pub(super) step: Step,
    pub(super) thread: ThreadNo,
}

/// The place of the slice that `point` binds to, on one track.
fn bind(point: &Point, slices: &[Slice]) -> Option<usize> {
    if point.step == Step::EndAtNext {
        let next = slices.partition_point(|slice| slice.start < point.time);
        return (next < slices.len()).then_some(next);
    }
    let after = slices.partition_point(|slice| slice.start <= point.time);
    let around = |&at: &usize| slices[at].end >= point.time && slices[at].kind != Kind::Overlay;
    (after.saturating_sub(SEARCH)..after).rfind(around)
}

/// Puts each flow's points together and in order. Returns how many flows end before they start.
pub(super) fn sort(points: &mut [Point]) -> u64 {
    points.sort_by_key(|point| (point.flow, point.time, point.step));
    let is_backward =
        |flow: &&[Point]| matches!(flow, [a, b] if a.step >= Step::End && b.step == Step::Start);
    each_flow(points).filter(is_backward).count() as u64
}

fn each_flow(points: &[Point]) -> impl Iterator<Item = &[Point]> {
    points.chunk_by(|a, b| a.flow == b.flow)
}

/// Takes a flow from a thread to the start of work on a queue as its launch, if it has none yet.
pub(super) fn tie_launches(
    points: &[Point],
    tracks: &Tracks,
    is_queue: impl Fn(usize) -> bool,
    store: &mut Store,
) {
    let rows = tracks.rows_by_thread();
    for (flow, id) in each_flow(points).zip(1 << 63..) {
        let ([from @ Point { step: Step::Start, .. }, to] | [to, from]) = flow else { continue };
        let ([Some(host), _], [Some(queue), _]) = (rows[from.thread], rows[to.thread]) else {
            continue;
        };
        if !is_queue(host) && is_queue(queue) && store.tie_to_launch(queue, to.time, id) {
            store.launches.push((id, from.time, store.slices[host].0));
        }
    }
}

/// Gives each pair of slices that a flow joins a link, numbered from `first_id`. A flow that has no
/// start, or lies in no slice, joins nothing.
pub(super) fn link(points: &[Point], tracks: &Tracks, first_id: u64, store: &mut Store) {
    let (rows, mut ends) = (tracks.rows_by_thread(), Vec::new());
    for flow in each_flow(points) {
        let mut previous = None;
        for point in flow {
            let bound = |row: usize| Some((row, bind(point, &store.slices[row].1)?));
            let here = rows[point.thread].into_iter().flatten().find_map(bound);
            if let Some((from, to)) =
                previous.zip(here).filter(|(from, to)| from != to && point.step != Step::Start)
            {
                let id = first_id + ends.len() as u64;
                ends.extend([
                    (from, Link { id, is_start: true }),
                    (to, Link { id, is_start: false }),
                ]);
            }
            previous = match point.step {
                Step::Start => here,
                Step::Through => here.or(previous),
                Step::End | Step::EndAtNext => None,
            };
        }
    }
    ends.sort_by_key(|&(slice, _)| slice);
    for same in ends.chunk_by(|a, b| a.0 == b.0) {
        let ((row, at), first) = (same[0].0, store.links.len() as u32);
        store.links.extend(same.iter().map(|&(_, link)| link));
        let links = first..store.links.len() as u32;
        store.slices[row].1[at].details =
            store.changed_details(store.slices[row].1[at].details, |it| it.links = links);
    }
}
