//! Joins begins and ends into slices.

use rustc_hash::FxHashMap;

use crate::model::{NameId, Time};
use crate::read::import::{Kind, Slice, Store};
use crate::read::nesting::MAX_DEPTH;

/// A begin or an end. `slice.start` is its time.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) slice: Slice,
    pub(super) is_begin: bool,
    pub(super) is_named: bool,
    /// An end whose place among the edges of its instant says nothing.
    pub(super) is_displaced: bool,
}

#[derive(Clone, Copy, Default)]
struct Balance {
    open: u32,
    begins_to_come: u32,
    ends_to_come: u32,
}

struct Pairer<'a> {
    store: &'a mut Store,
    slices: &'a mut Vec<Slice>,
    /// Each with the time that spans inside it have taken.
    open: Vec<(Slice, u64)>,
    names: FxHashMap<NameId, Balance>,
    unnamed_ends_to_come: usize,
    surplus_ends: u64,
}

/// Pairs the edges of one thread, or of one async id. Returns the count of surplus ends, or `None`
/// if they nest too deep.
pub(super) fn pair(
    mut edges: Vec<Edge>,
    slices: &mut Vec<Slice>,
    store: &mut Store,
) -> Option<u64> {
    if !edges.is_sorted_by_key(|edge| edge.slice.start) {
        // An unnamed end keeps its place only straight after an edge of its instant, as time goes on.
        for at in 0..edges.len() {
            let time = |at: usize| edges.get(at).map(|edge| edge.slice.start);
            let in_step =
                time(at.wrapping_sub(1)) == time(at) && time(at + 1).or(time(at)) >= time(at);
            edges[at].is_displaced = !edges[at].is_begin && (edges[at].is_named || !in_step);
        }
        edges.sort_by_key(|edge| edge.slice.start);
    }
    let (open, names) = Default::default();
    let mut pairer =
        Pairer { store, slices, open, names, unnamed_ends_to_come: 0, surplus_ends: 0 };
    for edge in &edges {
        match (edge.is_begin, edge.is_named) {
            (true, _) => pairer.balance(edge.slice.name).begins_to_come += 1,
            (false, true) => pairer.balance(edge.slice.name).ends_to_come += 1,
            (false, false) => pairer.unnamed_ends_to_come += 1,
        }
    }
    let mut later = Vec::new();
    for instant in edges.chunk_by(|a, b| a.slice.start == b.slice.start) {
        // What is open ends first, and an end that has nothing to close waits for the begins.
        for end in instant.iter().filter(|edge| edge.is_displaced) {
            let has_begun = if end.is_named {
                pairer.balance(end.slice.name).open > 0
            } else {
                !pairer.open.is_empty()
            };
            if has_begun { pairer.end(end) } else { later.push(end) }
        }
        for edge in instant.iter().filter(|edge| !edge.is_displaced).chain(later.drain(..)) {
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
        let balance = self.balance(edge.slice.name);
        (balance.open, balance.begins_to_come) = (balance.open + 1, balance.begins_to_come - 1);
        self.open.push((edge.slice, 0));
        (self.open.len() <= MAX_DEPTH).then_some(())
    }

    fn end(&mut self, edge: &Edge) {
        let Some(place) = self.place_of(edge) else {
            self.surplus_ends += 1;
            return;
        };
        while self.open.len() > place + 1 && self.give_up_on_innermost() {}
        let (mut slice, inner_ns) = self.open.remove(place);
        self.balance(slice.name).open -= 1;
        (slice.end, slice.frame) = (edge.slice.start, slice.frame.or(edge.slice.frame));
        if slice.kind == Kind::Overlay {
            if inner_ns > 0 {
                slice.details =
                    self.store.changed_details(slice.details, |it| it.inner_ns = inner_ns);
            }
            self.open[..place]
                .last_mut()
                .into_iter()
                .for_each(|it| it.1 += slice.end.ns_since(slice.start));
        }
        let arguments = |place| self.store.details(place).unwrap_or_default().arguments;
        let added = arguments(edge.slice.details);
        if !added.is_empty() {
            let (own, text) = (arguments(slice.details), &mut self.store.arguments);
            let start = text.len();
            text.extend_from_within(own);
            text.extend_from_within(added);
            let both = start..text.len();
            slice.details = self.store.changed_details(slice.details, |it| it.arguments = both);
        }
        self.slices.push(slice);
    }

    /// A span that outlives the one around it, with no end to spare for it, has lost its own.
    fn give_up_on_innermost(&mut self) -> bool {
        let has_end =
            |name: &NameId| self.names[name].ends_to_come > self.names[name].begins_to_come;
        let is_lost =
            |(open, _): &mut (Slice, u64)| self.unnamed_ends_to_come == 0 && !has_end(&open.name);
        let Some((slice, _)) = self.open.pop_if(is_lost) else { return false };
        self.balance(slice.name).open -= 1;
        self.slices.push(Slice { kind: Kind::Endless, ..slice });
        true
    }

    /// The format gives an end's name no meaning, and some writers put anything there. So an end that
    /// names nothing open closes the innermost span, unless that has an end of its own to come.
    fn place_of(&mut self, end: &Edge) -> Option<usize> {
        if !end.is_named {
            self.unnamed_ends_to_come -= 1;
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
