//! Builds for 64-bit ARM Linux: the install, C programs against it, and Rust's tests.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::cmd;

use crate::firmware::rig::Rig;
use crate::firmware::{Unavailable, lock, target_folder, tools};
use crate::install;

const TARGET: &str = "aarch64-unknown-linux-gnu";
const GCC: &str = "aarch64-linux-gnu-gcc";
const RECORDER: [&str; 3] = ["lateframe", "lateframe-counters", "lateframe-pool"];

pub(super) struct Cross<'a> {
    rig: &'a Rig<'a>,
    pub(super) prefix: PathBuf,
}

impl<'a> Cross<'a> {
    pub(super) fn install(rig: &'a Rig<'a>) -> Result<Self> {
        let libraries = cmd!(rig.shell, "rustc --print target-libdir --target {TARGET}").read()?;
        if !rig.shell.path_exists(libraries) {
            // The lints may be adding another target, and rustup does not take turns.
            let _lock = lock(rig.shell, "sysroots")?;
            (cmd!(rig.shell, "rustup target add {TARGET}").run())
                .context(Unavailable(format!("Rust has no `std` for {TARGET}")))?;
        }
        provide_compiler(rig)?;
        let prefix = rig.new_folder("prefix")?;
        install::install_with(rig.shell, &prefix, Some(TARGET), &quick_build())?;
        Ok(Self { rig, prefix })
    }

    /// With `library` as the way to link lateframe, if any.
    pub(super) fn build_c(&self, source: &str, library: &[&str], program: &Path) -> Result<()> {
        let prefix = &self.prefix;
        let compile = cmd!(
            self.rig.shell,
            "{GCC} -O2 -Wall -Wextra -Werror -Ibindings/c/tests -I{prefix}/include {source}
            -L{prefix}/lib {library...} -Wl,--gc-sections -o {program}"
        );
        Ok(compile.quiet().run()?)
    }

    /// What programs need at run time.
    pub(super) fn shared_libraries(&self) -> Result<Vec<PathBuf>> {
        let find = |name| cmd!(self.rig.shell, "{GCC} -print-file-name={name}").read();
        let system = ["ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6", "libgcc_s.so.1"].map(find);
        let own = self.prefix.join("lib/liblateframe.so");
        system.into_iter().map(|path| Ok(path?.into())).chain([Ok(own)]).collect()
    }

    /// The recorder's test programs and the command's, and then the command that those run.
    pub(super) fn build_tests(&self) -> Result<(Vec<PathBuf>, PathBuf)> {
        let messages = install::host::cargo(self.rig.shell, "test", Some(TARGET))
            .args(quick_build())
            .args(install::host::packages(Some(TARGET)))
            .args([
                "--package=lateframe-counters",
                "--no-run",
                "--tests",
                "--message-format=json-render-diagnostics",
            ])
            .read()?;
        let (mut tests, mut command) = (Vec::new(), None);
        for message in serde_json::Deserializer::from_str(&messages).into_iter::<Value>() {
            let message = message?;
            match message["executable"].as_str().map(PathBuf::from) {
                Some(program) if message["profile"]["test"] == true => tests.push(program),
                program => command = command.or(program),
            }
        }
        Ok((tests, command.context("cargo did not build the command")?))
    }
}

/// Only the recorder is optimised in full, which more than halves the build.
fn quick_build() -> Vec<String> {
    let full = RECORDER
        .iter()
        .chain(&["lateframe-core", "lateframe-c", "crc32fast"])
        .map(|name| (*name, 3));
    let levels =
        full.chain([("lateframe-analysis", 1), ("lateframe-cli", 1), ("libsqlite3-sys", 0)]);
    (levels.map(|(name, level)| format!("package.{name}.opt-level={level}")))
        .chain(["opt-level=0".into()])
        .map(|setting| format!("--config=profile.release.{setting}"))
        .collect()
}

/// A private copy of the compiler has to be told where its C library is, so a script goes first.
fn provide_compiler(rig: &Rig) -> Result<()> {
    let (shell, folder) = (rig.shell, target_folder(rig.shell).join("aarch64-compiler"));
    let script = folder.join(GCC);
    shell.remove_path(&script)?;
    tools::AARCH64_GCC.provide(shell)?;
    let libc =
        PathBuf::from(cmd!(shell, "{GCC} -print-file-name=libc.so").read()?).canonicalize()?;
    let root = libc.ancestors().find(|folder| folder.ends_with("usr")).and_then(Path::parent);
    let (root, compiler) = (root.unwrap_or(Path::new("/")), cmd!(shell, "which {GCC}").read()?);
    let text = format!("#!/bin/sh\nexec '{compiler}' --sysroot='{}' \"$@\"\n", root.display());
    shell.write_file(&script, text)?;
    cmd!(shell, "chmod +x {script}").quiet().run()?;
    shell.set_var("PATH", tools::path_starting_with(shell, folder)?);
    Ok(())
}
