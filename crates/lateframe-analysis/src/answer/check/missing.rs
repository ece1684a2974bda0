//! Says what to do about a limit on a name that the trace lacks.

use crate::figures::Figures;
use crate::model::budget::{Limit, Section};
use crate::model::units::{nearest, quoted_name};

pub(super) fn no_such(limit: &Limit, figures: &Figures) -> String {
    let (noun, names): (_, Vec<&str>) = match limit.section {
        Section::Runs => ("run", figures.runs.iter().map(|it| &*it.name).collect()),
        Section::Stages => ("stage", figures.stages.iter().map(|it| &*it.name).collect()),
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
            && figures.spans.iter().any(|it| it.name == limit.name) =>
        {
            "it is a span, so put it under [spans]".into()
        }
        None => format!("it has no {noun}s"),
        Some(names) => format!("the nearest that it has: {names}"),
    };
    format!("the trace has no {noun} named {}; {advice}", quoted_name(&limit.name))
}
