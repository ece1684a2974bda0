//! Says what to do about a limit on a name that the trace lacks.

use crate::analyse::Figures;
use crate::model::budget::{Limit, Section};
use crate::model::units::{printable, shortened};

pub(super) fn no_such(limit: &Limit, figures: &Figures) -> String {
    let quoted = |name: &str| format!("\"{}\"", shortened(&printable(name), 60));
    let (noun, mut names): (_, Vec<&str>) = match limit.section {
        Section::Runs => ("run", figures.runs.iter().map(|it| &*it.name).collect()),
        Section::Stages => ("stage", figures.stages.iter().map(|it| &*it.name).collect()),
        _ => ("span", figures.spans.iter().map(|it| &*it.name).collect()),
    };
    let wanted = shortened(&limit.name.to_lowercase(), 200);
    names.sort_by_cached_key(|name| {
        (strsim::levenshtein(&shortened(&name.to_lowercase(), 200), &wanted), *name)
    });
    names.dedup();
    let nearest: Vec<_> = names.iter().take(5).map(|name| quoted(name)).collect();
    let advice = match nearest.len() {
        0 if figures.frames.count == 0 && figures.frames.sampled.count > 0 => {
            "every frame is sampled or warm-up".into()
        }
        0 if figures.frames.count == 0 && figures.frames.warmup.count > 0 => {
            "every frame is warm-up".into()
        }
        _ if limit.section == Section::Stages
            && figures.spans.iter().any(|it| it.name == limit.name) =>
        {
            "it is a span, so put it under [spans]".into()
        }
        0 => format!("it has no {noun}s"),
        _ => format!("the nearest that it has: {}", nearest.join(", ")),
    };
    format!("the trace has no {noun} named {}; {advice}", quoted(&limit.name))
}
