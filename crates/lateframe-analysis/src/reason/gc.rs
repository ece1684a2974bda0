//! A garbage collection, on the thread itself or on one that kept the interpreter meanwhile.

use lateframe_core::format::Activity;

use super::delay::{Observed, Period};
use super::why::{Detail, Why};
use crate::baseline::Measured;
use crate::model::{Kind, Reason};

/// What other profilers call a collection's span: VizTracer, PyTorch, and V8.
const SPANS: [&str; 4] = ["garbage collection", "Python GC", "MajorGC", "MinorGC"];

pub(super) fn find(seen: &Observed) -> Option<Why> {
    let (window, delay) = (&seen.graph.window, seen.delay);
    if delay.name.is_some_and(|name| SPANS.contains(&&window.tables[name])) {
        return Some(Why {
            detail: Detail::Gc { generation: None, count: 1, thread: None },
            ..Why::new(Reason::Gc, delay.excess_ns)
        });
    }
    let Period { track, from, to, stage, .. } = delay.period;
    // Another thread's collection stops this one only where it wanted the interpreter.
    let is_free = delay.kind == Kind::Run && delay.usage.is_some()
        || seen.longest_wait().0 != Activity::GIL && seen.is_much(seen.longest_wait().1);
    let all = window.collections_in(track, from, to).filter(|it| it.track == track || !is_free);
    let longest = all.clone().max_by_key(|it| it.end - it.start)?;
    let usual_ns = stage.map_or(0, |it| {
        seen.baseline.median(window.frame(delay.frame).id.run, Measured::Collecting(it))
    });
    let ns = all
        .clone()
        .map(|it| it.end.ns_since(it.start))
        .fold(0, u64::saturating_add)
        .saturating_sub(usual_ns);
    let (generation, thread) =
        (Some(longest.generation), Some(longest.track).filter(|&it| it != track));
    (ns >= delay.excess_ns / 2).then(|| Why {
        detail: Detail::Gc { generation, count: all.count(), thread },
        ..Why::new(Reason::Gc, ns)
    })
}
