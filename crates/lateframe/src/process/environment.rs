//! Starts or joins a recording as the program is loaded, if its environment asks for one.
//!
//! At load there is no span open to be slowed by set-up, and no signal handler to be in.

use std::env;
use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use bytesize::ByteSize;
use lateframe_core::format::Mode;
use lateframe_pool::{JOIN_VARIABLE, Recording, Settings, WATCHER_VARIABLE, os};

use super::{failure, start, warn};
use crate::plug_in::{StageProbe, probe_stage};

pub(super) extern "C" fn at_load() {
    let path = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let started = if !super::COMPILED_IN || os::is_privileged() {
        return;
    } else if let Some(invitation) = path(JOIN_VARIABLE) {
        start(true, || Recording::join(invitation.as_os_str()))
            .map_err(|error| io::Error::other(format!("cannot join the recording: {error}")))
            .inspect(|_| path(WATCHER_VARIABLE).into_iter().for_each(introduce))
    } else if let Some(output) = path("LATEFRAME_OUTPUT") {
        start(true, || Recording::create_or_join(&output, &settings()?).map(Some))
            .map_err(|error| failure("record to", &output, &error))
    } else {
        return;
    };
    if let Err(error) = started {
        warn(&io::Error::other(format!("{error}; this process runs unrecorded")));
    }
}

/// Each copy of the recorder knows only its own stages, so `library` has to ask them all.
fn introduce(library: PathBuf) {
    let Ok(library) = CString::new(library.into_os_string().into_vec()) else { return };
    if cfg!(target_feature = "crt-static") {
        return;
    }
    // SAFETY: the library is one of ours, in which this function has this type.
    unsafe {
        let library = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY);
        let find = || libc::dlsym(library, c"lateframe_watch_stages".as_ptr());
        let found = if library.is_null() { library } else { find() };
        let watch: Option<extern "C" fn(StageProbe)> = std::mem::transmute(found);
        watch.inspect(|watch| watch(probe_stage));
    }
}

fn settings() -> io::Result<Settings> {
    let size =
        |name| read(name, "a size such as 64MB", |text| text.parse().ok().map(|ByteSize(n)| n));
    let flag = |name| {
        read(name, "1 or 0", |text| match text {
            "1" | "true" | "yes" | "on" => Some(true),
            "0" | "false" | "no" | "off" => Some(false),
            _ => None,
        })
        .map(Option::unwrap_or_default)
    };
    let defaults = Settings::default();
    Ok(Settings {
        mode: if flag("LATEFRAME_RING")? { Mode::RING } else { Mode::STREAM },
        pool_len: size("LATEFRAME_POOL_SIZE")?.unwrap_or(defaults.pool_len),
        max_trace_len: size("LATEFRAME_MAX_SIZE")?,
        start_paused: flag("LATEFRAME_PAUSED")?,
        monotonic_clock: flag("LATEFRAME_MONOTONIC_CLOCK")?,
        counters: env::var("LATEFRAME_COUNTERS").unwrap_or_default(),
        counted_spans: env::var("LATEFRAME_COUNT_SPANS").unwrap_or_default(),
        // A variable left in a shell reaches programs that record nothing.
        keep_previous: true,
        ..defaults
    })
}

fn read<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> io::Result<Option<T>> {
    let text = env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_lowercase();
    let refusal = || io::Error::other(format!("{name} is {text:?}, but should be {expected}"));
    (!text.is_empty()).then(|| parse(&text).ok_or_else(refusal)).transpose()
}
