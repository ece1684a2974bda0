//! Turns the statistics of a board that kept its worst frames into aggregates.
//!
//! The board counts every span and frame. Those that it kept are counted again as they are read, so
//! they are taken out here.

use std::collections::BTreeMap;

use lateframe_core::format::board::{
    BUCKETS, ChunkHeader, FrameTotals, Header, SpanTotals, bucket, pack, wide,
};
use lateframe_core::format::{Block, FrameRef, Mode, NameId, Numeric, Subject};
use rustc_hash::FxHashMap;

use super::align::Alignment;
use super::recording::{Chunk, Recording, run_key};
use crate::model::units::{tally_warnings, three_digits};
use crate::model::{Scale, Statistic};
use crate::read::lft::{BoardAccounts, StatisticKey, push_block};

/// What the chunks hold, in ticks.
#[derive(Default)]
pub(super) struct Kept {
    /// The count, total and self time of all, and of those that were stages.
    spans: FxHashMap<NameId, [[u64; 3]; 2]>,
    begun: FxHashMap<FrameRef, u64>,
    /// Each with its run, and its latency if its begin is there too, or `None` if it was dropped.
    ended: Vec<(u64, Option<Option<u64>>)>,
    /// In nanoseconds.
    windows: Vec<(u64, u64)>,
    full_chunks: u64,
    pub(super) has_tasks: bool,
}

impl Kept {
    pub(super) fn span(&mut self, name: NameId, is_stage: bool, ticks: u64, self_ticks: u64) {
        for sums in &mut self.spans.entry(name).or_default()[..=usize::from(is_stage)] {
            sums.iter_mut()
                .zip([1, ticks, self_ticks])
                .for_each(|(sum, more)| *sum = sum.saturating_add(more));
        }
    }

    pub(super) fn begin_frame(&mut self, frame: FrameRef, ticks: u64) {
        self.begun.insert(frame, ticks);
    }

    pub(super) fn end_frame(&mut self, frame: FrameRef, ticks: u64, is_dropped: bool) {
        let latency = self.begun.remove(&frame).map(|begin| ticks.saturating_sub(begin));
        self.ended.push((frame.run.0, (!is_dropped).then_some(latency)));
    }

    pub(super) fn end_chunk(&mut self, chunk: &Chunk, recording: &Recording, window: (u64, u64)) {
        let is_full = is_full(chunk, recording);
        self.full_chunks += u64::from(is_full);
        self.windows.extend((!is_full).then_some(window));
    }
}

/// With worst frames, the board stops two records short of a chunk's end, and then adds only the frame's end.
pub(super) fn is_full(chunk: &Chunk, recording: &Recording) -> bool {
    let used = ChunkHeader::LEN as usize + chunk.records.len();
    recording.header.mode() == Mode::WORST
        && used + 2 * Numeric::MAX_LEN - 4 > recording.header.chunk_len as usize
}

pub(super) fn aggregate(
    recording: &Recording,
    alignment: &Alignment,
    kept: &Kept,
    accounts: &mut BoardAccounts,
    out: &mut Vec<u8>,
) {
    let Some(frames) =
        FrameTotals::read(&recording.statistics).filter(|it| it.bits <= Scale::FINE.bits)
    else {
        accounts.intact = false;
        return accounts.warnings.push(
            "its statistics are missing, so the figures are of the worst frames alone".into(),
        );
    };
    let names: FxHashMap<_, _> = recording.names().collect();
    let (counts, spans) = recording.statistics[FrameTotals::LEN as usize..]
        .split_at_checked(4 * BUCKETS as usize)
        .unwrap_or_default();
    let mut add = |of, number, name: &str, domain: &str, statistic| {
        accounts.statistics.push((
            StatisticKey { of, number, name: name.into(), domain: domain.into() },
            statistic,
        ));
    };

    let (ns, domain) = (|ticks| recording.ns(ticks), &recording.domain());
    let length = |word| ns(recording.header.length(word));
    let (mut all_spans, mut busy_ticks) = (0, 0u64);
    let mut is_full = [frames.count, frames.dropped, frames.unmeasured].contains(&u32::MAX);
    let each = spans
        .chunks(SpanTotals::LEN as usize)
        .take(frames.names as usize)
        .map_while(SpanTotals::read);
    for (id, totals) in (1..).map(NameId).zip(each).filter(|(_, totals)| totals.count > 0) {
        let name = names.get(&id).map_or("(too many names)", |name| &name.text);
        let less = |[count, ticks, self_ticks]: [u64; 3]| Statistic {
            count: u64::from(totals.count).saturating_sub(count),
            total: ns(wide(totals.total_low, totals.total_high)).saturating_sub(ns(ticks)),
            min: length(totals.min),
            max: length(totals.max),
            sums: vec![ns(wide(totals.self_low, totals.self_high)).wrapping_sub(ns(self_ticks))],
            buckets: BTreeMap::new(),
        };
        let [as_spans, as_stages] = kept.spans.get(&id).copied().unwrap_or_default();
        is_full |= totals.count == u32::MAX;
        all_spans += less(as_spans).count;
        busy_ticks = busy_ticks
            .saturating_add(wide(totals.self_low, totals.self_high).saturating_sub(as_spans[2]));
        add(Subject::SPAN, 0, name, domain, less(as_spans));
        if totals.is_stage != 0 {
            add(Subject::STAGE, 0, name, domain, Statistic { sums: Vec::new(), ..less(as_stages) });
        }
    }
    // The board does not add up by task.
    let (id, task) =
        if kept.has_tasks { (u32::MAX, "(all tasks, in frames not kept)") } else { (1, "main") };
    let thread = u64::from(recording.header.core.wrapping_add(1)) << 32 | u64::from(id);
    add(
        Subject::TRACK,
        thread,
        task,
        domain,
        Statistic { sums: vec![ns(busy_ticks)], ..Statistic::counting(all_spans) },
    );

    let (first, last) = (
        wide(frames.first_finish_low, frames.first_finish_high),
        wide(frames.last_finish_low, frames.last_finish_high),
    );
    if let Some(run) = names.get(&NameId(frames.run)) {
        let (key, ended) = (run_key(&run.text).0, || {
            kept.ended.iter().filter(|it| it.0 == u64::from(frames.run)).map(|it| it.1)
        });
        let latencies: Vec<_> = ended().flatten().flatten().collect();
        let deadline_ns =
            run.deadline_us.filter(|&us| us > 0).map_or(u64::MAX, |us| u64::from(us) * 1000);
        let late = latencies.iter().filter(|&&ticks| ns(ticks) > deadline_ns).count() as u64;
        let finished = Statistic {
            count: u64::from(frames.count).saturating_sub(latencies.len() as u64),
            total: ns(wide(frames.total_low, frames.total_high))
                .saturating_sub(ns(latencies.iter().fold(0, |sum, it| it.saturating_add(sum)))),
            min: length(frames.min),
            max: length(frames.max),
            sums: vec![u64::from(frames.late).saturating_sub(late)],
            buckets: histogram(recording, &frames, counts, &latencies),
        };
        add(Subject::FINISHED, key, "", "", finished);
        let dropped = u64::from(frames.dropped)
            .saturating_sub(ended().filter(Option::is_none).count() as u64);
        (dropped > 0).then(|| {
            add(Subject::DROPPED, key, "(reason not kept)", "", Statistic::counting(dropped))
        });
        let [min, max] = [first, last].map(|ticks| alignment.time(ns(ticks)));
        (frames.count > 0).then(|| {
            add(Subject::FINISHES, key, "", "", Statistic { min, max, ..Statistic::default() })
        });
    }

    (accounts.has_all_spans, accounts.busy_ns) =
        (true, accounts.busy_ns.saturating_add(ns(busy_ticks)));
    if is_full {
        accounts.warnings.push("a count on the board has stopped at 4,294,967,295, so that count is too low, and its mean too high".into());
    }
    if frames.run == 0 {
        accounts.warnings.push("it began no frame, so it kept only its first events and its totals; give such a core a ring".into());
    }
    let error = three_digits(100.0 / f64::from(2 << frames.bits) + 0.4);
    accounts.warnings.push(format!(
        "the board kept its worst frames: latency percentiles are within {error}%, spans have none, and waits, counters and markers are of the kept frames alone"
    ));
    accounts.warnings.extend(tally_warnings([
        (kept.full_chunks, "frame", "filled the room for a frame and may lack the last spans; keep fewer, or give a larger buffer"),
        (frames.untimed.into(), "span", "not timed, since 12 were open across all tasks"),
        (frames.unmeasured.into(), "frame", "not timed, having taken no tick or met a reset of the clock, or being of another run, begun elsewhere, or one of more than 4 in flight"),
    ]));
    if recording.header.flags & Header::STILL != 0 {
        accounts.warnings.push("the clock stood still through whole frames, and the spans' statistics include that time as 0; check that its timer runs in every power state, and ticks several times a frame".into());
    }
    let (first_ns, last_ns) = (alignment.time(0), alignment.time(ns(last)));
    push_block(
        out,
        Block::Sifted {
            events: 0,
            first_ns,
            last_ns,
            unfinished_spans: 0,
            events_cost_ns: 0,
            setup_ns: 0,
        },
    );
    kept.windows
        .iter()
        .for_each(|&(from_ns, to_ns)| push_block(out, Block::Kept { from_ns, to_ns }));
}

/// By the middle of each bucket in nanoseconds, without the frames that were kept.
fn histogram(
    recording: &Recording,
    frames: &FrameTotals,
    counts: &[u8],
    kept: &[u64],
) -> BTreeMap<u64, u64> {
    let mut buckets = BTreeMap::new();
    for (&count, number) in counts.as_chunks().0.iter().zip(u64::from(frames.first_bucket)..) {
        let is_here = |&&ticks: &&u64| u64::from(bucket(pack(ticks), frames.bits)) == number;
        let count = u64::from(u32::from_le_bytes(count))
            .saturating_sub(kept.iter().filter(is_here).count() as u64);
        if count > 0 {
            *buckets
                .entry(recording.ns(Scale { bits: frames.bits }.middle(number)))
                .or_default() += count;
        }
    }
    buckets
}
