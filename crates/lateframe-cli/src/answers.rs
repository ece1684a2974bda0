//! The commands that read traces and print an answer.

use anyhow::{Result, ensure};
use lateframe_analysis::{Budget, Options, Trace};

use crate::arguments::{Check, Diff, Explain, Input, Predict, Report};
use crate::output::{self, Output};
use crate::progress;

/// No answer uses spans' arguments.
fn options(input: &Input, base: Options) -> Options {
    input.over(base).skip_arguments()
}

fn conclude(out: Output, warnings: &[String]) -> Result<()> {
    out.commit().map(|()| output::warn(warnings))
}

pub(crate) fn report(arguments: &Report) -> Result<()> {
    let (traces, options) = (&arguments.input.traces, options(&arguments.input, Options::new()));
    let mut out = Output::open(arguments.output.as_deref(), traces)?;
    let Some(format) = arguments.format().of_figures() else {
        ensure!(
            arguments.by.is_none(),
            "--by is for text, JSON and CSV; --where makes a page of one group"
        );
        let warnings = progress::shown(options, |options| {
            Trace::open_all(traces, options)?.write_html(out.writer())
        })?;
        return conclude(out, &warnings);
    };
    let report = progress::shown(options, |options| {
        let trace = Trace::open_all(traces, options)?;
        arguments.by.as_ref().map_or_else(|| trace.report(), |name| trace.report_by(name))
    })?;
    report.write(format, out.writer())?;
    conclude(out, report.warnings())
}

pub(crate) fn explain(arguments: &Explain) -> Result<()> {
    let Explain { input, answer, .. } = arguments;
    let (mut out, mut trace) = (Output::open(answer.output.as_deref(), &input.traces)?, None);
    let explanation = progress::shown(options(input, Options::new()), |options| {
        trace.insert(Trace::open_all(&input.traces, options)?).explain(&arguments.selection())
    })?;
    explanation.write(answer.format(), out.writer())?;
    conclude(out, explanation.warnings())
}

pub(crate) fn predict(arguments: &Predict) -> Result<()> {
    let Predict { input, answer, .. } = arguments;
    let mut out = Output::open(answer.output.as_deref(), &input.traces)?;
    let prediction = progress::shown(options(input, Options::new()), |options| {
        Trace::open_all(&input.traces, options)?.predict(&arguments.changes())
    })?;
    prediction.write(answer.format(), out.writer())?;
    conclude(out, prediction.warnings())
}

pub(crate) fn diff(Diff { before, after, framing, answer }: &Diff) -> Result<()> {
    let mut out = Output::open(answer.output.as_deref(), &[before.clone(), after.clone()])?;
    let diff = progress::shown(framing.over(Options::new()).skip_arguments(), |options| {
        Trace::open(before, options)?.diff(&Trace::open(after, options)?)
    })?;
    diff.write(answer.format(), out.writer())?;
    conclude(out, diff.warnings())
}

/// Whether the budget is met.
pub(crate) fn check(Check { input, budget: path, answer }: &Check) -> Result<bool> {
    let inputs = [&input.traces[..], std::slice::from_ref(path)].concat();
    let (budget, mut out) = (Budget::open(path)?, Output::open(answer.output.as_deref(), &inputs)?);
    let check = progress::shown(options(input, budget.options()), |options| {
        Trace::open_all(&input.traces, options)?.check(&budget)
    })?;
    // A reader that has gone away must not turn a broken budget into a pass.
    match check.write(answer.format(), out.writer()).map_err(Into::into) {
        Err(error) if !output::is_broken_pipe(&error) => return Err(error),
        _ => conclude(out, check.warnings())?,
    }
    Ok(check.is_met())
}
