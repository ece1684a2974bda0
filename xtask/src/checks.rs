//! What CI runs.

use std::io::{self, Write};
use std::process::Command;
use std::thread;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{BENCHMARK, EXAMPLE, EXPLAIN_BENCHMARK, build_command, build_example, release_folder};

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
    let workspaces: [(&str, &[&str]); _] = [
        (".", &["--workspace"]),
        (".", &["--package", "lateframe", "--features", "off"]),
        (EXAMPLE, &[]),
        (BENCHMARK, &[]),
        (EXPLAIN_BENCHMARK, &[]),
        (crate::REASONS_BENCHMARK, &[]),
        (crate::proofs::FUZZ, &[]),
    ];
    // One folder for all, so that they share what they can.
    let target = shell.current_dir().join(release_folder(shell).with_file_name(""));
    for (folder, selection) in workspaces {
        let _target = shell.push_env("CARGO_TARGET_DIR", &target);
        let _inside = shell.push_dir(folder);
        cmd!(shell, "cargo fmt --all --check").run()?;
        cmd!(shell, "cargo clippy --locked --all-targets {selection...} -- -D warnings").run()?;
    }
    crate::firmware::lint(shell)?;
    crate::firmware::lint_c_library(shell)?;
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

    score(shell)?;
    test_page(shell)?;
    crate::firmware::test(shell, None)?;
    crate::python::test(shell)?;

    let Some(judge) = shell.var_os("PERFETTO_SQL") else {
        let suites = "Perfetto, DuckDB, Prometheus, OTLP, other tools' traces and planted faults";
        return skip(shell, suites, "PERFETTO_SQL is not set, as .ci/run sets it");
    };
    // One at a time, since the example's faults are told from the machine's noise.
    let ignored = ["--ignored", "--test-threads", "1"];
    let packages = crate::install::host::packages(None);
    cmd!(shell, "cargo test --release --locked {packages...} --test end_to_end -- {ignored...}")
        .env("PERFETTO_SQL", judge)
        .env("PERSON_DETECT", example)
        .run()?;
    Ok(())
}

/// Causes and predictions beside the simulator's truth.
pub(crate) fn score(shell: &Shell) -> Result<()> {
    let packages = crate::install::host::packages(None);
    let shown = ["--ignored", "--nocapture", "--test-threads", "1"];
    cmd!(shell, "cargo test --release --locked {packages...} -p lateframe-analysis --test answers -- {shown...}").run()?;
    Ok(())
}

fn test_page(shell: &Shell) -> Result<()> {
    let lateframe = shell.current_dir().join(build_command(shell)?);
    let mut browsers = Vec::new();
    for (browser, usual) in [("chromium", "chromium"), ("firefox", "firefox-esr")] {
        let variable = browser.to_uppercase();
        let program = shell.var_os(&variable).unwrap_or(usual.into());
        if cmd!(shell, "{program} --version").quiet().output().is_ok() {
            browsers.push(browser);
        } else {
            let why = format!("there is no {usual} on PATH or in {variable}");
            skip(shell, &format!("the HTML report in {browser}"), &why)?;
        }
    }
    if browsers.is_empty() {
        return Ok(());
    }
    let _inside = shell.push_dir("tests/browser");
    cmd!(shell, "npm ci --no-audit --no-fund").run()?;
    // All run side by side, since each browser leaves a core idle much of the time.
    let test = |it| cmd!(shell, "npm test").env("LATEFRAME", &lateframe).env("BROWSER", it);
    let commands = browsers.into_iter().map(test).chain([cmd!(shell, "npm run lint")]);
    let running: Vec<_> =
        commands.map(Command::from).map(|mut it| thread::spawn(move || it.output())).collect();
    let mut has_passed = true;
    for output in running {
        let output = output.join().expect("waiting for a command does not panic")?;
        io::stdout().write_all(&output.stdout)?;
        io::stderr().write_all(&output.stderr)?;
        has_passed &= output.status.success();
    }
    ensure!(has_passed, "the HTML report's tests or linters failed, as above");
    Ok(())
}

/// In CI nothing may be skipped.
pub(crate) fn skip(shell: &Shell, suite: &str, why: &str) -> Result<()> {
    ensure!(shell.var_os("CI").is_none(), "cannot test {suite}: {why}");
    eprintln!("skipped {suite}: {why}");
    Ok(())
}
