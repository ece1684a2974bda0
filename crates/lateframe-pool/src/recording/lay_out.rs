//! Makes the control block of a recording, and a trace for it: a new one, or one that was closed.
//!
//! The caller has its turn at the folder, and nobody is writing under the name.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lateframe_core::format::{self, Block, ClockSource, Totals};

use super::control::{CONTROL_LEN, Control, Ledger};
use super::earlier::{self, partial_path};
use super::trace_ends::{beginning, ending};
use super::trace_file::TraceFile;
use super::{Recording, Settings, sweep};
use crate::batch::Batch;
use crate::clock::{self, Pair};
use crate::store::Store;

/// What ties a new recording to others.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    /// That of a recording that it stands for, which ended with no event and left no trace.
    pub(super) id: Option<u64>,
    /// The recording that it is to be read with.
    pub(super) beside: Option<u64>,
    /// As [`crate::os::family`] gives it, or 0.
    pub(super) family: u64,
}

fn random() -> u64 {
    RandomState::new().hash_one((std::process::id(), clock::now_ns()))
}

/// A process that has dropped its privileges cannot give its trace its name.
fn name_leftover_draft(output: &Path) -> io::Result<()> {
    let draft = partial_path(output);
    match File::open(&draft).is_ok_and(|left| ending(&left).is_some_and(|it| !it.is_empty())) {
        true => earlier::put_in_place(&draft, output),
        false => earlier::spare_if_no_trace(&draft),
    }
}

impl Recording {
    pub(super) fn lay_out(
        output: &Path,
        settings: &Settings,
        origin: Origin,
    ) -> io::Result<Arc<Self>> {
        sweep::sweep(output, settings.sifter);
        name_leftover_draft(output)?;
        let source = if settings.monotonic_clock {
            ClockSource::MONOTONIC
        } else {
            clock::cheapest_source()
        };
        // Set-up runs between the first two pairs, so they give a rate with no sleep.
        let (first_pair, draft) = (Pair::take(source), partial_path(output));
        let recording =
            Self::with_control(origin.id.unwrap_or_else(random), output, source, settings)?;
        recording.control.family.store(origin.family, Relaxed);

        let begin = || {
            let mut file = earlier::create_draft(&draft, output)?;
            file.write_all(&recording.first_blocks(first_pair, origin.beside))?;
            if !(settings.keep_previous && fs::metadata(output).is_ok_and(|found| found.len() > 0))
            {
                earlier::put_in_place(&draft, output)?;
            }
            recording.enter_first(recording.open_trace()?)
        };
        begin().map(|()| Arc::clone(&recording)).inspect_err(|_| {
            let _ = fs::remove_file(&draft);
            recording.store.remove();
        })
    }

    /// Goes on with the closed trace at `output`, if that can be done and `is_wanted` says so of its
    /// id and its family. A `family` other than 0 becomes its own.
    pub(super) fn reopen(
        output: &Path,
        settings: &Settings,
        family: u64,
        is_wanted: impl Fn(u64, u64) -> bool,
    ) -> Option<Arc<Self>> {
        name_leftover_draft(output).ok()?;
        let file = File::open(output).ok()?;
        let (first, mut last) = (beginning(&file)?, ending(&file).filter(|it| it.is_closed)?);
        let resumption = last.resumption.take().filter(|it| is_wanted(first.id, it.family))?;
        let settings = Settings { mode: first.mode, ..settings.clone() };
        let recording = Self::with_control(first.id, output, first.clock?, &settings).ok()?;

        let (control, trace_len, totals) = (&recording.control, resumption.trace_len, last.totals);
        control.started_unix_ns.store(first.started_unix_ns, Relaxed);
        control.family.store(if family == 0 { resumption.family } else { family }, Relaxed);
        control.has_failed.raise_if(last.has_failed);
        control.recorders.store(resumption.recorders, Relaxed);
        control.pool_error.store(resumption.pool_error, Relaxed);
        control.unrecorded_processes.store(totals.unrecorded_processes, Relaxed);
        control.commit(&Ledger { trace_len, has_events: true, totals, ..Ledger::default() });
        let begin = || {
            if recording.store.address().len() != first.address.len() {
                return Err(io::ErrorKind::Unsupported.into());
            }
            let mut trace = TraceFile::open_at(output, output, first.id)?;
            trace.write_at(0, &recording.head())?;
            trace.end_at(trace_len, None, totals)?;
            recording.enter_first(trace)
        };
        begin().inspect_err(|_: &io::Error| recording.store.remove()).ok()?;
        Some(recording)
    }

    fn with_control(
        id: u64,
        output: &Path,
        source: ClockSource,
        settings: &Settings,
    ) -> io::Result<Arc<Self>> {
        // The store's number is not the id, since one who has just closed that may yet remove its store.
        let (store, mapping) = Store::create(random(), output, CONTROL_LEN)?;
        let control = Control::create(mapping, [id, random()], output, source, settings);
        Ok(Self::new(store, control, settings.sifter))
    }

    fn enter_first(&self, mut trace: TraceFile) -> io::Result<()> {
        trace.lock();
        self.keep_trace(trace);
        self.enter().map(drop)
    }

    /// The file's header, and the block that says where the pools are.
    fn head(&self) -> Batch {
        let (control, address, mut bytes) = (&self.control, self.store.address(), Batch::default());
        bytes.push_encoded(&format::file_header(format::VERSION));
        bytes.push(&Block::Recording {
            id: control.id(),
            started_unix_ns: control.started_unix_ns.load(Relaxed),
            mode: control.mode(),
            pools: address.as_bytes(),
            cores: std::thread::available_parallelism().map_or(0, |cores| cores.get() as u32),
        });
        bytes
    }

    fn first_blocks(&self, first_pair: Pair, beside: Option<u64>) -> Batch {
        let (source, reference, boot_id) =
            (self.clock(), ClockSource::MONOTONIC, &clock::boot_id());
        let hertz = if source == reference { 1_000_000_000 } else { 0 };
        let mut bytes = self.head();
        beside.inspect(|&recording| bytes.push(&Block::Beside { recording }));
        bytes.push(&Block::Clock { id: 0, source, hertz, shift: 0, reference, boot_id });
        bytes.push(&first_pair.block());
        bytes.push(&Pair::take(source).block());
        let trace_len = bytes.len() as u64;
        bytes.push_summary(trace_len, false, Totals::default());
        self.control.commit(&Ledger { trace_len, ..Ledger::default() });
        bytes
    }
}
