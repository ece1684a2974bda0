//! Judges the limits of `[stages.NAME]` and `[spans.NAME]`.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::bounds::{self, Judgement, TOO_MANY_NAMES, Times, Unseen};
use super::sampled;
use crate::figures::Distribution;
use crate::figures::Figures;
use crate::figures::OpenTimes;
use crate::figures::SampledFrame;
use crate::model::budget::{Amount, Figure, Limit};
use crate::model::{DomainId, NameId, RunId, Tables};

/// The names under which spans of other names are counted.
const POOLS: [&str; 3] = ["(other names)", TOO_MANY_NAMES, "(unknown name)"];

/// The times of one name in one domain, or the waits before it.
#[derive(Default)]
struct Series<'a> {
    ended: Option<&'a Distribution>,
    /// The ages of those that never ended.
    open: Vec<u64>,
}

impl Series<'_> {
    fn open_over(&self, most_ns: u64) -> impl Iterator<Item = (u64, u64)> {
        self.open.iter().filter(move |&&ns| ns > most_ns).map(|&ns| (ns, 1))
    }
}

/// For each domain, the times and the waits.
type Domains<'a> = BTreeMap<&'a str, [Series<'a>; 2]>;

/// For the stages, or for the spans.
pub(super) struct SpanJudge<'a> {
    /// Only the names that are asked for, and the pools.
    by_name: FxHashMap<&'a str, Domains<'a>>,
    /// What the times may lack, and the waits.
    unseen: [Vec<Unseen>; 2],
    sampled: Vec<&'a SampledFrame>,
    tables: &'a Tables,
}

impl<'a> SpanJudge<'a> {
    pub(super) fn new(
        names: impl Iterator<Item = &'a str>,
        unseen: [Vec<Unseen>; 2],
        tables: &'a Tables,
    ) -> Self {
        let by_name = names.chain(POOLS).map(|name| (name, Domains::new())).collect();
        Self { by_name, unseen, sampled: Vec::new(), tables }
    }

    pub(super) fn of_spans(mut self, figures: &'a Figures, open: &OpenTimes) -> Self {
        for row in &figures.spans {
            self.change(&row.name, &row.domain, |[times, _]| times.ended = Some(&row.times));
        }
        self.add_open(open.spans.iter().copied());
        self
    }

    /// Those of the runs with one name, or else of all.
    pub(super) fn of_stages(
        mut self,
        run: Option<&str>,
        figures: &'a Figures,
        open: &OpenTimes,
        sampled: &'a [SampledFrame],
    ) -> Self {
        let tables = self.tables;
        let is_own = |id: RunId| run.is_none_or(|name| tables[id].name == name);
        let rows = if run.is_some() { &figures.stages } else { figures.pooled_stages() };
        for row in rows.iter().filter(|row| run.is_none() || row.run.as_deref() == run) {
            self.change(&row.name, &row.domain, |[times, waits]| {
                (times.ended, waits.ended) = (Some(&row.times), Some(&row.wait.times));
            });
        }
        self.add_open(open.stages.iter().filter(|it| is_own(it.0)).map(|it| (it.1, it.2, it.3)));
        // A frame that is still waiting does not say in which domain it would be served.
        for &(_, name, ns) in open.waits.iter().filter(|it| is_own(it.0)) {
            let domains = self.by_name.get_mut(&self.tables[name]).into_iter().flatten();
            domains.for_each(|(_, [_, waits])| waits.open.push(ns));
        }
        Self { sampled: sampled.iter().filter(|it| is_own(it.run)).collect(), ..self }
    }

    fn change(&mut self, name: &str, domain: &'a str, change: impl FnOnce(&mut [Series<'a>; 2])) {
        if let Some(domains) = self.by_name.get_mut(name) {
            change(domains.entry(domain).or_default());
        }
    }

    fn add_open(&mut self, open: impl Iterator<Item = (NameId, DomainId, u64)>) {
        let tables = self.tables;
        for (name, domain, ns) in open {
            self.change(&tables[name], &tables[domain], |[times, _]| times.open.push(ns));
        }
    }

    /// For each domain that has the name, with its label.
    pub(super) fn judge(&self, limit: &Limit) -> Vec<(String, Judgement)> {
        let (name, domains) = (&limit.name, &self.by_name[&*limit.name]);
        let each = domains.iter().map(|(domain, series)| {
            let label =
                if domains.len() > 1 { format!("{name} on {domain}") } else { name.clone() };
            let label = limit.run.iter().fold(label, |label, run| format!("{label} of {run}"));
            (label, self.judge_in(limit, domain, series))
        });
        each.collect()
    }

    fn judge_in(&self, limit: &Limit, domain: &str, series: &[Series; 2]) -> Judgement {
        let is_wait = matches!(limit.figure, Figure::Wait(_));
        let (at, most_ns) =
            (usize::from(is_wait), if let Amount::Ns(ns) = limit.amount { Some(ns) } else { None });
        let pools = POOLS.into_iter().filter(|&pool| pool != limit.name);
        let pooled =
            pools.filter_map(|pool| pooled(pool, &self.by_name[pool].get(domain)?[at], most_ns));
        let (own, unseen) =
            (&series[at], self.unseen[at].iter().cloned().chain(pooled).collect::<Vec<_>>());
        match (limit.figure, limit.amount) {
            (Figure::Time(which) | Figure::Wait(which), Amount::Ns(most_ns)) => {
                let over = own.open_over(most_ns).collect();
                let mut times = Times { ended: own.ended, over, unseen, may_differ: is_wait };
                if !is_wait {
                    sampled::add_stages(
                        &self.sampled,
                        (&limit.name, domain),
                        most_ns,
                        &mut times,
                        self.tables,
                    );
                }
                let none = if is_wait { "no frame waited for it" } else { "none has ended yet" };
                times.judge(which, most_ns).unwrap_or_else(|| Judgement::Unknown(none.into()))
            }
            (_, least) => {
                let least = if let Amount::Count(least) = least { least } else { 0 };
                bounds::at_least(own.ended.map_or(0, Distribution::count), least, &unseen)
            }
        }
    }
}

/// Those of a pool that are over `most_ns`, since no others can break that limit; with none, all.
fn pooled(name: &str, pool: &Series, most_ns: Option<u64>) -> Option<Unseen> {
    let ended = pool.ended.into_iter().flat_map(Distribution::ranked);
    let all = ended.chain(pool.open.iter().map(|&ns| (ns, 1))).filter(|it| Some(it.0) > most_ns);
    let (count, greatest) =
        all.fold((0u64, 0), |sum, it| (sum.0.saturating_add(it.1), sum.1.max(it.0)));
    let reason = |_| format!("some spans are counted only as \"{name}\", and may be of this name");
    Some(Unseen { most_ns: Some(greatest), ..Unseen::counted(count, reason)? })
}
