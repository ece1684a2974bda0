//! What one pass over a file's blocks learns: every definition, and where each chunk lies.

use std::collections::BTreeMap;
use std::ops::Range;

use lateframe_core::format::{
    self, Block, Mode, Record, RecorderId, Records, RunKey, Ticks, Totals,
};
use rustc_hash::FxHashMap;

use super::clock::{Evidence, Pair};
use super::runs::RunEntry;
use super::scan::Found;
use super::sifted::Sifted;
use crate::model::{CounterInfo, CounterMode, NameId, Tables};

/// Some bytes of a chunk.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Piece {
    pub(super) sequence: u32,
    pub(super) offset: u32,
    pub(super) len: u32,
    pub(super) position: u64,
}

/// Where a stream lies in the file.
#[derive(Default)]
pub(super) struct Pieces {
    /// Whole chunks of what was kept, whose `sequence` is their part. They come first.
    pub(super) abridged: Vec<Piece>,
    /// The chunk, and the length of it, up to which those stand for the stream.
    pub(super) abridged_to: Option<(u32, u32)>,
    pub(super) recorded: Vec<Piece>,
}

pub(crate) struct EvidenceStream {
    pub(crate) recorder: RecorderId,
    pub(crate) number: u32,
    pub(super) pieces: Pieces,
    /// Its last chunk, and the length of that.
    pub(crate) reached: (u32, u32),
    /// The records of that chunk that later ones may refer to.
    pub(crate) definitions: Vec<u8>,
    /// The samples that found no room.
    pub(crate) dropped: u64,
}

impl EvidenceStream {
    pub(super) fn new(recorder: RecorderId, number: u32, pieces: Pieces) -> Self {
        Self { recorder, number, pieces, reached: (0, 0), definitions: Vec::new(), dropped: 0 }
    }
}

#[derive(Default)]
pub(super) struct StreamEntry {
    pub(super) pieces: Pieces,
    pub(super) thread: Option<u64>,
    /// The greatest is the best: chosen by the program, then from the latest chunk.
    pub(super) name: (bool, Ticks, String),
    pub(super) dropped: u64,
    /// The sequence number and base time of the earliest that is in the file.
    pub(super) first_chunk: Option<(u32, Ticks)>,
    /// The base time of the latest.
    pub(super) last_chunk: Ticks,
}

#[derive(Default)]
pub(super) struct RecorderEntry {
    pub(super) about: Option<About>,
    pub(super) names: FxHashMap<format::NameId, NameId>,
    /// The domain and name of each device track.
    pub(super) tracks: BTreeMap<format::NameId, (String, String)>,
    /// The thread and name of each track of tasks.
    pub(super) tasks: BTreeMap<u32, (u64, String)>,
    pub(super) streams: BTreeMap<u32, StreamEntry>,
    pub(super) warmups: Vec<(RunKey, Ticks)>,
    /// The remote domain at the end of each link.
    pub(super) links: BTreeMap<u32, String>,
    pub(super) is_layered: bool,
    pub(super) has_launches: bool,
    pub(super) has_inline: bool,
    pub(super) is_evidence: bool,
    /// When its process was last known to be running, and from when a ring kept all of its events.
    pub(super) left: Option<Left>,
    /// The thread that made a forked child's pool, and from when to when.
    pub(super) set_up: Option<(u64, u64, u64)>,
    /// The count and the first and last time, by thread, device track and total so far.
    pub(super) losses: BTreeMap<(u64, format::NameId, u64), (u64, Ticks, Ticks)>,
}

pub(super) struct About {
    pub(super) clock: u32,
    pub(super) pid: u32,
    pub(super) image: u32,
    pub(super) setup_ns: u64,
    pub(super) span_event_ps: u64,
    pub(super) other_event_ps: u64,
    pub(super) usage_ps: u64,
    pub(super) domain: String,
    pub(super) process_name: String,
}

pub(super) struct Summary {
    pub(super) range: Range<u64>,
    /// Where the writer put it.
    pub(super) offset: u64,
    pub(super) closed: bool,
    pub(super) totals: Totals,
}

#[derive(Default)]
pub(super) struct Index {
    pub(super) recording: u64,
    pub(super) boot_id: String,
    pub(super) mode: Option<Mode>,
    pub(super) pools: String,
    pub(super) cores: u32,
    pub(super) started_unix_ns: u64,
    pub(super) clocks: BTreeMap<u32, Evidence>,
    pub(super) recorders: BTreeMap<RecorderId, RecorderEntry>,
    pub(super) runs: BTreeMap<RunKey, RunEntry>,
    pub(super) sifted: Sifted,
    pub(super) summary: Option<Summary>,
    pub(super) is_cut_short: bool,
    pub(super) pool_error: u32,
    pub(super) since_ns: Option<u64>,
    /// The recording that it is read with.
    pub(super) beside: Option<u64>,
    pub(super) unknown_blocks: u64,
}

impl Index {
    pub(super) fn add(&mut self, found: &Found, tables: &mut Tables) {
        // What follows the end may be another trace, whose ids mean other things.
        if self.summary.as_ref().is_some_and(|summary| summary.closed) {
            return;
        }
        match found.block {
            Block::Recording { id, started_unix_ns, mode, pools, cores } => {
                self.started_unix_ns = started_unix_ns;
                (self.recording, self.cores) = (id, cores);
                (self.mode, self.pools) = (Some(mode), String::from_utf8_lossy(pools).into());
            }
            Block::Clock { id, source, hertz, shift, reference, boot_id } => {
                self.boot_id = boot_id.into();
                let clock = self.clocks.entry(id).or_default();
                (clock.source, clock.is_reference) = (source, source == reference);
                (clock.hertz, clock.shift) = (hertz, shift);
            }
            Block::Pair { clock, before, width_ticks, reference_ns } => {
                let ticks = before.0.saturating_add(width_ticks / 2);
                let pair = Pair { ns: reference_ns, ticks, width_ticks };
                self.clocks.entry(clock).or_default().pairs.push(pair);
            }
            Block::Recorder {
                id,
                clock,
                pid,
                image,
                setup_ns,
                span_event_ps,
                other_event_ps,
                domain,
                process_name,
                usage_ps,
            } => {
                // A binding that has timed its own calls repeats the block with greater costs.
                let about = &mut self.recorder(id).about;
                if about.as_ref().is_some_and(|known| known.span_event_ps > span_event_ps) {
                    return;
                }
                *about = Some(About {
                    clock,
                    pid,
                    image,
                    setup_ns,
                    span_event_ps,
                    other_event_ps,
                    usage_ps,
                    domain: domain.into(),
                    process_name: process_name.into(),
                });
            }
            Block::Name { recorder, id, text } => {
                self.recorder(recorder).names.insert(id, tables.name(text));
            }
            Block::Track { recorder, id, domain, name } => {
                self.recorder(recorder).tracks.insert(id, (domain.into(), name.into()));
            }
            Block::Run { key, started_ns, deadline_ns, joins, name, milestones, pid } => {
                let (name, milestones) = (name.into(), milestones.into());
                self.runs.insert(
                    key,
                    RunEntry { started_ns, deadline_ns, joins, name, milestones, pid },
                );
            }
            Block::Remote { recorder, link, domain } => {
                self.recorder(recorder).links.insert(link, domain.into());
            }
            Block::Warmup { recorder, run, until } => {
                self.recorder(recorder).warmups.push((run, until))
            }
            Block::Launches { recorder } => self.recorder(recorder).has_launches = true,
            Block::Layered { recorder } => self.recorder(recorder).is_layered = true,
            Block::Events { recorder, stream, sequence, offset, records } => {
                let position = found.position_of(records);
                let stream = self.recorder(recorder).streams.entry(stream).or_default();
                stream.pieces.recorded.push(Piece {
                    sequence,
                    offset,
                    len: records.len() as u32,
                    position,
                });
                if offset == 0 {
                    stream.note_start(sequence, records);
                }
            }
            Block::Abridged { recorder, stream, part, sequence, len, records } => {
                let position = found.position_of(records);
                let stream = self.recorder(recorder).streams.entry(stream).or_default();
                let pieces = &mut stream.pieces;
                pieces.abridged.push(Piece {
                    sequence: part,
                    offset: 0,
                    len: records.len() as u32,
                    position,
                });
                pieces.abridged_to = pieces.abridged_to.max((len > 0).then_some((sequence, len)));
                stream.note_start(0, records);
            }
            Block::Sifted { .. } | Block::Kept { .. } | Block::Statistic { .. } => {
                self.unknown_blocks += u64::from(self.sifted.add(found.block).is_none());
            }
            Block::Summary { offset, closed, totals } => {
                self.summary = Some(Summary { range: found.range(), offset, closed, totals });
            }
            Block::Counter { mode, exponent, read_ps, domain, unit, problem, name } => {
                let mode = match mode {
                    2 => CounterMode::Delta,
                    3 => CounterMode::Normalised,
                    _ => CounterMode::Raw,
                };
                let key = (tables.domain(domain), tables.name(name));
                let info = tables.counters.entry(key).or_default();
                let problem = (!problem.is_empty()).then(|| problem.into()).or(info.problem.take());
                let exponent = exponent.clamp(-30, 30) as i32;
                *info = CounterInfo { mode, exponent, read_ps, unit: unit.into(), problem };
            }
            Block::Task { recorder, id, thread, name } => {
                self.recorder(recorder).tasks.insert(id, (thread, name.into()));
            }
            Block::Left { recorder, at_ns, whole_from_ns, paused_until_ns, is_end_unseen } => {
                let left = &mut self.recorder(recorder).left;
                *left =
                    Some(Left { at_ns, whole_from_ns, paused_until_ns, is_end_unseen }).max(*left);
            }
            Block::Lost { recorder, thread, track, count, total, from, to } => {
                self.recorder(recorder).losses.insert((thread, track, total), (count, from, to));
            }
            Block::Ended { is_cut_short, pool_error, .. } => {
                (self.is_cut_short, self.pool_error) = (is_cut_short, pool_error);
            }
            Block::SetUp { recorder, thread, from_ns, to_ns } => {
                self.recorder(recorder).set_up = Some((thread, from_ns, to_ns));
            }
            Block::Inline { recorder } => self.recorder(recorder).has_inline = true,
            Block::Evidence { recorder } => self.recorder(recorder).is_evidence = true,
            Block::Since { from_ns } => self.since_ns = Some(from_ns),
            Block::Beside { recording } => self.beside = Some(recording),
            Block::Board { .. }
            | Block::Bracket { .. }
            | Block::Unlinked { .. }
            | Block::Unknown { .. } => self.unknown_blocks += 1,
        }
    }

    fn recorder(&mut self, id: RecorderId) -> &mut RecorderEntry {
        self.recorders.entry(id).or_default()
    }
}

/// What a recorder's `Left` block says.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Left {
    pub(super) at_ns: u64,
    pub(super) whole_from_ns: u64,
    pub(super) paused_until_ns: u64,
    pub(super) is_end_unseen: bool,
}

impl StreamEntry {
    fn note_start(&mut self, sequence: u32, records: &[u8]) {
        if let Some(Ok((base, Record::Start { thread, dropped, thread_name, name_is_chosen }))) =
            Records::new(records).next()
        {
            self.thread = Some(thread);
            self.first_chunk = self.first_chunk.into_iter().chain([(sequence, Ticks(base))]).min();
            self.last_chunk = self.last_chunk.max(Ticks(base));
            self.dropped = self.dropped.max(dropped);
            if (name_is_chosen, Ticks(base)) >= (self.name.0, self.name.1) {
                self.name = (name_is_chosen, Ticks(base), thread_name.into());
            }
        }
    }
}
