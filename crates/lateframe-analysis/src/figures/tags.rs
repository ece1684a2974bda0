//! SpiNNaker's report: each tag's calls and time, in all and by timestep.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::model::{NameId, SourceId, Span, Tables};

/// `docs/spinnaker.md` describes each field.
#[derive(Debug, Serialize)]
pub(crate) struct TagRow {
    pub(crate) tag: String,
    pub(crate) number: u32,
    pub(crate) n_calls: u64,
    pub(crate) mean_ms: Option<f64>,
    pub(crate) n_calls_per_ts: f64,
    pub(crate) mean_ms_per_ts: f64,
    pub(crate) ms_per_ts: f64,
    pub(crate) timestep_ns: u64,
}

#[derive(Default)]
pub(super) struct Steps {
    /// The present source and its timestep, if it has tags.
    source: Option<(SourceId, u64)>,
    /// The calls that were entered in each step, and their time.
    calls: FxHashMap<(NameId, SourceId, u64), (u64, f64)>,
}

impl Steps {
    pub(super) fn enter(&mut self, source: SourceId, tables: &Tables) {
        self.source = tables[source].tags.as_ref().map(|tags| (source, tags.timestep_ns));
    }

    #[inline]
    pub(super) fn add(&mut self, span: &Span) {
        if let Some((source, timestep_ns)) = self.source {
            let (count, ms) = self
                .calls
                .entry((span.name, source, span.start.0 as u64 / timestep_ns))
                .or_default();
            (*count, *ms) = (*count + 1, *ms + span.duration_ns() as f64 / 1e6);
        }
    }

    /// By number. Several regions are pooled, as the steps of one after those of another.
    pub(super) fn finish(self, tables: &Tables) -> Vec<TagRow> {
        let regions = || tables.sources.iter().filter_map(|source| source.tags.as_ref());
        let steps: f64 =
            regions().map(|tags| tags.length_ns.div_ceil(tags.timestep_ns).max(1) as f64).sum();
        let mut sums = FxHashMap::<_, (u64, f64, f64)>::default();
        for ((name, ..), (count, ms)) in self.calls.into_iter().collect::<BTreeMap<_, _>>() {
            let sum = sums.entry(name).or_default();
            *sum = (sum.0 + count, sum.1 + ms, sum.2 + ms / count as f64);
        }
        let all: BTreeMap<_, _> = regions()
            .flat_map(|tags| {
                tags.names.iter().map(|&(number, name)| (number, (name, tags.timestep_ns)))
            })
            .collect();
        let row = |(number, (name, timestep_ns)): (u32, (NameId, u64))| {
            let (n_calls, ms, means_ms) = sums.get(&name).copied().unwrap_or_default();
            TagRow {
                tag: tables[name].into(),
                number,
                n_calls,
                mean_ms: (n_calls > 0).then(|| ms / n_calls as f64),
                n_calls_per_ts: n_calls as f64 / steps,
                mean_ms_per_ts: means_ms / steps,
                ms_per_ts: ms / steps,
                timestep_ns,
            }
        };
        all.into_iter().map(row).collect()
    }
}
