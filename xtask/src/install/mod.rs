//! `cargo xtask install`.

mod archive;
mod headers;
pub(crate) mod host;
pub(crate) mod python;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::Shell;

use crate::firmware::toolchain;

const BINDINGS: &str = "bindings/c";
const PACKAGE: [&str; 4] = ["--locked", "--package", "lateframe-c", "--lib"];

pub(crate) fn install(shell: &Shell, prefix: &Path, target: Option<&str>) -> Result<()> {
    install_with(shell, prefix, target, &[])
}

/// `options` are for cargo's build for a host.
pub(crate) fn install_with(
    shell: &Shell,
    prefix: &Path,
    target: Option<&str>,
    options: &[String],
) -> Result<()> {
    let bare_metal = target.filter(|target| target.split('-').any(|part| part == "none"));
    let (files, system_libraries) = match bare_metal {
        Some(target) => (for_firmware(shell, target)?, ""),
        None if target.is_some_and(|target| target.contains("android")) => {
            (host::build(shell, target, options)?, "-ldl -lm")
        }
        None => (host::build(shell, target, options)?, "-lpthread -ldl -lm"),
    };
    let headers = headers::suiting(shell, bare_metal.is_some())?;
    for (from, to) in files.into_iter().chain(headers) {
        let to = prefix.join(to);
        shell.create_dir(to.parent().context("the prefix has no name")?)?;
        // A program that is running keeps the old file.
        shell.remove_path(&to)?;
        shell.copy_file(from, to)?;
    }

    // Without --gc-sections, a program would carry the parts of the library that it does not call.
    // Without noexecstack, GNU ld warns that newlib's objects say nothing of the stack.
    let (link_flags, static_flags) = match bare_metal {
        Some(_) => ("-Wl,--gc-sections,-z,noexecstack", String::new()),
        None if host::is_apple(target) => ("", format!("{system_libraries} -Wl,-dead_strip")),
        None => ("", format!("{system_libraries} -Wl,--gc-sections")),
    };
    for (name, folder) in
        [("lateframe.pc", "lib/pkgconfig"), ("lateframe-config.cmake", "lib/cmake/lateframe")]
    {
        let text = shell.read_file(format!("{BINDINGS}/install/{name}"))?;
        let text = text
            .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
            .replace("@LINK_FLAGS@", link_flags);
        shell.write_file(
            prefix.join(folder).join(name),
            text.replace("@STATIC_FLAGS@", &static_flags),
        )?;
    }
    eprintln!("installed into {}", prefix.display());
    Ok(())
}

/// Each file that was built, with its place under the prefix.
fn for_firmware(shell: &Shell, target: &str) -> Result<Vec<(PathBuf, String)>> {
    let arguments = ["--profile", "firmware", "--crate-type", "staticlib"];
    // A DSP has more memory than time. Built for size, it would also need libgcc to save registers.
    let speed = target.starts_with("hexagon").then_some("--config=profile.firmware.opt-level=3");
    toolchain::cargo(shell, "rustc", target)?.args(PACKAGE).args(arguments).args(speed).run()?;
    let built = toolchain::output_folder(shell, target, "firmware");
    let whole = shell.read_binary_file(built.join("liblateframe_c.a"))?;
    // Link-time optimisation has made one object of all that is ours.
    let ours = built.join("liblateframe.a");
    shell.write_file(&ours, archive::keep_object_with(&whole, "lateframe_fw_start")?)?;
    Ok(vec![(ours, "lib/liblateframe.a".into())])
}
