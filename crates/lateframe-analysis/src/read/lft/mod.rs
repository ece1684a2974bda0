//! Reads lateframe's own format, which `docs/trace-format.md` describes.
//!
//! Opening checks every block and keeps only definitions and positions. Replaying decodes one thread
//! at a time, so memory does not grow with the number of spans.

mod clock;
mod definitions;
mod digest;
mod health;
mod index;
mod inline;
mod input;
mod join;
mod kernel;
mod launches;
mod layers;
mod plain;
mod raw;
mod relayed;
mod runs;
mod scan;
mod sifted;
mod since;
mod stream;
mod thread;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lateframe_core::format::{self, Block, FILE_HEADER_LEN, HeaderError, VERSION};

use clock::{Clock, reference_time};
use definitions::Tracks;
pub(super) use health::BoardAccounts;
use health::{Condition, Tally};
use index::{About, Index, Pieces};
pub(super) use input::Input;
use join::Shared;
pub(super) use join::join;
pub(crate) use raw::{Raw, RawStream};
pub(super) use relayed::Relayed;
use runs::Runs;
pub(crate) use sifted::StatisticKey;

use super::progress::Progress;
use crate::Error;
use crate::model::quoted;
use crate::model::{Health, NameId, Sink, SourceId, Tables, Time, Track, TrackId};

/// A file whose blocks have been checked, and which has yet to meet the others of its boot.
pub(super) struct Scanned {
    id: SourceId,
    path: PathBuf,
    input: Input,
    index: Index,
    condition: Condition,
}

pub(super) struct Source {
    pub(super) id: SourceId,
    path: PathBuf,
    input: Input,
    condition: Condition,
    clocks: Vec<Clock>,
    recorders: Vec<Recorder>,
    threads: Vec<Thread>,
    runs: Arc<Runs>,
    /// As the file defines them.
    run_entries: BTreeMap<format::RunKey, index::RunEntry>,
    placeholders: Placeholders,
    labels: kernel::Labels,
    /// What began before this is left out.
    since: Time,
}

/// For what an event refers to and the file does not define.
struct Placeholders {
    name: NameId,
    track: TrackId,
}

struct Recorder {
    id: format::RecorderId,
    clock: usize,
    /// By the recorder's own id.
    names: Vec<NameId>,
    inline_names: rustc_hash::FxHashMap<format::NameId, NameId>,
    tracks: BTreeMap<format::NameId, TrackId>,
    tasks: BTreeMap<u32, TrackId>,
    about: Option<About>,
    is_layered: bool,
    has_launches: bool,
}

/// All that one thread wrote: a stream for each copy of the recorder, and for signal handlers.
struct Thread {
    track: TrackId,
    /// The index of each one's recorder, its pieces in order, and its number there.
    streams: Vec<(usize, Pieces, u32)>,
}

impl Scanned {
    pub(super) fn new(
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
        inline::gather(&mut index, &input, tables).map_err(unreadable)?;
        let condition = Condition::new(path, &input, &mut index, damage);
        Ok(Self { id, path: path.to_owned(), input, index, condition })
    }

    /// For a trace that was made from a board's recording.
    pub(super) fn of_board(mut self, mut accounts: BoardAccounts, tables: &mut Tables) -> Self {
        accounts
            .statistics
            .drain(..)
            .for_each(|(key, statistic)| self.index.sifted.add_statistic(key, statistic));
        accounts.whole_from.inspect(|&time| tables.sources[self.id.index()].whole_from = time);
        // A remote domain's threads may run side by side.
        tables.sources[self.id.index()].core_busy_ns =
            accounts.host.is_none().then_some(accounts.busy_ns);
        self.condition.board = Some(accounts);
        self
    }

    fn finish(self, shared: &mut Shared, tables: &mut Tables) -> Result<Source, Error> {
        let Self { id, path, input, index, condition } = self;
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
            runs: Arc::clone(&shared.runs),
            run_entries: index.runs,
            placeholders: Placeholders { name: tables.name("(unknown name)"), track },
            labels: kernel::Labels::new(tables),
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
        index.sifted.finish(id, &shared.runs, &mut shared.devices, tables);
        Ok(source)
    }
}

impl Source {
    #[inline(always)]
    fn name(&self, recorder: &Recorder, id: format::NameId) -> NameId {
        let name = recorder.names.get(id.0 as usize).or_else(|| recorder.inline_names.get(&id));
        name.copied().unwrap_or(self.placeholders.name)
    }

    fn track(&self, recorder: &Recorder, id: format::NameId) -> TrackId {
        recorder.tracks.get(&id).copied().unwrap_or(self.placeholders.track)
    }

    pub(super) fn replay(
        &self,
        sink: &mut impl Sink,
        tables: &Tables,
        progress: &Progress,
    ) -> Result<Health, Error> {
        let task = progress.task(format!("Going through {}", quoted(&self.path)), self.input.len());
        let (mut tally, sink) = (Tally::default(), &mut since::Since { from: self.since, sink });
        let unreadable = |cause| Error::read(&self.path, cause);
        let mut ahead = thread::Ahead {
            layers: layers::Awaited::gather(self, tables).map_err(unreadable)?,
            launched: launches::Launched::gather(self).map_err(unreadable)?,
        };
        for thread in &self.threads {
            thread::replay(self, thread, tables, &task, &mut ahead, &mut tally, sink)
                .map_err(unreadable)?;
        }
        ahead.layers.finish(tables, sink);
        ahead.launched.finish(tables, sink);
        Ok(health::assess(self, &tally, tables))
    }
}

/// Calls `visit` with each intact block in `bytes`, which have no header, and where it lies.
pub(super) fn for_each_block(bytes: &[u8], mut visit: impl FnMut(Block, Range<u64>)) {
    let (input, shift) =
        (Input::joined(None, 0, [&[0; FILE_HEADER_LEN], bytes].concat()), FILE_HEADER_LEN as u64);
    let found = |found: &scan::Found| {
        visit(found.block, found.range().start - shift..found.range().end - shift)
    };
    // Reading memory does not fail.
    let _ = scan::scan(&input, &Progress::default().task(String::new(), 0), found);
}

pub(crate) fn push_block(out: &mut Vec<u8>, block: Block) {
    let start = out.len();
    out.resize(start + block.encoded_len(), 0);
    let len = block.encode(&mut out[start..]).unwrap_or(0);
    out.truncate(start + len);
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
