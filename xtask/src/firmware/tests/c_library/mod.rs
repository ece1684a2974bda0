//! The C library as `cargo xtask install` leaves it, on the host and on boards.

pub(super) mod cpp;
pub(super) mod freertos;
pub(super) mod host;
mod installed;
pub(super) mod itrace;
pub(super) mod libraries;
pub(super) mod linking;
pub(super) mod native;
pub(super) mod preload;
pub(super) mod recorder;
pub(super) mod remote;
pub(super) mod spinnaker;
pub(super) mod syn_prof;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::firmware::rig::Rig;
use crate::firmware::run::Run;

/// Returns the prefix.
fn install(rig: &Rig, target: Option<&str>) -> Result<PathBuf> {
    let prefix = rig.new_folder("prefix")?;
    crate::install::install(rig.shell, &prefix, target)?;
    Ok(prefix)
}

/// What a compiler needs to use the library under `prefix`, after the program's own files.
fn flags(rig: &Rig, prefix: &Path, options: &[&str]) -> Result<Vec<OsString>> {
    let command = rig.shell.cmd("pkg-config").args(["--cflags", "--libs", "lateframe"]);
    let flags =
        command.args(options).env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")).read()?;
    Ok(flags.split_whitespace().map(Into::into).collect())
}

fn report(run: &Run, arguments: &[&str]) -> Result<Value> {
    run.lateframe(&[&["report", "--format", "json"], arguments].concat())?.json()
}

/// For each row of a report's `table`, these columns with spaces between. The rows are sorted.
fn rows(report: &Value, table: &str, columns: &[&str]) -> Vec<String> {
    let row = |row: &Value| {
        let cells: Vec<_> = columns.iter().map(|&column| row[column].to_string()).collect();
        cells.join(" ").replace('"', "")
    };
    let mut rows: Vec<_> = report[table].as_array().into_iter().flatten().map(row).collect();
    rows.sort();
    rows
}
