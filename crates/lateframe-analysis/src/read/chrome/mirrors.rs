//! Finds operations that a writer has drawn on two rows, so that each counts once.

use std::ops::Range;

use itertools::Itertools;

use super::tracks::{Id, Tracks};
use crate::read::import::{Kind, Slice, Store};

/// How many slices on each side of a time are looked at.
const SEARCH: usize = 32;
/// How many rows are looked at.
const MOST_ROWS: usize = 256;
/// Two copies that were timed apart differ by less than this, unless the thread was preempted.
const TIMED_APART_NS: u64 = 50_000;
/// Two copies of one time differ by at most this, through rounding.
const ROUNDED_NS: u64 = 1000;

/// How far the ends of `slice` are from those of the nearest on `rows` that has its name and
/// overlaps it. Those rows are in order.
fn distance_to_twin(slice: &Slice, rows: &[usize], store: &Store) -> Option<u64> {
    let near = rows.iter().take(MOST_ROWS).flat_map(|&row| {
        let slices = &store.slices[row].1;
        let at = slices.partition_point(|it| it.start < slice.start);
        &slices[at.saturating_sub(SEARCH)..slices.len().min(at + SEARCH)]
    });
    let alike = near.filter(|it| it.name == slice.name && it.frame == slice.frame);
    let twins = alike.filter(|it| it.start <= slice.end && slice.start <= it.end);
    twins.map(|it| it.start.0.abs_diff(slice.start.0).max(it.end.0.abs_diff(slice.end.0))).min()
}

/// Takes from `row` what `originals` have too, and says how many that was.
pub(super) fn remove_copies(row: usize, originals: &[usize], store: &mut Store) -> u64 {
    let mut slices = std::mem::take(&mut store.slices[row].1);
    let count = slices.len();
    slices.retain(|it| distance_to_twin(it, originals, store).is_none_or(|ns| ns > ROUNDED_NS));
    store.slices[row].1 = slices;
    (count - store.slices[row].1.len()) as u64
}

/// Async spans that may repeat a span of the thread that began them, as all of MXNet's operators do.
#[derive(Default)]
pub(super) struct AsyncTwins(Vec<(usize, Range<usize>, Id)>);

impl AsyncTwins {
    pub(super) fn note(&mut self, row: usize, places: Range<usize>, thread: Id) {
        self.0.push((row, places, thread));
    }

    /// Says how many it took away. The async rows are not in order yet, and the others are.
    pub(super) fn remove(mut self, tracks: &Tracks, store: &mut Store) -> u64 {
        let threads = tracks.threads().map(|(row, _, tid)| (tid, row)).into_group_map();
        let mut removed = 0;
        self.0.sort_by_key(|it| it.0);
        for groups in self.0.chunk_by(|a, b| a.0 == b.0) {
            let mut slices = std::mem::take(&mut store.slices[groups[0].0].1);
            let mut distances = vec![None; slices.len()];
            for (_, places, thread) in groups {
                let Some(rows) = threads.get(thread) else { continue };
                for at in places.clone().filter(|&at| slices[at].kind == Kind::Overlay) {
                    distances[at] = distance_to_twin(&slices[at], rows, store);
                }
            }
            // An async span may well begin in a span of its name, so a likeness must be the rule.
            let close = distances.iter().flatten().filter(|&&ns| ns <= TIMED_APART_NS).count();
            let most_ns = if 2 * close > slices.len() { u64::MAX } else { 0 };
            let (count, mut distances) = (slices.len(), distances.into_iter());
            slices.retain(|_| distances.next().flatten().is_none_or(|ns| ns > most_ns));
            removed += (count - slices.len()) as u64;
            store.slices[groups[0].0].1 = slices;
        }
        removed
    }
}
