//! Time by span name and domain.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::counters::tally::CounterRow;
use super::distribution::{Distribution, Summary};
use crate::model::{Aggregate, DomainId, Helper, NameId, PlainSpan, Span, Subject, Tables, Usage};

/// `docs/report.md` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct SpanRow {
    pub(crate) name: String,
    pub(crate) domain: String,
    pub(crate) stage: Option<String>,
    pub(crate) operator: Option<String>,
    pub(crate) count: u64,
    pub(crate) total_ns: u64,
    pub(crate) self_ns: u64,
    #[serde(flatten)]
    pub(crate) time: Summary,
    pub(crate) thread: Option<ThreadRow>,
    pub(crate) counters: Vec<CounterRow>,
    #[serde(skip)]
    pub(crate) times: Distribution,
    #[serde(skip)]
    pub(crate) is_on_host: bool,
}

/// What the thread used, over those of a stage's spans that were metered.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct ThreadRow {
    pub(crate) count: u64,
    pub(crate) cpu_ns: u64,
    pub(crate) off_cpu_ns: u64,
    pub(crate) blocks: u64,
    pub(crate) preemptions: u64,
    pub(crate) minor_faults: u64,
    pub(crate) major_faults: u64,
    pub(crate) switches: u64,
}

impl ThreadRow {
    fn from_array(
        [count, cpu_ns, off_cpu_ns, blocks, preemptions, minor_faults, major_faults, switches]: [u64; 8],
    ) -> Self {
        Self {
            count,
            cpu_ns,
            off_cpu_ns,
            blocks,
            preemptions,
            minor_faults,
            major_faults,
            switches,
        }
    }
}

/// The layers of one kind of operation, added up.
#[derive(Debug, Serialize)]
pub(crate) struct OperatorRow {
    pub(crate) name: String,
    pub(crate) domain: String,
    pub(crate) layers: u64,
    pub(crate) count: u64,
    pub(crate) total_ns: u64,
}

/// The most time first.
pub(crate) fn operators(spans: &[SpanRow]) -> Vec<OperatorRow> {
    let mut rows = std::collections::BTreeMap::new();
    for (span, name) in spans.iter().filter_map(|span| Some((span, span.operator.as_ref()?))) {
        let row = rows.entry((name, &span.domain)).or_insert_with(|| OperatorRow {
            name: name.clone(),
            domain: span.domain.clone(),
            layers: 0,
            count: 0,
            total_ns: 0,
        });
        (row.layers, row.count) = (row.layers + 1, row.count + span.count);
        row.total_ns = row.total_ns.saturating_add(span.total_ns);
    }
    let mut rows: Vec<_> = rows.into_values().collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.total_ns));
    rows
}

#[derive(Default)]
struct Tally {
    time: Distribution,
    self_ns: u64,
    /// The stage that every one so far was in, if there is such a stage.
    stage: Option<NameId>,
    is_seen: bool,
    operator: Option<NameId>,
    is_on_device: bool,
    /// The fields of a `ThreadRow`.
    thread: [u64; 8],
}

pub(crate) struct Spans {
    tallies: Vec<Tally>,
    places: FxHashMap<(NameId, DomainId), usize>,
    /// For each name, the domain that it was last seen in and its place there, to save the hashing.
    recent: Vec<Option<(DomainId, u32)>>,
}

impl Helper for Spans {
    fn plain_spans(&mut self, domain: DomainId, spans: &[PlainSpan]) {
        self.add_plain(spans, domain, None);
    }
}

impl Spans {
    pub(crate) fn new(tables: &Tables) -> Self {
        Self {
            tallies: Vec::new(),
            places: FxHashMap::default(),
            recent: vec![None; tables.name_count()],
        }
    }

    pub(crate) fn add(&mut self, span: &Span, tables: &Tables) {
        let tally = self.tally(span.name, span.domain, span.stage);
        (tally.operator, tally.is_on_device) = (span.operator, tables[span.track].thread.is_none());
        tally.time.add(span.duration_ns());
        tally.self_ns = tally.self_ns.saturating_add(span.self_ns);
        if let Some(&Usage {
            cpu_ns,
            blocks,
            preemptions,
            minor_faults,
            major_faults,
            switches,
            ..
        }) = span.usage
        {
            // The first reading is taken just before the span.
            let cpu_ns = cpu_ns.min(span.duration_ns());
            let counts = [blocks, preemptions, minor_faults, major_faults, switches].map(u64::from);
            let more = [1, cpu_ns, span.duration_ns() - cpu_ns].into_iter().chain(counts);
            tally
                .thread
                .iter_mut()
                .zip(more)
                .for_each(|(sum, more)| *sum = sum.saturating_add(more));
        }
    }

    pub(crate) fn add_plain(
        &mut self,
        spans: &[PlainSpan],
        domain: DomainId,
        stage: Option<NameId>,
    ) {
        for same in spans.chunk_by(|a, b| a.name == b.name) {
            let tally = self.tally(same[0].name, domain, stage);
            tally.time.add_all(same.iter().map(|span| (span.end - span.start).into()));
            let self_ns = same.iter().map(|span| u64::from(span.self_ns)).sum();
            tally.self_ns = tally.self_ns.saturating_add(self_ns);
        }
    }

    /// Notes where spans were whose times a helper has.
    pub(crate) fn place(&mut self, names: &[NameId], domain: DomainId, stage: Option<NameId>) {
        names.iter().for_each(|&name| _ = self.tally(name, domain, stage));
    }

    /// Adds the times that `helper` has.
    pub(crate) fn merge(&mut self, helper: &Self) {
        for (&(name, domain), &place) in &helper.places {
            let (own, theirs) = (self.look_up(name, domain), &helper.tallies[place]);
            let own = &mut self.tallies[own];
            own.time.merge(&theirs.time);
            own.self_ns = own.self_ns.saturating_add(theirs.self_ns);
        }
    }

    #[inline(always)]
    fn tally(&mut self, name: NameId, domain: DomainId, stage: Option<NameId>) -> &mut Tally {
        let place = match self.recent[name.index()] {
            Some((recent, place)) if recent == domain => place as usize,
            _ => self.look_up(name, domain),
        };
        let tally = &mut self.tallies[place];
        if tally.stage != stage {
            tally.stage = stage.filter(|_| !tally.is_seen);
        }
        tally.is_seen = true;
        tally
    }

    #[cold]
    fn look_up(&mut self, name: NameId, domain: DomainId) -> usize {
        let place = *self.places.entry((name, domain)).or_insert_with(|| {
            self.tallies.push(Tally::default());
            self.tallies.len() - 1
        });
        self.recent[name.index()] = Some((domain, place as u32));
        place
    }

    /// After the last span, since sums wrap.
    pub(crate) fn absorb(&mut self, (subject, statistic): &Aggregate) {
        let Subject::Span { name, domain, stage, operator } = *subject else { return };
        let tally = self.tally(name, domain, stage);
        tally.operator = tally.operator.or(operator);
        tally.time.absorb(statistic);
        let sums = [&mut tally.self_ns].into_iter().chain(&mut tally.thread);
        sums.zip(&statistic.sums).for_each(|(sum, more)| *sum = sum.wrapping_add(*more));
    }

    pub(crate) fn aggregates(&self) -> impl Iterator<Item = Aggregate> {
        self.places.iter().map(|(&(name, domain), &place)| {
            let tally = &self.tallies[place];
            let sums = [&[tally.self_ns][..], &tally.thread].concat();
            let (stage, operator) = (tally.stage, tally.operator);
            (Subject::Span { name, domain, stage, operator }, tally.time.statistic(sums))
        })
    }

    /// The most self time first.
    pub(crate) fn finish(mut self, tables: &Tables) -> Vec<SpanRow> {
        let rows = self.places.into_iter().map(|((name, domain), place)| {
            let Tally { mut time, self_ns, stage, operator, is_on_device, thread, .. } =
                std::mem::take(&mut self.tallies[place]);
            SpanRow {
                name: tables[name].into(),
                domain: tables[domain].into(),
                stage: stage.map(|name| tables[name].into()),
                operator: operator.map(|name| tables[name].into()),
                count: time.count(),
                total_ns: time.total_ns(),
                self_ns,
                time: time.summarise(),
                times: time,
                thread: (thread[0] > 0).then(|| ThreadRow::from_array(thread)),
                counters: Vec::new(),
                is_on_host: !is_on_device,
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by(|a, b| (b.self_ns, &a.name, &a.domain).cmp(&(a.self_ns, &b.name, &b.domain)));
        rows
    }
}
