//! Runs `lateframe report`, for what a trace holds and for what reading it costs.

use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::recorders::Kept;

pub struct Report {
    pub kept: Kept,
    pub lost_events: u64,
    /// Of the counter that has the most.
    pub samples: u64,
    /// User and system time, over all threads.
    pub cpu: Duration,
    /// Linux starts a child's peak at its parent's, so the directing process must stay small.
    pub peak_resident_bytes: u64,
}

#[derive(Deserialize)]
struct Json {
    spans: Vec<Row>,
    counters: Vec<Row>,
    health: Health,
}

#[derive(Deserialize)]
struct Row {
    name: String,
    count: u64,
}

#[derive(Deserialize)]
struct Health {
    lost_events: u64,
}

impl Report {
    pub fn run(lateframe: &Path, trace: &Path) -> Result<Self> {
        // A file, so that neither stream can fill up and block the child while the other is read.
        let errors = NamedTempFile::new()?;
        let mut child = Command::new(lateframe)
            .arg("report")
            .arg(trace)
            .args(["--format", "json"])
            .stdout(Stdio::piped())
            .stderr(errors.reopen()?)
            .spawn()?;
        let mut text = String::new();
        child.stdout.take().expect("stdout is piped").read_to_string(&mut text)?;
        let (status, usage) = wait_with_usage(child)?;
        ensure!(
            status.success(),
            "`lateframe report` failed ({status}): {}",
            std::fs::read_to_string(&errors)?.trim()
        );

        let json: Json =
            serde_json::from_str(&text).context("`lateframe report` printed unexpected JSON")?;
        let is_timed = |row: &&Row| ["work", "section 1"].contains(&row.name.as_str());
        let spans = json.spans.iter().filter(is_timed).map(|row| row.count).sum();
        Ok(Self {
            kept: Kept { spans, bytes: trace.metadata()?.len() },
            lost_events: json.health.lost_events,
            samples: json.counters.iter().map(|row| row.count).max().unwrap_or(0),
            cpu: duration(usage.ru_utime) + duration(usage.ru_stime),
            peak_resident_bytes: usage.ru_maxrss as u64 * 1024,
        })
    }
}

fn wait_with_usage(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    let mut usage = MaybeUninit::uninit();
    // SAFETY: both pointers are to live locals of the types that `wait4` writes.
    if unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, usage.as_mut_ptr()) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: a successful `wait4` has filled `usage`.
    Ok((ExitStatus::from_raw(status), unsafe { usage.assume_init() }))
}

fn duration(time: libc::timeval) -> Duration {
    Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
}
