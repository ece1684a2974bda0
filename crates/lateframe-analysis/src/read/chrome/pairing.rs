//! Joins begins and ends into slices.

use rustc_hash::FxHashMap;

use super::store::{Kind, Slice, Store, details_mut};
use crate::model::{NameId, Time};
use crate::read::nesting::MAX_DEPTH;

/// A begin or an end. `slice.start` is its time.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) slice: Slice,
    pub(super) is_begin: bool,
    pub(super) is_named: bool,
}

#[derive(Clone, Copy, Default)]
struct Balance {
    open: u32,
    ends_to_come: u32,
}

struct Pairer<'a> {
    store: &'a mut Store,
    slices: &'a mut Vec<Slice>,
    /// Each with the time that spans inside it have taken.
    open: Vec<(Slice, u64)>,
    names: FxHashMap<NameId, Balance>,
    surplus_ends: u64,
}

/// Pairs the edges of one thread, or of one async id. Returns the count of surplus ends, or `None`
/// if they nest too deep.
pub(super) fn pair(
    mut edges: Vec<Edge>,
    slices: &mut Vec<Slice>,
    store: &mut Store,
) -> Option<u64> {
    let in_order = edges.is_sorted_by_key(|edge| edge.slice.start);
    edges.sort_by_key(|edge| edge.slice.start);
    let mut pairer =
        Pairer { store, slices, open: Vec::new(), names: FxHashMap::default(), surplus_ends: 0 };
    for end in edges.iter().filter(|edge| !edge.is_begin && edge.is_named) {
        pairer.names.entry(end.slice.name).or_default().ends_to_come += 1;
    }
    let mut later = Vec::new();
    for instant in edges.chunk_by(|a, b| a.slice.start == b.slice.start) {
        // In a file that is out of order, the order within an instant says nothing either. What is
        // open then ends first, and an end that names nothing open waits for the begins.
        let is_shuffled = |edge: &Edge| !in_order && !edge.is_begin && edge.is_named;
        for end in instant.iter().filter(|edge| is_shuffled(edge)) {
            if pairer.balance(end.slice.name).open > 0 { pairer.end(end) } else { later.push(end) }
        }
        for edge in instant.iter().filter(|edge| !is_shuffled(edge)).chain(later.drain(..)) {
            if edge.is_begin { pairer.begin(edge)? } else { pairer.end(edge) }
        }
    }
    let unfinished = |(slice, _): (Slice, u64)| match slice.kind {
        Kind::Nested => Slice { end: Time::MAX, kind: Kind::Unfinished, ..slice },
        _ => Slice { kind: Kind::Endless, ..slice },
    };
    pairer.slices.extend(pairer.open.into_iter().map(unfinished));
    Some(pairer.surplus_ends)
}

impl Pairer<'_> {
    fn balance(&mut self, name: NameId) -> &mut Balance {
        self.names.entry(name).or_default()
    }

    fn begin(&mut self, edge: &Edge) -> Option<()> {
        self.balance(edge.slice.name).open += 1;
        self.open.push((edge.slice, 0));
        (self.open.len() <= MAX_DEPTH).then_some(())
    }

    fn end(&mut self, edge: &Edge) {
        let Some(place) = self.place_of(edge) else {
            self.surplus_ends += 1;
            return;
        };
        let (mut slice, inner_ns) = self.open.remove(place);
        self.balance(slice.name).open -= 1;
        (slice.end, slice.frame) = (edge.slice.start, slice.frame.or(edge.slice.frame));
        if slice.kind == Kind::Overlay {
            details_mut(&mut self.store.details, &mut slice.details).inner_ns = inner_ns;
            self.open[..place]
                .last_mut()
                .into_iter()
                .for_each(|it| it.1 += slice.end.ns_since(slice.start));
        }
        if let Some(added) =
            edge.slice.details.map(|at| self.store.details[at.index()].arguments.clone())
        {
            let (details, text) = (
                details_mut(&mut self.store.details, &mut slice.details),
                &mut self.store.arguments,
            );
            let start = text.len();
            text.extend_from_within(details.arguments.clone());
            text.extend_from_within(added);
            details.arguments = start..text.len();
        }
        self.slices.push(slice);
    }

    /// The format gives an end's name no meaning, and some writers put anything there. So an end that
    /// names nothing open closes the innermost span, unless that has an end of its own to come.
    fn place_of(&mut self, end: &Edge) -> Option<usize> {
        if !end.is_named {
            return self.open.len().checked_sub(1);
        }
        let own = self.balance(end.slice.name);
        own.ends_to_come -= 1;
        if own.open > 0 {
            return self.open.iter().rposition(|(open, _)| open.name == end.slice.name);
        }
        let innermost = *self.balance(self.open.last()?.0.name);
        let is_spoken_for =
            end.slice.kind == Kind::Overlay || innermost.ends_to_come >= innermost.open;
        (!is_spoken_for).then(|| self.open.len() - 1)
    }
}
