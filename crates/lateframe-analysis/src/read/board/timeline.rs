//! Opens the newest part of a capture with the ordinary reader, as one trace for each set of aligned cores.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;

use itertools::Itertools;
use lateframe_core::format::{Mode, Record};
use rustc_hash::FxHashMap;

use super::align::{self, Alignment};
use super::recording::{Chunk, Recording};
use crate::model::file_name::LIVE_RECORDING;
use crate::model::{Tables, Time};
use crate::{Error, Options, Trace};

/// Where the reference core's own 0 lies, so that its times stay the same from one reading to the next.
const ORIGIN_NS: u64 = 1 << 48;

/// What a tail has of one core. The numbers are of chunks.
pub(super) struct Part {
    pub(super) recording: Recording,
    /// The oldest that the next reading will have, and the newest that the last one had.
    pub(super) kept_from: u32,
    pub(super) read_to: u32,
    pub(super) has_news: bool,
}

pub(crate) struct Timeline {
    /// The number of the core whose clock it is on.
    pub(crate) reference: u32,
    /// One for each source of the trace.
    pub(crate) cores: Vec<CoreTail>,
    pub(crate) trace: Result<Trace, Error>,
}

pub(crate) struct CoreTail {
    pub(crate) number: u32,
    pub(crate) first: Time,
    pub(crate) last: Time,
    /// The next reading will not have the events before this time.
    pub(crate) kept_from: Time,
    /// The stretches in which events were lost, and how many of them the last reading did not have.
    pub(crate) gaps: Vec<(Time, Time)>,
    pub(crate) new_gaps: u64,
    pub(crate) has_news: bool,
    pub(crate) keeps_worst: bool,
    /// The core's own time for each frame's begin. The reference needs none.
    own_begins: FxHashMap<Time, u64>,
}

impl CoreTail {
    /// The time on its own clock at which it began a frame. Further messages do not move that.
    pub(crate) fn own_begin_ns(&self, begin: Time) -> u64 {
        self.own_begins.get(&begin).copied().unwrap_or(begin.ns_since(Time(ORIGIN_NS as i64)))
    }

    fn new(part: &Part, recording: &Recording, alignment: &Alignment, is_reference: bool) -> Self {
        let time = |stamp| Time(alignment.time(recording.ns(recording.true_ticks(stamp))) as i64);
        let end = |chunk: &Chunk| {
            time(chunk.timed(&recording.header).last().map_or(chunk.base(), |it| it.0))
        };
        let chunks = || recording.chunks.values();
        let keeps_worst = recording.header.mode() == Mode::WORST;
        let (mut gaps, mut new_gaps) = (Vec::new(), 0);
        for (before, after) in chunks().tuple_windows().filter(|_| !keeps_worst) {
            let is_missing = before.header.events_before.wrapping_add(before.events())
                != after.header.events_before;
            if is_missing || before.header.dropped != after.header.dropped {
                gaps.push((end(before), time(after.base())));
                new_gaps += u64::from(is_missing && after.header.sequence > part.read_to);
            }
        }
        let events = (!is_reference).then(|| align::timed(recording)).into_iter().flatten();
        let begins = events.filter(|it| matches!(it.1, Record::FrameBegin { .. }));
        let is_cut = recording.chunks.range(..part.kept_from).next().is_some();
        let kept = recording.chunks.range(part.kept_from..).next().filter(|_| is_cut);
        Self {
            number: recording.header.core,
            first: chunks().next().map_or(time(0), |it| time(it.base())),
            last: chunks().next_back().map_or(time(0), end),
            kept_from: kept.map_or(Time::MIN, |(_, it)| time(it.base())),
            gaps,
            new_gaps,
            has_news: part.has_news,
            keeps_worst,
            own_begins: begins.map(|(ns, _)| (Time(alignment.time(ns) as i64), ns)).collect(),
        }
    }
}

/// Each of `parts` is of another core.
pub(super) fn group(mut parts: Vec<Part>) -> Vec<Timeline> {
    let recordings: Vec<_> = parts.iter_mut().map(|it| std::mem::take(&mut it.recording)).collect();
    let (mut alignments, mut groups) =
        (align::align(&recordings, true), BTreeMap::<_, Vec<_>>::new());
    for (at, alignment) in alignments.iter_mut().enumerate() {
        alignment.start_reference_at(ORIGIN_NS);
        groups.entry(alignment.reference).or_default().push(at);
    }
    let timeline = |(reference, members): (usize, Vec<usize>)| {
        let core = |&at: &usize| {
            CoreTail::new(&parts[at], &recordings[at], &alignments[at], at == reference)
        };
        Timeline {
            reference: recordings[reference].header.core,
            cores: members.iter().map(core).collect(),
            trace: open(members.iter().map(|&at| (&recordings[at], &alignments[at]))),
        }
    };
    groups.into_iter().map(timeline).collect()
}

fn open<'a>(cores: impl Iterator<Item = (&'a Recording, &'a Alignment)>) -> Result<Trace, Error> {
    let (mut tables, mut scanned) = (Tables::default(), Vec::new());
    for (recording, alignment) in cores {
        let source = (tables.add_source(LIVE_RECORDING.into()), Path::new(LIVE_RECORDING));
        scanned.push(super::scan(recording, alignment, source, false, &mut tables)?);
    }
    Trace::assemble(scanned, Vec::new(), tables, &Options::new().cores(NonZeroUsize::MIN))
}
