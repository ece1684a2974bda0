//! What a release must pass beside CI: its packages, each way of installing it, and other systems.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::firmware::toolchain;
use crate::python::Environment;
use crate::{install, manual, release_folder};

/// The others are not published.
const CRATES: [&str; 8] = [
    "lateframe",
    "lateframe-analysis",
    "lateframe-cli",
    "lateframe-core",
    "lateframe-counters",
    "lateframe-pool",
    "lateframe-profiler",
    "lateframe-sqlite",
];
/// Each target, and what is checked beside the analysis.
const OTHER_SYSTEMS: [(&str, &[&str]); 3] = [
    ("aarch64-apple-darwin", &["lateframe-cli", "lateframe-c"]),
    ("aarch64-linux-android", &["lateframe-cli", "lateframe-c", "lateframe-preload"]),
    ("x86_64-pc-windows-msvc", &[]),
];

fn packages<'a>(names: impl IntoIterator<Item = &'a &'a str>) -> Vec<String> {
    names.into_iter().map(|name| format!("--package={name}")).collect()
}

pub(crate) fn type_check(shell: &Shell) -> Result<()> {
    // There is no C compiler for those systems, and a type check links nothing.
    let _sqlite = shell.push_env("LIBSQLITE3_SYS_USE_PKG_CONFIG", "1");
    for (target, names) in OTHER_SYSTEMS {
        let packages = packages(names.iter().chain(&["lateframe-analysis"]));
        let clippy = toolchain::cargo_building_std(shell, "clippy", target)?;
        // On Android, that lint takes every `const` thread-local for one that is not.
        let lints = ["--", "-Dwarnings", "-Aclippy::missing_const_for_thread_local"];
        clippy.arg("--locked").args(packages).args(lints).run()?;
    }
    Ok(())
}

pub(crate) fn test(shell: &Shell) -> Result<()> {
    let target = shell.current_dir().join(release_folder(shell).with_file_name(""));
    let _target = shell.push_env("CARGO_TARGET_DIR", target);
    let (crates, scratch) = (packages(&CRATES), tempfile::tempdir()?);
    cmd!(shell, "cargo package --locked --allow-dirty {crates...}").run()?;
    by_cargo(shell, &shell.create_dir(scratch.path().join("cargo"))?)?;
    by_prefix(shell, &shell.create_dir(scratch.path().join("c"))?)?;
    by_wheel(shell, &shell.create_dir(scratch.path().join("python"))?)?;
    crate::python::install_from_git(shell)?;
    type_check(shell)
}

/// The URL of a new repository in `folder`. It has the files as they are now, since cargo would
/// take a build of other sources for one of these.
pub(crate) fn repository(shell: &Shell, folder: &Path) -> Result<String> {
    let (repository, root) = (folder.join("lateframe.git"), shell.current_dir());
    cmd!(shell, "git init --quiet --bare {repository}").run()?;
    let git = || cmd!(shell, "git --git-dir {repository} --work-tree {root}");
    git().args(["add", "--all"]).run()?;
    let author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
    git().args(author).args(["commit", "--quiet", "--no-gpg-sign", "--message", "All"]).run()?;
    Ok(format!("file://{}", repository.display()))
}

fn by_cargo(shell: &Shell, folder: &Path) -> Result<()> {
    let (url, example) = (repository(shell, folder)?, manual::example(shell, "README.md", "rust")?);
    let _outside = shell.push_dir(folder);
    cmd!(shell, "cargo install --locked --git {url} --root . lateframe-cli").run()?;
    cmd!(shell, "cargo init --vcs none --name camera camera").run()?;
    let _inside = shell.push_dir("camera");
    cmd!(shell, "cargo add --git {url} lateframe").run()?;
    shell.write_file("src/main.rs", format!("fn main() {{\n{example}}}\n"))?;
    cmd!(shell, "cargo install --path . --root ..").run()?;
    let (lateframe, camera) = (folder.join("bin/lateframe"), folder.join("bin/camera"));
    cmd!(shell, "{lateframe} record -- {camera}").run()?;
    explains(shell, lateframe)
}

fn by_prefix(shell: &Shell, prefix: &Path) -> Result<()> {
    install::install(shell, prefix, None)?;
    shell.write_file(prefix.join("camera.c"), manual::example(shell, "docs/c.md", "c")?)?;
    let _outside = shell.push_dir(prefix);
    let _found = shell.push_env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
    let flags = cmd!(shell, "pkg-config --cflags --libs lateframe").read()?;
    let (flags, lateframe) = (flags.split_whitespace(), prefix.join("bin/lateframe"));
    cmd!(shell, "cc camera.c {flags...} -Wl,-rpath,{prefix}/lib -o camera").run()?;
    cmd!(shell, "{lateframe} record -- ./camera").run()?;
    explains(shell, lateframe)
}

fn by_wheel(shell: &Shell, folder: &Path) -> Result<()> {
    let (environment, example) =
        (Environment::new(shell)?, manual::example(shell, "docs/python.md", "python")?);
    environment.install_wheel("release")?;
    let (_outside, bin) = (shell.push_dir(folder), &environment.bin);
    cmd!(shell, "{bin}/python -c {example}").quiet().run()?;
    explains(shell, bin.join("lateframe"))
}

/// With a deadline that no frame meets.
fn explains(shell: &Shell, lateframe: PathBuf) -> Result<()> {
    let json = cmd!(shell, "{lateframe} explain trace.lft --deadline 1ns --format json").read()?;
    let cause = &serde_json::from_str::<Value>(&json)?["late_frames"][0]["cause"];
    ensure!(cause["kind"].is_string(), "no late frame has a cause in {json}");
    Ok(())
}
