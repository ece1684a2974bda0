//! Runs the tests, each in a folder of its own, and carries on past one that fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use xshell::Shell;

use super::rig::Rig;
use super::skip_if_unavailable;
use super::tests::TESTS;

/// Runs the tests whose names contain `filter`.
pub(crate) fn test(shell: &Shell, filter: Option<&str>) -> Result<()> {
    let chosen: Vec<_> =
        TESTS.iter().filter(|(name, _)| name.contains(filter.unwrap_or_default())).collect();
    if let Some(filter) = filter {
        let names: Vec<_> = TESTS.iter().map(|(name, _)| name).collect();
        ensure!(!chosen.is_empty(), "no firmware test has {filter:?} in its name: see {names:?}");
    }
    let mut failed = Vec::new();
    for (name, test) in chosen {
        let scratch = tempfile::Builder::new().prefix(&format!("lateframe-{name}-")).tempdir()?;
        let (rig, started) = (Rig::new(shell, scratch.path()), Instant::now());
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&rig)))
            .unwrap_or_else(|_| Err(anyhow!("it panicked, as shown above")))
            .inspect(|()| eprintln!("firmware test {name}: ok in {:.1?}", started.elapsed()));
        let outcome = skip_if_unavailable(shell, &format!("firmware test {name}"), outcome);
        if let Err(error) = &outcome {
            eprintln!("firmware test {name}: FAILED: {error:#}");
            failed.push(*name);
        }
        if outcome.is_err() || shell.var_os("KEEP").is_some() {
            eprintln!("its files are in {}", scratch.keep().display());
        }
    }
    ensure!(failed.is_empty(), "firmware tests failed: {}", failed.join(", "));
    Ok(())
}
