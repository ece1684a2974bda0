//! Unpacks Debian packages into a folder. Installing them would need root, and can remove others:
//! QEMU's conflict with a newer `qemu-utils`.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

/// Runs the unpacked program of the same name with the unpacked libraries.
const LAUNCHER: &str = r#"#!/bin/sh
usr="$(dirname "$0")/../usr"
for folder in "$usr"/lib/*-linux-* "$usr"/../lib/*-linux-*; do
  export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$usr/bin/$(basename "$0")" "$@"
"#;

/// Fills `folder` with `packages` and whatever they need that the machine lacks, makes `links`
/// there, and leaves a launcher for each program in its `bin`.
pub(super) fn unpack(
    shell: &Shell,
    packages: &[&str],
    links: &[(&str, &str)],
    folder: &Path,
) -> Result<()> {
    cmd!(shell, "apt-get --version").quiet().output()?;
    shell.remove_path(folder)?;
    let _inside = shell.push_dir(shell.create_dir(folder)?);
    let downloads = tempfile::tempdir()?;
    download(shell, packages, downloads.path())?;
    for file in shell.read_dir(downloads.path())? {
        if file.extension().is_some_and(|extension| extension == "deb") {
            cmd!(shell, "dpkg --extract {file} .").quiet().run()?;
        }
    }
    for (link, target) in links {
        cmd!(shell, "ln -sfn {target} {link}").quiet().run()?;
    }
    // Older packages have their programs where the launchers go.
    shell.create_dir("usr/bin")?;
    for program in shell.read_dir(shell.create_dir("bin")?)? {
        cmd!(shell, "mv {program} usr/bin").quiet().run()?;
    }
    for program in shell.read_dir("usr/bin")? {
        let launcher = Path::new("bin").join(program.file_name().unwrap_or_default());
        shell.write_file(launcher, LAUNCHER)?;
    }
    Ok(cmd!(shell, "chmod -R +x bin").quiet().run()?)
}

fn download(shell: &Shell, packages: &[&str], folder: &Path) -> Result<()> {
    let _inside = shell.push_dir(folder);
    if download_with(shell, packages, &[]).is_ok() {
        return Ok(());
    }
    // The machine's package lists are missing or stale, and only root may refresh those.
    shell.create_dir("lists/partial")?;
    let folder = folder.display();
    let options =
        &[format!("-oDir::State::Lists={folder}/lists"), format!("-oDir::Cache={folder}")];
    // One source that fails is an error here, though the others may well have the packages.
    cmd!(shell, "apt-get -qq {options...} update").ignore_status().run()?;
    download_with(shell, packages, options)
}

fn download_with(shell: &Shell, packages: &[&str], options: &[String]) -> Result<()> {
    let plan = cmd!(
        shell,
        "apt-get {options...} --simulate install --reinstall --no-install-recommends {packages...}"
    )
    .read()?;
    let needed = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    Ok(cmd!(shell, "apt-get -qq {options...} download {needed...}").quiet().run()?)
}
