//! `cargo xtask install`.

mod archive;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::firmware::toolchain;
use crate::{build_command, release_folder};

const BINDINGS: &str = "bindings/c";
const VENDOR_HEADERS: [&str; 2] = ["synaptic/syn_prof.h", "spinnaker/profiler.h"];
const PACKAGE: [&str; 4] = ["--locked", "--package", "lateframe-c", "--lib"];

pub(crate) fn install(shell: &Shell, prefix: &Path, target: Option<&str>) -> Result<()> {
    let bare_metal = target.filter(|target| target.split('-').any(|part| part == "none"));
    let (files, system_libraries) = match bare_metal {
        Some(target) => (for_firmware(shell, target)?, ""),
        None if target.is_some_and(|target| target.contains("android")) => {
            (for_host(shell, target)?, "-ldl -lm")
        }
        None => (for_host(shell, target)?, "-lpthread -ldl -lm"),
    };
    let headers = VENDOR_HEADERS.into_iter().chain(bare_metal.map(|_| "lateframe_firmware.h"));
    let headers = headers
        .map(|name| (format!("{BINDINGS}/include/{name}").into(), format!("include/{name}")));
    for (from, to) in files.into_iter().chain(headers) {
        let to = prefix.join(to);
        shell.create_dir(to.parent().context("the prefix has no name")?)?;
        // A program that is running keeps the old file.
        shell.remove_path(&to)?;
        shell.copy_file(from, to)?;
    }

    // Without the first, firmware would carry the parts of the library that it does not call.
    // Without the second, GNU ld warns that newlib's objects say nothing of the stack.
    let link_flags = if bare_metal.is_some() { "-Wl,--gc-sections,-z,noexecstack" } else { "" };
    for (name, folder) in
        [("lateframe.pc", "lib/pkgconfig"), ("lateframe-config.cmake", "lib/cmake/lateframe")]
    {
        let text = shell.read_file(format!("{BINDINGS}/install/{name}"))?;
        let text = text
            .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
            .replace("@LINK_FLAGS@", link_flags);
        shell.write_file(
            prefix.join(folder).join(name),
            text.replace("@SYSTEM_LIBRARIES@", system_libraries),
        )?;
    }
    eprintln!("installed into {}", prefix.display());
    Ok(())
}

/// Each file that was built, with its place under the prefix.
fn for_firmware(shell: &Shell, target: &str) -> Result<Vec<(PathBuf, String)>> {
    let arguments = ["--profile", "firmware", "--crate-type", "staticlib"];
    toolchain::cargo(shell, "rustc", target)?.args(PACKAGE).args(arguments).run()?;
    let built = toolchain::output_folder(shell, target, "firmware");
    let whole = shell.read_binary_file(built.join("liblateframe_c.a"))?;
    // Link-time optimisation has made one object of all that is ours.
    let ours = built.join("liblateframe.a");
    shell.write_file(&ours, archive::keep_object_with(&whole, "lateframe_fw_start")?)?;
    Ok(vec![(ours, "lib/liblateframe.a".into())])
}

fn for_host(shell: &Shell, target: Option<&str>) -> Result<Vec<(PathBuf, String)>> {
    let folder = release_folder(shell).with_file_name(target.unwrap_or_default());
    let built = folder.join("c-library");
    let is_apple = target.map_or(cfg!(target_vendor = "apple"), |target| target.contains("apple"));
    let (shared, own_name) = match is_apple {
        true => ("dylib", "-Clink-arg=-Wl,-install_name,@rpath/liblateframe.dylib"),
        false => ("so", "-Clink-arg=-Wl,-soname,liblateframe.so"),
    };
    let target = &target.map(|target| format!("--target={target}"));
    let command = match target {
        None => build_command(shell)?,
        Some(target) => {
            cmd!(shell, "cargo build --release --locked --package lateframe-cli {target}").run()?;
            folder.join("release/lateframe")
        }
    };
    cmd!(
        shell,
        "cargo rustc --profile c-library {PACKAGE...} {target...}
        --crate-type staticlib,cdylib -- {own_name}"
    )
    .run()?;
    Ok(vec![
        (command, "bin/lateframe".into()),
        (built.join("liblateframe_c.a"), "lib/liblateframe.a".into()),
        (built.join(format!("liblateframe_c.{shared}")), format!("lib/liblateframe.{shared}")),
    ])
}
