//! Builds the command and the libraries for a target with an operating system.

use std::env::consts::ARCH;
use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::release_folder;

const PACKAGES: [&str; 2] = ["lateframe-cli", "lateframe-c-host"];
/// Libraries that an unmodified program is made to load: each one's package, and its file.
const PLUG_INS: [[&str; 2]; 3] = [
    ["lateframe-preload", "liblateframe_preload.so"],
    ["lateframe-gstreamer", "libgstlateframe.so"],
    ["lateframe-cuda", "liblateframe_cuda.so"],
];

/// A target, its architecture, and the name that distributions give its cross compiler.
const CROSS_COMPILERS: [[&str; 3]; 3] = [
    ["aarch64-unknown-linux-gnu", "aarch64", "aarch64-linux-gnu-gcc"],
    ["armv7-unknown-linux-gnueabihf", "arm", "arm-linux-gnueabihf-gcc"],
    ["riscv64gc-unknown-linux-gnu", "riscv64", "riscv64-linux-gnu-gcc"],
];

/// Cargo refuses to build a crate that is only a shared library for a target that has none.
fn plug_ins(target: Option<&str>) -> &'static [[&'static str; 2]] {
    let is_static = target.map_or(cfg!(target_env = "musl"), |target| target.contains("musl"));
    if is_static || is_apple(target) { &[] } else { &PLUG_INS }
}

/// Each release build chooses all of them. With fewer, dependencies would get other features, and
/// be built again.
pub(crate) fn packages(target: Option<&str>) -> impl Iterator<Item = String> {
    let all = PACKAGES.iter().chain(plug_ins(target).iter().map(|[package, _]| package));
    all.map(|name| format!("--package={name}"))
}

/// Each file that was built, with its place under the prefix.
pub(super) fn build(
    shell: &Shell,
    target: Option<&str>,
    options: &[String],
) -> Result<Vec<(PathBuf, String)>> {
    cargo(shell, "build", target).args(packages(target)).args(options).run()?;
    let built = release_folder(shell).with_file_name(target.unwrap_or_default()).join("release");
    let shared = if is_apple(target) { "dylib" } else { "so" };
    let (whole, archive) = (
        shell.read_binary_file(built.join("liblateframe_c_host.a"))?,
        built.join("liblateframe.a"),
    );
    // Apple's archives have another kind of index.
    let ours =
        if is_apple(target) { Some(whole) } else { super::archive::without_c_library(&whole) };
    shell.write_file(&archive, ours.context("the static library has no index")?)?;
    let mut files = vec![
        (built.join("lateframe"), "bin/lateframe".into()),
        (archive, "lib/liblateframe.a".into()),
    ];
    let library = built.join(format!("liblateframe_c_host.{shared}"));
    if shell.path_exists(&library) {
        files.push((library, format!("lib/liblateframe.{shared}")));
    } else {
        eprintln!("this target links statically, so it gets no shared library");
    }
    files
        .extend(plug_ins(target).iter().map(|[_, file]| (built.join(file), format!("lib/{file}"))));
    Ok(files)
}

/// `cargo SUBCOMMAND` in release mode, ready for more arguments.
pub(crate) fn cargo<'a>(shell: &'a Shell, subcommand: &str, target: Option<&str>) -> Cmd<'a> {
    // Set for a `cfg`, this yields to any linker that the user has named for the target itself.
    let linker = (CROSS_COMPILERS.iter())
        .find(|[name, arch, _]| Some(*name) == target && *arch != ARCH)
        .map(|[_, arch, gcc]| {
            format!("--config=target.'cfg(target_arch={arch:?})'.linker={gcc:?}")
        });
    let target = target.map(|target| format!("--target={target}"));
    cmd!(shell, "cargo {subcommand} --release --locked {target...} {linker...}")
}

pub(super) fn is_apple(target: Option<&str>) -> bool {
    target.map_or(cfg!(target_vendor = "apple"), |target| target.contains("apple"))
}
