//! What CI runs.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{BENCHMARK, EXAMPLE, build_example, release_folder};

pub(crate) fn test(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo test --locked").run()?;
    cmd!(
        shell,
        "cargo test --release --locked --package lateframe --features off --test compiled_away"
    )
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

pub(crate) fn test_slow(shell: &Shell) -> Result<()> {
    let example = shell.current_dir().join(build_example(shell)?);
    let target = release_folder(shell).with_file_name("");
    cmd!(
        shell,
        "cargo test --release --locked --manifest-path {EXAMPLE}/Cargo.toml --target-dir {target}"
    )
    .run()?;

    let Some(judge) = shell.var_os("PERFETTO_SQL") else {
        ensure!(shell.var_os("CI").is_none(), "PERFETTO_SQL is not set");
        eprintln!(
            "skipped Perfetto, DuckDB and other tools' traces: PERFETTO_SQL is not set, as .ci/run sets it"
        );
        return Ok(());
    };
    cmd!(
        shell,
        "cargo test --release --locked --package lateframe-cli --test end_to_end -- --ignored"
    )
    .env("PERFETTO_SQL", judge)
    .env("PERSON_DETECT", example)
    .run()?;
    Ok(())
}
