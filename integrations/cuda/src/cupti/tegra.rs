//! Whether this process may profile a Tegra's GPU. If not, CUPTI can crash as it is subscribed to.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{env, fs};

const ROOT_VARIABLE: &str = "LATEFRAME_DEVFS";

/// `major` is that of CUPTI's CUDA release.
pub(super) fn check_access(major: u32) -> Result<(), String> {
    let devices = PathBuf::from(env::var_os(ROOT_VARIABLE).unwrap_or("/dev".into()));
    // A container that can use the GPU has its devices, but need not have the board's other files.
    if !["nvgpu", "nvhost-ctrl-gpu"].iter().any(|name| devices.join(name).exists()) {
        return Ok(());
    }
    if major < 13 {
        // SAFETY: it has no arguments.
        let is_root = unsafe { libc::geteuid() } == 0;
        let problem =
            "on a Jetson or another Tegra, CUPTI before CUDA 13 serves only root; run as root";
        return is_root.then_some(()).ok_or_else(|| problem.into());
    }
    let gpus = fs::read_dir(devices.join("nvgpu")).into_iter().flatten().flatten();
    let mut nodes =
        gpus.map(|gpu| gpu.path().join("prof")).chain([devices.join("nvhost-prof-gpu")]);
    nodes.any(may_read_and_write).then_some(()).ok_or_else(|| {
        "on a Jetson or another Tegra, CUPTI must read and write /dev/nvgpu/*/prof; run as root or \
         join that device's group, and give a container the device"
            .into()
    })
}

fn may_read_and_write(path: PathBuf) -> bool {
    CString::new(path.into_os_string().into_vec()).is_ok_and(|path| {
        let mode = libc::R_OK | libc::W_OK;
        // SAFETY: the path is a C string.
        unsafe { libc::faccessat(libc::AT_FDCWD, path.as_ptr(), mode, libc::AT_EACCESS) == 0 }
    })
}
