//! How much of the time each track and domain was inside a span.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::extent::{Extents, covered_ns};
use crate::model::{
    DomainId, Place, PlainSpan, Shape, SourceId, Span, StandIn, Statistic, Subject, Tables, Time,
    TrackId,
};

/// `docs/report.md` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct DomainRow {
    pub(crate) name: String,
    pub(crate) spans: u64,
    pub(crate) busy_ns: u64,
    pub(crate) utilisation: Option<f64>,
    pub(crate) tracks: Vec<TrackRow>,
    /// Its tracks take turns on it.
    #[serde(skip)]
    pub(crate) is_one_core: bool,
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
    #[serde(skip)]
    window_ns: u64,
    /// The board's core that it is a task of, and how long that was busy.
    #[serde(skip)]
    core: Option<(SourceId, u64)>,
}

#[derive(Default)]
struct Load {
    spans: u64,
    /// Nested spans' self times never overlap, so their sum is the time covered.
    nested_ns: u64,
    free: Vec<(Time, Time)>,
    /// A device's track may be in several.
    sources: Vec<SourceId>,
    /// It wraps.
    discarded_ns: u64,
}

impl Load {
    fn busy_ns(&mut self) -> u64 {
        self.nested_ns.saturating_add(covered_ns(&mut self.free)).wrapping_add(self.discarded_ns)
    }
}

pub(super) struct Utilisation {
    loads: FxHashMap<(DomainId, TrackId), Load>,
    source: SourceId,
    whole_from: Time,
}

impl Utilisation {
    pub(super) fn new() -> Self {
        Self { loads: FxHashMap::default(), source: SourceId(0), whole_from: Time::MIN }
    }

    pub(super) fn enter(&mut self, source: SourceId, tables: &Tables) {
        (self.source, self.whole_from) = (source, tables[source].whole_from);
    }

    #[inline]
    fn load(&mut self, domain: DomainId, track: TrackId, spans: usize) -> &mut Load {
        let load = self.loads.entry((domain, track)).or_default();
        load.spans = load.spans.saturating_add(spans as u64);
        if load.sources.last() != Some(&self.source) {
            load.sources.push(self.source);
        }
        load
    }

    pub(super) fn add_plain(&mut self, place: Place, origin: Time, spans: &[PlainSpan]) {
        let skipped = spans.partition_point(|span| origin.after(span.end) < self.whole_from);
        let busy_ns = spans[skipped..].iter().map(|span| u64::from(span.self_ns)).sum();
        self.add_sum(place, spans.len(), busy_ns);
    }

    #[inline]
    pub(super) fn add_sum(&mut self, place: Place, spans: usize, busy_ns: u64) {
        self.load(place.domain, place.track, spans).nested_ns += busy_ns;
    }

    #[inline]
    pub(super) fn add(&mut self, span: &Span) {
        let start = span.start.max(self.whole_from);
        match span.shape {
            Shape::Overlay => {}
            Shape::Free => self.load(span.domain, span.track, 1).free.push((start, span.end)),
            _ => {
                let load = self.load(span.domain, span.track, 1);
                load.nested_ns =
                    load.nested_ns.saturating_add(span.self_ns.min(span.end.ns_since(start)));
            }
        }
    }

    pub(super) fn absorb(&mut self, (subject, statistic): &StandIn) {
        if let Subject::Track(track, domain) = *subject {
            let load = self.load(domain, track, 0);
            load.spans = load.spans.saturating_add(statistic.count);
            load.discarded_ns = load.discarded_ns.wrapping_add(statistic.sum(0));
        }
    }

    pub(super) fn stand_ins(&mut self) -> impl Iterator<Item = StandIn> {
        self.loads.iter_mut().map(|(&(domain, track), load)| {
            (
                Subject::Track(track, domain),
                Statistic { sums: vec![load.busy_ns()], ..Statistic::counting(load.spans) },
            )
        })
    }

    /// The busiest first, leaving out what has no spans.
    pub(super) fn finish(self, extents: &Extents, tables: &Tables) -> Vec<DomainRow> {
        let share = |busy_ns: f64, window_ns: f64| {
            (window_ns > 0.0).then(|| (busy_ns / window_ns).min(1.0))
        };
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        for ((domain, track), mut load) in self.loads.into_iter().collect::<BTreeMap<_, _>>() {
            let track = &tables[track];
            let process = track.process().map(|process| &tables[process]);
            let busy_ns = load.busy_ns();
            let window_ns = extents.duration_ns(load.sources.into_iter(), tables);
            domains.entry(domain).or_default().push(TrackRow {
                name: track.name.clone(),
                process: process.map(|process| process.name.clone()),
                pid: process.map(|process| process.pid),
                thread: track.thread.map(|(_, id)| id),
                spans: load.spans,
                busy_ns,
                utilisation: share(busy_ns as f64, window_ns as f64),
                window_ns,
                core: track
                    .thread
                    .and(tables[track.source].core_busy_ns)
                    .map(|ns| (track.source, ns)),
            });
        }
        let rows = domains.into_iter().map(|(domain, mut tracks)| {
            tracks.sort_by_key(|track| std::cmp::Reverse(track.busy_ns));
            let cores: Option<BTreeMap<_, _>> = tracks
                .iter()
                .map(|it| it.core.map(|(source, ns)| (source, (ns, it.window_ns))))
                .collect();
            let is_one_core = cores.is_some();
            let own = || tracks.iter().map(|track| (track.busy_ns, track.window_ns)).collect();
            let parts: Vec<_> = cores.map_or_else(own, |cores| cores.into_values().collect());
            let busy_ns = parts.iter().map(|part| part.0).fold(0, u64::saturating_add);
            DomainRow {
                name: tables[domain].into(),
                spans: tracks.iter().map(|track| track.spans).fold(0, u64::saturating_add),
                busy_ns,
                utilisation: share(busy_ns as f64, parts.iter().map(|part| part.1 as f64).sum()),
                tracks,
                is_one_core,
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|domain| std::cmp::Reverse(domain.busy_ns));
        rows
    }
}
