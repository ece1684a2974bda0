//! Joins the spans of each trace into trees, and mends their clocks.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::spans::Span;
use crate::model::{NameId, Time};
use crate::read::import::LATEST_NS;

/// Some writers give starts in whole milliseconds.
const ROUNDING_NS: i64 = 1_000_000;

/// A span in a tree.
pub(super) struct Node {
    /// In `Spans::all`.
    pub(super) span: usize,
    /// In the same list, where it comes earlier. Siblings are together.
    pub(super) parent: Option<usize>,
    /// How far it was moved to lie inside its parent.
    pub(super) shift_ns: i64,
}

pub(super) struct Tree {
    /// In the list of nodes.
    pub(super) nodes: Range<usize>,
    pub(super) start: Time,
    pub(super) end: Time,
    /// Its first node is a frame.
    pub(super) has_root: bool,
}

#[derive(Default)]
pub(super) struct Forest {
    pub(super) nodes: Vec<Node>,
    /// In order of start.
    pub(super) trees: Vec<Tree>,
}

impl Forest {
    /// `spans` are in order of trace and parent.
    pub(super) fn new(spans: &mut [Span]) -> Self {
        let (mut forest, mut first) = (Self::default(), 0);
        for trace in spans.chunk_by(|a, b| a.trace == b.trace) {
            grow_trees(trace, first, &mut forest.nodes, &mut forest.trees);
            first += trace.len();
        }
        (0..forest.nodes.len()).for_each(|at| forest.move_into_parent(at, spans));
        for tree in &mut forest.trees {
            for span in forest.nodes[tree.nodes.clone()].iter().map(|it| &spans[it.span]) {
                (tree.start, tree.end) = (tree.start.min(span.start), tree.end.max(span.last()));
            }
        }
        forest
            .trees
            .sort_by_key(|tree| (tree.start, spans[forest.nodes[tree.nodes.start].span].number));
        forest
    }

    /// No span starts before its parent, and a call that is shorter than its caller does not outlast it
    /// by a rounding error, or by what two machines' clocks may differ.
    fn move_into_parent(&mut self, at: usize, spans: &mut [Span]) {
        let Some(parent) = self.nodes[at].parent.map(|it| &self.nodes[it]) else { return };
        let (own, around) = (&spans[self.nodes[at].span], &spans[parent.span]);
        let is_remote = own.service != around.service;
        let inherited = if is_remote { 0 } else { parent.shift_ns };
        let (early, late) = (around.start - own.start, own.last() - around.last());
        let is_skewed =
            late.saturating_add(inherited) <= ROUNDING_NS || is_remote && own.start < around.last();
        let shift_ns = match early <= -late && own.end.and(around.end).is_some() {
            true if is_skewed => inherited.clamp(early, -late),
            _ => inherited.max(early),
        };
        let shift_ns = if i128::from((own.last() + shift_ns).0) < LATEST_NS { shift_ns } else { 0 };
        let own = &mut spans[self.nodes[at].span];
        (own.start, own.end) = (own.start + shift_ns, own.end.map(|end| end + shift_ns));
        self.nodes[at].shift_ns = shift_ns;
    }

    /// The names of the spans that mostly outlast their parents, which therefore do not wait for them.
    pub(super) fn background_names(&self, spans: &[Span]) -> FxHashSet<NameId> {
        let children = self
            .nodes
            .iter()
            .filter_map(|it| Some((&spans[it.span], &spans[self.nodes[it.parent?].span])));
        let votes = children
            .map(|(own, around)| (own.named.name, if own.last() > around.last() { 1 } else { -1 }));
        votes
            .into_grouping_map()
            .sum()
            .into_iter()
            .filter(|it| it.1 > 0i64)
            .map(|it| it.0)
            .collect()
    }

    /// The names of the spans that ever overlap a sibling.
    pub(super) fn parallel_names(&self, spans: &[Span]) -> FxHashSet<NameId> {
        let mut names = FxHashSet::default();
        for siblings in self.nodes.chunk_by(|a, b| a.parent.is_some() && a.parent == b.parent) {
            let mut latest: Option<&Span> = None;
            for span in siblings.iter().map(|it| &spans[it.span]).sorted_by_key(|it| it.start) {
                let earlier = latest.filter(|it| it.last() > span.start);
                names.extend(earlier.into_iter().flat_map(|it| [it.named.name, span.named.name]));
                latest = latest.filter(|it| it.last() > span.last()).or(Some(span));
            }
        }
        names
    }
}

/// `trace` is in order of parent, and starts at `first` among all spans.
fn grow_trees(trace: &[Span], first: usize, nodes: &mut Vec<Node>, trees: &mut Vec<Tree>) {
    let ids: FxHashSet<_> = trace.iter().map(|it| it.id).collect();
    let is_top = |&at: &usize| trace[at].parent.is_none_or(|id| !ids.contains(&id));
    // A trace that began elsewhere has a root wherever it came in.
    let began_here = trace[0].parent.is_none();
    let is_root = |&at: &usize| trace[at].parent.is_none() || !began_here && trace[at].is_entry;
    let (roots, mut loose): (Vec<_>, Vec<_>) = (0..trace.len()).filter(is_top).partition(is_root);
    let mut is_taken = vec![false; trace.len()];
    let mut grow = |tops: &[usize], has_root| {
        let start = nodes.len();
        let mut add = |at: usize, parent, nodes: &mut Vec<Node>| {
            if !std::mem::replace(&mut is_taken[at], true) {
                nodes.push(Node { span: first + at, parent, shift_ns: 0 });
            }
        };
        tops.iter().for_each(|&at| add(at, None, nodes));
        let (mut next, mut visited) = (start, FxHashSet::default());
        while let Some(node) = nodes.get(next) {
            let id = Some(trace[node.span - first].id);
            let children = trace.partition_point(|it| it.parent < id)
                ..trace.partition_point(|it| it.parent <= id);
            if !children.is_empty() && visited.insert(id) {
                children.for_each(|at| add(at, Some(next), nodes));
            }
            next += 1;
        }
        let (nodes, (start, end)) = (start..nodes.len(), (Time::MAX, Time::MIN));
        trees.extend((!nodes.is_empty()).then_some(Tree { nodes, start, end, has_root }));
    };
    // A span whose parent is missing still belongs to its trace's only root.
    if let [root] = roots[..] {
        loose.insert(0, root);
        grow(&loose, true);
    } else {
        roots.iter().for_each(|&root| grow(&[root], true));
        grow(&loose, false);
    }
    // What is left has itself for an ancestor.
    grow(&(0..trace.len()).collect::<Vec<_>>(), false);
}
