//! Cargo for bare-metal targets, including those that rustup cannot supply.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use super::{Unavailable, lock, target_folder};

/// It has no board, so it is only built.
pub(crate) const RISC_V: &str = "riscv32imac-unknown-none-elf";

/// `cargo SUBCOMMAND --target TARGET`, ready for more arguments, with the target's `core` fetched
/// or built if need be. What it builds goes under [`output_folder`].
pub(crate) fn cargo<'a>(shell: &'a Shell, subcommand: &str, target: &str) -> Result<Cmd<'a>> {
    let sysroot = sysroot(shell, target).with_context(|| {
        Unavailable(format!(
            "Rust has no `core` for {target}: run `rustup target add {target}`, or, to have it \
             built from source, run `rustup component add rust-src` or install micromamba"
        ))
    })?;
    // Unlike RUSTFLAGS, this adds to the flags in a workspace's own configuration.
    let config = sysroot.map(|folder| {
        let flags = serde_json::json!(["--sysroot", folder]);
        format!("--config=target.{target}.rustflags={flags}")
    });
    let command = cmd!(shell, "cargo {subcommand} --target {target} {config...}");
    Ok(without_host_flags(command).env("CARGO_TARGET_DIR", target_folder(shell)))
}

/// As [`cargo`], for a target with an operating system. It needs no download for the target.
pub(crate) fn cargo_building_std<'a>(
    shell: &'a Shell,
    subcommand: &str,
    target: &str,
) -> Result<Cmd<'a>> {
    let (own, built, version) = places(shell)?;
    let command = cmd!(shell, "cargo {subcommand} -Zbuild-std --target {target}");
    Ok(without_host_flags(command)
        .env("CARGO_TARGET_DIR", target_folder(shell).with_file_name("other-systems"))
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", source(shell, &own, &built, &version)?))
}

/// Where [`cargo`] leaves what it builds with `profile`, such as "release".
pub(crate) fn output_folder(shell: &Shell, target: &str, profile: &str) -> PathBuf {
    target_folder(shell).join(target).join(profile)
}

/// These are meant for the host, and would replace the flags that name the sysroot and the layout.
fn without_host_flags(command: Cmd) -> Cmd {
    command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS")
}

/// The sysroot to use, or none where the compiler's own has the target.
fn sysroot(shell: &Shell, target: &str) -> Result<Option<PathBuf>> {
    let _lock = lock(shell, "sysroots")?;
    let (own, built, version) = places(shell)?;
    if libraries(&own, target).exists() {
        return Ok(None);
    }
    if !libraries(&built, target).exists() {
        eprintln!("fetching or building `core` for {target}");
        let _ = cmd!(shell, "rustup target add {target}").quiet().output();
        if libraries(&own, target).exists() {
            return Ok(None);
        }
        let source = source(shell, &own, &built, &version)?;
        build_core(shell, &source, &built, target)?;
    }
    Ok(Some(built))
}

/// The compiler's own sysroot, the one that we build for it, and its version.
fn places(shell: &Shell) -> Result<(PathBuf, PathBuf, String)> {
    let own = PathBuf::from(cmd!(shell, "rustc --print sysroot").read()?);
    // "rustc 1.95.0 (59807616e 2026-04-14)": libraries suit only the compiler that built them.
    let banner = cmd!(shell, "rustc --version").read()?;
    let mut words = banner.split([' ', '(', ')']).filter(|word| !word.is_empty()).skip(1);
    let (version, commit) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    Ok((own, target_folder(shell).join(format!("sysroot-{version}-{commit}")), version.into()))
}

fn libraries(sysroot: &Path, target: &str) -> PathBuf {
    sysroot.join("lib/rustlib").join(target).join("lib")
}

/// The source of the standard library, from rustup or else from conda-forge.
fn source(shell: &Shell, own: &Path, built: &Path, version: &str) -> Result<PathBuf> {
    let prefix = built.join("rust-src");
    let [rustup, conda] = [own, &prefix].map(|root| root.join("lib/rustlib/src/rust/library"));
    if !rustup.exists() && !conda.exists() {
        let _ = cmd!(shell, "rustup component add rust-src").quiet().output();
    }
    if rustup.exists() {
        return Ok(rustup);
    }
    if !conda.exists() {
        cmd!(
            shell,
            "micromamba create -qy -p {prefix} -c conda-forge --no-deps rust-src={version}"
        )
        .run()?;
    }
    Ok(conda)
}

/// Builds an empty crate with `-Zbuild-std` and keeps the libraries that this leaves, so that
/// nothing else has to be built with unstable features allowed.
fn build_core(shell: &Shell, source: &Path, sysroot: &Path, target: &str) -> Result<()> {
    const MANIFEST: &str = "package = { name = 'empty', edition = '2024' }\nworkspace = {}\n";
    let scratch = tempfile::tempdir_in(shell.create_dir(sysroot)?)?;
    let _inside = shell.push_dir(scratch.path());
    shell.write_file("Cargo.toml", MANIFEST)?;
    shell.write_file("src/lib.rs", "#![no_std]\n")?;
    let build = cmd!(shell, "cargo build --release -Zbuild-std=core --target {target}");
    without_host_flags(build)
        .env("CARGO_TARGET_DIR", "target")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", source)
        // Programs that use LTO need the bitcode, which cargo leaves out by default.
        .env("RUSTFLAGS", "-Cembed-bitcode=yes")
        .run()?;

    let staged = shell.create_dir("lib")?;
    for file in shell.read_dir(format!("target/{target}/release/deps"))? {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("libcore-") || name.starts_with("libcompiler_builtins-") {
            shell.copy_file(&file, &staged)?;
        }
    }
    // In one step, so that an interrupted build is not taken for a whole one.
    let libraries = libraries(sysroot, target);
    shell.create_dir(libraries.with_file_name(""))?;
    Ok(fs::rename(staged, libraries)?)
}
