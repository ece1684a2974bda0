//! `record --gstreamer`.

use std::env;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

pub(super) const ADVICE: &str = "no buffer passed through a GStreamer pipeline, or this GStreamer was built without tracer hooks";

const FILE: &str = "libgstlateframe.so";

/// GStreamer loads every library under a folder that it is given, so the tracer gets one to itself,
/// which is left in `folder`.
pub(super) fn attach(command: &mut Command, folder: &mut Option<TempDir>) -> Result<()> {
    let tracer = super::find(FILE)?;
    let folder = folder.insert(TempDir::with_prefix("lateframe-gstreamer-")?).path();
    std::os::unix::fs::symlink(tracer, folder.join(FILE))?;

    // GStreamer reads the second only where the first is not set.
    let versioned = Some("GST_PLUGIN_PATH_1_0").filter(|name| env::var_os(name).is_some());
    let path = (versioned.unwrap_or("GST_PLUGIN_PATH"), ":", folder.as_os_str());
    for (name, separator, ours) in [path, ("GST_TRACERS", ";", "lateframe".as_ref())] {
        let theirs = env::var_os(name).filter(|it| !it.is_empty());
        let all: Vec<_> = [ours].into_iter().chain(theirs.as_deref()).collect();
        command.env(name, all.join(separator.as_ref()));
    }
    // With this set to `no`, GStreamer would look for no new plug-in.
    command.env_remove("GST_REGISTRY_UPDATE");
    ensure!(
        is_installed(),
        "GStreamer is not installed, so only a copy that the program brings can be recorded; on \
         Debian, install gstreamer1.0-tools"
    );
    Ok(())
}

fn is_installed() -> bool {
    // SAFETY: the name is a C string, and nothing in the library is called.
    let load = || unsafe { libc::dlopen(c"libgstreamer-1.0.so.0".as_ptr(), libc::RTLD_LAZY) };
    // A static program cannot tell.
    cfg!(target_feature = "crt-static") || !load().is_null()
}
