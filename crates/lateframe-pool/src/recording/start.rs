//! Starts a recording under a name, or joins the one that has it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::earlier::{partial_path, with_suffix};
use super::invitation::Invitation;
use super::lay_out::Origin;
use super::trace_ends::{beginning, is_being_written};
use super::{Recording, Settings, guests, trace_file, unless_gone};
use crate::{os, pool};

/// Any program may lock a folder, so a start waits no longer than this for its turn.
const TURN: Duration = Duration::from_secs(2);

/// The files that may have been recorded beside `trace`, under its name or the one that it first had.
pub fn traces_beside(trace: &Path) -> Vec<PathBuf> {
    let is_kept = trace.extension().is_some_and(|it| it == "old" || it == "first");
    let names = std::iter::once(trace.to_owned()).chain(is_kept.then(|| trace.with_extension("")));
    let beside =
        |name: PathBuf| paths_beside(&name).take_while(|it| it.exists()).collect::<Vec<_>>();
    let kept = |path: PathBuf| ["", ".old", ".first"].map(|suffix| with_suffix(&path, suffix));
    names.flat_map(beside).flat_map(kept).collect()
}

fn paths_beside(output: &Path) -> impl Iterator<Item = PathBuf> {
    (2..100).map(move |number| with_suffix(output, &format!(".{number}")))
}

/// Whether a process that could not reach the recording `id` is still recording beside it.
fn goes_on_beside(output: &Path, id: u64) -> bool {
    let mut traces = paths_beside(output).map_while(|path| File::open(path).ok());
    traces.any(|it| beginning(&it).is_some_and(|it| it.beside == Some(id)) && is_being_written(&it))
}

/// Who has a name.
enum Holder {
    Nobody,
    Recording(Arc<Recording>),
    /// One whose pools this process cannot reach, as in another container.
    Unreachable(u64),
}

/// Keeps others from starting a recording in the same folder.
struct Turn(Option<File>);

impl Turn {
    fn take(output: &Path) -> Self {
        let (folder, start) = (output.parent().and_then(|it| File::open(it).ok()), Instant::now());
        let is_taken = |folder| {
            os::lock(folder, libc::LOCK_EX | libc::LOCK_NB)
                .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        };
        while folder.as_ref().is_some_and(is_taken) && start.elapsed() < TURN {
            std::thread::sleep(Duration::from_micros(200));
        }
        Self(folder)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Closing is not enough, since a child forked meanwhile shares the lock.
        self.0.as_ref().map(|folder| os::lock(folder, libc::LOCK_UN));
    }
}

fn prepare(output: &Path, settings: &Settings) -> io::Result<(PathBuf, Turn)> {
    settings.check()?;
    if os::file_size_limit() < pool::MIN_LEN as u64 {
        return Err(io::Error::other("the limit on file size (ulimit -f) is below 256 KiB"));
    }
    let output = trace_file::resolve(output)?;
    let turn = Turn::take(&output);
    Ok((output, turn))
}

/// What a killed recording left goes into its trace first.
fn holder(output: &Path, settings: &Settings) -> Holder {
    for trace in [partial_path(output), output.to_owned()].iter().flat_map(File::open) {
        match Recording::of_trace(&trace, settings.sifter) {
            // It is a copy of a trace that has another name, or was moved here.
            Ok(Some(found)) if found.output != output && !is_being_written(&trace) => {}
            Ok(Some(found))
                if !found.is_closed() && (found.is_running() || found.was_this_process()) =>
            {
                return Holder::Recording(found);
            }
            // One that cannot be closed is set aside as it is, and its pools are kept.
            Ok(Some(killed)) if killed.needs_sifter() => {}
            Ok(Some(killed)) => drop(killed.close_killed()),
            _ if is_being_written(&trace) => {
                return Holder::Unreachable(beginning(&trace).map_or(0, |it| it.id));
            }
            _ => {}
        }
    }
    Holder::Nobody
}

impl Recording {
    /// Starts a recording. It is an error if another is writing `output`, unless that one only goes on
    /// for what its command left running.
    pub fn create(output: &Path, settings: &Settings) -> io::Result<Arc<Self>> {
        let (output, _turn) = prepare(output, settings)?;
        match holder(&output, settings) {
            Holder::Nobody => {}
            // The program that this process was before an `exec` had it, and so it goes on.
            Holder::Recording(it)
                if !it.is_running() && it.mode() == settings.mode && it.enter()? =>
            {
                return Ok(it);
            }
            Holder::Recording(it) if it.control.is_lingering.get() || !it.is_running() => {
                it.close(None, false)?;
            }
            _ => {
                let why = "another recording is writing it; end that one, or choose another name";
                return Err(io::Error::new(io::ErrorKind::ResourceBusy, why));
            }
        }
        Self::lay_out(&output, settings, Origin::default())
    }

    /// Joins the recording that is writing `output`, or else starts one. A server may have no worker
    /// for a moment, and one of two containers may restart, so their recording is reopened.
    pub fn create_or_join(output: &Path, settings: &Settings) -> io::Result<Arc<Self>> {
        let (output, _turn) = prepare(output, settings)?;
        loop {
            match holder(&output, settings) {
                Holder::Nobody => {
                    let family = os::family();
                    let is_ours =
                        |id, own| family != 0 && own == family || goes_on_beside(&output, id);
                    let origin = Origin { family, ..Origin::default() };
                    return Self::reopen(&output, settings, family, is_ours)
                        .map_or_else(|| Self::lay_out(&output, settings, origin), Ok);
                }
                Holder::Recording(found) if found.enter()? => return Ok(found),
                Holder::Recording(_) => {}
                Holder::Unreachable(id) => return Self::start_beside(&output, id, settings),
            }
        }
    }

    /// Joins the recording that gave out `invitation`. `None` if it has ended and wants no more.
    pub fn join(invitation: &OsStr) -> io::Result<Option<Arc<Self>>> {
        let invitation = Invitation::parse(invitation).ok_or_else(|| {
            io::Error::other(
                "it was started by another release of lateframe; use the same for both",
            )
        })?;
        let Invitation { id, output, settings, is_of_command, .. } = &invitation;
        let joined = unless_gone(guests::as_guest(&invitation, || {
            let found = Self::open(&invitation.address, invitation.owner, None)?;
            Ok((found.control.id() == *id && found.enter()?).then_some(found))
        }))?;
        if let Some(joined) = joined.flatten() {
            return Ok(Some(joined));
        }
        // It is out of reach, or a command has left this program to start after its own end.
        let turn = Turn::take(output);
        for trace in [partial_path(output), output.clone()].iter().flat_map(File::open) {
            let Some(found) = beginning(&trace) else { continue };
            let is_out_of_reach =
                || is_being_written(&trace) && matches!(Self::of_trace(&trace, None), Ok(None));
            if found.id == *id && (*is_of_command || is_out_of_reach()) {
                let resumed = Self::resume(output, settings, |found| found == *id)?;
                return resumed
                    .map_or_else(|| Self::start_beside(output, *id, settings), Ok)
                    .map(Some);
            }
            if *is_of_command && found.started_unix_ns < invitation.started_unix_ns {
                if let Holder::Nobody = holder(output, settings) {
                    let origin = Origin { id: Some(*id), ..Origin::default() };
                    return Self::lay_out(output, settings, origin).map(Some);
                }
                drop(turn);
                return Self::create_or_join(output, settings).map(Some);
            }
        }
        Ok(None)
    }

    /// Enters the recording at `output` if its id is wanted, and reopens it if need be.
    fn resume(
        output: &Path,
        settings: &Settings,
        is_wanted: impl Fn(u64) -> bool,
    ) -> io::Result<Option<Arc<Self>>> {
        loop {
            match holder(output, settings) {
                Holder::Nobody => {
                    return Ok(Self::reopen(output, settings, 0, |id, _| is_wanted(id)));
                }
                Holder::Recording(found) if is_wanted(found.control.id()) => {
                    if found.enter()? {
                        return Ok(Some(found));
                    }
                }
                _ => return Ok(None),
            }
        }
    }

    /// Records to a file that is read with the recording `id` at `output`. The caller has its turn.
    fn start_beside(output: &Path, id: u64, settings: &Settings) -> io::Result<Arc<Self>> {
        for path in paths_beside(output) {
            let traces = [partial_path(&path), path.clone()];
            let found = traces.iter().flat_map(File::open).filter_map(|it| beginning(&it));
            let own: Vec<_> = found.filter(|it| it.beside == Some(id)).map(|it| it.id).collect();
            if let Some(resumed) = Self::resume(&path, settings, |id| own.contains(&id))? {
                return Ok(resumed);
            }
            let is_stale = || {
                let first = File::open(&path).ok().and_then(|it| beginning(&it));
                first.and_then(|it| it.beside).is_some_and(|it| it != id)
            };
            if matches!(holder(&path, settings), Holder::Nobody) && (!path.exists() || is_stale()) {
                return Self::lay_out(
                    &path,
                    settings,
                    Origin { beside: Some(id), ..Origin::default() },
                );
            }
        }
        Err(io::Error::other("its recording is out of reach, and there is no free name beside it"))
    }

    /// Whether this process recorded into it as the program that it was before an `exec`.
    fn was_this_process(&self) -> bool {
        self.pools().any(|pool| pool.is_of_this_process())
    }
}
