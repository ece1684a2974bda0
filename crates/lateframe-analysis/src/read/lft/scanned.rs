//! Checks a file's blocks, and makes a source of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lateframe_core::format::{self, FILE_HEADER_LEN, HeaderError, VERSION};

use super::clock::{Clock, reference_time};
use super::condition::{BoardAccounts, Condition};
use super::definitions::{Shared, Tracks};
use super::index::{EvidenceStream, Index};
use super::input::Input;
use super::source::{KernelLabels, Placeholders, Source};
use super::{evidence, inline, scan};
use crate::Error;
use crate::model::quoted;
use crate::model::{SourceId, Tables, Time, Track};
use crate::read::progress::Progress;

/// A file whose blocks have been checked, and which has yet to meet the others of its boot.
pub(in crate::read) struct Scanned {
    pub(super) id: SourceId,
    pub(super) path: PathBuf,
    pub(super) input: Input,
    pub(super) index: Index,
    pub(super) condition: Condition,
    evidence: Vec<EvidenceStream>,
}

impl Scanned {
    pub(in crate::read) fn new(
        id: SourceId,
        path: &Path,
        input: Input,
        tables: &mut Tables,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let unreadable = |cause| Error::read(path, cause);
        let mut header = Vec::new();
        input.read(0, FILE_HEADER_LEN, &mut header).map_err(unreadable)?;
        let header_is_damaged =
            check_header(&header).map_err(|problem| Error::content(path, problem))?;

        let mut index = Index::default();
        let task = progress.task(format!("Checking {}", quoted(path)), input.len());
        let mut damage =
            scan::scan(&input, &task, |found| index.add(found, tables)).map_err(unreadable)?;
        if header_is_damaged {
            damage.insert(0, 0..FILE_HEADER_LEN as u64);
        }
        for stream in index.recorders.values_mut().flat_map(|it| it.streams.values_mut()) {
            stream.pieces.abridged.sort_unstable();
            stream.pieces.recorded.sort_unstable();
        }
        let (watchers, recorders): (BTreeMap<_, _>, _) =
            std::mem::take(&mut index.recorders).into_iter().partition(|it| it.1.is_evidence);
        let streams = watchers
            .into_iter()
            .flat_map(|(id, it)| it.streams.into_iter().map(move |it| (id, it)));
        let evidence =
            streams.map(|(id, (number, it))| EvidenceStream::new(id, number, it.pieces)).collect();
        index.recorders = recorders;
        inline::gather(&mut index, &input, tables).map_err(unreadable)?;
        let condition = Condition::new(path, &input, &mut index, damage);
        Ok(Self { id, path: path.to_owned(), input, index, condition, evidence })
    }

    /// For a trace that was made from a board's recording.
    pub(in crate::read) fn of_board(
        mut self,
        mut accounts: BoardAccounts,
        tables: &mut Tables,
    ) -> Self {
        accounts
            .statistics
            .drain(..)
            .for_each(|(key, statistic)| self.index.sifted.add_statistic(key, statistic));
        accounts.whole_from.inspect(|&time| tables.sources[self.id.index()].whole_from = time);
        // A remote domain's threads may run side by side.
        tables.sources[self.id.index()].core_busy_ns =
            accounts.host.is_none().then_some(accounts.busy_ns);
        if let Some((mut schedule, names)) = accounts.schedule.take() {
            schedule.names = names.iter().map(|(id, text)| (*id, tables.name(text))).collect();
            tables.sources[self.id.index()].schedule = Some(schedule);
        }
        self.condition.board = Some(accounts);
        self
    }

    pub(super) fn finish(self, shared: &mut Shared, tables: &mut Tables) -> Result<Source, Error> {
        let Self { id, path, input, index, condition, evidence } = self;
        // A recording reads the wall clock just as it takes its first pair.
        let first_pair = index.clocks.values().flat_map(|it| &it.pairs).map(|it| it.ns).min();
        tables.sources[id.index()].wall_clock =
            first_pair.map(|ns| (reference_time(ns), index.started_unix_ns)).filter(|it| it.1 > 0);
        let (clock_ids, clocks): (Vec<_>, Vec<_>) = index
            .clocks
            .into_iter()
            .filter_map(|(id, found)| Some((id, Clock::fit(found)?)))
            .unzip();

        tables.sources[id.index()].cores = Some(index.cores).filter(|&cores| cores > 0);
        let domain = tables.domain("(unknown domain)");
        let track = tables.add_track(Track {
            source: id,
            name: "(unknown track)".into(),
            domain,
            thread: None,
        });
        let mut source = Source {
            id,
            path,
            input,
            condition,
            clocks,
            recorders: Vec::new(),
            threads: Vec::new(),
            evidence,
            runs: Arc::clone(&shared.runs),
            run_entries: index.runs,
            placeholders: Placeholders { name: tables.name("(unknown name)"), track },
            labels: KernelLabels::new(tables),
            since: index.since_ns.map_or(Time::MIN, reference_time),
        };
        let mut tracks = Tracks::default();
        for (id, entry) in index.recorders {
            let clock_id = entry.about.as_ref().map_or(0, |about| about.clock);
            let clock = clock_ids.binary_search(&clock_id).map_err(|_| {
                Error::content(
                    &source.path,
                    "is damaged where it gives its clock's rate, so nothing can be timed",
                )
            })?;
            source.add_recorder((id, entry), clock, &mut tracks, shared, tables);
        }
        tables.sources[id.index()].losses.sort_by_key(|loss| (loss.track, loss.from));
        evidence::gather(&mut source, tables).map_err(|cause| Error::read(&source.path, cause))?;
        index.sifted.finish(id, &shared.runs, &mut shared.devices, tables);
        Ok(source)
    }
}

/// Says whether the header is damaged, or why the file cannot be read at all.
fn check_header(header: &[u8]) -> Result<bool, String> {
    match format::check_file_header(header) {
        Ok(()) => Ok(false),
        Err(HeaderError::Damaged(VERSION) | HeaderError::Foreign) => Ok(true),
        Err(HeaderError::Cut) => Err("was cut off inside its header, so it holds nothing".into()),
        Err(HeaderError::Version(found)) => Err(format!(
            "is in trace format version {found} and this lateframe reads version {VERSION}; \
             use a newer release"
        )),
        Err(HeaderError::Damaged(found)) => Err(format!(
            "claims trace format version {found} and this lateframe reads version {VERSION}; \
             it needs a newer release, or its header is damaged"
        )),
    }
}
