//! The settings of one run, and the child processes that it starts.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::job::{self, Job};
use crate::report::Report;

pub struct Bench {
    lateframe: PathBuf,
    dir: PathBuf,
    scale: f64,
    pub rounds: usize,
}

/// Where one case writes. Dropping it deletes the trace, so that the kernel is not writing one
/// case's pages back to disk while the next is timed.
pub struct TraceFile {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Bench {
    pub fn new(
        lateframe: PathBuf,
        dir: Option<PathBuf>,
        scale: f64,
        rounds: usize,
    ) -> Result<Self> {
        Command::new(&lateframe).arg("--help").output().with_context(|| {
            format!("cannot run {}; install it with `cargo xtask install`", lateframe.display())
        })?;
        let dir = match dir {
            Some(dir) => dir,
            None => std::env::current_exe()?.with_file_name(""),
        };
        Ok(Self { lateframe: lateframe.canonicalize()?, dir: dir.canonicalize()?, scale, rounds })
    }

    pub fn scaled(&self, count: u64) -> u64 {
        ((count as f64 * self.scale).round() as u64).max(1)
    }

    pub fn trace_file(&self) -> Result<TraceFile> {
        let folder = TempDir::with_prefix_in("recorder-bench-", &self.dir)
            .context("cannot make a folder for traces; choose another with --dir")?;
        Ok(TraceFile { path: folder.path().join("trace.lft"), _folder: folder })
    }

    /// Runs the job in a child of its own.
    pub fn run<T: DeserializeOwned>(&self, job: &Job) -> Result<T> {
        run_with_default_settings(job.command()?)
    }

    /// Runs the job in a child of `lateframe record`.
    pub fn record<T: DeserializeOwned>(&self, job: &Job, trace: &Path) -> Result<T> {
        self.record_command(&[], &job.command()?, trace)
    }

    /// Runs any program that replies as a job does, in the trace's folder. `options` are `record`'s.
    pub fn record_command<T: DeserializeOwned>(
        &self,
        options: &[&str],
        child: &Command,
        trace: &Path,
    ) -> Result<T> {
        let mut command = Command::new(&self.lateframe);
        command.current_dir(trace.with_file_name(""));
        command.arg("record").args(options).arg("-o").arg(trace).arg("--");
        command.arg(child.get_program()).args(child.get_args());
        run_with_default_settings(command)
    }

    /// Where the command and the C library are installed.
    pub fn prefix(&self) -> Result<PathBuf> {
        Ok(self.lateframe.ancestors().nth(2).context("the command is not under a prefix")?.into())
    }

    pub fn report(&self, trace: &Path) -> Result<Report> {
        Report::run(&self.lateframe, trace)
    }
}

/// A variable left in the shell could change a recorder's settings, or switch recording on.
fn run_with_default_settings<T: DeserializeOwned>(mut command: Command) -> Result<T> {
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("LATEFRAME") || text.starts_with("TRACY_") {
            command.env_remove(&name);
        }
    }
    job::parse_reply(&command.output()?)
}
