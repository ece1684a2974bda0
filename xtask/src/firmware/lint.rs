//! Lints each firmware crate for the targets that its manifest lists.

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::{WORKSPACE, skip_if_unavailable, toolchain};

pub(crate) fn lint(shell: &Shell) -> Result<()> {
    let _inside = shell.push_dir(WORKSPACE);
    // Without --all, which would follow path dependencies into the host's workspace.
    cmd!(shell, "cargo fmt --check").run()?;
    let metadata = cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let name = package["name"].as_str().unwrap_or_default();
        let targets = package["metadata"]["targets"].as_array().with_context(|| {
            format!("{name} needs `targets = [...]` under [package.metadata] to be linted")
        })?;
        let has_features = package["features"].as_object().is_some_and(|all| !all.is_empty());
        for target in targets.iter().filter_map(Value::as_str) {
            let outcome = clippy(shell, name, target, has_features);
            skip_if_unavailable(shell, &format!("the lints of {name} for {target}"), outcome)?;
        }
    }
    Ok(())
}

/// Its firmware side, which a build for the host leaves out.
pub(crate) fn lint_c_library(shell: &Shell) -> Result<()> {
    let outcome = clippy(shell, "lateframe-c", "thumbv7em-none-eabihf", false);
    skip_if_unavailable(shell, "the lints of the C library for firmware", outcome)
}

fn clippy(shell: &Shell, package: &str, target: &str, has_features: bool) -> Result<()> {
    for features in [None].into_iter().chain(has_features.then_some(Some("--all-features"))) {
        toolchain::cargo(shell, "clippy", target)?
            .args(["--locked", "--package", package])
            .args(features)
            .args(["--", "-D", "warnings"])
            .run()?;
    }
    Ok(())
}
