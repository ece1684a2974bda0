//! The checks that take too long for CI.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::release_folder;

pub(crate) const FUZZ: &str = "fuzz";
const SAMPLES: &str = "crates/lateframe-analysis/tests/frozen/format-1";

/// CI runs the same tests, with one mode for each named step and 30 moments.
pub(crate) fn kill(shell: &Shell, rounds: u32, seed: u64) -> Result<()> {
    Ok(cmd!(shell, "cargo test --locked --package lateframe-cli --test end_to_end kill_sweeps")
        .env("KILL_ROUNDS", rounds.to_string())
        .env("KILL_SEED", seed.to_string())
        .run()?)
}

pub(crate) fn fuzz(shell: &Shell, chosen: &[String], seconds: u32) -> Result<()> {
    let root = shell.current_dir();
    let tools = root.join(release_folder(shell).with_file_name("fuzz"));
    cmd!(shell, "cargo install --quiet --locked --debug cargo-fuzz --root {tools}").run()?;
    // A sanitizer needs a nightly compiler. Only `pool` and `remote` reach `unsafe` code, and
    // valgrind can replay their corpora.
    let fuzz = |verb| {
        cmd!(shell, "{tools}/bin/cargo-fuzz {verb} --sanitizer=none --debug-assertions")
            .args(["--codegen-units=16", "--target-dir"])
            .arg(&tools)
    };
    fuzz("build").run()?;
    let all = cmd!(shell, "{tools}/bin/cargo-fuzz list").read()?;
    let mut failed = Vec::new();
    for target in all.lines().filter(|it| chosen.is_empty() || chosen.iter().any(|own| own == it)) {
        let corpus = shell.create_dir(Path::new(FUZZ).join("corpus").join(target))?;
        let seeds = [Path::new(FUZZ).join("seeds").join(target), Path::new(SAMPLES).join(target)];
        let limits = ["-timeout=10", "-rss_limit_mb=1024", "-max_len=16384"];
        let run = fuzz("run")
            .arg(target)
            .arg(corpus)
            .args(seeds.iter().filter(|it| shell.path_exists(it)));
        let run = run.arg("--").args(limits).arg(format!("-max_total_time={seconds}"));
        failed.extend(run.run().is_err().then_some(target));
    }
    ensure!(failed.is_empty(), "see {FUZZ}/artifacts for what was found in {}", failed.join(", "));
    Ok(())
}
