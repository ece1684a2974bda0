//! How much of the time each track and domain was inside a span.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{PlainSpan, Shape, Span, Tables, Time, Track, TrackId};

/// `docs/report.md` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct DomainRow {
    pub(crate) name: String,
    pub(crate) spans: u64,
    pub(crate) busy_ns: u64,
    pub(crate) utilisation: Option<f64>,
    pub(crate) tracks: Vec<TrackRow>,
}

#[derive(Debug, Serialize)]
pub(crate) struct TrackRow {
    pub(crate) name: String,
    pub(crate) process: Option<String>,
    pub(crate) pid: Option<u32>,
    pub(crate) thread: Option<u64>,
    pub(crate) spans: u64,
    pub(crate) busy_ns: u64,
    pub(crate) utilisation: Option<f64>,
}

#[derive(Clone, Default)]
struct Load {
    spans: u64,
    /// Nested spans' self times never overlap, so their sum is the time covered.
    nested_ns: u64,
    free: Vec<(Time, Time)>,
}

impl Load {
    fn busy_ns(mut self) -> u64 {
        self.free.sort_unstable();
        let mut covered_to = Time::MIN;
        let uncovered = self.free.into_iter().map(|(start, end)| {
            let from = start.max(covered_to);
            covered_to = covered_to.max(end);
            end.ns_since(from)
        });
        uncovered.fold(self.nested_ns, u64::saturating_add)
    }
}

pub(super) struct Utilisation(Vec<Load>);

impl Utilisation {
    pub(super) fn new(tables: &Tables) -> Self {
        Self(vec![Load::default(); tables.tracks.len()])
    }

    pub(super) fn add_plain(&mut self, track: TrackId, spans: &[PlainSpan]) {
        let load = &mut self.0[track.index()];
        load.spans += spans.len() as u64;
        load.nested_ns += spans.iter().map(|span| u64::from(span.self_ns)).sum::<u64>();
    }

    pub(super) fn add(&mut self, span: &Span) {
        let load = &mut self.0[span.track.index()];
        load.spans += 1;
        match span.shape {
            Shape::Free => load.free.push((span.start, span.end)),
            _ => load.nested_ns = load.nested_ns.saturating_add(span.self_ns),
        }
    }

    /// The busiest first, leaving out what has no spans.
    pub(super) fn finish(self, window_ns: u64, tables: &Tables) -> Vec<DomainRow> {
        let share = |busy_ns: u64, tracks: usize| {
            (window_ns > 0).then(|| busy_ns as f64 / window_ns as f64 / tracks as f64)
        };
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        for (load, track) in
            self.0.into_iter().zip(&tables.tracks).filter(|(load, _)| load.spans > 0)
        {
            let Track { name, domain, thread } = track;
            let process = thread.map(|(process, _)| &tables[process]);
            let (spans, busy_ns) = (load.spans, load.busy_ns());
            domains.entry(*domain).or_default().push(TrackRow {
                name: name.clone(),
                process: process.map(|process| process.name.clone()),
                pid: process.map(|process| process.pid),
                thread: thread.map(|(_, id)| id),
                spans,
                busy_ns,
                utilisation: share(busy_ns, 1),
            });
        }
        let rows = domains.into_iter().map(|(domain, mut tracks)| {
            tracks.sort_by_key(|track| std::cmp::Reverse(track.busy_ns));
            let busy_ns = tracks.iter().map(|track| track.busy_ns).fold(0, u64::saturating_add);
            DomainRow {
                name: tables[domain].into(),
                spans: tracks.iter().map(|track| track.spans).sum(),
                busy_ns,
                utilisation: share(busy_ns, tracks.len()),
                tracks,
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|domain| std::cmp::Reverse(domain.busy_ns));
        rows
    }
}
