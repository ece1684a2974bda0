//! One stream of chunks, and every case that the hot path leaves out.

use lateframe_core::format::{FrameRef, NameId, Record, Ticks, Value};
use lateframe_pool::{Lease, Need, SMALL_CHUNK_LEN, Tally, clock, os};

use super::counting::Counting;
use super::cursor::Cursor;
use super::inline::Recent;
use super::meter::Meter;
use super::open_spans::{OpenSpan, OpenSpans, Token};
use super::{Readings, ShortText};
use crate::process::Member;

/// No `Open` or `Task` record is longer.
const CONTEXT_RECORD_LEN: usize = 48;
/// Nor is the `Open` record of a span that is no stage.
const PLAIN_OPEN_LEN: usize = 22;
/// A small chunk still has room for events after a list of open spans this long.
const SMALL_CONTEXT_LEN: usize = SMALL_CHUNK_LEN / 2;
/// A thread is busy if a chunk lasts it less than this.
const BUSY_NS: u64 = 100_000_000;

/// The hot path's fields come first, to share a cache line.
#[repr(C)]
pub(super) struct Writer {
    pub(super) cursor: Cursor,
    pub(super) open: OpenSpans,
    meter: Meter,
    counting: Counting,
    pub(super) recent: Recent,
    lease: Option<Lease>,
    /// When it last got a chunk.
    claimed_ns: u64,
    thread: u64,
    /// The id of the task whose spans are in `open`, or 0 for the thread's own.
    pub(super) task: u32,
    stream: u32,
    sequence: u32,
    dropped: u64,
    /// The pool's count of releases when a claim last failed.
    starved_at: Option<u32>,
    name: ShortText,
    name_is_chosen: bool,
}

impl Writer {
    pub(super) const fn new() -> Self {
        Self {
            cursor: Cursor::NONE,
            open: OpenSpans::new(),
            meter: Meter::new(),
            counting: Counting::new(),
            recent: Recent::new(),
            lease: None,
            claimed_ns: 0,
            thread: 0,
            task: 0,
            stream: 0,
            sequence: 0,
            dropped: 0,
            starved_at: None,
            name: ShortText::EMPTY,
            name_is_chosen: false,
        }
    }

    /// Forgets the pool that it wrote to, and the spans that began there.
    pub(super) fn forget_pool(&mut self) {
        (self.cursor, self.lease, self.task) = (Cursor::NONE, None, 0);
        self.open.clear();
        self.meter.clear();
        self.counting.clear();
        self.recent.clear();
    }

    pub(super) fn start_stream(&mut self, member: &Member) {
        self.forget_pool();
        (self.thread, self.stream) = (os::thread_id(), member.pool.new_stream());
        (self.sequence, self.dropped, self.starved_at) = (0, 0, None);
        if !self.name_is_chosen {
            self.name = ShortText::of_this_thread();
        }
    }

    /// Takes effect in the next chunk, and sees to it that the next event starts one.
    pub(super) fn set_name(&mut self, name: ShortText) {
        if !self.name_is_chosen || self.name != name {
            (self.name, self.name_is_chosen) = (name, true);
            self.cursor = Cursor::NONE;
        }
    }

    /// Writes one event, or counts it as dropped.
    #[inline(always)]
    pub(super) fn write(&mut self, member: &Member, record: &Record) -> Option<Ticks> {
        self.write_at(member, record, None)
    }

    /// False if the pool is full.
    pub(super) fn make_room(&mut self, member: &Member) -> bool {
        if !self.cursor.has_room_after(0) {
            self.next_chunk(member, None);
        }
        self.cursor.has_room_after(0)
    }

    /// With `time`, the event happened then and not now.
    #[inline(always)]
    fn write_at(&mut self, member: &Member, record: &Record, time: Option<Ticks>) -> Option<Ticks> {
        let is_end = matches!(record, Record::End { .. });
        let (mut may_start, mut is_new_chunk) =
            (self.cursor.has_room() || is_end && self.cursor.has_room_for_end(), false);
        // A loop, so that each caller holds one copy of the encoding, of its own kind of record.
        loop {
            let now = || time.unwrap_or_else(|| clock::read(member.clock));
            if may_start && let Some(written) = self.cursor.put(record, now()) {
                return Some(written);
            }
            if is_new_chunk {
                break;
            }
            self.next_chunk(member, time);
            (may_start, is_new_chunk) = (true, true);
        }
        if record.is_event() {
            let track = match *record {
                Record::Kernel { track, .. } | Record::Launched { track, .. } => track,
                _ => NameId::NONE,
            };
            self.count_drop_for(member, Tally::NoRoom, track);
        }
        None
    }

    pub(super) fn begin(
        &mut self,
        member: &Member,
        name: NameId,
        frame: Option<FrameRef>,
        guarded: bool,
    ) -> Token {
        self.begin_at(member, name, frame, guarded, None)
    }

    #[inline(always)]
    pub(super) fn begin_at(
        &mut self,
        member: &Member,
        name: NameId,
        frame: Option<FrameRef>,
        guarded: bool,
        time: Option<Ticks>,
    ) -> Token {
        if self.open.is_full() {
            self.open.beyond = self.open.beyond.saturating_add(u32::from(!guarded));
            self.count_drop(member, Tally::TooDeep);
            return Token::TOO_DEEP;
        }
        let written = match frame {
            Some(frame) => self.write_at(member, &Record::Stage { name, frame }, time),
            None => self.write_at(member, &Record::Begin { name }, time),
        };
        let Some(start) = written else {
            if !guarded {
                self.hold_place(Token::UNGUARDED_NO_ROOM);
            }
            return Token::NO_ROOM;
        };
        let token = Token::new(guarded, self.cursor.commit, start);
        self.open.push(OpenSpan { start, name, token });
        frame.inspect(|&frame| self.open.note_stage(token, frame));
        token
    }

    /// As `begin`, with the recording's counters if it has any. They are read before its time starts.
    pub(super) fn begin_counted(
        &mut self,
        member: &Member,
        name: NameId,
        frame: Option<FrameRef>,
        guarded: bool,
    ) -> Token {
        let Some(before) = member.counters.as_ref().and_then(|it| self.counting.read(it)) else {
            return self.begin(member, name, frame, guarded);
        };
        let token = self.begin(member, name, frame, guarded);
        let Some(span) = self.open.innermost().filter(|span| span.token == token) else {
            return token;
        };
        self.counting.start((span.start, name), &before);
        if guarded {
            return token.metered();
        }
        span.token = Token::UNGUARDED_COUNTED;
        token
    }

    /// The thread's usage is read before the stage's time starts.
    pub(super) fn begin_stage(&mut self, member: &Member, name: NameId, frame: FrameRef) -> Token {
        let reading = self.meter.read_if_due(name);
        let token = self.begin_counted(member, name, Some(frame), true);
        match reading.filter(|_| token.is_guarded() || token.is_metered()) {
            Some(reading) => self.meter.start(token.metered(), reading),
            None => token,
        }
    }

    /// Keeps the end of an unguarded span that was not recorded from ending the one around it.
    pub(super) fn hold_place(&mut self, token: Token) {
        self.open.beyond = self.open.beyond.saturating_add(self.open.is_full().into());
        self.open.push(OpenSpan { start: Ticks(0), name: NameId::NONE, token });
    }

    /// `counted` is when the span ended, and what its own counters read after that.
    pub(super) fn end(
        &mut self,
        member: &Member,
        token: Token,
        counted: Option<(Ticks, Readings)>,
    ) {
        if token.plain() == Token::UNGUARDED && self.open.beyond > 0 {
            self.open.beyond -= 1;
            return self.count_drop(member, Tally::TooDeep);
        }
        match self.locate(member, token) {
            Some((place, open)) => {
                match open.plain() {
                    Token::UNGUARDED_INERT => {}
                    Token::UNGUARDED_NO_ROOM => self.count_drop(member, Tally::NoRoom),
                    _ => self.write_end(member, token, place, counted),
                }
                self.open.remove(place);
            }
            None if token == Token::UNGUARDED => member.pool.count(Tally::UnmatchedEnd),
            None => {}
        }
    }

    fn write_end(
        &mut self,
        member: &Member,
        token: Token,
        place: usize,
        counted: Option<(Ticks, Readings)>,
    ) {
        let (under, span) = (self.open.inside(place), *self.open.at(place));
        let mut time = counted.map(|(time, _)| time);
        if let Some((before, counters)) =
            self.counting.stop((span.start, span.name)).zip(member.counters.as_ref())
        {
            let time = *time.get_or_insert_with(|| clock::read(member.clock));
            let after = self.counting.read(counters).unwrap_or_default();
            let readings: Readings = &|member, put| counters.each(member, &before, &after, put);
            self.write_readings(member, readings, under + 1, time);
        }
        if let Some((time, readings)) = counted {
            self.write_readings(member, readings, under + 1, time);
        }
        if let Some(usage) = self.meter.stop(token, under) {
            self.write_at(member, &usage, time);
        }
        self.write_at(member, &Record::End { under }, time);
    }

    /// `of` is as in the record.
    pub(super) fn write_readings(
        &mut self,
        member: &Member,
        readings: Readings,
        of: u32,
        time: Ticks,
    ) {
        readings(member, &mut |name, measured| {
            let record = Record::reading(name, measured.value, measured.missed_ppm, of);
            self.write_at(member, &record, Some(time));
        });
    }

    pub(super) fn argument(&mut self, member: &Member, token: Token, name: NameId, value: Value) {
        if let Some((place, _)) = self.locate(member, token) {
            self.write(member, &Record::Argument { under: self.open.inside(place), name, value });
        }
    }

    pub(super) fn serves(
        &mut self,
        member: &Member,
        token: Token,
        frame: FrameRef,
        time: Option<Ticks>,
    ) {
        if self.locate(member, token).is_some() {
            self.write_at(member, &Record::Serves { frame }, time);
        }
    }

    /// Says that the spans now in `open` are those of `task`.
    pub(super) fn announce(&mut self, member: &Member, task: u32) {
        self.task = task;
        if !self.cursor.has_room_after(self.context_len()) {
            return self.next_chunk(member, None);
        }
        self.put_context(None, clock::read(member.clock));
    }

    /// Gives up the thread's figures for the span at `place`, since they are not its alone.
    pub(super) fn unmeter(&mut self, place: usize) {
        let span = *self.open.at(place);
        self.meter.forget(span.token.metered());
        self.counting.stop((span.start, span.name));
    }

    /// Finds the span that an event is about. If its begin was dropped, so is the event.
    fn locate(&mut self, member: &Member, token: Token) -> Option<(usize, Token)> {
        match token {
            Token::NO_ROOM => self.count_drop(member, Tally::NoRoom),
            Token::TOO_DEEP => self.count_drop(member, Tally::TooDeep),
            _ => return self.open.find(token),
        }
        None
    }

    fn count_drop(&mut self, member: &Member, why: Tally) {
        self.count_drop_for(member, why, NameId::NONE);
    }

    /// `track` is the device's that the event was for, if any.
    #[cold]
    fn count_drop_for(&mut self, member: &Member, why: Tally, track: NameId) {
        self.dropped += 1;
        member.pool.count_drop(why, self.thread, track, clock::read(member.clock));
    }

    /// Hands the chunk to the drain.
    pub(super) fn seal(&mut self, member: &Member) {
        self.cursor = Cursor::NONE;
        self.recent.clear();
        if let Some(lease) = self.lease.take() {
            member.pool.seal(lease);
        }
    }

    #[cold]
    #[inline(never)]
    fn next_chunk(&mut self, member: &Member, time: Option<Ticks>) {
        let _errno = os::KeptErrno::new();
        self.seal(member);
        if member.recording.is_closed() {
            return member.stand_down();
        }
        if self.sequence > 0 {
            member.stand_by();
        }
        let releases = Some(member.pool.releases());
        if self.starved_at == releases {
            return;
        }
        let now_ns = clock::now_ns();
        let need = match self.sequence {
            _ if self.context_len() > SMALL_CONTEXT_LEN => Need::Large,
            0 => Need::First,
            // One burst fills a small chunk, and says little.
            2.. if now_ns.saturating_sub(self.claimed_ns) < BUSY_NS => Need::Fast,
            _ => Need::Slow,
        };
        let lease = member.pool.claim(need, self.stream, self.sequence);
        if lease.as_ref().is_none_or(|lease| lease.wake_drain) {
            member.recording.wake_drain();
        }
        let Some(lease) = lease else {
            self.starved_at = releases;
            return;
        };
        // SAFETY: the lease gives us the chunk, and the cursor is cleared before the lease is given
        // up. The pool stays mapped while this thread holds `member`.
        self.cursor =
            unsafe { Cursor::new(lease.bytes, lease.capacity, lease.commit, lease.empty) };
        (self.lease, self.starved_at, self.claimed_ns) = (Some(lease), None, now_ns);
        self.sequence = self.sequence.wrapping_add(1);
        self.put_context(Some(self.dropped), time.unwrap_or_else(|| clock::read(member.clock)));
    }

    /// The most that a `Task` record and the list of open spans take.
    fn context_len(&self) -> usize {
        let len =
            |(_, frame)| if frame == FrameRef::NONE { PLAIN_OPEN_LEN } else { CONTEXT_RECORD_LEN };
        CONTEXT_RECORD_LEN + self.open.recorded().map(len).sum::<usize>()
    }

    /// With `dropped` it starts a chunk, with all that a reader needs if the ones before it are gone.
    /// A trace that was cut within it would lose the open spans.
    fn put_context(&mut self, dropped: Option<u64>, now: Ticks) {
        let Self { thread, task, name_is_chosen, .. } = *self;
        let now = self
            .open
            .recorded()
            .map(|(span, _)| span.start)
            .fold(now.max(self.cursor.last), Ticks::max);
        let thread_name = self.name.as_str();
        self.cursor.put_together(|cursor| {
            if let Some(dropped) = dropped {
                cursor.put(&Record::Start { thread, dropped, thread_name, name_is_chosen }, now);
            }
            if task != 0 || dropped.is_none() {
                cursor.put(&Record::Task { id: task }, now);
            }
            for (span, frame) in self.open.recorded() {
                let age_ticks = now.0.saturating_sub(span.start.0);
                cursor.put(&Record::Open { name: span.name, age_ticks, frame }, now);
            }
        });
    }
}
