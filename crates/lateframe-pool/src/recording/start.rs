//! Starts a recording under a name, or joins the one that has it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use lateframe_core::format::{self, Block, ClockSource, Totals};

use super::control::{CONTROL_LEN, Control, Ledger};
use super::earlier::{self, partial_path, with_suffix};
use super::invitation::Invitation;
use super::trace_ends::{beginning, ending, is_being_written};
use super::{Recording, Settings, guests, sweep, trace_file, unless_gone};
use crate::batch::Batch;
use crate::clock::{self, Pair};
use crate::store::Store;
use crate::{os, pool};

/// Any program may lock a folder, so a start waits no longer than this for its turn.
const TURN: Duration = Duration::from_secs(2);

/// The names of the traces that may have been recorded beside `output`.
pub fn paths_beside(output: &Path) -> impl Iterator<Item = PathBuf> {
    (2..100).map(move |number| with_suffix(output, &format!(".{number}")))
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
        Self::lay_out(&output, settings, None)
    }

    /// Joins the recording that is writing `output`, or else starts one.
    pub fn create_or_join(output: &Path, settings: &Settings) -> io::Result<Arc<Self>> {
        let (output, _turn) = prepare(output, settings)?;
        loop {
            match holder(&output, settings) {
                Holder::Nobody => return Self::lay_out(&output, settings, None),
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
                return Self::start_beside(output, *id, settings).map(Some);
            }
            if *is_of_command && found.started_unix_ns < invitation.started_unix_ns {
                drop(turn);
                return Self::create_or_join(output, settings).map(Some);
            }
        }
        Ok(None)
    }

    /// Records to a file that is read with the recording `id` at `output`. The caller has its turn.
    fn start_beside(output: &Path, id: u64, settings: &Settings) -> io::Result<Arc<Self>> {
        for path in paths_beside(output) {
            let first = || beginning(&File::open(&path).ok()?);
            match holder(&path, settings) {
                Holder::Recording(found) if found.enter()? => return Ok(found),
                Holder::Nobody
                    if !path.exists()
                        || first().and_then(|it| it.beside).is_some_and(|it| it != id) =>
                {
                    return Self::lay_out(&path, settings, Some(id));
                }
                _ => {}
            }
        }
        Err(io::Error::other("its recording is out of reach, and there is no free name beside it"))
    }

    /// Creates the control block and the start of the trace. The caller has its turn.
    fn lay_out(output: &Path, settings: &Settings, beside: Option<u64>) -> io::Result<Arc<Self>> {
        sweep::sweep(output, settings.sifter);
        let draft = partial_path(output);
        // A process that has dropped its privileges cannot give its trace its name.
        if File::open(&draft).is_ok_and(|left| ending(&left).is_some_and(|it| !it.is_empty())) {
            earlier::put_in_place(&draft, output)?;
        }
        let source = if settings.monotonic_clock {
            ClockSource::MONOTONIC
        } else {
            clock::cheapest_source()
        };
        // Set-up runs between the first two pairs, so they give a rate with no sleep.
        let first_pair = Pair::take(source);
        let [id, secret] = [0, 1].map(|it| {
            RandomState::new().hash_one((std::process::id(), first_pair.reference_ns, it))
        });
        let (store, mapping) = Store::create(id, output, CONTROL_LEN)?;
        let control = Control::create(mapping, [id, secret], output, source, settings);
        let recording = Self::new(store, control, settings.sifter);

        let begin = || {
            let mut file = earlier::create_draft(&draft, output)?;
            file.write_all(&recording.first_blocks(first_pair, beside))?;
            if !(settings.keep_previous && fs::metadata(output).is_ok_and(|found| found.len() > 0))
            {
                earlier::put_in_place(&draft, output)?;
            }
            let mut trace = recording.open_trace()?;
            trace.lock();
            recording.keep_trace(trace);
            recording.enter()
        };
        begin().map(|_| Arc::clone(&recording)).inspect_err(|_| {
            let _ = fs::remove_file(&draft);
            recording.store.remove();
        })
    }

    fn first_blocks(&self, first_pair: Pair, beside: Option<u64>) -> Batch {
        let (control, address, source) = (&self.control, self.store.address(), self.clock());
        let (reference, boot_id) = (ClockSource::MONOTONIC, &clock::boot_id());
        let hertz = if source == reference { 1_000_000_000 } else { 0 };
        let mut bytes = Batch::default();
        bytes.push_encoded(&format::file_header(format::VERSION));
        bytes.push(&Block::Recording {
            id: control.id(),
            started_unix_ns: control.started_unix_ns.load(Relaxed),
            mode: control.mode(),
            pools: address.as_bytes(),
        });
        beside.inspect(|&recording| bytes.push(&Block::Beside { recording }));
        bytes.push(&Block::Clock { id: 0, source, hertz, shift: 0, reference, boot_id });
        bytes.push(&first_pair.block());
        bytes.push(&Pair::take(source).block());
        let trace_len = bytes.len() as u64;
        bytes.push_summary(trace_len, false, Totals::default());
        control.commit(&Ledger { trace_len, ..Ledger::default() });
        bytes
    }

    /// Whether this process recorded into it as the program that it was before an `exec`.
    fn was_this_process(&self) -> bool {
        self.pools().any(|pool| pool.is_of_this_process())
    }
}
