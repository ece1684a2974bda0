//! What CI runs.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{BENCHMARK, EXAMPLE, build_command, build_example};

pub(crate) fn test(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo test --locked").run()?;
    cmd!(shell, "cargo test --locked --package lateframe --features off --test compiled_away")
        .run()?;
    Ok(())
}

pub(crate) fn lint(shell: &Shell) -> Result<()> {
    let workspaces: [(&str, &[&str]); 4] = [
        (".", &["--workspace"]),
        (".", &["--package", "lateframe", "--features", "off"]),
        (EXAMPLE, &[]),
        (BENCHMARK, &[]),
    ];
    for (folder, selection) in workspaces {
        let _inside = shell.push_dir(folder);
        cmd!(shell, "cargo fmt --all --check").run()?;
        cmd!(shell, "cargo clippy --locked --all-targets {selection...} -- -D warnings").run()?;
    }
    cmd!(shell, "cargo doc --locked --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()?;
    Ok(())
}

pub(crate) fn test_example(shell: &Shell) -> Result<()> {
    let _ = (build_command(shell)?, build_example(shell)?);
    Ok(())
}
