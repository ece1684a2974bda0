//! Keeps the slowest frames in full, and statistics for all.
//!
//! Each chunk holds one frame. Two more than are kept hold the frame being recorded and the one
//! before it, which shows what an ordinary frame is like. A frame's end only relabels chunks.
//! It also gives the frame's latency, since the begin may lie in a chunk that is not kept.

use super::state::{Recorder, in_order};
use crate::format::Numeric;
use crate::format::board::{BUCKETS, Commit, FrameTotals, Header, SpanTotals, bucket, wide};

/// Open spans of all tasks together, and frames that have begun and not ended.
const DEPTH: usize = 12;
const IN_FLIGHT: usize = 4;
const FINEST_BITS: u32 = 7;

/// What a mode adds to the recorder.
#[derive(Debug)]
pub(super) struct Observer {
    /// For this many names and chunks.
    pub(super) statistics_len: fn(u32, u32) -> u32,
    /// For this much room and this many chunks.
    pub(super) chunk_len: fn(u32, u32) -> u32,
    pub(super) start: fn(&mut Recorder, u32),
    pub(super) record: fn(&mut Recorder, Numeric),
    pub(super) interrupt: fn(&mut Recorder),
}

pub(super) static OBSERVER: Observer = Observer {
    statistics_len: |names, chunks| {
        size_of::<Fixed>() as u32
            + (names + 1) * SpanTotals::LEN
            + 4 * chunks
            + size_of::<Progress>() as u32
    },
    chunk_len: |room, chunks| room.checked_div(chunks).unwrap_or(0).min(Commit::MAX_CHUNK_LEN) & !3,
    start: |recorder, names| {
        let Statistics { fixed, progress, .. } = Statistics::of(recorder);
        (fixed.totals.names, fixed.totals.bits, progress.latest) = (names + 1, FINEST_BITS, 1);
    },
    record,
    interrupt: |recorder| {
        let progress = Statistics::of(recorder).progress;
        (progress.depth, progress.is_cut) = (0, 1);
    },
};

#[repr(C)]
struct Fixed {
    totals: FrameTotals,
    counts: [u32; BUCKETS as usize],
}

/// Times are the low words of the recorder's.
#[derive(Clone, Copy)]
#[repr(C)]
struct OpenSpan {
    name: u16,
    task: u16,
    start: u32,
    /// In the spans that have ended directly inside it.
    inner_ticks: u32,
    /// Spans that are open directly inside it, or inside those, and found no place.
    untimed: u32,
}

/// It comes last, and no reader looks at it.
#[repr(C)]
struct Progress {
    open: [OpenSpan; DEPTH],
    depth: u32,
    /// The id and the begin of each, at its id's place, and a bit for each place in use.
    frames: [[u32; 2]; IN_FLIGHT],
    in_flight: u32,
    deadline_us: u32,
    /// The chunks that hold the frame being recorded, and the one before it.
    current: u32,
    latest: u32,
    /// The frame being recorded has outgrown its chunk.
    is_cut: u32,
}

struct Statistics<'a> {
    fixed: &'a mut Fixed,
    spans: &'a mut [SpanTotals],
    /// One more than the latency of the frame in each chunk, or 0 where it is not among the worst.
    ranks: &'a mut [u32],
    progress: &'a mut Progress,
}

impl Statistics<'_> {
    fn of(recorder: &Recorder) -> Self {
        let Header { statistics_at, chunks_at, chunks, .. } = recorder.header;
        let progress_at = chunks_at - size_of::<Progress>() as u32;
        // SAFETY: `statistics_len` made room for these, one after another and apart from the state.
        // They were zeroed, the lock is held, and no caller has two at once.
        unsafe {
            let fixed = &mut *recorder.at(statistics_at).cast::<Fixed>();
            let spans = recorder.at(statistics_at + size_of::<Fixed>() as u32).cast();
            Self {
                spans: core::slice::from_raw_parts_mut(spans, fixed.totals.names as usize),
                ranks: core::slice::from_raw_parts_mut(
                    recorder.at(progress_at - 4 * chunks).cast(),
                    chunks as usize,
                ),
                progress: &mut *recorder.at(progress_at).cast(),
                fixed,
            }
        }
    }
}

fn add_wide(low: &mut u32, high: &mut u32, more: u32) {
    let sum = wide(*low, *high).wrapping_add(more.into());
    (*low, *high) = (sum as u32, (sum >> 32) as u32);
}

fn record(recorder: &mut Recorder, event: Numeric) {
    let mut flags = recorder.header.flags;
    recorder.header.flags = flags | Header::BUSY;
    in_order();
    let mut statistics = Statistics::of(recorder);
    let (task, now) = (recorder.task as u16, recorder.now as u32);
    if event.is(Numeric::BEGIN) || event.is(Numeric::STAGE) {
        statistics.begin_span(event.fields[0], event.is(Numeric::STAGE), task, now);
    } else if event.is(Numeric::END.kind) {
        statistics.end_span(task, now);
    }
    let [run, id, detail, _] = event.fields;
    let totals = &mut statistics.fixed.totals;
    if event.is(Numeric::FRAME_BEGIN) && totals.run == 0 {
        (totals.run, statistics.progress.deadline_us) = (run, detail);
    }
    let (is_followed, place) = (run == totals.run, id as usize % IN_FLIGHT);

    // What happened between frames is of no frame's latency, so it makes way.
    let is_first =
        event.is(Numeric::FRAME_BEGIN) && is_followed && statistics.progress.in_flight == 0;
    if is_first || recorder.chunk_end == 0 {
        recorder.seal();
        recorder.open(
            recorder.header.chunks_at + statistics.progress.current * recorder.header.chunk_len,
        );
        statistics.progress.is_cut = 0;
    }
    if event.is(Numeric::FRAME_BEGIN) && is_followed {
        statistics.progress.frames[place] = [id, now];
        statistics.progress.in_flight |= 1 << place;
    }

    // The last of a chunk is kept for the frame's end.
    if event.is(Numeric::FRAME_END) && is_followed {
        let [begun, begin] = statistics.progress.frames[place];
        let is_known = begun == id && statistics.progress.in_flight & 1 << place != 0;
        statistics.progress.in_flight &= !(u32::from(is_known) << place);
        let (ticks, is_timed) = (now.wrapping_sub(begin), is_known && detail == 0);
        recorder.append(if is_timed { Numeric::timed_frame_end(run, id, ticks) } else { event });
        let totals = &mut statistics.fixed.totals;
        match (is_known, detail, ticks) {
            (false, ..) | (true, 0, 0) => {
                totals.unmeasured = totals.unmeasured.saturating_add(1);
                flags |= if is_known { Header::STILL } else { 0 };
            }
            (true, 0, _) => statistics.finish_frame(ticks, recorder),
            (true, ..) => totals.dropped = totals.dropped.saturating_add(1),
        }
        recorder.seal();
    } else {
        if event.is(Numeric::FRAME_END) {
            let totals = &mut statistics.fixed.totals;
            totals.unmeasured = totals.unmeasured.saturating_add(1);
        }
        statistics.progress.is_cut |= u32::from(!recorder.has_room(2 * Numeric::MAX_LEN));
        if statistics.progress.is_cut == 0 {
            recorder.append(event);
        } else {
            let (events, wraps) = recorder.events.overflowing_add(1);
            (recorder.events, recorder.header.event_wraps) =
                (events, recorder.header.event_wraps.wrapping_add(wraps.into()));
        }
    }
    in_order();
    recorder.header.flags = flags;
}

impl Statistics<'_> {
    fn begin_span(&mut self, name: u32, is_stage: bool, task: u16, now: u32) {
        if let Some(totals) = self.spans.get_mut(name.wrapping_sub(1) as usize) {
            totals.is_stage |= u32::from(is_stage);
        }
        let progress = &mut *self.progress;
        match progress.open.get_mut(progress.depth as usize) {
            Some(place) => {
                *place =
                    OpenSpan { name: name as u16, task, start: now, inner_ticks: 0, untimed: 0 };
                progress.depth += 1;
            }
            None => {
                self.fixed.totals.untimed = self.fixed.totals.untimed.saturating_add(1);
                // If its task has no span here, its end finds none either.
                if let Some(outer) = progress.open.iter_mut().rfind(|span| span.task == task) {
                    outer.untimed = outer.untimed.wrapping_add(1);
                }
            }
        }
    }

    /// A task that is switched out is still inside its span.
    fn end_span(&mut self, task: u16, now: u32) {
        let progress = &mut *self.progress;
        let open = progress.open.get_mut(..progress.depth as usize).unwrap_or_default();
        let mut own = open.iter_mut().enumerate().rev().filter(|(_, span)| span.task == task);
        let Some((at, innermost)) = own.next() else { return };
        if innermost.untimed > 0 {
            innermost.untimed -= 1;
            return;
        }
        let (span, ticks) = (*innermost, now.wrapping_sub(innermost.start));
        if let Some((_, outer)) = own.next() {
            outer.inner_ticks = outer.inner_ticks.wrapping_add(ticks);
        }
        // Other tasks' later spans move down into its place.
        let later = open.get_mut(at..).unwrap_or_default();
        later.iter_mut().rev().fold(span, |moved, place| core::mem::replace(place, moved));
        progress.depth -= 1;

        let Some(totals) = self.spans.get_mut(usize::from(span.name).wrapping_sub(1)) else {
            return;
        };
        totals.min = if totals.count == 0 { ticks } else { totals.min.min(ticks) };
        totals.max = totals.max.max(ticks);
        totals.count = totals.count.saturating_add(1);
        add_wide(&mut totals.total_low, &mut totals.total_high, ticks);
        add_wide(&mut totals.self_low, &mut totals.self_high, ticks.wrapping_sub(span.inner_ticks));
    }

    fn finish_frame(&mut self, ticks: u32, recorder: &Recorder) {
        self.count_in_histogram(ticks);
        let (totals, progress) = (&mut self.fixed.totals, &mut *self.progress);
        (totals.last_finish_low, totals.last_finish_high) =
            (recorder.now as u32, (recorder.now >> 32) as u32);
        if totals.count == 0 {
            (totals.first_finish_low, totals.first_finish_high, totals.min) =
                (totals.last_finish_low, totals.last_finish_high, ticks);
        }
        (totals.count, totals.min, totals.max) =
            (totals.count.saturating_add(1), totals.min.min(ticks), totals.max.max(ticks));
        add_wide(&mut totals.total_low, &mut totals.total_high, ticks);
        let allowed = u64::from(progress.deadline_us) * u64::from(recorder.header.hertz);
        totals.late = totals
            .late
            .saturating_add((allowed != 0 && u64::from(ticks) * 1_000_000 > allowed).into());

        // The frame takes the place of the least of the worst, or else of the frame before it.
        let (current, latest, rank) = (progress.current, progress.latest, ticks.saturating_add(1));
        let others =
            (0..).zip(self.ranks.iter().copied()).filter(|&(at, _)| at != current && at != latest);
        match others.min_by_key(|&(_, rank)| rank).filter(|&(_, least)| least < rank) {
            Some((least, _)) => {
                for (at, rank) in [(current, rank), (least, 0)] {
                    self.ranks.get_mut(at as usize).into_iter().for_each(|own| *own = rank);
                }
                progress.current = least;
            }
            None => (progress.current, progress.latest) = (latest, current),
        }
    }

    /// The buckets cover only the range seen so far, as finely as they can. When it widens past them,
    /// neighbours are merged.
    fn count_in_histogram(&mut self, ticks: u32) {
        let Fixed { totals, counts } = &mut *self.fixed;
        let (min, max) = if totals.count == 0 {
            (ticks, ticks)
        } else {
            (totals.min.min(ticks), totals.max.max(ticks))
        };
        let mut bits = totals.bits;
        while bucket(max, bits) - bucket(min, bits) >= BUCKETS {
            bits -= 1;
        }
        let (first, merged) = (bucket(min, bits), totals.bits - bits);
        if merged != 0 || first != totals.first_bucket {
            let mut moved = [0u32; BUCKETS as usize];
            for (old, &count) in (totals.first_bucket..).zip(counts.iter()) {
                moved
                    .get_mut((old >> merged).wrapping_sub(first) as usize)
                    .into_iter()
                    .for_each(|sum| *sum = sum.saturating_add(count));
            }
            (*counts, totals.bits, totals.first_bucket) = (moved, bits, first);
        }
        counts
            .get_mut((bucket(ticks, bits) - first) as usize)
            .into_iter()
            .for_each(|count| *count = count.saturating_add(1));
    }
}
