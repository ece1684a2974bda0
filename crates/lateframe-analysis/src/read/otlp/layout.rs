//! Makes a frame of each root span, and lays its tree out on tracks.
//!
//! A request keeps its tracks until its last span ends, so that none seems to wait for another.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::spans::{Span, Spans};
use crate::model::{FrameId, FrameStep, Marker, NameId, Process, RunId, Time};
use crate::read::import::{Details, Importer, Kind, Lanes, OverLimit, Place, Slice};

#[derive(Default)]
pub(super) struct Faults {
    pub(super) repeats: u64,
    pub(super) orphans: u64,
}

/// A span in a tree.
struct Node {
    /// In `Spans::all`.
    span: usize,
    /// In the same list, where it comes earlier.
    parent: Option<usize>,
    /// Once it has one, its row, and when the last child on that row ends.
    placed: Option<(usize, Time)>,
}

struct Tree {
    /// In the list of nodes.
    nodes: Range<usize>,
    start: Time,
    end: Time,
    /// Its first node is a frame.
    has_root: bool,
}

fn end_of(span: &Span) -> Time {
    span.end.unwrap_or(span.start)
}

pub(super) fn lay_out(mut spans: Spans, import: &mut Importer) -> Result<Faults, OverLimit> {
    let count = spans.all.len();
    spans.all.sort_unstable_by_key(|it| (it.trace, it.parent, it.id, it.start, it.number));
    spans.all.dedup_by_key(|it| (it.trace, it.id, it.start));
    let mut faults = Faults { repeats: (count - spans.all.len()) as u64, orphans: 0 };
    let (mut nodes, mut trees, mut first) = (Vec::with_capacity(count), Vec::new(), 0);
    for trace in spans.all.chunk_by(|a, b| a.trace == b.trace) {
        grow_trees(trace, first, &mut nodes, &mut trees);
        first += trace.len();
    }
    trees.sort_by_key(|tree| (tree.start, spans.all[nodes[tree.nodes.start].span].number));
    let (runs, lanes) = Default::default();
    let mut layout = Layout { import, spans: &spans, nodes, runs, lanes, frames: 0 };
    for tree in &trees {
        faults.orphans += if tree.has_root { 0 } else { tree.nodes.len() as u64 };
        layout.place(tree)?;
    }
    Ok(faults)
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
                nodes.push(Node { span: first + at, parent, placed: None });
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
        let spans = nodes[start..].iter().map(|node| &trace[node.span - first]);
        if let Some((from, to)) =
            spans.clone().map(|it| it.start).min().zip(spans.map(end_of).max())
        {
            trees.push(Tree { nodes: start..nodes.len(), start: from, end: to, has_root });
        }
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

struct Layout<'a, 'b> {
    import: &'a mut Importer<'b>,
    spans: &'a Spans,
    nodes: Vec<Node>,
    runs: FxHashMap<NameId, RunId>,
    /// By service.
    lanes: FxHashMap<Option<NameId>, Lanes>,
    frames: u64,
}

impl Layout<'_, '_> {
    fn span(&self, node: usize) -> &Span {
        &self.spans.all[self.nodes[node].span]
    }

    fn frame(&mut self, root: &Span) -> Result<Option<Place>, OverLimit> {
        let run = match self.runs.get(&root.named.name) {
            Some(&run) => run,
            None => {
                let name = self.import.tables[root.named.name].to_owned();
                *self.runs.entry(root.named.name).or_insert(self.import.add_run(&name)?)
            }
        };
        let (id, ending) = (FrameId { run, id: self.frames }, root.end.map(|_| FrameStep::Finish));
        self.frames += 1;
        Ok(self.import.frames.add_whole(
            id,
            (root.start, end_of(root)),
            ending,
            root.named.values(),
        ))
    }

    fn place(&mut self, tree: &Tree) -> Result<(), OverLimit> {
        let spans = self.spans;
        let root = tree.has_root.then(|| &spans.all[self.nodes[tree.nodes.start].span]);
        let frame = root.map(|root| self.frame(root)).transpose()?.flatten();
        let mut order: Vec<_> = tree.nodes.clone().collect();
        order.sort_by_key(|&at| (self.span(at).start, Reverse(end_of(self.span(at)))));
        // For each service, the rows that this request has, by when they are free.
        let mut rows: FxHashMap<_, BinaryHeap<Reverse<(Time, usize)>>> = FxHashMap::default();
        for at in order {
            let span = &spans.all[self.nodes[at].span];
            let row = match self.row_of_parent(at) {
                Some(row) => row,
                None => {
                    let own = rows.entry(span.service).or_default();
                    let free = own.peek().is_some_and(|it| it.0.0 <= span.start).then(|| own.pop());
                    let row = free
                        .flatten()
                        .map_or_else(|| self.new_row(span.service, tree), |it| Ok(it.0.1))?;
                    own.push(Reverse((end_of(span), row)));
                    row
                }
            };
            self.nodes[at].placed = Some((row, span.start));
            let kind = match span.end {
                None => Kind::Endless,
                Some(_) if tree.has_root && at == tree.nodes.start => Kind::Frame,
                Some(_) => Kind::Nested,
            };
            let slice = self.import.store.slice(
                kind,
                span.named,
                (span.start, end_of(span)),
                Details::default(),
            );
            self.import.push(row, Slice { frame, ..slice });
            let (track, first) =
                (self.import.track(row), spans.events.partition_point(|it| it.0 < span.number));
            let events = spans.events[first..].iter().take_while(|it| it.0 == span.number);
            self.import.store.markers.extend(events.map(|&(_, name, time)| Marker {
                track,
                name,
                time,
            }));
        }
        Ok(())
    }

    /// Takes its place there, if it is of the same service and nests after its siblings.
    fn row_of_parent(&mut self, node: usize) -> Option<usize> {
        let parent = self.nodes[node].parent?;
        let (own, around) = (self.span(node), self.span(parent));
        let (start, end) = (own.start, end_of(own));
        let fits = own.service == around.service && end <= end_of(around);
        let (row, free) = self.nodes[parent].placed.as_mut().filter(|it| fits && it.1 <= start)?;
        *free = end;
        Some(*row)
    }

    fn new_row(&mut self, service: Option<NameId>, tree: &Tree) -> Result<usize, OverLimit> {
        let lanes = self.lanes.entry(service).or_insert_with(|| {
            let name = service.map_or("service", |it| &self.import.tables[it]).to_owned();
            Lanes::new(name.clone(), self.import.tables.add_process(Process { pid: 0, name }))
        });
        // One nanosecond more keeps a request from taking its own row again.
        lanes.take(tree.start, tree.end.after(1), self.import)
    }
}
