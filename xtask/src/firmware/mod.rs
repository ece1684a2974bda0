//! Builds the programs under `firmware/`, runs them in QEMU and judges what they leave.

mod board;
mod debian;
mod image;
mod lint;
mod rig;
mod run;
mod suite;
mod tests;
pub(crate) mod toolchain;
mod tools;

use std::fmt;
use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use xshell::Shell;

pub(crate) use self::lint::{lint, lint_c_library};
pub(crate) use self::suite::test;
use crate::checks::skip;
use crate::release_folder;

const WORKSPACE: &str = "firmware";

/// A tool or target that this machine lacks and cannot fetch, which is no fault of the code.
#[derive(Debug)]
struct Unavailable(String);

impl fmt::Display for Unavailable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn skip_if_unavailable(shell: &Shell, suite: &str, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.is::<Unavailable>() => skip(shell, suite, &format!("{error:#}")),
        outcome => outcome,
    }
}

/// Holds the firmware's builds, sysroots and tools. It is absolute, whatever folder `shell` is in.
fn target_folder(shell: &Shell) -> PathBuf {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).with_file_name("");
    root.join(release_folder(shell)).with_file_name("firmware")
}

/// Keeps two tasks from fetching the same thing at once, until the file is dropped.
fn lock(shell: &Shell, name: &str) -> Result<File> {
    let file = File::create(shell.create_dir(target_folder(shell))?.join(format!("{name}.lock")))?;
    file.lock()?;
    Ok(file)
}
