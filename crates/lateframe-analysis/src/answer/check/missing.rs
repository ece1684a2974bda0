//! Says what to do about a limit on a name that the trace lacks.

use crate::figures::Figures;
use crate::model::budget::{Limit, RunSetting, Section};
use crate::model::units::{nearest, quoted_name};

fn lacks(noun: &str, name: &str, names: Vec<&str>) -> String {
    let advice = nearest(name, names)
        .map_or(format!("it has no {noun}s"), |it| format!("the nearest that it has: {it}"));
    format!("the trace has no {noun} named {}; {advice}", quoted_name(name))
}

fn lacks_run(name: &str, figures: &Figures) -> Option<String> {
    let names = || figures.runs.iter().map(|it| &*it.name);
    names().all(|it| it != name).then(|| lacks("run", name, names().collect()))
}

/// `None` if some frame of the run has reached the milestone.
fn lacks_milestone(run: &str, name: &str, figures: &Figures) -> Option<String> {
    let names = || {
        figures
            .milestones
            .iter()
            .filter(|it| it.run == run && it.first.count > 0)
            .map(|it| &*it.name)
    };
    names().all(|it| it != name).then(|| lacks("milestone", name, names().collect()))
}

/// Why a deadline applies to nothing, which is most likely a misspelt name.
pub(super) fn unused(setting: &RunSetting, figures: &Figures) -> Option<String> {
    setting.deadline_ns?;
    lacks_run(&setting.run, figures)
        .or_else(|| lacks_milestone(&setting.run, &setting.milestone.as_ref()?.0, figures))
}

pub(super) fn no_such(limit: &Limit, figures: &Figures) -> String {
    let run = limit.run.as_deref();
    let is_milestone = matches!(limit.section, Section::FirstMilestones | Section::MilestoneGaps);
    let of_run = |run| {
        lacks_run(run, figures)
            .or_else(|| is_milestone.then(|| lacks_milestone(run, &limit.name, figures))?)
    };
    if let Some(problem) = run.and_then(of_run) {
        return problem;
    }
    let (noun, names): (_, Vec<&str>) = match limit.section {
        Section::Runs => ("run", figures.runs.iter().map(|it| &*it.name).collect()),
        Section::Stages => (
            "stage",
            figures
                .stages
                .iter()
                .filter(|it| run.is_none() || it.run.as_deref() == run)
                .map(|it| &*it.name)
                .collect(),
        ),
        _ => ("span", figures.spans.iter().map(|it| &*it.name).collect()),
    };
    let advice = match nearest(&limit.name, names) {
        None if figures.frames.count == 0 && figures.frames.sampled.count > 0 => {
            "every frame is sampled or warm-up".into()
        }
        None if figures.frames.count == 0 && figures.frames.warmup.count > 0 => {
            "every frame is warm-up".into()
        }
        _ if limit.section == Section::Stages
            && run.is_none()
            && figures.spans.iter().any(|it| it.name == limit.name) =>
        {
            "it is a span, so put it under [spans]".into()
        }
        None if figures.last_ns.is_some() => format!("it has no {noun}s in that time"),
        None => format!("it has no {noun}s"),
        Some(names) => format!("the nearest that it has: {names}"),
    };
    let whose = run.map_or("the trace".into(), |run| format!("the run {}", quoted_name(run)));
    let when = figures.when().map(|it| format!(" {it}")).unwrap_or_default();
    format!("{whose} has no {noun} named {}{when}; {advice}", quoted_name(&limit.name))
}
