//! Holds a trace's figures to a budget. A limit that cannot be judged is an error, never a pass.

use serde::Serialize;

use super::{CauseRow, Figures, Frames, Summary};
use crate::model::budget::{Amount, Budget, Figure, Limit, Section, Statistic};
use crate::model::units::{count, printable, run_label, shortened};
use crate::{Error, Trace};

/// How a trace stands against a [`Budget`]. [`Check::write`] renders it.
// `docs/check.md` describes the JSON. Fields may be added, and never changed.
#[derive(Debug, Serialize)]
pub struct Check {
    schema: u32,
    pub(crate) traces: Vec<String>,
    met: bool,
    pub(crate) limits: Vec<Line>,
    pub(crate) causes: Vec<CauseRow>,
    warnings: Vec<String>,
    #[serde(skip)]
    pub(crate) has_several_runs: bool,
}

/// One limit, against one thing that it names.
#[derive(Debug, Serialize)]
pub(crate) struct Line {
    pub(crate) section: Section,
    pub(crate) name: String,
    pub(crate) key: &'static str,
    pub(crate) unit: &'static str,
    pub(crate) measured: Amount,
    pub(crate) limit: Amount,
    pub(crate) met: bool,
}

impl Check {
    /// Whether every limit is kept to.
    pub fn is_met(&self) -> bool {
        self.met
    }

    /// What makes the figures doubtful, as a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Trace {
    /// Judges every limit of `budget`. Open the trace with [`Budget::options`].
    ///
    /// It is an error if a limit names what the trace lacks, or is on what could not be measured.
    pub fn check(&self, budget: &Budget) -> Result<Check, Error> {
        let given = &self.options;
        if budget.deadline.is_some() && given.deadline_ns().is_none()
            || budget.warmup_frames.is_some() && given.warmup_frames.is_none()
            || budget.frame_span.is_some() && given.frame_span.is_none()
        {
            let problem = "says how to read the trace, so open that with `Budget::options`";
            return Err(Error::content(&budget.path, problem));
        }
        let (figures, mut limits) = (self.report()?.figures, Vec::new());
        for limit in &budget.limits {
            let measured = measure(limit, &figures).map_err(|problem| {
                Error::content(&budget.path, format!("line {}: {problem}", limit.line))
            })?;
            limits.extend(measured.into_iter().map(|(name, measured)| line(limit, name, measured)));
        }
        let warnings = figures.doubts().cloned().collect();
        let Figures { traces, causes, runs, .. } = figures;
        let (met, has_several_runs) = (limits.iter().all(|line| line.met), runs.len() > 1);
        Ok(Check { schema: 1, traces, met, limits, causes, warnings, has_several_runs })
    }
}

fn line(limit: &Limit, name: String, measured: Amount) -> Line {
    let (unit, met) = match (measured, limit.amount) {
        // 7 in 100 must meet "7%", however the two divisions round.
        (Amount::Share(found), Amount::Share(most)) => ("share", found <= most * (1.0 + 1e-12)),
        (Amount::Ns(_), most) => ("ns", measured <= most),
        (_, least) if limit.figure == Figure::Count => ("count", measured >= least),
        (_, most) => ("count", measured <= most),
    };
    Line { section: limit.section, name, key: limit.key, unit, measured, limit: limit.amount, met }
}

fn time(summary: &Summary, which: Statistic) -> Option<Amount> {
    let ns = match which {
        Statistic::Mean => summary.mean_ns,
        Statistic::P50 => summary.p50_ns,
        Statistic::P90 => summary.p90_ns,
        Statistic::P95 => summary.p95_ns,
        Statistic::P99 => summary.p99_ns,
        Statistic::P999 => summary.p999_ns,
        Statistic::Max => summary.max_ns,
    };
    ns.map(Amount::Ns)
}

/// For each thing of the limit's name: its label, and its figure.
fn measure(limit: &Limit, figures: &Figures) -> Result<Vec<(String, Amount)>, String> {
    let of_span = |count, own: &Summary, wait: &Summary| match limit.figure {
        Figure::Time(which) => {
            time(own, which).ok_or("only its mean and its greatest were kept".to_owned())
        }
        Figure::Wait(which) => time(wait, which).ok_or("no frame waited for it".into()),
        _ => Ok(Amount::Count(count)),
    };
    let found: Vec<_> = match limit.section {
        Section::Frames => {
            vec![("", String::new(), of_frames(limit.figure, &figures.frames, figures))]
        }
        Section::Health => vec![("", String::new(), of_health(limit.figure, figures))],
        Section::Runs => figures
            .runs
            .iter()
            .map(|run| {
                (
                    &*run.name,
                    run_label(&run.name, run.instance),
                    of_frames(limit.figure, &run.frames, figures),
                )
            })
            .collect(),
        Section::Stages => figures
            .stages
            .iter()
            .map(|it| (&*it.name, it.domain.clone(), of_span(it.count, &it.time, &it.wait.time)))
            .collect(),
        Section::Spans => figures
            .spans
            .iter()
            .map(|it| (&*it.name, it.domain.clone(), of_span(it.count, &it.time, &it.time)))
            .collect(),
    };
    let named: Vec<_> = found.iter().filter(|it| it.0 == limit.name).collect();
    if named.is_empty() {
        return Err(no_such(limit, found.iter().map(|it| it.0), figures));
    }
    let labelled = named.iter().map(|(name, place, amount)| {
        let label = match limit.section {
            Section::Runs => place.clone(),
            _ if named.len() > 1 => format!("{name} on {place}"),
            _ => (*name).into(),
        };
        Ok((
            label,
            amount.clone().map_err(|why| format!("{} cannot be judged, since {why}", limit.key))?,
        ))
    });
    labelled.collect()
}

fn no_such<'a>(limit: &Limit, names: impl Iterator<Item = &'a str>, figures: &Figures) -> String {
    let quoted = |name: &str| format!("\"{}\"", shortened(&printable(name), 60));
    let noun = match limit.section {
        Section::Runs => "run",
        Section::Stages => "stage",
        _ => "span",
    };
    let (mut names, wanted): (Vec<_>, _) =
        (names.collect(), shortened(&limit.name.to_lowercase(), 200));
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

fn of_frames(figure: Figure, frames: &Frames, figures: &Figures) -> Result<Amount, String> {
    let ended = frames.count.saturating_add(frames.dropped);
    let share = |found: u64| Amount::Share(found as f64 / ended as f64);
    match figure {
        Figure::Count => Ok(Amount::Count(frames.count)),
        _ if figures.runs.is_empty() => {
            Err(format!("the trace has no frames{}", super::caveats::frame_advice(figures)))
        }
        Figure::Unfinished => Ok(Amount::Count(frames.unfinished)),
        _ if frames.unmeasured > 0 && figures.health.discarded_events > 0 => Err(format!(
            "the recording had no room to follow {}",
            count(frames.unmeasured, "frame")
        )),
        _ if ended == 0 && frames.sampled.count > 0 => {
            Err("every frame is sampled or warm-up".into())
        }
        Figure::Time(which) => {
            time(&frames.latency, which).ok_or("no frame finished after warm-up".into())
        }
        _ if ended == 0 => Err("no frame ended after warm-up".into()),
        Figure::DropRate => Ok(share(frames.dropped)),
        _ => {
            let is_all = std::ptr::eq(frames, &figures.frames);
            let late = frames
                .late
                .filter(|_| !is_all || figures.runs.iter().all(|run| run.frames.late.is_some()));
            let late = late
                .ok_or("a run has no deadline; put deadline = \"33ms\" at the top of the budget")?;
            Ok(share(late.saturating_add(frames.dropped)))
        }
    }
}

fn of_health(figure: Figure, figures: &Figures) -> Result<Amount, String> {
    let health = &figures.health;
    match (figure, health.lost_events) {
        (Figure::UnfinishedSpans, _) => Ok(Amount::Count(health.unfinished_spans)),
        (_, Some(lost)) => Ok(Amount::Count(lost)),
        _ if health.intact && !health.notes.is_empty() => Err(health.notes.join("; ")),
        _ => Err("the trace is cut off or was never closed".into()),
    }
}
