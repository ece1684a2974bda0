//! The settings of one run, and the child processes that it starts.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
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
        self.run_command(job.command()?, None)
    }

    /// Runs any program that replies as a job does. It records itself to `output`, if that is given.
    pub fn run_command<T: DeserializeOwned>(
        &self,
        mut command: Command,
        output: Option<&Path>,
    ) -> Result<T> {
        // A variable left in the shell could change a recorder's settings, or switch recording on.
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("LATEFRAME") || text.starts_with("TRACY_") {
                command.env_remove(&name);
            }
        }
        job::parse_reply(&command.envs(output.map(|path| ("LATEFRAME_OUTPUT", path))).output()?)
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
        self.run_command(command, None)
    }

    /// Builds a C program against the shared library that is installed beside the command.
    pub fn compile(&self, source: &str, program: &Path) -> Result<()> {
        let prefix = self
            .lateframe
            .ancestors()
            .nth(2)
            .context("the command is not under a prefix")?
            .display();
        let mut compiler = Command::new("cc");
        compiler.args(["-O2", source, &format!("-I{prefix}/include"), &format!("-L{prefix}/lib")]);
        compiler
            .args([&format!("-Wl,-rpath,{prefix}/lib"), "-llateframe", "-pthread", "-o"])
            .arg(program);
        ensure!(compiler.status()?.success(), "cannot build against the library under {prefix}");
        Ok(())
    }

    pub fn report(&self, trace: &Path) -> Result<Report> {
        Report::run(&self.lateframe, trace)
    }
}
