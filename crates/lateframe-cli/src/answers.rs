//! The commands that read traces and print an answer.

use anyhow::Result;
use lateframe_analysis::Trace;

use crate::arguments::{Explain, Report};
use crate::output::{self, Output};
use crate::progress;

pub(crate) fn report(arguments: &Report) -> Result<()> {
    let (traces, options) = (&arguments.input.traces, arguments.input.options().skip_arguments());
    let mut out = Output::open(arguments.output.as_deref(), traces)?;
    let warnings = match arguments.format.of_figures() {
        Some(format) => {
            let report =
                progress::shown(options, |options| Trace::open_all(traces, options)?.report())?;
            report.write(format, out.writer())?;
            report.warnings().to_vec()
        }
        None => progress::shown(options, |options| {
            Trace::open_all(traces, options)?.write_html(out.writer())
        })?,
    };
    out.commit()?;
    output::warn(&warnings);
    Ok(())
}

pub(crate) fn explain(arguments: &Explain) -> Result<()> {
    let (traces, options) = (&arguments.input.traces, arguments.input.options().skip_arguments());
    let (mut out, mut trace) = (Output::open(arguments.output.as_deref(), traces)?, None);
    let explanation = progress::shown(options, |options| {
        trace.insert(Trace::open_all(traces, options)?).explain(&arguments.selection())
    })?;
    explanation.write(arguments.format.into(), out.writer())?;
    out.commit()?;
    output::warn(explanation.warnings());
    Ok(())
}
