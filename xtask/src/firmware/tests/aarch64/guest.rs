//! Boots Debian's kernel in QEMU on a folder of files, and runs commands there.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use super::cross::Cross;
use crate::firmware::rig::Rig;
use crate::firmware::{Unavailable, debian, lock, target_folder, tools};

/// Its kernel needs no module to get this far, and it installs on any architecture.
const KERNEL_PACKAGE: &str = "debian-installer-12-netboot-arm64";
const KERNEL: &str = "usr/lib/debian-installer/images/12/arm64/text/debian-installer/arm64/linux";
const MACHINE: &str = "-M virt -m 2048 -nic none -display none -monitor none -no-reboot";
const MOST_SECONDS: &str = "600";

/// Time counts instructions, without which QEMU's PMU does not count them.
pub(super) const COUNTING: &str = "-cpu max,pmu=on,pauth-impdef=on -icount shift=0,sleep=off";
/// Two cores that really run at once.
pub(super) const PARALLEL: &str = "-cpu cortex-a72 -smp 2";

pub(super) struct Guest<'a> {
    rig: &'a Rig<'a>,
    pub(super) root: PathBuf,
}

impl<'a> Guest<'a> {
    /// It has the installed command, and the shared libraries.
    pub(super) fn new(rig: &'a Rig<'a>, cross: &Cross) -> Result<Self> {
        let guest = Self { rig, root: rig.new_folder("root")? };
        cross.build_c("tests/aarch64/init.c", &[], &guest.root.join("init"))?;
        guest.add(&guest.root.join("init"), Path::new("/bin/true"))?;
        guest.add(&cross.prefix.join("bin/lateframe"), Path::new("/bin/lateframe"))?;
        let folder = rig.shell.create_dir(guest.root.join("lib"))?;
        for library in cross.shared_libraries()? {
            rig.shell.copy_file(library, &folder)?;
        }
        Ok(guest)
    }

    pub(super) fn add(&self, file: &Path, place: &Path) -> Result<()> {
        let place = self.root.join(place.strip_prefix("/")?);
        self.rig.shell.create_dir(place.with_file_name(""))?;
        Ok(self.rig.shell.copy_file(file, place)?)
    }

    /// Fails unless every command succeeds. Returns what they printed, and a folder with their files.
    pub(super) fn run(&self, cores: &str, commands: &[Vec<&str>]) -> Result<(String, PathBuf)> {
        let (shell, kernel, out) = (self.rig.shell, kernel(self.rig)?, self.rig.new_folder("out")?);
        // In Debian the first brings the second along.
        tools::QEMU.provide(shell)?;
        tools::QEMU_AARCH64.provide(shell)?;
        tools::CPIO.provide(shell)?;
        let _inside = shell.push_dir(&self.root);
        let lines: String = commands.iter().map(|words| words.join("\t") + "\n").collect();
        shell.write_file("commands", lines)?;
        let (files, initrd) = (cmd!(shell, "find .").read()?, &out.join("initrd.cpio"));
        cmd!(shell, "cpio --quiet -o -H newc -R 0:0 -O {initrd}").stdin(files).quiet().run()?;

        let (options, console) =
            (MACHINE.split(' ').chain(cores.split(' ')), &out.join("console.txt"));
        let ran = cmd!(
            shell,
            "timeout {MOST_SECONDS} qemu-system-aarch64 {options...} -serial file:{console}
            -kernel {kernel} -initrd {initrd}
            -append 'console=ttyAMA0 quiet panic=-1 cryptomgr.notests'"
        )
        .run();
        let mut printed = String::new();
        for line in String::from_utf8_lossy(&shell.read_binary_file(console)?).lines() {
            match line.strip_prefix("@file ").and_then(|rest| rest.split_once(' ')) {
                Some((name, bytes)) => shell.write_file(out.join(name), hex::decode(bytes)?)?,
                None => printed.extend([line, "\n"]),
            }
        }
        let successes = printed.lines().filter(|line| *line == "@status 0").count();
        ensure!(ran.is_ok() && successes == commands.len(), "{printed}\nof {commands:?}: {ran:?}");
        Ok((printed, out))
    }
}

fn kernel(rig: &Rig) -> Result<PathBuf> {
    let (shell, _lock) = (rig.shell, lock(rig.shell, "aarch64-kernel")?);
    let kept = shell.create_dir(target_folder(shell).join("tools"))?.join("aarch64-kernel");
    if !kept.exists() {
        let package = &kept.with_extension("unpacked");
        debian::unpack(shell, &[KERNEL_PACKAGE], &[], package)
            .context(Unavailable(format!("cannot fetch Debian's {KERNEL_PACKAGE}")))?;
        std::fs::rename(package.join(KERNEL).canonicalize()?, &kept)?;
        shell.remove_path(package)?;
    }
    Ok(kept)
}
