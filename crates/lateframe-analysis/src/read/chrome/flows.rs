//! Binds flow events to the slices that they join.

use super::store::{Kind, Slice, Store, details_mut};
use crate::model::{Link, Time};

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
    /// `None` where only the order of its times matters.
    pub(super) row: Option<usize>,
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

/// Gives each pair of slices that a flow joins a link, numbered from `first_id`. A flow that has no
/// start, or lies in no slice, joins nothing. `beside` gives each row's device, if it has one.
///
/// Returns how many flows end before they start.
pub(super) fn link(
    mut points: Vec<Point>,
    beside: &[Option<usize>],
    first_id: u64,
    store: &mut Store,
) -> u64 {
    points.sort_by_key(|point| (point.flow, point.time, point.step));
    let (mut ends, mut backward) = (Vec::new(), 0);
    for flow in points.chunk_by(|a, b| a.flow == b.flow) {
        backward +=
            u64::from(matches!(flow, [a, b] if a.step >= Step::End && b.step == Step::Start));
        let mut previous = None;
        for point in flow {
            let bound = |row: usize| Some((row, bind(point, &store.slices[row].1)?));
            let here = point.row.and_then(|row| bound(row).or_else(|| bound(beside[row]?)));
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
        details_mut(&mut store.details, &mut store.slices[row].1[at].details).links =
            first..store.links.len() as u32;
    }
    backward
}
