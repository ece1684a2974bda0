//! The time to each milestone's first, and the gaps between its repeats, over the frames that are not set apart.

use std::collections::BTreeMap;

use serde::Serialize;

use super::distribution::{Distribution, Durations, Summary};
use crate::frames::{Frame, Leg};
use crate::model::{Aggregate, LegKind, NameId, RunId, Subject, Tables};

/// `docs/report.md` describes each field.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct MilestoneRow {
    #[serde(skip)]
    pub(crate) key: (RunId, NameId),
    pub(crate) run: String,
    pub(crate) instance: u32,
    pub(crate) name: String,
    pub(crate) first: LegRow,
    pub(crate) gap: LegRow,
    pub(crate) after_end: u64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct LegRow {
    pub(crate) count: u64,
    pub(crate) late: Option<u64>,
    pub(crate) deadline_ns: Option<u64>,
    #[serde(flatten)]
    pub(crate) time: Summary,
    #[serde(skip)]
    pub(crate) times: Distribution,
    /// For how long frames had waited for one that never came, where that is not late.
    #[serde(skip)]
    pub(crate) unreached: Distribution,
}

impl MilestoneRow {
    pub(crate) fn legs(&self) -> [(LegKind, &LegRow); 2] {
        [(LegKind::First, &self.first), (LegKind::Gap, &self.gap)]
    }
}

#[derive(Default)]
struct Legs {
    times: Durations,
    late: u64,
    unreached: Distribution,
}

/// The legs of each kind, and the milestones that came after their frames' ends.
type Tally = ([Legs; 2], u64);

#[derive(Default)]
pub(crate) struct Milestones(BTreeMap<(RunId, NameId), Tally>);

impl Leg {
    /// A wait that was cut short says nothing of how long it would have been, unless it was already late.
    pub(crate) fn is_measured(&self) -> bool {
        self.is_reached || self.over_ns() > 0
    }
}

impl Milestones {
    #[inline]
    pub(crate) fn add(&mut self, frame: &Frame, tables: &Tables) {
        let run = frame.id.run;
        frame
            .stray_milestones
            .iter()
            .for_each(|it| self.0.entry((run, it.name)).or_default().1 += 1);
        if frame.is_apart() {
            return;
        }
        frame.for_each_leg(tables, |leg| {
            let legs = &mut self.0.entry((run, leg.name)).or_default().0[leg.kind() as usize];
            legs.late += u64::from(leg.over_ns() > 0);
            if leg.is_measured() { legs.times.add(leg.ns()) } else { legs.unreached.add(leg.ns()) }
        });
    }

    pub(super) fn absorb(&mut self, (subject, statistic): &Aggregate) {
        if let Subject::Milestone { run, name, kind, is_measured } = *subject {
            let (legs, after_end) = self.0.entry((run, name)).or_default();
            let legs = &mut legs[kind as usize];
            if is_measured {
                legs.times.absorb(statistic)
            } else {
                legs.unreached.absorb(statistic)
            }
            legs.late = legs.late.wrapping_add(statistic.sum(0));
            *after_end = after_end.wrapping_add(statistic.sum(1));
        }
    }

    pub(super) fn aggregates(&self) -> impl Iterator<Item = Aggregate> {
        self.0.iter().flat_map(|(&(run, name), (legs, after_end))| {
            LegKind::TIMED.into_iter().zip(legs).zip([*after_end, 0]).flat_map(
                move |((kind, legs), after_end)| {
                    let subject = |is_measured| Subject::Milestone { run, name, kind, is_measured };
                    [
                        (subject(true), legs.times.pooled().statistic([legs.late, after_end])),
                        (subject(false), legs.unreached.statistic([])),
                    ]
                },
            )
        })
    }

    /// By service. Those of one service are in the order in which its frames reach them.
    pub(crate) fn finish(self, tables: &Tables) -> Vec<MilestoneRow> {
        let mut pooled = BTreeMap::<_, Tally>::new();
        for ((run, name), own) in self.0 {
            let key = (tables[run].service, name);
            let Some((all, after_end)) = pooled.get_mut(&key) else {
                pooled.insert(key, own);
                continue;
            };
            *after_end = after_end.saturating_add(own.1);
            for (all, own) in all.iter_mut().zip(own.0) {
                all.times.append(&own.times);
                all.unreached.merge(&own.unreached);
                all.late = all.late.saturating_add(own.late);
            }
        }
        let row = |(key @ (run, name), ([first, gap], after_end)): ((RunId, NameId), Tally)| {
            let deadlines_ns = tables[run].milestone(name).map_or([None; 3], |it| it.deadlines_ns);
            MilestoneRow {
                key,
                run: tables[run].name.clone(),
                instance: tables[run].instance,
                name: tables[name].into(),
                first: first.finish(deadlines_ns[0]),
                gap: gap.finish(deadlines_ns[1]),
                after_end,
            }
        };
        let mut rows: Vec<_> = pooled.into_iter().map(row).collect();
        rows.sort_by_key(|row| (row.key.0, row.first.time.p50_ns));
        rows
    }
}

impl Legs {
    fn finish(self, deadline_ns: Option<u64>) -> LegRow {
        let (mut times, late) = (self.times.into_distribution(), deadline_ns.map(|_| self.late));
        let (count, time) = (times.count(), times.summarise());
        LegRow { count, late, deadline_ns, time, times, unreached: self.unreached }
    }
}
