//! The emulator and the C tools: the machine's own, or else private copies of Debian's.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::{Unavailable, debian, lock, target_folder};

pub(super) struct Tool {
    program: &'static str,
    packages: &'static [&'static str],
    /// Arguments and input with which it succeeds only if it is complete.
    probe: (&'static [&'static str], &'static str),
    /// Links and their targets, which the packages' scripts would make on installation.
    links: &'static [(&'static str, &'static str)],
}

pub(super) const QEMU: Tool = Tool {
    program: "qemu-system-arm",
    packages: &["qemu-system-arm"],
    probe: (&["--version"], ""),
    links: &[],
};

pub(super) const QEMU_AARCH64: Tool = Tool { program: "qemu-system-aarch64", ..QEMU };

pub(super) const CPIO: Tool =
    Tool { program: "cpio", packages: &["cpio"], probe: (&["--version"], ""), links: &[] };

pub(super) const AARCH64_GCC: Tool = Tool {
    program: "aarch64-linux-gnu-gcc",
    packages: &["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"],
    probe: (&["-c", "-xc", "-", "-o", "probe.o"], "#include <sys/mount.h>\n"),
    links: &[],
};

pub(super) const CMAKE: Tool = Tool {
    program: "cmake",
    packages: &["cmake", "cmake-data"],
    probe: (&["--version"], ""),
    links: &[],
};

/// With newlib, and with binutils such as `arm-none-eabi-size`.
pub(super) const GCC: Tool = Tool {
    program: "arm-none-eabi-gcc",
    packages: &[
        "gcc-arm-none-eabi",
        "binutils-arm-none-eabi",
        "libnewlib-arm-none-eabi",
        "libnewlib-dev",
    ],
    probe: (
        &["--specs=rdimon.specs", "-xc", "-", "-o", "probe.elf"],
        "#include <errno.h>\nint main(void) { return errno; }\n",
    ),
    links: &[
        ("usr/lib/arm-none-eabi/lib", "newlib"),
        ("usr/lib/arm-none-eabi/include", "../../include/newlib"),
    ],
};

impl Tool {
    /// Sees that the commands of `shell`, and what they start, find the tool on PATH.
    pub(super) fn provide(&self, shell: &Shell) -> Result<()> {
        if self.works(shell)? {
            return Ok(());
        }
        let _lock = lock(shell, self.program)?;
        let folder = target_folder(shell).join("tools").join(self.program);
        shell.set_var("PATH", path_starting_with(shell, folder.join("bin"))?);
        if self.works(shell)? {
            return Ok(());
        }
        self.unpack(shell, &folder).with_context(|| {
            let (program, packages) = (self.program, self.packages.join(" "));
            Unavailable(format!("no {program} on PATH works: install it (in Debian, {packages})"))
        })
    }

    fn unpack(&self, shell: &Shell, folder: &Path) -> Result<()> {
        eprintln!("unpacking {} into {}", self.program, folder.display());
        debian::unpack(shell, self.packages, self.links, folder)?;
        ensure!(self.works(shell)?, "the copy in {} does not run", folder.display());
        Ok(())
    }

    fn works(&self, shell: &Shell) -> Result<bool> {
        let scratch = tempfile::tempdir()?;
        let _inside = shell.push_dir(scratch.path());
        let (program, (arguments, input)) = (self.program, self.probe);
        Ok(cmd!(shell, "{program} {arguments...}").stdin(input).quiet().output().is_ok())
    }
}

pub(super) fn path_starting_with(shell: &Shell, folder: PathBuf) -> Result<OsString> {
    let path = shell.var_os("PATH").unwrap_or_default();
    Ok(env::join_paths([folder].into_iter().chain(env::split_paths(&path)))?)
}
