//! Checks what the plug-ins declare against GStreamer's and NVIDIA's own headers.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::checks::skip;

/// The oldest CUPTI that is supported, the last of CUDA 12, and the newest.
const CUDA_RELEASES: [[&str; 2]; 3] = [
    ["nvidia-cuda-cupti-cu11==11.8.87", "nvidia-cuda-runtime-cu11==11.8.89"],
    ["nvidia-cuda-cupti-cu12==12.9.79", "nvidia-cuda-runtime-cu12==12.9.79"],
    ["nvidia-cuda-cupti==13.5.76", "nvidia-cuda-runtime==13.5.76"],
];
/// No wheel of the older releases has all the headers that the runtime's include. NVML
/// is the driver's, whatever the release.
const FOR_ALL: [&str; 3] =
    ["nvidia-nvtx==13.5.76", "nvidia-cuda-crt==13.5.79", "nvidia-nvml-dev==13.5.79"];

/// Gives the value for `NVIDIA_HEADERS`: a folder for each release, with its library nearby.
pub(crate) fn check_layouts(shell: &Shell, pip: &Path, folder: &Path) -> Result<OsString> {
    let mut includes = Vec::new();
    for (packages, number) in CUDA_RELEASES.iter().zip(0..) {
        let release = folder.join(format!("cuda-{number}"));
        cmd!(
            shell,
            "{pip} install --quiet --no-deps --target {release} {packages...} {FOR_ALL...}"
        )
        .run()?;
        let include = shell.create_dir(release.join("include"))?;
        for part in shell.read_dir(release.join("nvidia"))? {
            if part.join("include").exists() {
                cmd!(shell, "cp -r {part}/include/. {include}").quiet().run()?;
            }
        }
        includes.push(include);
    }
    let includes = env::join_paths(includes)?;

    let mut packages = vec!["--package=lateframe-cuda"];
    match cmd!(shell, "pkg-config --exists gstreamer-1.0").quiet().run() {
        Ok(()) => packages.push("--package=lateframe-gstreamer"),
        Err(_) => skip(shell, "GStreamer's layouts", "its headers are not installed")?,
    }
    cmd!(shell, "cargo test --locked {packages...} -- --ignored")
        .env("NVIDIA_HEADERS", &includes)
        .run()?;
    Ok(includes)
}
