//! How much of the time each track and domain was inside a span.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::Serialize;

use crate::Error;
use crate::frames::TimeRanges;
use crate::model::{
    Aggregate, DomainId, Place, PlainSpan, Shape, SourceId, Span, Statistic, Subject, Tables, Time,
    TrackId,
};
use crate::spill::{Sorter, items};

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
    /// The time covered by spans that may overlap, once they have been merged.
    free_ns: u64,
    /// A device's track may be in several.
    sources: Vec<SourceId>,
    /// It wraps.
    discarded_ns: u64,
}

impl Load {
    fn busy_ns(&self) -> u64 {
        self.nested_ns.saturating_add(self.free_ns).wrapping_add(self.discarded_ns)
    }
}

pub(super) struct Utilisation {
    loads: IndexMap<(DomainId, TrackId), Load, FxBuildHasher>,
    /// The place of the last one used.
    recent: usize,
    /// The length of each span that may overlap others, by the place of its load and its start.
    free: Sorter,
    source: SourceId,
    whole_from: Time,
}

impl Utilisation {
    pub(super) fn new() -> Self {
        let (loads, recent, free) = Default::default();
        Self { loads, recent, free, source: SourceId(0), whole_from: Time::MIN }
    }

    pub(super) fn enter(&mut self, source: SourceId, tables: &Tables) {
        (self.source, self.whole_from) = (source, tables[source].counted_from());
    }

    #[inline]
    fn load(&mut self, domain: DomainId, track: TrackId, spans: usize) -> &mut Load {
        if self.loads.get_index(self.recent).is_none_or(|(key, _)| *key != (domain, track)) {
            let entry = self.loads.entry((domain, track));
            self.recent = entry.index();
            entry.or_default();
        }
        let load = &mut self.loads[self.recent];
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
            Shape::Free => {
                self.load(span.domain, span.track, 1);
                self.free.select((self.recent as u32, start.sort_key()));
                self.free.push(&span.end.ns_since(start));
            }
            _ => {
                let load = self.load(span.domain, span.track, 1);
                load.nested_ns =
                    load.nested_ns.saturating_add(span.self_ns.min(span.end.ns_since(start)));
            }
        }
    }

    /// Comes after the last span.
    pub(super) fn merge_overlaps(&mut self) -> Result<(), Error> {
        let mut covered_to = (0, 0u64);
        std::mem::take(&mut self.free).finish()?.for_each(|(place, start), group| {
            let from = covered_to.max((place, start)).1;
            let end = start.saturating_add(items(group).max().unwrap_or(0)).max(from);
            self.loads[place as usize].free_ns += end - from;
            covered_to = (place, end);
            Ok(true)
        })
    }

    pub(super) fn absorb(&mut self, (subject, statistic): &Aggregate) {
        if let Subject::Track(track, domain) = *subject {
            let load = self.load(domain, track, 0);
            load.spans = load.spans.saturating_add(statistic.count);
            load.discarded_ns = load.discarded_ns.wrapping_add(statistic.sum(0));
        }
    }

    pub(super) fn aggregates(&self) -> impl Iterator<Item = Aggregate> {
        self.loads.iter().map(|(&(domain, track), load)| {
            (
                Subject::Track(track, domain),
                Statistic { sums: vec![load.busy_ns()], ..Statistic::counting(load.spans) },
            )
        })
    }

    /// The busiest first, leaving out what has no spans.
    pub(super) fn finish(self, ranges: &TimeRanges, tables: &Tables) -> Vec<DomainRow> {
        let share = |busy_ns: f64, window_ns: f64| {
            (window_ns > 0.0).then(|| (busy_ns / window_ns).min(1.0))
        };
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        for ((domain, track), load) in self.loads.into_iter().collect::<BTreeMap<_, _>>() {
            let track = &tables[track];
            let process = track.process().map(|process| &tables[process]);
            let busy_ns = load.busy_ns();
            let window_ns = ranges.duration_ns(load.sources.into_iter(), tables);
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
