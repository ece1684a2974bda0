//! The report as one page that needs no network.

mod data;
mod flames;
mod found;
mod story;

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::{Error, Explanation, Selection, Trace};

/// It has a line `<!--style-->` and then a line `<!--scripts-->`.
const PAGE: &str = include_str!("page/index.html");
const STYLE: &str = include_str!("page/style.css");
/// They share one scope, in this order.
const SCRIPTS: &[&str] = &[
    include_str!("page/units.js"),
    include_str!("page/dom.js"),
    include_str!("page/frames.js"),
    include_str!("page/choice.js"),
    include_str!("page/address.js"),
    include_str!("page/links.js"),
    include_str!("page/kept.js"),
    include_str!("page/axis.js"),
    include_str!("page/plot.js"),
    include_str!("page/marks.js"),
    include_str!("page/latency.js"),
    include_str!("page/distribution.js"),
    include_str!("page/breakdown.js"),
    include_str!("page/flames.js"),
    include_str!("page/waterfall.js"),
    include_str!("page/chosen.js"),
    include_str!("page/table.js"),
    include_str!("page/tables.js"),
    include_str!("page/counters.js"),
    include_str!("page/frame_tables.js"),
    include_str!("page/cadence.js"),
    include_str!("page/headline.js"),
    include_str!("page/health.js"),
    include_str!("page/main.js"),
];

impl Trace {
    /// Writes the report, with its frames and their causes, as one HTML file. Returns the warnings.
    pub fn write_html(&self, out: impl Write) -> Result<Vec<String>, Error> {
        let mut found = found::Found::default();
        let visit = |analysis: &_, graph: &_, finding: &_| found.add(analysis, graph, finding);
        let mut explanation =
            Explanation::new(self, self.first_pass()?, &Selection::all(), true, visit)?;
        explanation.complete_figures();
        let page = data::Page::new(&explanation, found, &self.options)?;
        super::format::buffered(out, |out| write(&page, out))?;
        Ok(explanation.analysis.pass.figures.warnings().to_vec())
    }
}

fn write(page: &data::Page, out: &mut impl Write) -> io::Result<()> {
    for line in PAGE.lines() {
        match line.trim() {
            "<!--style-->" => writeln!(out, "<style>\n{STYLE}</style>")?,
            "<!--scripts-->" => {
                write!(out, r#"<script id="data" type="application/json">"#)?;
                let mut json = Serializer::with_formatter(&mut *out, InsideScript);
                page.serialize(&mut json)?;
                writeln!(
                    out,
                    "</script>\n<script type=\"module\">\n{}</script>",
                    SCRIPTS.concat()
                )?;
            }
            _ => writeln!(out, "{line}")?,
        }
    }
    Ok(())
}

/// With no `<` in it, no text can end the element or open a comment.
struct InsideScript;

impl Formatter for InsideScript {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }
}
