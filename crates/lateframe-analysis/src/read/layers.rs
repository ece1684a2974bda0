//! Nests layers, whose times were given afterwards, in the span that ran them.

use std::cmp::Reverse;

use crate::model::{DomainId, NameId, Shape, Sink, Span, Time};

#[derive(Clone, Copy)]
pub(super) struct Layer {
    pub(super) name: NameId,
    pub(super) operator: Option<NameId>,
    /// `None` for that of the thread.
    pub(super) domain: Option<DomainId>,
    pub(super) start: Time,
    pub(super) end: Time,
}

impl Layer {
    pub(super) fn moved_to(self, origin: Time) -> Self {
        let moved = |time: Time| Time(origin.0.saturating_add(time.0));
        Self { start: moved(self.start), end: moved(self.end), ..self }
    }

    /// As a span that describes time which `host` accounts for.
    pub(super) fn overlay<'a>(&self, host: &Span<'a>) -> Span<'a> {
        Span {
            end: self.end,
            shape: Shape::Overlay,
            frames: host.frames,
            stage: host.stage,
            operator: self.operator,
            ..Span::new(host.track, self.domain.unwrap_or(host.domain), self.name, self.start)
        }
    }
}

/// Gives `sink` the layers and then `host`, whose self time is what they leave.
///
/// One that does not nest, as when a runtime runs two at once, keeps its length and has no self time.
#[cold]
pub(super) fn nest(host: &Span, layers: &[Layer], sink: &mut impl Sink) {
    let mut layers = layers.to_vec();
    layers.sort_by_key(|layer| (layer.start, Reverse(layer.end)));
    // Spans that were recorded inside it may lie across any of them.
    let is_bare = host.self_ns == host.duration_ns();
    let (mut host, mut parents) = (*host, [host.parents, &[host.name]].concat());
    // Each with its self time so far.
    let mut open: Vec<(Layer, u64)> = Vec::new();
    for next in layers.into_iter().map(Some).chain([None]) {
        while let Some((done, self_ns)) =
            open.pop_if(|(last, _)| next.is_none_or(|next| last.end <= next.start))
        {
            parents.pop();
            sink.span(&Span {
                shape: Shape::Nested,
                self_ns,
                parents: &parents,
                starts_with_parent: done.start == open.last().map_or(host.start, |it| it.0.start),
                ..done.overlay(&host)
            });
        }
        let Some(layer) = next else { break };
        let (end, self_ns) = match open.last_mut() {
            Some((parent, self_ns)) => (parent.end, self_ns),
            None => (host.end, &mut host.self_ns),
        };
        if is_bare && layer.end <= end {
            let ns = layer.end.ns_since(layer.start);
            *self_ns = self_ns.saturating_sub(ns);
            open.push((layer, ns));
            parents.push(layer.name);
        } else {
            sink.span(&layer.overlay(&host));
        }
    }
    sink.span(&host);
}
