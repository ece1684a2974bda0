//! Judges the limits of `[runs.NAME.milestones.NAME]`.

use super::bounds::{self, Judgement, Times, Unseen};
use super::frames::FrameJudge;
use crate::figures::{Figures, LegRow};
use crate::model::budget::{Amount, Figure, Limit, Section};
use crate::model::units::run_label;

/// For each instance of the run, with its label.
pub(super) fn judge(
    limit: &Limit,
    figures: &Figures,
    frames: &FrameJudge,
) -> Vec<(String, Judgement)> {
    let is_named = |run: &str, name: &str| Some(run) == limit.run.as_deref() && name == limit.name;
    let rows = figures.milestones.iter().filter(|row| is_named(&row.run, &row.name));
    let judged = rows.filter_map(|row| {
        let legs = if limit.section == Section::FirstMilestones { &row.first } else { &row.gap };
        let label = format!("{} of {}", row.name, run_label(&row.run, row.instance));
        let judgement = judge_legs(limit, legs, frames.unseen_legs(row.key.0, limit));
        // A name that no frame has reached is most likely misspelt.
        (row.first.count > 0 || !matches!(judgement, Judgement::Unknown(_)))
            .then_some((label, judgement))
    });
    judged.collect()
}

fn judge_legs(limit: &Limit, legs: &LegRow, unseen: Vec<Unseen>) -> Judgement {
    let none = || {
        Judgement::Unknown(match limit.section {
            Section::FirstMilestones => "no frame reached it".into(),
            _ => "no frame reached it twice".into(),
        })
    };
    match (limit.figure, limit.amount) {
        (Figure::Time(which), Amount::Ns(most_ns)) => {
            let over = legs.unreached.ranked().filter(|it| it.0 > most_ns).collect();
            let times = Times { ended: Some(&legs.times), over, unseen, may_differ: false };
            times.judge(which, most_ns).unwrap_or_else(none)
        }
        (_, Amount::Share(most)) => match legs.late {
            None => Judgement::Unknown(
                "it has no deadline; put deadline = \"100ms\" beside the limit".into(),
            ),
            Some(_) if legs.count == 0 => none(),
            Some(late) => bounds::share(late, legs.count, most, &unseen),
        },
        (_, least) => bounds::at_least(
            legs.count,
            if let Amount::Count(least) = least { least } else { 0 },
            &unseen,
        ),
    }
}
