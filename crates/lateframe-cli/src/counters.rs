//! `lateframe counters`.

use anyhow::Result;
use lateframe_counters::{Mode, Scope, Set};

use crate::arguments::TextOrJson;
use crate::output::Output;

pub(crate) fn list(format: TextOrJson) -> Result<()> {
    let mut sets = Vec::new();
    for (counter, meaning) in lateframe_counters::offered() {
        sets.push((Set::new(vec![counter], Scope::ThisThread)?, meaning));
    }
    let rows = sets.iter().map(|(set, meaning)| (&set.descriptions()[0], *meaning));
    let mut output = Output::open(None, &[])?;
    let out = output.writer();
    if let TextOrJson::Json = format {
        let rows = rows.map(|(it, meaning)| {
            serde_json::json!({
                "name": it.name,
                "unit": it.unit,
                "mode": if it.mode == Mode::Raw { "raw" } else { "delta" },
                "meaning": meaning,
                "available": it.problem.is_none(),
                "problem": it.problem,
            })
        });
        let document = serde_json::json!({ "schema": 1, "counters": rows.collect::<Vec<_>>() });
        return Ok(writeln!(out, "{document:#}")?);
    }

    let (offered, lacking): (Vec<_>, Vec<_>) = rows.partition(|(it, _)| it.problem.is_none());
    writeln!(out, "This machine offers:")?;
    for (it, meaning) in offered {
        writeln!(out, "  {:<26}{:<4}{meaning}", it.name.escape_debug().to_string(), it.unit)?;
    }
    for same in lacking.chunk_by(|a, b| a.0.problem == b.0.problem) {
        let names: Vec<_> = same.iter().map(|(it, _)| it.name.escape_debug().to_string()).collect();
        let problem = same[0].0.problem.as_deref().unwrap_or_default();
        let page = textwrap::Options::new(100).word_splitter(textwrap::WordSplitter::NoHyphenation);
        let heading = textwrap::fill(&format!("Unavailable: {problem}"), page.clone());
        let names =
            textwrap::fill(&names.join(", "), page.initial_indent("  ").subsequent_indent("  "));
        writeln!(out, "\n{heading}\n{names}")?;
    }
    writeln!(
        out,
        "\nA raw event is r and its code, such as r11. A name may end in :raw, :delta or :normalised."
    )?;
    Ok(writeln!(out, "Try: lateframe record --counters task-clock,page-faults,memory -- COMMAND")?)
}
