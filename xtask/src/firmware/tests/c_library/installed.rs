//! The host's library under a prefix, and ways to build and run C programs with it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Cmd, cmd};

use super::{flags, install};
use crate::firmware::Unavailable;
use crate::firmware::rig::Rig;

pub(super) const TESTS: &str = "bindings/c/tests";
pub(super) const STRICT: [&str; 5] = ["-O2", "-Wall", "-Wextra", "-Wpedantic", "-Werror"];

const VALGRIND: [&str; 5] = [
    "--quiet",
    "--error-exitcode=99",
    "--leak-check=full",
    // Threads that are running at exit leave blocks that are only possibly lost.
    "--errors-for-leak-kinds=definite",
    "--fair-sched=yes",
];

#[derive(Clone, Copy, Debug)]
pub(super) enum Linkage {
    Static,
    Shared,
}

pub(super) struct Installed<'a> {
    pub(super) rig: &'a Rig<'a>,
    pub(super) prefix: PathBuf,
}

impl<'a> Installed<'a> {
    pub(super) fn new(rig: &'a Rig<'a>) -> Result<Self> {
        Ok(Self { rig, prefix: install(rig, None)? })
    }

    /// Builds `NAME.c` of [`TESTS`].
    pub(super) fn build(&self, name: &str, linkage: Linkage) -> Result<PathBuf> {
        self.build_file(Path::new(&format!("{TESTS}/{name}.c")), linkage)
    }

    /// The program gets a folder of its own, in which the other functions run it.
    pub(super) fn build_file(&self, source: &Path, linkage: Linkage) -> Result<PathBuf> {
        let name = source.file_stem().context("the source has no name")?;
        let program = self.rig.new_folder(&format!("{linkage:?}"))?.join(name);
        let flags = self.flags(linkage)?;
        let compiler = if source.extension() == Some("cpp".as_ref()) { "c++" } else { "cc" };
        cmd!(self.rig.shell, "{compiler} {STRICT...} -pthread {source} {flags...} -o {program}")
            .quiet()
            .run()?;
        Ok(program)
    }

    /// Builds `NAME.c` of [`TESTS`] for a program to load.
    pub(super) fn build_plug_in(&self, name: &str) -> Result<PathBuf> {
        let (made, flags) =
            (self.rig.new_folder(name)?.join("plug_in.so"), self.flags(Linkage::Shared)?);
        cmd!(self.rig.shell, "cc {STRICT...} -shared -fPIC {TESTS}/{name}.c {flags...} -o {made}")
            .quiet()
            .run()?;
        Ok(made)
    }

    fn flags(&self, linkage: Linkage) -> Result<Vec<OsString>> {
        let libraries = self.prefix.join("lib");
        Ok(match linkage {
            Linkage::Static => (flags(self.rig, &self.prefix, &["--static"])?.into_iter())
                .map(|flag| if flag == "-llateframe" { "-l:liblateframe.a".into() } else { flag })
                .collect(),
            Linkage::Shared => {
                let search = format!("-Wl,-rpath,{}", libraries.display());
                [flags(self.rig, &self.prefix, &[])?, vec![search.into()]].concat()
            }
        })
    }

    /// Runs `command` under `lateframe record`, and reports on the trace, which is beside `program`.
    pub(super) fn record(&self, program: &Path, command: Cmd) -> Result<Value> {
        let (trace, inner) =
            (program.with_file_name("trace.lft"), std::process::Command::from(command));
        let _inside = self.rig.shell.push_dir(program.with_file_name(""));
        let record = self.lateframe().args(["record", "-o"]).arg(&trace).arg("--");
        let record = record.arg(inner.get_program()).args(inner.get_args());
        let variables = inner.get_envs().filter_map(|(name, value)| Some((name, value?)));
        succeed(record.envs(variables))?;
        self.report(&trace)
    }

    pub(super) fn report(&self, trace: &Path) -> Result<Value> {
        let json = succeed(self.lateframe().args(["report", "--format", "json"]).arg(trace))?;
        Ok(serde_json::from_str(&json)?)
    }

    pub(super) fn lateframe(&self) -> Cmd<'a> {
        self.rig.shell.cmd(self.prefix.join("bin/lateframe")).quiet()
    }
}

/// Runs `program` under valgrind, which sees into the library as a sanitizer would not.
pub(super) fn memcheck<'a>(rig: &Rig<'a>, program: &Path) -> Result<Cmd<'a>> {
    (cmd!(rig.shell, "valgrind --version").quiet().output())
        .context(Unavailable("no valgrind is on PATH: install it".into()))?;
    Ok(cmd!(rig.shell, "valgrind {VALGRIND...} {program}").env("UNDER_VALGRIND", "1").quiet())
}

/// Its standard output. Its standard error is shown only if it fails.
pub(super) fn succeed(command: Cmd) -> Result<String> {
    let shown = command.to_string();
    let output = command.quiet().ignore_status().output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    anyhow::ensure!(output.status.success(), "`{shown}` failed ({}):\n{errors}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
