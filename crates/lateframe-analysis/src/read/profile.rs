//! The layers of one run, from the Chrome JSON that ONNX Runtime's profiler writes for it.

use std::io::Read;
use std::path::Path;

use super::import::Importer;
use super::json::Window;
use super::progress::Progress;
use super::reader::Reader;
use super::{Options, chrome};
use crate::Error;
use crate::model::file_name::RUN_PROFILE;
use crate::model::{Sink, Span, Tables, Time};

/// A layer, or the run around all of them, which has no operator.
#[derive(Debug)]
pub struct ProfiledLayer {
    /// As in the file.
    pub name: String,
    /// Its kind of operation.
    pub operator: Option<String>,
    /// What ran it.
    pub provider: Option<String>,
    /// From the start of the run.
    pub offset_ns: u64,
    /// As in the file.
    pub duration_ns: u64,
}

struct Finder<'a> {
    tables: &'a Tables,
    run_start: Option<Time>,
    found: Vec<(Time, ProfiledLayer)>,
}

impl Sink for Finder<'_> {
    fn span(&mut self, span: &Span) {
        let name = &self.tables[span.name];
        if span.operator.is_none() {
            if name != chrome::RUN_SPAN {
                return;
            }
            self.run_start = Some(span.start);
        }
        let layer = ProfiledLayer {
            name: name.into(),
            operator: span.operator.map(|operator| self.tables[operator].into()),
            provider: span.operator.map(|_| self.tables[span.domain].into()),
            offset_ns: 0,
            duration_ns: span.duration_ns(),
        };
        self.found.push((span.start, layer));
    }
}

/// Reads the profile of one run.
pub fn profiled_layers(text: impl Read + 'static) -> Result<Vec<ProfiledLayer>, Error> {
    let (mut tables, path) = (Tables::default(), Path::new(RUN_PROFILE));
    let id = tables.add_source(path.display().to_string());
    let import = Importer::new(id, &mut tables, &Options::new().skip_arguments());
    let source = chrome::read(path, Window::new(Box::new(text)), false, import)?;
    let mut finder = Finder { tables: &tables, run_start: None, found: Vec::new() };
    source.replay(&mut finder, &tables, &Progress::default())?;
    let origin = finder.run_start.ok_or_else(|| Error::content(path, "has no model_run"))?;
    let place =
        |(start, layer): (Time, _)| ProfiledLayer { offset_ns: start.ns_since(origin), ..layer };
    Ok(finder.found.into_iter().map(place).collect())
}
