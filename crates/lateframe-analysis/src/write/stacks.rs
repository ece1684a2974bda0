//! Self time by stack, as folded lines or as a flame graph.

use std::collections::BTreeMap;
use std::io::{self, Write};

use inferno::flamegraph;
use rustc_hash::FxHashMap;

use super::exporter::Exporter;
use crate::Error;
use crate::frames::Observation;
use crate::model::units::printable;
use crate::model::{NameId, Shape, Sink, Span, Tables};

/// Deeper spans count towards the one at this depth, which bounds the length of a line.
const MAX_DEPTH: usize = 512;

/// Takes the lines, and then the warnings.
type Render<W> = fn(&[String], &[String], W) -> io::Result<()>;

pub(super) struct Stacks<'a, W> {
    tables: &'a Tables,
    /// The track's id and then the names', outermost first.
    self_ns: FxHashMap<Box<[u32]>, u64>,
    key: Vec<u32>,
    warnings: Vec<String>,
    render: Render<W>,
    out: W,
}

impl<'a, W> Stacks<'a, W> {
    pub(super) fn new(tables: &'a Tables, render: Render<W>, out: W) -> Self {
        Self {
            tables,
            self_ns: FxHashMap::default(),
            key: Vec::new(),
            warnings: Vec::new(),
            render,
            out,
        }
    }
}

impl<W> Sink for Stacks<'_, W> {
    const WANTS_PARENTS: bool = true;

    fn span(&mut self, span: &Span) {
        if !span.is_finished() || span.shape == Shape::Overlay || span.self_ns == 0 {
            return;
        }
        self.key.clear();
        self.key.push(span.track.0);
        self.key.extend(span.parents.iter().chain([&span.name]).take(MAX_DEPTH).map(|name| name.0));
        match self.self_ns.get_mut(&self.key[..]) {
            Some(total) => *total = total.saturating_add(span.self_ns),
            None => _ = self.self_ns.insert(self.key[..].into(), span.self_ns),
        }
    }
}

impl<W> Exporter for Stacks<'_, W> {
    fn warnings(&mut self, warnings: &[String]) {
        self.warnings = warnings.into();
    }

    /// Tracks of one name are added up, as a pool's threads or a fleet's should be.
    fn finish(self, _: &Observation) -> Result<(), Error> {
        let (tables, mut stacks) = (self.tables, BTreeMap::<_, u64>::new());
        for (key, ns) in self.self_ns {
            let track = &tables.tracks[key[0] as usize];
            let names = key[1..].iter().map(|&name| &tables[NameId(name)]);
            let labels: Vec<_> =
                [&tables[track.domain], &track.name].into_iter().chain(names).map(label).collect();
            let total = stacks.entry(labels.join(";")).or_default();
            *total = total.saturating_add(ns);
        }
        let lines: Vec<_> = stacks.into_iter().map(|(stack, ns)| format!("{stack} {ns}")).collect();
        (self.render)(&lines, &self.warnings, self.out).map_err(Error::write)
    }
}

fn for_xml(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// The format has no escapes. `;` parts the names, and a last word that is a number would be taken
/// for the first count of a differential graph.
fn label(name: &str) -> String {
    let name = for_xml(name.trim()).replace(';', ":");
    match name.rsplit_once(' ') {
        Some((start, last)) if last.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') => {
            format!("{start}_{last}")
        }
        _ if name.is_empty() => "(unnamed)".into(),
        _ => name,
    }
}

pub(super) fn write_folded(lines: &[String], _: &[String], mut out: impl Write) -> io::Result<()> {
    lines.iter().try_for_each(|line| writeln!(out, "{line}"))
}

pub(super) fn write_flame_graph(
    lines: &[String],
    warnings: &[String],
    mut out: impl Write,
) -> io::Result<()> {
    thread_local! {
        /// It is made just before inferno's thread-local buffer, and so is destroyed along with it.
        static WATCH: String = const { String::new() };
    }
    // A new thread draws for one that is exiting. No other may wait for a new thread, which cannot
    // start while its parent is inside `dlclose`.
    let drawn = WATCH.try_with(|_| draw(lines, warnings)).unwrap_or_else(|_| {
        std::thread::scope(|scope| {
            let drawing =
                std::thread::Builder::new().spawn_scoped(scope, || draw(lines, warnings))?;
            drawing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    });
    out.write_all(&drawn?)
}

fn draw(lines: &[String], warnings: &[String]) -> io::Result<Vec<u8>> {
    if lines.is_empty() {
        return Err(io::Error::other("there are no finished spans to draw"));
    }
    let mut options = flamegraph::Options::default();
    (options.title, options.count_name, options.name_type) =
        ("Time by span".into(), "ns".into(), "Span:".into());
    options.subtitle = (!warnings.is_empty()).then(|| for_xml(&warnings.join(". ")));
    (options.hash, options.text_truncate_direction) =
        (true, flamegraph::TextTruncateDirection::Right);
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg).map(|()| svg)
}
