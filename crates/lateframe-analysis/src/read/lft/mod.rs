//! Reads lateframe's own format, which `docs/trace-format.md` describes.
//!
//! Opening checks every block and keeps only definitions and positions. Replaying decodes one thread
//! at a time, so memory does not grow with the number of spans.

mod clock;
mod digest;
mod health;
mod index;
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
mod stream;
mod thread;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lateframe_core::format::{self, Block, FILE_HEADER_LEN, HeaderError, Ticks, VERSION};

use clock::Clock;
pub(super) use health::BoardAccounts;
use health::{Condition, Tally};
use index::{About, Index, Pieces, RecorderEntry};
pub(super) use input::Input;
use join::Shared;
pub(super) use join::join;
pub(crate) use raw::{Raw, RawStream};
pub(super) use relayed::Relayed;
use runs::Runs;
pub(crate) use sifted::StatisticKey;

use super::progress::Progress;
use crate::Error;
use crate::model::{Health, NameId, Process, ProcessId, Sink, SourceId, Tables, Track, TrackId};

/// A recorder numbers its names densely, so this far beyond their count is damage.
const ID_SLACK: usize = 1 << 16;
/// Tracks of tasks get thread ids from here up, which no system gives out.
const FIRST_TASK_ID: u64 = 1 << 30;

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
    stand_ins: StandIns,
    labels: kernel::Labels,
}

/// For what an event refers to and the file does not define.
struct StandIns {
    name: NameId,
    track: TrackId,
}

struct Recorder {
    id: format::RecorderId,
    clock: usize,
    /// By the recorder's own id.
    names: Vec<NameId>,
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
        let task = progress.task(format!("Checking {}", path.display()), input.len());
        let mut damage =
            scan::scan(&input, &task, |found| index.add(found, tables)).map_err(unreadable)?;
        if header_is_damaged {
            damage.insert(0, 0..FILE_HEADER_LEN as u64);
        }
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
            stand_ins: StandIns { name: tables.name("(unknown name)"), track },
            labels: kernel::Labels::new(tables),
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
        index.sifted.finish(id, &shared.runs, &mut shared.devices, tables);
        Ok(source)
    }
}

impl Source {
    fn add_recorder(
        &mut self,
        (id, entry): (format::RecorderId, RecorderEntry),
        clock: usize,
        known: &mut Tracks,
        shared: &mut Shared,
        tables: &mut Tables,
    ) {
        let RecorderEntry {
            about,
            names,
            tracks,
            tasks,
            streams,
            warmups,
            is_layered,
            has_launches,
            ..
        } = entry;
        let place = self.recorders.len();
        for (run, until) in warmups {
            self.runs.end_warmup(run, self.clocks[clock].time_of(until), tables);
        }

        let identity = about.as_ref().map(|about| (about.pid, about.image)).ok_or(place);
        let process = *known.processes.entry(identity).or_insert_with(|| {
            let (pid, name) =
                about.as_ref().map_or((0, "(unknown)"), |it| (it.pid, &it.process_name));
            tables.add_process(Process { pid, name: name.into() })
        });
        let domain = tables.domain(about.as_ref().map_or("cpu", |about| &about.domain));
        for (number, mut stream) in streams {
            let Some(id) = stream.thread else { continue };
            let (thread, best_name) = known.threads.entry((process, id)).or_insert_with(|| {
                let track = Track {
                    source: self.id,
                    name: format!("thread {id}"),
                    domain,
                    thread: Some((process, id)),
                };
                self.threads.push(Thread { track: tables.add_track(track), streams: Vec::new() });
                (self.threads.len() - 1, (false, Ticks(0)))
            });
            let (thread, (is_chosen, named_at, name)) = (&mut self.threads[*thread], stream.name);
            if (is_chosen, named_at) >= *best_name && !name.is_empty() {
                *best_name = (is_chosen, named_at);
                tables.tracks[thread.track.index()].name = name;
            }
            stream.pieces.abridged.sort_unstable();
            stream.pieces.recorded.sort_unstable();
            if let Some((1.., base)) = stream.first_chunk.filter(|_| self.condition.is_ring) {
                let whole_from = &mut tables.sources[self.id.index()].whole_from;
                *whole_from = self.clocks[clock].time_of(base).max(*whole_from);
            }
            thread.streams.push((place, stream.pieces, number));
        }

        let tasks = tasks.into_iter().map(|(id, (host, name))| {
            let thread = Some((process, FIRST_TASK_ID + u64::from(id)));
            let track = tables.add_track(Track { source: self.id, name, domain, thread });
            let host = known.threads.get(&(process, host)).map(|it| self.threads[it.0].track);
            tables.hosts.extend(host.map(|host| (track, host)));
            (id, track)
        });
        let tasks = tasks.collect();

        let tracks = tracks.into_iter().map(|(id, key)| {
            let track = shared.devices.entry(key).or_insert_with_key(|(domain, name)| {
                let domain = tables.domain(domain);
                tables.add_track(Track {
                    source: self.id,
                    name: name.clone(),
                    domain,
                    thread: None,
                })
            });
            (id, *track)
        });
        let tracks = tracks.collect();
        let limit = names.len() + ID_SLACK;
        let mut by_id = vec![self.stand_ins.name, tables.name("(too many names)")];
        for (id, name) in names.into_iter().map(|(id, name)| (id.0 as usize, name)) {
            if id < limit {
                by_id.resize(by_id.len().max(id + 1), self.stand_ins.name);
                by_id[id] = name;
            }
        }
        self.recorders.push(Recorder {
            id,
            clock,
            names: by_id,
            tracks,
            tasks,
            about,
            is_layered,
            has_launches,
        });
    }

    #[inline(always)]
    fn name(&self, recorder: &Recorder, id: format::NameId) -> NameId {
        recorder.names.get(id.0 as usize).copied().unwrap_or(self.stand_ins.name)
    }

    fn track(&self, recorder: &Recorder, id: format::NameId) -> TrackId {
        recorder.tracks.get(&id).copied().unwrap_or(self.stand_ins.track)
    }

    pub(super) fn replay(
        &self,
        sink: &mut impl Sink,
        tables: &Tables,
        progress: &Progress,
    ) -> Result<Health, Error> {
        let task =
            progress.task(format!("Going through {}", self.path.display()), self.input.len());
        let mut tally = Tally::default();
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

/// The tracks made so far, so that recorders which name the same one share it.
#[derive(Default)]
struct Tracks {
    /// By process id and image, or by recorder where those were lost.
    processes: BTreeMap<Result<(u32, u32), usize>, ProcessId>,
    /// The place in `Source::threads`, and the rank of the name that it has.
    threads: BTreeMap<(ProcessId, u64), (usize, (bool, Ticks))>,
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
