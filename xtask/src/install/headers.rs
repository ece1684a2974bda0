//! Which headers a target gets.

use std::path::PathBuf;

use anyhow::Result;
use xshell::Shell;

use super::BINDINGS;

/// Each is a file or a folder under `include`. All others are for hosts and firmware alike.
const FOR_HOSTS: [&str; 4] = ["lateframe.h", "lateframe.hpp", "lateframe", "LatencyProfiler.h"];
const FOR_FIRMWARE: [&str; 3] = ["lateframe_firmware.h", "lateframe_freertos.h", "lateframe_dsp.h"];

/// Each header, with its place under the prefix.
pub(super) fn suiting(shell: &Shell, is_bare_metal: bool) -> Result<Vec<(PathBuf, String)>> {
    let root = shell.current_dir().join(BINDINGS);
    let left_out: &[&str] = if is_bare_metal { &FOR_HOSTS } else { &FOR_FIRMWARE };
    let mut paths = shell.read_dir(root.join("include"))?;
    paths.retain(|path| !left_out.iter().any(|name| path.ends_with(name)));
    let mut headers = Vec::new();
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(shell.read_dir(path)?);
        } else {
            let place = path.strip_prefix(&root)?.display().to_string();
            headers.push((path, place));
        }
    }
    Ok(headers)
}
