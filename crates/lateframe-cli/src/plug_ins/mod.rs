//! Has an unmodified program load the libraries that record it.

mod cuda;
mod gstreamer;
mod python;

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
    python: Option<python::Python>,
}

impl Attached {
    /// Once the command has ended, says what its Python interpreters could not record.
    pub(crate) fn tell(&mut self, arguments: &Record, has_events: bool) {
        let told = self.python.take().map_or(Ok(false), |it| it.tell(arguments, has_events));
        self.has_complained |= told.inspect_err(|error| say(&format!("{error:#}"))).unwrap_or(true);
    }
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
    let has_functions =
        !arguments.frame_function.is_empty() || !arguments.stage_function.is_empty();
    if (arguments.python || has_functions)
        && tell(python::attach(command, arguments).map(|it| attached.python = Some(it)))
    {
        attached.advice = python::ADVICE;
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
