//! Makes a frame of each root span, and lays its tree out on tracks.
//!
//! A span nests in its parent, unless it is of another service or its name ever runs beside a sibling.
//! A request keeps its tracks until its last span ends, so that none seems to wait for another.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::spans::{Span, Spans};
use super::trees::{Forest, Node, Tree};
use crate::model::{FrameId, FrameStep, Marker, NameId, Process, Time};
use crate::read::import::{Details, Importer, Kind, Lanes, OverLimit, Place, Slice};

#[derive(Default)]
pub(super) struct Faults {
    pub(super) repeats: u64,
    pub(super) orphans: u64,
    pub(super) has_moved: bool,
}

struct Layout<'a, 'b> {
    import: &'a mut Importer<'b>,
    spans: &'a Spans,
    nodes: &'a [Node],
    parallel: FxHashSet<NameId>,
    background: FxHashSet<NameId>,
    /// By service.
    lanes: FxHashMap<Option<NameId>, Lanes>,
    frames: u64,
}

pub(super) fn lay_out(mut spans: Spans, import: &mut Importer) -> Result<Faults, OverLimit> {
    let count = spans.all.len();
    spans.all.sort_unstable_by_key(|it| (it.trace, it.parent, it.id, it.start, it.number));
    spans.all.dedup_by_key(|it| (it.trace, it.id, it.start));
    let forest = Forest::new(&mut spans.all);
    let has_moved = forest.nodes.iter().any(|it| it.shift_ns != 0);
    let mut faults = Faults { repeats: (count - spans.all.len()) as u64, orphans: 0, has_moved };
    let parallel = forest.parallel_names(&spans.all);
    let background = forest.background_names(&spans.all);
    let mut layout = Layout {
        import,
        spans: &spans,
        nodes: &forest.nodes,
        parallel,
        background,
        lanes: FxHashMap::default(),
        frames: 0,
    };
    for tree in &forest.trees {
        faults.orphans += if tree.has_root { 0 } else { tree.nodes.len() as u64 };
        layout.place(tree)?;
    }
    Ok(faults)
}

impl<'a> Layout<'a, '_> {
    fn span(&self, node: usize) -> &'a Span {
        &self.spans.all[self.nodes[node].span]
    }

    fn frame(&mut self, root: &Span) -> Result<Option<Place>, OverLimit> {
        let run = self.import.run(self.import.tables[root.named.name].into(), 1)?;
        let (id, ending) = (FrameId { run, id: self.frames }, root.end.map(|_| FrameStep::Finish));
        self.frames += 1;
        Ok(self.import.frames.add_whole(id, (root.start, root.last()), ending, root.named.values()))
    }

    fn place(&mut self, tree: &Tree) -> Result<(), OverLimit> {
        let first = tree.nodes.start;
        let frame = if tree.has_root { self.frame(self.span(first))? } else { None };
        let mut order: Vec<_> = tree.nodes.clone().collect();
        order.sort_by_key(|&at| (self.span(at).start, Reverse(self.span(at).last())));
        // Each node's row and until when it was waited for.
        // Then, for each service, the rows of this request, by when they are free.
        let mut rows = vec![None; order.len()];
        let mut own_rows: FxHashMap<_, BinaryHeap<Reverse<(Time, usize)>>> = FxHashMap::default();
        for at in order {
            let span = self.span(at);
            let parent =
                self.nodes[at].parent.and_then(|it| Some((self.span(it), rows[it - first]?)));
            let is_background = self.background.contains(&span.named.name);
            // What a caller gave up on was holding it up until then, and so was all inside that.
            let until =
                parent.map_or(span.last(), |(around, (_, until))| match span.start < until {
                    _ if is_background => span.start,
                    true => span.last().min(until),
                    false => span.last().min(around.last()).max(span.start),
                });
            let nests = |&(around, _): &(&Span, _)| {
                around.service == span.service
                    && span.last() <= around.last()
                    && !is_background
                    && !self.parallel.contains(&span.named.name)
            };
            let row = match parent.filter(nests) {
                Some((_, (row, _))) => row,
                None => {
                    let own = own_rows.entry(span.service).or_default();
                    let free = own.peek().is_some_and(|it| it.0.0 <= span.start).then(|| own.pop());
                    let row = free
                        .flatten()
                        .map_or_else(|| self.new_row(span.service, tree), |it| Ok(it.0.1))?;
                    own.push(Reverse((span.last(), row)));
                    row
                }
            };
            rows[at - first] = Some((row, until));
            let kind = match span.end {
                None => Kind::Endless,
                Some(_) if tree.has_root && at == first => Kind::Frame,
                Some(_) => Kind::Nested,
            };
            let caller = parent
                .map(|it| it.1.0)
                .filter(|&it| it != row)
                .map(|it| (self.import.track(it), until));
            let details = Details { caller, ..Details::default() };
            let slice =
                self.import.store.slice(kind, span.named, (span.start, span.last()), details);
            self.import.push(row, Slice { frame, ..slice });
            self.add_events(at, row);
        }
        Ok(())
    }

    fn add_events(&mut self, node: usize, row: usize) {
        let (all, number, track) =
            (&self.spans.events, self.span(node).number, self.import.track(row));
        let own =
            all[all.partition_point(|it| it.0 < number)..].iter().take_while(|it| it.0 == number);
        let shift_ns = self.nodes[node].shift_ns;
        self.import.store.markers.extend(own.map(|&(_, name, time)| Marker {
            track,
            name,
            time: time + shift_ns,
        }));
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
