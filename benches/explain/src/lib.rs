//! What the benchmarks of the command share.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// CPU seconds and peak megabytes. A child's peak is never below its parent's, so record elsewhere.
pub fn measure(command: &mut Command) -> Result<[f64; 2]> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let (pid, mut status) = (command.spawn()?.id() as i32, 0);
    // SAFETY: all zeros is a valid `rusage`, and the call writes only to it and to `status`.
    let used = unsafe {
        let mut used: libc::rusage = std::mem::zeroed();
        libc::wait4(pid, &mut status, 0, &mut used);
        used
    };
    ensure!(status == 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok([seconds(used.ru_utime) + seconds(used.ru_stime), used.ru_maxrss as f64 * 1024.0 / 1e6])
}

pub fn resident_mb(pid: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}
