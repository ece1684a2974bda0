//! What a test is given: ways to build programs, and folders to work in.

use std::cell::{Cell, OnceCell};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use super::board::Board;
use super::image::Image;
use super::{WORKSPACE, toolchain, tools};
use crate::build_command;

const C_FLAGS: &str = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 \
    -std=c11 -Os -Wall -Wextra -Werror -ffunction-sections -fdata-sections \
    --specs=rdimon.specs -nostartfiles -Wl,--gc-sections -Tsections.x";

pub(super) struct Rig<'a> {
    /// At the root of the repository.
    pub(super) shell: &'a Shell,
    scratch: &'a Path,
    folders: Cell<u32>,
    lateframe: OnceCell<PathBuf>,
}

impl<'a> Rig<'a> {
    pub(super) fn new(shell: &'a Shell, scratch: &'a Path) -> Self {
        Self { shell, scratch, folders: Cell::new(0), lateframe: OnceCell::new() }
    }

    /// Builds `firmware/programs/PROGRAM`.
    pub(super) fn build(
        &self,
        program: &str,
        board: Board,
        features: &[&str],
    ) -> Result<Image<'_>> {
        let _inside = self.shell.push_dir(WORKSPACE);
        toolchain::cargo(self.shell, "build", board.target())?
            .args(["--quiet", "--release", "--package", program])
            .args(features.iter().flat_map(|feature| ["--features", feature]))
            .run()?;
        let built = toolchain::output_folder(self.shell, board.target(), "release").join(program);
        // A copy, since a build with other features overwrites cargo's.
        let elf = self.new_folder("build")?.join(format!("{program}.elf"));
        self.shell.copy_file(built, &elf)?;
        Ok(Image::new(self, board, elf, self.shell.current_dir().join("programs").join(program)))
    }

    /// Builds the `.c` files of `firmware/c/PROGRAM` for mps2-an386, with start-up code and newlib.
    /// The `arguments`, such as `-I` and libraries, follow them on the compiler's command line.
    pub(super) fn build_c(&self, program: &str, arguments: &[OsString]) -> Result<Image<'_>> {
        let (shell, board) = (self.shell, Board::An386);
        tools::GCC.provide(shell)?;
        let folder = shell.current_dir().join(WORKSPACE).join("c").join(program);
        let mut sources = shell.read_dir(&folder)?;
        sources.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
        let elf = self.new_folder("build")?.join(format!("{program}.elf"));
        let (flags, name) = (C_FLAGS.split_whitespace(), board.name());
        cmd!(shell, "arm-none-eabi-gcc -L{WORKSPACE}/boards/link -L{WORKSPACE}/boards/link/{name}")
            .args(flags)
            .arg(format!("{WORKSPACE}/boards/c/startup.c"))
            .args(sources)
            .args(arguments)
            .arg("-o")
            .arg(&elf)
            .run()?;
        Ok(Image::new(self, board, elf, folder))
    }

    /// The `lateframe` command, built on first use unless `LATEFRAME` names one.
    pub(super) fn lateframe(&self) -> Result<Cmd<'a>> {
        let path = match self.lateframe.get() {
            Some(path) => path,
            None => {
                let given = self.shell.var_os("LATEFRAME").map(|path| Ok(path.into()));
                let built = given.unwrap_or_else(|| build_command(self.shell))?;
                let built = self.shell.current_dir().join(built);
                self.lateframe.get_or_init(|| built)
            }
        };
        Ok(self.shell.cmd(path))
    }

    /// An empty folder that lasts as long as the test.
    pub(super) fn new_folder(&self, label: &str) -> Result<PathBuf> {
        let number = self.folders.replace(self.folders.get() + 1);
        Ok(self.shell.create_dir(self.scratch.join(format!("{number}-{label}")))?)
    }
}
