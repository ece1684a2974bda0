//! Pairs plain begins and ends, which is where the time goes on a large trace.
//!
//! Decoding, pairing and the sink each run over a batch in a loop of their own. Each loop then fits
//! in registers, and none waits for another's memory.

use crate::model::{NameId, PlainSpan, Time};

const DEPTH: usize = 64;
const BATCH: usize = 512;
const NO_SPAN: PlainSpan = PlainSpan { name: NameId(0), start: Time(0), end: Time(0), self_ns: 0 };

/// A begin with its name, or an end.
pub(super) type Edge = (Time, Option<NameId>);

pub(super) struct Pairer {
    edges: [Edge; BATCH],
    stack: [PlainSpan; DEPTH],
    finished: [PlainSpan; BATCH],
}

pub(super) struct Paired<'a> {
    /// In the order in which they ended.
    pub(super) finished: &'a [PlainSpan],
    /// Outermost first. Each holds the self time so far of the span *around* it.
    pub(super) open: &'a [PlainSpan],
    /// The self time so far of the innermost span.
    pub(super) self_ns: u64,
    pub(super) last: Time,
}

impl Pairer {
    pub(super) fn new() -> Box<Self> {
        Box::new(Self { edges: [(Time(0), None); _], stack: [NO_SPAN; _], finished: [NO_SPAN; _] })
    }

    /// Takes a batch from `next` and returns its length. `next` gives an edge only if the function
    /// that it is passed, told whether that is a begin, allows it.
    #[inline(always)]
    pub(super) fn fill(
        &mut self,
        room: usize,
        mut next: impl FnMut(&dyn Fn(bool) -> bool) -> Option<Edge>,
    ) -> usize {
        let (mut depth, deepest) = (0, room.min(DEPTH));
        for (count, place) in self.edges.iter_mut().enumerate() {
            // An end with no begin in the batch is for a span that is not plain, or not only here.
            let Some(edge) = next(&|begins| if begins { depth < deepest } else { depth > 0 })
            else {
                return count;
            };
            depth = if edge.1.is_some() { depth + 1 } else { depth - 1 };
            *place = edge;
        }
        BATCH
    }

    /// Pairs the first `count` edges. `last` is the time of the begin or end before them.
    #[inline(never)]
    pub(super) fn pair(&mut self, count: usize, mut last: Time) -> Paired<'_> {
        let (mut depth, mut filled, mut self_ns) = (0, 0, 0);
        for &(time, begins) in &self.edges[..count] {
            self_ns += time.ns_since(last);
            last = last.max(time);
            if let Some(name) = begins {
                self.stack[depth % DEPTH] = PlainSpan { name, start: last, end: last, self_ns };
                (depth, self_ns) = (depth + 1, 0);
            } else {
                depth -= 1;
                let open = self.stack[depth % DEPTH];
                self.finished[filled % BATCH] = PlainSpan { end: last, self_ns, ..open };
                (filled, self_ns) = (filled + 1, open.self_ns);
            }
        }
        Paired { finished: &self.finished[..filled], open: &self.stack[..depth], self_ns, last }
    }
}
