//! What a program left behind, and the `lateframe` command to read it with.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::rig::Rig;

/// The file of what the program printed by semihosting.
pub(super) const CONSOLE: &str = "console.txt";
/// The file of what it sent out of the UART.
pub(super) const UART: &str = "uart.bin";

pub(super) struct Run<'a> {
    pub(super) rig: &'a Rig<'a>,
    /// Holds [`CONSOLE`], [`UART`] and the files that the program wrote.
    pub(super) folder: PathBuf,
    pub(super) status: i32,
    pub(super) console: String,
    /// Panics, faults and QEMU's own complaints.
    pub(super) errors: String,
}

/// What the `lateframe` command gave.
pub(super) struct Answer {
    pub(super) status: i32,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

impl Run<'_> {
    pub(super) fn read(&self, file: &str) -> Result<Vec<u8>> {
        Ok(self.rig.shell.read_binary_file(self.folder.join(file))?)
    }

    /// Runs `lateframe` in the folder, and fails unless it exits with 0.
    pub(super) fn lateframe(&self, arguments: &[&str]) -> Result<Answer> {
        let answer = self.lateframe_to_any_status(arguments)?;
        let Answer { status, stdout, stderr } = &answer;
        ensure!(*status == 0, "lateframe {arguments:?} exited with {status}:\n{stdout}{stderr}");
        Ok(answer)
    }

    pub(super) fn lateframe_to_any_status(&self, arguments: &[&str]) -> Result<Answer> {
        let mut command = std::process::Command::from(self.rig.lateframe()?.args(arguments));
        let output = command.current_dir(&self.folder).output()?;
        Ok(Answer {
            status: output.status.code().context("a signal ended lateframe")?,
            stdout: String::from_utf8(output.stdout)?,
            stderr: String::from_utf8(output.stderr)?,
        })
    }
}

impl Answer {
    pub(super) fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.stdout).with_context(|| format!("not JSON:\n{}", self.stdout))
    }
}
