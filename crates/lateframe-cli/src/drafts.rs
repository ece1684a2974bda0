//! Removes the outputs that are half written when a signal ends the command.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use libc::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::child::is_ignored;

static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// While this is held, a signal waits. So a draft is listed before it can be left.
pub(crate) struct Drafts(MutexGuard<'static, Vec<PathBuf>>);

impl Drafts {
    pub(crate) fn lock() -> Self {
        static WATCH: Once = Once::new();
        WATCH.call_once(watch);
        Self(DRAFTS.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn add(&mut self, path: &Path) {
        self.0.push(path.into());
    }
}

fn watch() {
    let fatal = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let (ready, is_ready) = std::sync::mpsc::channel();
    // The handlers are installed on the thread, so that if it cannot start, signals act as usual.
    let _ = std::thread::Builder::new().spawn(move || {
        let signals = Signals::new(fatal);
        let _ = ready.send(());
        if let Some(signal) = signals.ok().and_then(|mut signals| signals.forever().next()) {
            let drafts = DRAFTS.lock().unwrap_or_else(PoisonError::into_inner);
            drafts.iter().for_each(|draft| _ = std::fs::remove_file(draft));
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    let _ = is_ready.recv();
}
