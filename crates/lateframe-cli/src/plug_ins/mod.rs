//! Has an unmodified program load the libraries that record it.

mod cuda;
mod gstreamer;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use os_display::Quotable;
use tempfile::TempDir;

use crate::arguments::Record;
use crate::output::say;

const FOLDER_VARIABLE: &str = "LATEFRAME_PLUGIN_DIR";

#[derive(Default)]
pub(crate) struct Attached {
    /// Those to sample beside the ones that were asked for.
    pub(crate) counters: &'static str,
    /// What to say if the command records nothing.
    pub(crate) advice: &'static str,
    pub(crate) has_complained: bool,
    tracer_folder: Option<TempDir>,
}

/// Whatever is missing is told, and the command runs without it.
pub(crate) fn attach(arguments: &Record, command: &mut Command) -> Attached {
    let mut attached = Attached::default();
    let mut tell = |result: Result<()>| {
        attached.has_complained |= result.is_err();
        result.inspect_err(|error| say(&format!("{error:#}"))).is_ok()
    };
    if arguments.cuda && tell(cuda::attach(command, arguments.cuda_every)) {
        (attached.counters, attached.advice) = (cuda::COUNTERS, cuda::ADVICE);
    }
    if arguments.gstreamer && tell(gstreamer::attach(command, &mut attached.tracer_folder)) {
        attached.advice = gstreamer::ADVICE;
    }
    attached
}

/// A build has the library beside the command, and an installation has it in `lib`.
fn find(file: &str) -> Result<PathBuf> {
    let folders = match env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        Some(folder) => vec![PathBuf::from(folder)],
        None => {
            let command = env::current_exe()?;
            vec![command.with_file_name(""), command.with_file_name("../lib")]
        }
    };
    folders.iter().find_map(|folder| folder.join(file).canonicalize().ok()).with_context(|| {
        format!(
            "{file} is not in {}, so the command runs without it; install lateframe with \
             `cargo xtask install --prefix DIR` or pip, or name its folder in {FOLDER_VARIABLE}",
            folders[folders.len() - 1].maybe_quote()
        )
    })
}
