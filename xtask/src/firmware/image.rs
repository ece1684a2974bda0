//! A built program, and how QEMU runs it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use xshell::cmd;

use super::board::Board;
use super::rig::Rig;
use super::run::{CONSOLE, Run, UART};
use super::tools;

/// Emulated time counts instructions, so this is the time of each.
pub(super) const NANOSECONDS_PER_INSTRUCTION: u64 = 64;

pub(super) struct Image<'a> {
    rig: &'a Rig<'a>,
    board: Board,
    pub(super) elf: PathBuf,
    source: PathBuf,
    /// In the host's time.
    pub(super) time_limit: Duration,
}

impl<'a> Image<'a> {
    /// `source` is the folder that holds the program's expected output.
    pub(super) fn new(rig: &'a Rig<'a>, board: Board, elf: PathBuf, source: PathBuf) -> Self {
        Self { rig, board, elf, source, time_limit: Duration::from_secs(120) }
    }

    /// Runs the program in an empty folder, and fails unless it exits with 0.
    pub(super) fn run(&self) -> Result<Run<'a>> {
        let run = self.run_to_any_status()?;
        let (board, status) = (self.board.name(), run.status);
        ensure!(status == 0, "on {board} it exited with {status}:\n{}{}", run.console, run.errors);
        Ok(run)
    }

    fn run_to_any_status(&self) -> Result<Run<'a>> {
        let (shell, board) = (self.rig.shell, self.board.name());
        tools::QEMU.provide(shell)?;
        let folder = self.rig.new_folder(board)?;
        let errors = folder.join("errors.txt");
        let mut qemu = self
            .qemu(&folder)
            .stdin(Stdio::null())
            .stdout(File::create(folder.join(CONSOLE))?)
            .stderr(File::create(&errors)?)
            .spawn()?;
        let status = wait_or_kill(&mut qemu, self.time_limit)?;
        let console =
            String::from_utf8_lossy(&shell.read_binary_file(folder.join(CONSOLE))?).into();
        let errors = shell.read_file(errors)?;
        let Some(status) = status else {
            bail!(
                "on {board} it was still running after {:?}:\n{console}{errors}",
                self.time_limit
            );
        };
        let status = status.code().with_context(|| format!("QEMU died ({status}):\n{errors}"))?;
        Ok(Run { rig: self.rig, folder, status, console, errors })
    }

    fn qemu(&self, folder: &Path) -> Command {
        let (shell, elf) = (self.rig.shell, &self.elf);
        let _inside = shell.push_dir(folder);
        let (board, options) = (self.board.name(), self.board.qemu_options());
        let shift = NANOSECONDS_PER_INSTRUCTION.ilog2().to_string();
        cmd!(
            shell,
            "qemu-system-arm -M {board} {options...} -nic none -display none -monitor none
            -serial file:{UART} -semihosting-config enable=on,target=native,userspace=on
            -icount shift={shift},sleep=off -kernel {elf}"
        )
        .into()
    }

    /// Compares `text` with the program's `expected.txt`, or with UPDATE set rewrites that.
    pub(super) fn expect(&self, text: &str) -> Result<()> {
        self.expect_in("expected.txt", text)
    }

    /// The same for another file beside the program.
    pub(super) fn expect_in(&self, file: &str, text: &str) -> Result<()> {
        let (shell, path) = (self.rig.shell, self.source.join(file));
        if shell.var_os("UPDATE").is_some() {
            return Ok(shell.write_file(path, text)?);
        }
        let expected = shell.read_file(&path).context("UPDATE=1 writes the expected output")?;
        let same = expected.lines().zip(text.lines()).take_while(|(old, new)| old == new).count();
        ensure!(
            expected == text,
            "the output differs from {} at line {}; if it is right, run again with UPDATE=1\n\
             --- expected\n{expected}--- found\n{text}",
            path.display(),
            same + 1
        );
        Ok(())
    }
}

fn wait_or_kill(child: &mut Child, limit: Duration) -> Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < limit {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        sleep(Duration::from_millis(10));
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}
