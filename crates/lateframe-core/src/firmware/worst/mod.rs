//! Keeps the slowest frames in full, and statistics for all.
//!
//! Each chunk holds one frame. Two more than are kept hold the frame being recorded and the one
//! before it, which shows what an ordinary frame is like. A frame's end only relabels chunks.
//! It also gives the frame's latency, since the begin may lie in a chunk that is not kept.

mod folding;
mod totals;

use folding::Waiting;

use super::state::{Recorder, in_order};
use crate::format::Numeric;
use crate::format::board::{BUCKETS, Commit, FrameTotals, Header, SpanTotals, pack, wide};
use crate::format::notes::{CODE, LAPSE, SUBJECT, TaskEvent};

/// Open spans of all tasks together, and frames that have begun and not ended.
const DEPTH: usize = 12;
const IN_FLIGHT: usize = 4;
/// The most outermost spans of tasks with no stage that a frame keeps, where its chunk is short.
const OTHERS: u8 = 2;
const SHORT_LEN: u32 = 512;
const FINEST_BITS: u32 = 7;
const DELETED: u32 = CODE + TaskEvent::Deleted as u32;

/// What a mode adds to the recorder.
#[derive(Debug)]
pub(super) struct Observer {
    /// For this many names and chunks.
    pub(super) statistics_len: fn(u32, u32) -> u32,
    /// For this much room and this many chunks.
    pub(super) chunk_len: fn(u32, u32) -> u32,
    pub(super) start: fn(&mut Recorder, u32),
    pub(super) record: fn(&mut Recorder, &Numeric),
    /// Writes what it has held back, before the buffer is sent.
    pub(super) settle: fn(&mut Recorder),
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
    settle: |recorder| Statistics::of(recorder).write_notes(recorder),
    interrupt: |recorder| {
        let progress = Statistics::of(recorder).progress;
        (progress.depth, progress.is_cut) = (0, true);
    },
};

#[repr(C)]
struct Fixed {
    totals: FrameTotals,
    counts: [u32; BUCKETS as usize],
}

/// A time in two words, since the statistics are aligned only to one.
#[derive(Clone, Copy)]
#[repr(C)]
struct Wide([u32; 2]);

impl Wide {
    fn new(ticks: u64) -> Self {
        Self([ticks as u32, (ticks >> 32) as u32])
    }

    fn get(self) -> u64 {
        wide(self.0[0], self.0[1])
    }

    fn add(&mut self, ticks: u64) {
        *self = Self::new(self.get().wrapping_add(ticks));
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct OpenSpan {
    name: u16,
    track: u16,
    start: Wide,
    /// In the spans that have ended directly inside it.
    inner_ticks: Wide,
    /// Spans that are open directly inside it, or inside those, and found no place.
    untimed: u16,
    /// It is only in the statistics.
    is_unwritten: bool,
}

/// It comes last, and no reader looks at it.
#[repr(C)]
struct Progress {
    depth: u32,
    deadline_us: u32,
    /// The chunks that hold the frame being recorded, and the one before it.
    current: u32,
    latest: u32,
    /// A bit for each place of `frames` that is in use.
    in_flight: u8,
    /// The frame being recorded has outgrown its chunk.
    is_cut: bool,
    /// The next note names a task that is gone.
    is_deleting: bool,
    /// How many outermost spans of tasks with no stage have begun in this chunk.
    others: u8,
    /// The track that began the last frame.
    frame_track: u16,
    waiting: Waiting,
    /// The id and the begin of each, at its id's place.
    frames: [(u32, Wide); IN_FLIGHT],
    open: [OpenSpan; DEPTH],
}

struct Statistics<'a> {
    fixed: &'a mut Fixed,
    spans: &'a mut [SpanTotals],
    /// One more than the packed latency of the frame in each chunk, or 0 where it is not among the worst.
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

/// Each kind of event has a function of its own, so that little of a task's stack is in use at once.
fn record(recorder: &mut Recorder, event: &Numeric) {
    recorder.header.flags |= Header::BUSY;
    in_order();
    let (statistics, [run, _, deadline_us, _]) = (&mut Statistics::of(recorder), event.fields);
    let totals = &mut statistics.fixed.totals;
    if event.is(Numeric::FRAME_BEGIN) && totals.run == 0 {
        (totals.run, statistics.progress.deadline_us) = (run, deadline_us);
    }
    let is_followed = run == totals.run;
    let begins_frame = event.is(Numeric::FRAME_BEGIN) && is_followed;

    // What happened between frames is of no frame's latency, so it makes way.
    if begins_frame && statistics.progress.in_flight == 0 || recorder.chunk_end == 0 {
        recorder.count_events(core::mem::take(&mut statistics.progress.waiting.len));
        recorder.seal();
        recorder.open(
            recorder.header.chunks_at + statistics.progress.current * recorder.header.chunk_len,
        );
        (statistics.progress.is_cut, statistics.progress.others) = (false, 0);
    }
    if event.is_note() && run != LAPSE {
        statistics.progress.follow_deletions(run);
        statistics.add_note(run, recorder);
    } else if statistics.is_crowded_out(event, recorder) {
        recorder.count_events(1);
        statistics.follow_span(event, true, recorder);
    } else {
        statistics.write_notes(recorder);
        if event.is(Numeric::FRAME_END) {
            statistics.end_frame(event, is_followed, recorder);
        } else {
            statistics.write(event, recorder.now, recorder);
            match event.kind {
                _ if event.is_note() => {
                    (statistics.progress.depth, statistics.progress.in_flight) = (0, 0)
                }
                Numeric::SLEPT => statistics.progress.postpone(event, recorder),
                _ if begins_frame => statistics.progress.begin_frame(event, recorder),
                _ => statistics.follow_span(event, false, recorder),
            }
        }
    }
    in_order();
    recorder.header.flags &= !Header::BUSY;
}

impl Statistics<'_> {
    /// After a few, or once half of a frame's room is used, other tasks' spans would push its own out.
    fn is_crowded_out(&mut self, event: &Numeric, recorder: &Recorder) -> bool {
        let (track, progress) = (recorder.track() as u16, &mut *self.progress);
        let is_begin = event.is(Numeric::BEGIN) && !event.is_note();
        if track == progress.frame_track
            || progress.in_flight == 0
            || !(is_begin || event.is(Numeric::END.kind))
        {
            return false;
        }
        if let Some(outer) = progress.open_spans().iter().rfind(|span| span.track == track) {
            return outer.is_unwritten;
        }
        progress.others = progress.others.saturating_add(is_begin.into());
        is_begin
            && (progress.others > OTHERS && recorder.header.chunk_len < SHORT_LEN
                || !recorder.has_room(recorder.header.chunk_len as usize / 2))
    }

    fn follow_span(&mut self, event: &Numeric, is_unwritten: bool, recorder: &mut Recorder) {
        if event.is(Numeric::END.kind) {
            self.end_span(recorder);
        } else if event.is(Numeric::BEGIN) || event.is(Numeric::STAGE) {
            if self.progress.depth >= self.progress.waiting.at {
                self.write_notes(recorder);
            }
            self.begin_span(event, is_unwritten, recorder);
        }
    }

    /// The last of a chunk is kept for the frame's end.
    #[inline(never)]
    fn write(&mut self, event: &Numeric, time: u64, recorder: &mut Recorder) {
        self.progress.is_cut |= !recorder.has_room(2 * Numeric::MAX_LEN);
        if self.progress.is_cut { recorder.count_events(1) } else { recorder.append(event, time) }
    }

    #[inline(never)]
    fn end_frame(&mut self, event: &Numeric, is_followed: bool, recorder: &mut Recorder) {
        let ([run, id, is_dropped, _], now) = (event.fields, recorder.now);
        let (totals, place) = (&mut self.fixed.totals, id as usize % IN_FLIGHT);
        if !is_followed {
            totals.unmeasured = totals.unmeasured.saturating_add(1);
            return self.write(event, now, recorder);
        }
        let (begun, begin) = self.progress.frames[place];
        let is_known = begun == id && self.progress.in_flight & 1 << place != 0;
        self.progress.in_flight &= !(u8::from(is_known) << place);
        let (ticks, is_timed) = (now.wrapping_sub(begin.get()), is_known && is_dropped == 0);
        let timed = Numeric::timed_frame_end(run, id, pack(ticks));
        recorder.append(if is_timed { &timed } else { event }, now);
        match (is_known, is_dropped, ticks) {
            (false, ..) | (true, 0, 0) => {
                totals.unmeasured = totals.unmeasured.saturating_add(1);
                recorder.header.flags |= if is_known { Header::STILL } else { 0 };
            }
            (true, 0, _) => self.finish_frame(ticks, recorder),
            (true, ..) => totals.dropped = totals.dropped.saturating_add(1),
        }
        recorder.seal();
    }
}

impl Progress {
    fn begin_frame(&mut self, event: &Numeric, recorder: &Recorder) {
        let (id, place) = (event.fields[1], event.fields[1] as usize % IN_FLIGHT);
        (self.frames[place], self.frame_track) =
            ((id, Wide::new(recorder.now)), recorder.track() as u16);
        self.in_flight |= 1 << place;
    }

    fn open_spans(&mut self) -> &mut [OpenSpan] {
        self.open.get_mut(..self.depth as usize).unwrap_or_default()
    }

    /// Other tasks' later spans move down into its place.
    #[inline(never)]
    fn remove(&mut self, at: usize) {
        let mut later = self.open_spans().get_mut(at..).unwrap_or_default();
        while let [place, rest @ ..] = later {
            rest.first().inspect(|next| *place = **next);
            later = rest;
        }
        self.depth = self.depth.saturating_sub(1);
    }

    /// A deleted task's spans never end, and another task may get its name.
    fn follow_deletions(&mut self, note: u32) {
        let follows = core::mem::replace(&mut self.is_deleting, note == DELETED);
        let is_gone = |span: &OpenSpan| follows && note == SUBJECT + u32::from(span.track);
        while let Some(at) = self.open_spans().iter().position(is_gone) {
            self.remove(at);
        }
    }

    /// Moves the spans and frames that began after a sleep.
    #[inline(never)]
    fn postpone(&mut self, slept: &Numeric, recorder: &Recorder) {
        let [low, high, since, _] = slept.fields;
        let (after, ticks) = (recorder.now.wrapping_sub(since.into()), wide(low, high));
        let postpone = |time: &mut Wide| time.add(if time.get() > after { ticks } else { 0 });
        self.open_spans().iter_mut().for_each(|span| postpone(&mut span.start));
        self.frames.iter_mut().for_each(|frame| postpone(&mut frame.1));
    }
}
