//! A prediction as plain data. `docs/predict.md` describes each field.

use serde::Serialize;

use super::caveats::Caveats;
use super::changes::Changes;
use super::play::Played;
use crate::figures::{Figures, Frames, LegRow};
use crate::model::Tables;

/// What a [`Trace`](crate::Trace)'s figures would be with some [`Changes`]. [`Prediction::write`] renders it.
#[derive(Debug, Serialize)]
pub struct Prediction {
    schema: u32,
    pub(crate) traces: Vec<String>,
    pub(crate) changes: Changes,
    pub(crate) before: Frames,
    pub(crate) after: Frames,
    pub(crate) runs: Vec<RunOutcome>,
    pub(crate) milestones: Vec<MilestoneOutcome>,
    pub(crate) stages: Vec<StageOutcome>,
    pub(crate) assumptions: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct RunOutcome {
    pub(crate) name: String,
    pub(crate) instance: u32,
    pub(crate) before: Frames,
    pub(crate) after: Frames,
}

#[derive(Debug, Serialize)]
pub(crate) struct MilestoneOutcome {
    pub(crate) run: String,
    pub(crate) instance: u32,
    pub(crate) name: String,
    pub(crate) before: Legs,
    pub(crate) after: Legs,
}

#[derive(Debug, Serialize)]
pub(crate) struct Legs {
    pub(crate) first: LegRow,
    pub(crate) gap: LegRow,
}

#[derive(Debug, Serialize)]
pub(crate) struct StageOutcome {
    pub(crate) name: String,
    pub(crate) before: Staffing,
    pub(crate) after: Staffing,
}

/// Both are `None` where each frame has a thread or a task of its own.
#[derive(Debug, Serialize)]
pub(crate) struct Staffing {
    pub(crate) workers: Option<usize>,
    pub(crate) busy: Option<f64>,
}

impl Prediction {
    pub(super) fn new(
        (figures, tables): (Figures, &Tables),
        changes: &Changes,
        [unchanged, changed]: [Played; 2],
        Caveats { assumptions, warnings }: Caveats,
    ) -> Self {
        let stages = unchanged.facts.workers.iter().filter_map(|(stage, before)| {
            let [before, after] = [before, changed.facts.workers.get(stage)?].map(|it| Staffing {
                workers: (!it.is_unlimited).then_some(it.count),
                busy: (!it.is_unlimited).then(|| it.busy()),
            });
            Some(StageOutcome { name: tables[*stage].into(), before, after })
        });
        let mut stages: Vec<_> = stages.collect();
        stages
            .sort_by(|a, b| b.before.busy.unwrap_or(0.0).total_cmp(&a.before.busy.unwrap_or(0.0)));
        let runs = figures.runs.into_iter().zip(changed.runs);
        let runs = runs.map(|(run, after)| RunOutcome {
            name: run.name,
            instance: run.instance,
            before: run.frames,
            after: after.frames,
        });
        let milestones = figures.milestones.into_iter().filter_map(|row| {
            let after = changed.milestones.iter().find(|it| it.key == row.key)?;
            let (before, after) = (
                Legs { first: row.first, gap: row.gap },
                Legs { first: after.first.clone(), gap: after.gap.clone() },
            );
            Some(MilestoneOutcome {
                run: row.run,
                instance: row.instance,
                name: row.name,
                before,
                after,
            })
        });
        let milestones = milestones.collect();
        let (traces, changes, before, after) =
            (figures.traces, changes.clone(), figures.frames, changed.frames);
        Self {
            schema: 1,
            traces,
            changes,
            before,
            after,
            runs: runs.collect(),
            milestones,
            stages,
            assumptions,
            warnings,
        }
    }

    /// Where the recording cannot support the question, as a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
