//! Runs the tests, each in a folder of its own, and carries on past one that fails.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use xshell::Shell;

use super::rig::Rig;
use super::skip_if_unavailable;
use super::tests::TESTS;

thread_local! {
    /// Repeated at the end, where it is not lost in a long log.
    static LAST_PANIC: Cell<String> = Cell::default();
}

/// Runs the test named `filter`, or else those whose names contain it.
pub(crate) fn test(shell: &Shell, filter: Option<&str>) -> Result<()> {
    let is_exact = TESTS.iter().any(|(name, _)| Some(*name) == filter);
    let is_chosen =
        |name: &str| filter.is_none_or(|it| name == it || !is_exact && name.contains(it));
    let chosen: Vec<_> = TESTS.iter().filter(|(name, _)| is_chosen(name)).collect();
    if let Some(filter) = filter {
        let names: Vec<_> = TESTS.iter().map(|(name, _)| name).collect();
        ensure!(!chosen.is_empty(), "no firmware test has {filter:?} in its name: see {names:?}");
    }
    let show = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        LAST_PANIC.set(panic.to_string());
        show(panic);
    }));
    let mut failed = Vec::new();
    for (name, test) in chosen {
        let scratch = tempfile::Builder::new().prefix(&format!("lateframe-{name}-")).tempdir()?;
        let (rig, started) = (Rig::new(shell, scratch.path()), Instant::now());
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&rig)))
            .unwrap_or_else(|_| Err(anyhow!("{}", LAST_PANIC.take())))
            .inspect(|()| eprintln!("firmware test {name}: ok in {:.1?}", started.elapsed()));
        let outcome = skip_if_unavailable(shell, &format!("firmware test {name}"), outcome);
        if let Err(error) = &outcome {
            eprintln!("firmware test {name}: FAILED: {error:#}");
            let said = format!("{error:#}");
            let from = said.find("panicked at").unwrap_or(0);
            failed.push(format!("{name}: {:.1500}", &said[from..]));
        }
        if outcome.is_err() || shell.var_os("KEEP").is_some() {
            eprintln!("its files are in {}", scratch.keep().display());
        }
    }
    ensure!(failed.is_empty(), "these tests failed:\n{}", failed.join("\n"));
    Ok(())
}
