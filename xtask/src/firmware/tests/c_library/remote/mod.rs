//! `firmware/c/remote`: Hexagon code under QEMU as a remote domain, and a host program that drives it.

mod failures;
mod measuring;

use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::cmd;

use super::{flags, install};
use crate::firmware::rig::Rig;
use crate::firmware::tools;

const SOURCES: &str = "firmware/c/remote";
const LOGGERS_TRACE: &str = "itrace_results/lft/itrace_output.lft";
const STRICT: [&str; 4] = ["-std=c11", "-Wall", "-Wextra", "-Werror"];

/// The two programs, and the library that the host's uses.
struct Pair<'a> {
    rig: &'a Rig<'a>,
    prefix: PathBuf,
    dsp: PathBuf,
}

pub(crate) fn test(rig: &Rig) -> Result<()> {
    tools::QEMU_HEXAGON.provide(rig.shell)?;
    let (dsp, prefix) = (build_dsp(rig)?, install(rig, None)?);
    let flags = flags(rig, &prefix, &[])?;
    cmd!(
        rig.shell,
        "cc {STRICT...} {SOURCES}/host.c {flags...} -Wl,-rpath,{prefix}/lib -o {prefix}/bin/host"
    )
    .run()?;
    let pair = Pair { rig, prefix, dsp };
    measuring::test(&pair)?;
    failures::test(&pair)
}

fn build_dsp(rig: &Rig) -> Result<PathBuf> {
    let (shell, prefix) = (rig.shell, install(rig, Some("hexagon-unknown-none-elf"))?);
    tools::CLANG.provide(shell)?;
    let mut objects = Vec::new();
    for name in ["dsp", "port", "system"] {
        let object = prefix.join(format!("{name}.o"));
        cmd!(
            shell,
            "clang --target=hexagon -mv67 -G0 -ffreestanding -O2 {STRICT...} -I{prefix}/include
            -c {SOURCES}/{name}.c -o {object}"
        )
        .run()?;
        objects.push(object);
    }
    let libraries = cmd!(shell, "rustc --print target-libdir").read()?;
    let (linker, dsp) =
        (Path::new(&libraries).with_file_name("bin/rust-lld"), prefix.join("dsp.elf"));
    cmd!(
        shell,
        "{linker} -flavor gnu -static --gc-sections {objects...} {prefix}/lib/liblateframe.a -o {dsp}"
    )
    .run()?;
    let panic = b"lateframe_panicked";
    assert!(!shell.read_binary_file(&dsp)?.windows(panic.len()).any(|name| name == panic));
    Ok(dsp)
}

/// What a scenario of `host.c` left.
struct Played<'a> {
    pair: &'a Pair<'a>,
    folder: PathBuf,
    trace: &'static str,
}

impl Pair<'_> {
    /// The trace is the one that the logger writes.
    fn play(&self, scenario: &str) -> Result<Played<'_>> {
        self.run(&[], scenario, LOGGERS_TRACE, 0)
    }

    /// Under `lateframe record`.
    fn record(&self, options: &[&str], scenario: &str, status: i32) -> Result<Played<'_>> {
        let wrapper = [&["./lateframe", "record", "-o", "trace.lft"], options, &["--"]].concat();
        self.run(&wrapper, scenario, "trace.lft", status)
    }

    fn run(
        &self,
        wrapper: &[&str],
        scenario: &str,
        trace: &'static str,
        status: i32,
    ) -> Result<Played<'_>> {
        let (shell, folder) = (self.rig.shell, self.rig.new_folder(scenario)?);
        shell.copy_file(format!("{SOURCES}/setup.txt"), &folder)?;
        shell.hard_link(&self.dsp, folder.join("dsp.elf"))?;
        shell.hard_link(self.prefix.join("bin/lateframe"), folder.join("lateframe"))?;
        let (_inside, prefix) = (shell.push_dir(&folder), &self.prefix);
        let timeout = matches!(scenario, "dsp-hangs" | "dsp-stalls").then_some("1000");
        let Output { status: ended, stderr, .. } =
            cmd!(shell, "env {wrapper...} {prefix}/bin/host {scenario}")
                .env("LATEFRAME_CDSP", "exec:qemu-hexagon dsp.elf")
                .envs(timeout.map(|ms| ("LATEFRAME_REMOTE_TIMEOUT_MS", ms)))
                .ignore_status()
                .output()?;
        let errors = String::from_utf8_lossy(&stderr);
        ensure!(ended.code() == Some(status), "{scenario} ended with {ended}:\n{errors}");
        Ok(Played { pair: self, folder: folder.clone(), trace })
    }
}

impl Played<'_> {
    fn lateframe(&self, arguments: &[&str]) -> Result<String> {
        let command = self.pair.rig.shell.cmd(self.folder.join("lateframe")).args(arguments);
        let output = command.arg(self.folder.join(self.trace)).output()?;
        Ok(String::from_utf8(output.stdout)?)
    }

    fn report(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.lateframe(&["report", "--format=json"])?)?)
    }
}

/// How many spans of this name the DSP has.
fn count(report: &Value, name: &str) -> u64 {
    let spans = report["spans"].as_array().into_iter().flatten();
    let own = spans.filter(|span| span["domain"] == "cdsp" && span["name"] == name);
    own.filter_map(|span| span["count"].as_u64()).sum()
}
