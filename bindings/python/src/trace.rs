//! Opens traces and renders their answers, all without the GIL. `_trace.py` makes objects of those.

use std::fs::File;
use std::path::PathBuf;

use lateframe_analysis::{
    AnswerFormat, Changes, Error, ExportFormat, Options, ReportFormat, Selection, Table,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::durations::Duration;

/// As text, and as JSON.
type Answer = (String, String);

#[pyclass(frozen, module = "lateframe._native")]
pub(crate) struct Trace(lateframe_analysis::Trace);

/// The ranges of ids, the run, the start, the end, and whether only late frames are wanted.
#[derive(FromPyObject)]
struct Chosen(Vec<(u64, u64)>, Option<String>, Option<Duration>, Option<Duration>, bool);

impl From<Chosen> for Selection {
    fn from(Chosen(ids, run, start, end, is_late): Chosen) -> Self {
        let selection =
            ids.into_iter().map(|(first, last)| first..=last).fold(Self::all(), Self::frames);
        let selection = start.iter().map(|it| it.0).fold(selection, Self::start);
        let selection = end.iter().map(|it| it.0).fold(selection, Self::end);
        run.into_iter().fold(if is_late { selection.late() } else { selection }, Self::run)
    }
}

pub(crate) fn error(error: Error) -> PyErr {
    match error.io_kind() {
        Some(kind) => std::io::Error::new(kind, error.to_string()).into(),
        None => PyValueError::new_err(error.to_string()),
    }
}

fn text<T>(write: impl FnOnce(&mut Vec<u8>) -> Result<T, Error>) -> Result<String, Error> {
    let mut bytes = Vec::new();
    write(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned())
}

fn answer(
    write: impl Fn(AnswerFormat, &mut Vec<u8>) -> Result<(), Error>,
) -> Result<Answer, Error> {
    Ok((text(|out| write(AnswerFormat::Text, out))?, text(|out| write(AnswerFormat::Json, out))?))
}

fn table(name: &str) -> PyResult<Table> {
    match name.trim().to_lowercase().as_str() {
        "frames" => Ok(Table::Frames),
        "spans" => Ok(Table::Spans),
        "counters" => Ok(Table::Counters),
        "samples" => Ok(Table::Samples),
        _ => Err(PyValueError::new_err(format!(
            "the tables are frames, spans, counters and samples, not {name:?}"
        ))),
    }
}

fn export_format(name: &str, table: Table) -> PyResult<ExportFormat> {
    match name.trim().to_lowercase().as_str() {
        "chrome" => Ok(ExportFormat::Chrome),
        "perfetto" => Ok(ExportFormat::Perfetto),
        "folded" => Ok(ExportFormat::Folded),
        "flamegraph" => Ok(ExportFormat::FlameGraph),
        "csv" => Ok(ExportFormat::Csv(table)),
        "parquet" => Ok(ExportFormat::Parquet(table)),
        _ => Err(PyValueError::new_err(format!(
            "the formats are chrome, perfetto, folded, flamegraph, csv and parquet, not {name:?}"
        ))),
    }
}

#[pymethods]
impl Trace {
    #[new]
    fn new(
        py: Python,
        paths: Vec<PathBuf>,
        frame: Option<String>,
        deadline: Option<Duration>,
        warmup: Option<u64>,
        conditions: Vec<String>,
        last: Option<Duration>,
    ) -> PyResult<Self> {
        let deadline = deadline.map(|it| it.above_zero("deadline")).transpose()?;
        let options =
            frame.into_iter().fold(lateframe_sqlite::enable(Options::new()), Options::frame_span);
        let options = deadline.into_iter().fold(options, Options::deadline);
        let options = warmup.into_iter().fold(options, Options::warmup_frames);
        let last = last.map(|it| it.above_zero("last")).transpose()?;
        let options = last.into_iter().fold(options, Options::last);
        let options = conditions
            .iter()
            .try_fold(options, |all, it| it.parse().map(|it| all.only(it)))
            .map_err(error)?;
        py.detach(|| lateframe_analysis::Trace::open_all(paths, &options)).map(Self).map_err(error)
    }

    fn report(&self, py: Python, by: Option<&str>) -> PyResult<Answer> {
        let render = || {
            let report = by.map_or_else(|| self.0.report(), |name| self.0.report_by(name))?;
            let render = |format| text(|out| report.write(format, out));
            Ok((render(ReportFormat::Text)?, render(ReportFormat::Json)?))
        };
        py.detach(render).map_err(error)
    }

    fn explain(&self, py: Python, chosen: Chosen) -> PyResult<Answer> {
        let render = || {
            let explanation = self.0.explain(&chosen.into())?;
            answer(|format, out| explanation.write(format, out))
        };
        py.detach(render).map_err(error)
    }

    fn predict(
        &self,
        py: Python,
        scale: Vec<(String, f64)>,
        workers: Vec<(String, i64)>,
        rate: Option<f64>,
    ) -> PyResult<Answer> {
        let changes = rate.into_iter().fold(Changes::new(), Changes::rate);
        let changes = scale.into_iter().fold(changes, |all, (name, by)| all.scale(name, by));
        let changes = workers.into_iter().try_fold(changes, |all, (stage, count)| {
            let refuse =
                |_| PyValueError::new_err(format!("{stage:?} cannot have {count} workers"));
            usize::try_from(count).map_err(refuse).map(|count| all.workers(&stage, count))
        })?;
        let render =
            || self.0.predict(&changes).and_then(|it| answer(|format, out| it.write(format, out)));
        py.detach(render).map_err(error)
    }

    fn diff(&self, py: Python, after: &Self) -> PyResult<Answer> {
        let render =
            || self.0.diff(&after.0).and_then(|it| answer(|format, out| it.write(format, out)));
        py.detach(render).map_err(error)
    }

    fn html(&self, py: Python) -> PyResult<String> {
        py.detach(|| text(|out| self.0.write_html(out))).map_err(error)
    }

    /// The table as Parquet.
    fn table(&self, py: Python, name: &str, chosen: Chosen) -> PyResult<Vec<u8>> {
        let (format, mut bytes) = (ExportFormat::Parquet(table(name)?), Vec::new());
        py.detach(|| self.0.export(format, &chosen.into(), &mut bytes)).map_err(error)?;
        Ok(bytes)
    }

    fn export(
        &self,
        py: Python,
        path: PathBuf,
        format: &str,
        table: &str,
        chosen: Chosen,
    ) -> PyResult<()> {
        let format = export_format(format, self::table(table)?)?;
        py.detach(|| {
            let out = File::create(&path)?;
            self.0.export(format, &chosen.into(), out).map(drop).map_err(error)
        })
    }
}
