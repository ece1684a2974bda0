//! The examples in the docs, for the tests that run them.

use anyhow::{Context, Result};
use xshell::Shell;

/// The first in `language` on the page at `path`.
pub(crate) fn example(shell: &Shell, path: &str, language: &str) -> Result<String> {
    let page = shell.read_file(path)?;
    let found =
        page.split(&format!("```{language}\n")).nth(1).and_then(|it| it.split("```").next());
    found.map(str::to_owned).with_context(|| format!("{path} has no example in {language}"))
}
