//! A logger's files, and where they go.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use lateframe_analysis::{self as analysis, ExportFormat, Options, ReportFormat, Selection, Trace};

use super::{Error, ErrorKind};

pub(super) const DEFAULT_FOLDER: &str = "itrace_results";
const DEFAULT_NAME: &str = "itrace_output";

static TAG: OnceLock<String> = OnceLock::new();

/// Adds `.TAG` to every root file name of this process, to keep its outputs apart from others'.
pub fn tag_outputs(tag: &str) {
    let _ = TAG.set(format!(".{tag}"));
}

/// A file that a logger writes beside lateframe's own trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// The timeline, as Chrome trace JSON.
    Json = 1,
    /// The report, with each section's statistics and counters.
    Csv = 2,
    /// A flame graph of the sections, if there are any.
    FlameGraph = 4,
}

impl Output {
    #[doc(hidden)]
    pub const ALL: [Self; 3] = [Self::Json, Self::Csv, Self::FlameGraph];
}

#[derive(Clone, Debug)]
pub(super) struct Outputs {
    /// Absolute, since the process may change its folder.
    root: PathBuf,
    pub(super) chosen: Vec<Output>,
}

impl Outputs {
    pub(super) fn new() -> Self {
        let root = Path::new(DEFAULT_FOLDER).join(DEFAULT_NAME);
        Self { root: std::path::absolute(&root).unwrap_or(root), chosen: Output::ALL.into() }
    }

    pub(super) fn set_root(&mut self, name: &Path) -> Result<(), Error> {
        let ends_in_name = name.file_name().is_some_and(|last| {
            name.as_os_str().as_encoded_bytes().ends_with(last.as_encoded_bytes())
        });
        if !ends_in_name {
            let why = format!("a root file name is NAME or FOLDER/NAME, not {name:?}");
            return Err(Error::new(ErrorKind::BadParameter, why));
        }
        let is_bare = name.components().count() == 1;
        let root = Path::new(if is_bare { DEFAULT_FOLDER } else { "" }).join(name);
        self.root = std::path::absolute(root).map_err(|cause| Error::file("find", name, cause))?;
        Ok(())
    }

    fn path(&self, folder: &str, ending: &str) -> PathBuf {
        let mut name = self.root.file_name().unwrap_or_default().to_owned();
        name.extend(TAG.get().map(OsStr::new));
        name.push(ending);
        self.root.with_file_name(folder).join(name)
    }

    pub(super) fn trace(&self) -> PathBuf {
        self.path("lft", ".lft")
    }

    /// Where the recording streams to, and so what a process that is killed leaves.
    pub(super) fn running_trace(&self) -> PathBuf {
        self.path("lft", ".running.lft")
    }

    /// Writes each output from the saved trace, even if another has failed.
    pub(super) fn write(&self, warn: fn(&str)) -> Result<(), Error> {
        let mut result = Ok(());
        let unreadable = |error: analysis::Error| Error::new(ErrorKind::File, error.to_string());
        let options = Options::new().cores(std::num::NonZeroUsize::MIN);
        let trace = Trace::open(self.trace(), &options).map_err(unreadable)?;
        let report = trace.report().map_err(unreadable)?;
        report.recording_warnings().iter().for_each(|warning| warn(warning));

        let export = |format, file| trace.export(format, &Selection::all(), file).map(drop);
        for output in &self.chosen {
            result = result.and(match output {
                Output::Json => {
                    replace(&self.path("json", ".json"), |file| export(ExportFormat::Chrome, file))
                }
                Output::Csv => {
                    replace(&self.path("csv", ".csv"), |file| report.write(ReportFormat::Csv, file))
                }
                Output::FlameGraph if report.has_spans() => {
                    let path = self.path("flamegraph", ".svg");
                    replace(&path, |file| export(ExportFormat::FlameGraph, file))
                }
                // One from an earlier run would pass for this one's.
                Output::FlameGraph => fs::remove_file(self.path("flamegraph", ".svg")).or(Ok(())),
            });
        }
        result
    }
}

/// A reader sees the old file or the new, and never part of one.
fn replace(
    path: &Path,
    write: impl FnOnce(File) -> Result<(), analysis::Error>,
) -> Result<(), Error> {
    create_folder_of(path)?;
    let draft = lateframe_pool::partial_path(path);
    let attempt = || -> Result<(), Box<dyn std::error::Error>> {
        let _ = fs::remove_file(&draft);
        write(File::create_new(&draft)?)?;
        Ok(fs::rename(&draft, path)?)
    };
    attempt().map_err(|cause| {
        let _ = fs::remove_file(&draft);
        Error::file("write", path, cause)
    })
}

pub(super) fn create_folder_of(path: &Path) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(|cause| Error::file("create", folder, cause))
}
