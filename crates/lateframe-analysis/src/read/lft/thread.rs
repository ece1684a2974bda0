//! Decodes one thread: merges its streams by time, and nests what they hold.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::{io, mem};

use lateframe_core::format::{self, FrameRef, Outcome, Record, Records, RunKey, Ticks};

use super::clock::{Clock, Segment, reference_time};
use super::digest::{Digest, WINDOW, Work};
use super::given::Given;
use super::health::Tally;
use super::kernel;
use super::launches::Launched;
use super::layers::Awaited;
use super::plain::{self, Pairer};
use super::source::{Recorder, Source, Thread};
use super::stream::Stream;
use crate::model::{
    Attribute, Collection, Counter, CounterMode, FrameEvent, FrameId, FrameStep, Marker, Measure,
    NameId, RunId, Sampling, Shape, Sink, Span, Tables, Time, TrackId, Usage, Value,
};
use crate::read::nesting::Nesting;
use crate::read::progress::Task;

/// What was recorded after the place where it belongs.
pub(super) struct Ahead {
    pub(super) layers: Awaited,
    pub(super) launched: Launched,
}

pub(super) fn replay(
    source: &Source,
    thread: &Thread,
    tables: &Tables,
    task: &Task,
    ahead: &mut Ahead,
    tally: &mut Tally,
    sink: &mut impl Sink,
) -> io::Result<()> {
    let mut streams: Vec<_> =
        thread.streams.iter().map(|(_, pieces, _)| Stream::new(pieces)).collect();
    let mut due: BinaryHeap<_> = (0..streams.len()).map(|at| Reverse((Time::MIN, at))).collect();
    let mut nesting = Nesting::new(thread.track, tables);
    let (mut parked, mut text) = (BTreeMap::new(), String::new());
    let (mut last, mut pairer) = (Time::MIN, Pairer::new());
    // Helpers know neither where another stream cuts in, nor where a ring's figures start.
    let may_digest = streams.len() == 1 && tables[source.id].whole_from == Time::MIN;
    while let Some(Reverse((_, at))) = due.pop() {
        let recorder = &source.recorders[thread.streams[at].0];
        let until = due.peek().map_or(Time::MAX, |Reverse((time, _))| *time);
        let mut decoder = Decoder {
            source,
            tables,
            recorder,
            clock: &source.clocks[recorder.clock],
            owner: at as u32,
            own_track: thread.track,
            nesting: &mut nesting,
            parked: &mut parked,
            text: &mut text,
            pairer: &mut pairer,
            window: Window::default(),
            wanted: (Time::MIN, Time::MIN),
            last_run: None,
            ahead,
            tally,
            sink,
        };
        let stream = &mut streams[at];
        decoder.switch_to(stream.task);
        loop {
            if let Some(next) = decoder.decode(stream, until) {
                due.push(Reverse((next, at)));
                break;
            }
            if !stream.chunk.is_empty() {
                last = last.max(decoder.clock.time_of(stream.ticks));
            }
            task.advance(stream.chunk.len());
            if may_digest {
                decoder.look_ahead(stream)?;
            }
            if !stream.next_chunk(&source.input)? {
                break;
            }
        }
    }
    for nesting in parked.into_values().chain([nesting]) {
        tally.unfinished_spans += nesting.finish(last, sink);
    }
    Ok(())
}

/// How far helpers are ahead of a stream.
#[derive(Default)]
struct Window {
    current: Option<Digest>,
    coming: std::vec::IntoIter<Digest>,
    /// Since helpers were last thought of.
    chunks: usize,
    plain_events: u64,
    other_records: u64,
}

pub(super) struct Decoder<'a, S> {
    pub(super) source: &'a Source,
    pub(super) tables: &'a Tables,
    pub(super) recorder: &'a Recorder,
    clock: &'a Clock,
    /// The stream's number on its thread. An end closes only its own stream's spans.
    owner: u32,
    own_track: TrackId,
    /// That of the running task. Those of the thread's other tracks are parked.
    pub(super) nesting: &'a mut Nesting,
    parked: &'a mut BTreeMap<TrackId, Nesting>,
    pairer: &'a mut Pairer,
    /// The pieces so far of an attribute's text.
    text: &'a mut String,
    window: Window,
    /// The period that the sink wants now or next.
    wanted: (Time, Time),
    /// The key of the last frame's run, if that always stands for this one.
    last_run: Option<(RunKey, RunId)>,
    ahead: &'a mut Ahead,
    pub(super) tally: &'a mut Tally,
    pub(super) sink: &'a mut S,
}

impl<S: Sink> Decoder<'_, S> {
    /// Decodes to the end of the chunk, or returns the time of the first record after `until`.
    fn decode(&mut self, stream: &mut Stream, until: Time) -> Option<Time> {
        let mut records = Records::new(&stream.chunk[stream.position..]);
        let (mut ticks, mut span_events, mut other_events) = (stream.ticks, 0, 0);
        let next = loop {
            if S::SKIPS {
                self.skip(&mut records, &mut ticks, &mut stream.segment, until);
            }
            if !S::WANTS_PARENTS {
                let plain = match self.window.current {
                    Some(_) => self.step_over(&stream.chunk, &mut records, &mut ticks),
                    None => self.decode_plain(&mut records, &mut ticks, &stream.segment, until),
                };
                span_events += plain.unwrap_or(0);
                self.window.plain_events += plain.unwrap_or(0);
                self.window.other_records += 1;
            }
            let rest = records.rest();
            if rest.is_empty() {
                break None;
            }
            let Ok((delta, record)) = records.decode() else {
                self.tally.malformed_chunks += 1;
                break None;
            };
            let now = Ticks(ticks.0.saturating_add(delta));
            let time = self.clock.time(now, &mut stream.segment);
            if time > until {
                records = Records::new(rest);
                break Some(time);
            }
            ticks = now;
            let understood = match record {
                Record::Begin { name } => {
                    span_events += 1;
                    let name = self.name(name);
                    self.nesting.begin(time, name, self.owner)
                }
                Record::End { under } => {
                    span_events += 1;
                    self.end(under, time);
                    Some(())
                }
                Record::Start { .. } => {
                    stream.task = 0;
                    self.start_chunk(now, records.clone(), stream.after_gap)
                }
                Record::Task { id } => {
                    (stream.task, other_events) = (id, other_events + 1);
                    self.switch_to(id);
                    self.resume(now, records.clone())
                }
                Record::Stage { name, frame } => {
                    other_events += 1;
                    self.begin_stage(time, self.name(name), frame)
                }
                Record::FrameBegin { frame, at_ns } => {
                    other_events += 1;
                    let at = if at_ns == 0 { time } else { self.sensor_time(at_ns, time) };
                    let track = Some(self.nesting.track);
                    self.frame_event(frame, time, FrameStep::Begin { at, track });
                    Some(())
                }
                Record::FrameEnd { frame, outcome, reason } => {
                    other_events += 1;
                    let reason = self.optional_name(reason);
                    let step = match outcome {
                        Outcome::FINISHED => FrameStep::Finish,
                        Outcome::CANCELLED => FrameStep::Cancel,
                        _ => FrameStep::Drop { reason },
                    };
                    self.frame_event(frame, time, step);
                    Some(())
                }
                other => {
                    other_events += u64::from(other.is_event());
                    self.other(other, time)
                }
            };
            if understood.is_none() {
                self.tally.malformed_chunks += 1;
                break None;
            }
        };
        stream.position = stream.chunk.len() - next.map_or(0, |_| records.rest().len());
        stream.ticks = ticks;
        self.tally.add_events(self.recorder, span_events, other_events);
        next
    }

    /// Passes over the spans that are over before the next time that the sink wants.
    #[inline]
    fn skip(&mut self, records: &mut Records, ticks: &mut Ticks, near: &mut Segment, until: Time) {
        let now = self.clock.time(*ticks, near);
        if now > self.wanted.1 {
            self.wanted = self.sink.wanted_period(now);
        }
        let (start, limit) = (*ticks, self.wanted.0.min(until));
        if now < limit {
            let after = |passed| Ticks(start.0.saturating_add(passed));
            *ticks =
                after(records.pass_spans(|passed| self.clock.time(after(passed), near) >= limit));
        }
    }

    /// Decodes and counts plain begins and ends, up to the first that needs anything more.
    fn decode_plain(
        &mut self,
        records: &mut Records,
        ticks: &mut Ticks,
        segment: &Segment,
        until: Time,
    ) -> Option<u64> {
        records.clone().next_compact()?.1?;
        let (mut watch, origin) = segment.stopwatch(*ticks, until)?;
        let from = origin.after(watch.now());
        if !self.nesting.accepts(from, plain::DEPTH) {
            return None;
        }
        let paired = self.pairer.pair(records, &mut watch, &self.recorder.names)?;
        *ticks = segment.ticks(watch);
        self.nesting.add_paired(from, origin, &paired, self.owner, self.sink);
        Some((2 * paired.finished.len() + paired.open.len()) as u64)
    }

    /// As `decode_plain`, for a stretch that a helper has decoded.
    fn step_over<'c>(
        &mut self,
        chunk: &'c [u8],
        records: &mut Records<'c>,
        ticks: &mut Ticks,
    ) -> Option<u64> {
        let digest = self.window.current.as_mut()?;
        let stretch = digest.take(records.rest().len())?;
        let is_at_home = self.nesting.place().domain == self.tables[self.own_track].domain;
        if !is_at_home || !self.nesting.accepts(stretch.from, plain::DEPTH) {
            self.sink.distrust_helpers();
            return None;
        }
        let (paired, summed) = digest.parts(&stretch);
        self.sink.summed_spans(self.nesting.place(), stretch.origin, &summed);
        (*records, *ticks) =
            (Records::new(&chunk[chunk.len() - stretch.left_after..]), stretch.ticks_after);
        self.nesting.add_paired(stretch.from, stretch.origin, &paired, self.owner, self.sink);
        Some((2 * summed.count + paired.open.len()) as u64)
    }

    /// Comes between two chunks. Helpers get the next window where the last was mostly plain.
    fn look_ahead(&mut self, stream: &mut Stream) -> io::Result<()> {
        let window = &mut self.window;
        if window.current.take().is_some_and(|digest| !digest.is_used_up()) {
            self.sink.distrust_helpers();
        }
        window.chunks += 1;
        if window.coming.len() == 0 && window.chunks >= WINDOW / 16 {
            let is_plain = window.plain_events >= 8 * window.other_records;
            *window = Window::default();
            let chunks: Vec<_> =
                stream.chunks_ahead().take(if is_plain { WINDOW } else { 0 }).collect();
            let mut helpers = if chunks.is_empty() { Vec::new() } else { self.sink.helpers() };
            helpers.truncate(chunks.len());
            if helpers.len() > 1 {
                let domain = self.tables[self.own_track].domain;
                let (source, recorder) = (self.source, self.recorder);
                let work = Work { source, recorder, domain, name_count: self.tables.name_count() };
                window.coming = work.digest(chunks, helpers)?.into_iter();
            }
        }
        window.current = window.coming.next();
        if window.current.is_some() {
            // As the helper's was, so that stretches end in the same places.
            stream.segment = Segment::default();
        }
        Ok(())
    }

    fn end(&mut self, under: u32, time: Time) {
        match self.place(under) {
            Some(place) => self.nesting.end(place, time, self.sink),
            None => self.tally.surplus_ends += 1,
        }
    }

    /// The place of this stream's open span that has `under` others of its spans inside it.
    fn place(&self, under: u32) -> Option<usize> {
        let open = self.nesting.open();
        (0..open.len()).rev().filter(|&place| open[place].owner == self.owner).nth(under as usize)
    }

    fn switch_to(&mut self, task: u32) {
        let known = self.recorder.tasks.get(&task).copied();
        let track = if task == 0 {
            self.own_track
        } else {
            known.unwrap_or(self.source.placeholders.track)
        };
        if track != self.nesting.track {
            let next =
                self.parked.remove(&track).unwrap_or_else(|| Nesting::new(track, self.tables));
            let last = mem::replace(self.nesting, next);
            self.parked.insert(last.track, last);
        }
    }

    #[cold]
    fn start_chunk(&mut self, base: Ticks, records: Records, after_gap: bool) -> Option<()> {
        self.switch_to(0);
        if after_gap {
            let time = self.clock.time_of(base);
            self.parked.values_mut().chain([&mut *self.nesting]).for_each(|it| it.skip_to(time));
        }
        match records.clone().next() {
            Some(Ok((_, Record::Task { .. }))) => Some(()),
            _ => self.resume(base, records),
        }
    }

    /// Brings the open spans in line with those listed at a chunk's start, or at a change of task.
    #[inline(never)]
    fn resume(&mut self, base: Ticks, records: Records) -> Option<()> {
        let listed: Vec<_> = records
            .map_while(|decoded| match decoded {
                Ok((_, Record::Open { name, age_ticks, frame })) => {
                    let start = self.clock.time_of(Ticks(base.0.saturating_sub(age_ticks)));
                    Some((self.name(name), start, frame))
                }
                _ => None,
            })
            .collect();
        let (mut listed, mut place) = (&listed[..], 0);
        while let Some(open) = self.nesting.open().get(place) {
            let identity = (self.nesting.name(place), open.start);
            if open.owner != self.owner {
                place += 1;
            } else if listed.first().is_some_and(|&(name, start, _)| (name, start) == identity) {
                (listed, place) = (&listed[1..], place + 1);
            } else {
                self.tally.unfinished_spans += 1;
                self.nesting.lose(place, self.sink);
            }
        }
        // What is left began in a chunk that is gone.
        listed.iter().try_for_each(|&(name, start, frame)| self.begin_stage(start, name, frame))
    }

    #[inline(always)]
    fn begin_stage(&mut self, time: Time, name: NameId, frame: FrameRef) -> Option<()> {
        self.nesting.begin(time, name, self.owner)?;
        let place = self.nesting.open().len() - 1;
        self.frame(frame, time).inspect(|&frame| self.nesting.serve(place, frame));
        Some(())
    }

    fn serve(&mut self, frame: FrameRef, time: Time) {
        if let Some((place, frame)) = self.place(0).zip(self.frame(frame, time)) {
            self.nesting.serve(place, frame);
        }
    }

    #[inline(never)]
    fn other(&mut self, record: Record, time: Time) -> Option<()> {
        let track = self.nesting.track;
        match record {
            Record::Serves { frame } => self.serve(frame, time),
            Record::Argument { under, name, value } if S::WANTS_ARGUMENTS => {
                if let Some((place, value)) = self.place(under).zip(owned(value)) {
                    let name = self.name(name);
                    self.nesting.set_argument(place, name, value);
                }
            }
            Record::Usage {
                under,
                cpu_ns,
                blocks,
                preemptions,
                minor_faults,
                major_faults,
                switches,
                kernel_us,
            } => {
                self.tally.add_usage(self.recorder);
                if let Some(place) = self.place(under) {
                    let kernel_us = kernel_us.checked_sub(1);
                    let usage = Usage {
                        cpu_ns,
                        blocks,
                        preemptions,
                        minor_faults,
                        major_faults,
                        switches,
                        kernel_us,
                    };
                    self.nesting.set_usage(place, usage);
                }
            }
            Record::Held { under } => {
                self.place(under).into_iter().for_each(|it| self.nesting.set_holds_thread(it))
            }
            Record::Marker { name } => {
                let name = self.name(name);
                self.sink.marker(&Marker { track, name, time });
            }
            Record::Counter { name, value } => {
                let name = self.name(name);
                match owned(value).filter(|value| value.number().is_some()) {
                    Some(value) => {
                        self.sink.counter(&Counter { track, name, time, value, coverage: 1.0 })
                    }
                    None => self.tally.non_finite_counters += 1,
                }
            }
            Record::Reading { name, low, high, of, missed_ppm } => {
                let steps = (u64::from(high) << 32 | u64::from(low)) as i64;
                self.reading(self.name(name), steps, of, missed_ppm, time);
            }
            Record::FinishedAt { frame, at_ns } => {
                self.frame_event(frame, reference_time(at_ns), FrameStep::Finish)
            }
            Record::Milestone { frame, name } => {
                self.frame_event(frame, time, FrameStep::Milestone { name: self.name(name), track })
            }
            Record::Deadline { frame, deadline_ns } => {
                self.frame_event(frame, time, FrameStep::Deadline(deadline_ns))
            }
            Record::Due { frame, at_ns } => {
                self.frame_event(frame, time, FrameStep::Due(reference_time(at_ns)))
            }
            Record::Attribute { frame, name, offset, goes_on, value } => {
                let value = self.whole_value(value, offset as usize, goes_on);
                if let Some((frame, value)) = self.frame(frame, time).zip(value) {
                    let name = self.name(name);
                    self.sink.attribute(&Attribute { frame, time, name, value });
                }
            }
            Record::Abandoned { frame } => self.frame_event(frame, time, FrameStep::LastSeen),
            Record::Wait { frame, stage, resource } => {
                let (stage, resource) = (self.name(stage), self.optional_name(resource));
                self.frame_event(frame, time, FrameStep::Ready { stage, resource, track });
            }
            Record::Sampled { frame, is_held_up } => {
                let sampling = if is_held_up { Sampling::HeldUp } else { Sampling::Sampled };
                self.frame_event(frame, time, FrameStep::Sampling(sampling));
            }
            Record::LayersFollow { ticket } => {
                if let Some(place) = self.place(0) {
                    let layers = self.ahead.layers.take(self.recorder.id, ticket).into_iter();
                    self.nesting.add_layers(place, layers.map(|layer| layer.moved_to(time)));
                }
            }
            Record::Launch { ticket } => {
                let (key, place) = ((self.recorder.id, ticket), self.nesting.place());
                let count = self.ahead.launched.launch(key, (place, time), self.tables, self.sink);
                let is_framed = !place.frames.is_empty();
                self.tally.has_framed_launches |= is_framed && count > 0;
                self.tally.stray_launches[usize::from(self.tally.has_framed_launches)] +=
                    if is_framed { 0 } else { count };
            }
            Record::Interval { name, duration_ns } => {
                let start = Time(time.0.saturating_sub_unsigned(duration_ns).max(0).min(time.0));
                let span = Span::new(track, self.tables[track].domain, self.name(name), start);
                self.sink.span(&Span { end: time, shape: Shape::Overlay, ..span });
            }
            Record::Collection { generation, duration_ns } => {
                let (track, start) = (
                    self.own_track,
                    Time(time.0.saturating_sub_unsigned(duration_ns).max(0).min(time.0)),
                );
                self.sink.collection(&Collection { track, start, end: time, generation });
            }
            Record::Missed { source, total } => {
                let key = (self.name(source), self.recorder.id);
                let known = self.tally.missed.entry(key).or_default();
                *known = total.max(*known);
            }
            Record::Kernel { frame, .. } => {
                let (found, from) = (
                    (record, self.given(time), self.frame(frame, time)),
                    (self.source, self.recorder, self.tables),
                );
                kernel::replay(from, found, self.nesting, self.tally, self.sink);
            }
            Record::Unknown { .. } => self.tally.unknown_records += 1,
            _ => {}
        }
        Some(())
    }

    fn given(&self, recorded: Time) -> Given {
        let began = self.tables[self.source.id].wall_clock.map(|(time, _)| time);
        Given { recorded, began, error_ns: self.clock.error_ns }
    }

    /// One that cannot be is put after any end, so that the frame is counted and has no latency.
    fn sensor_time(&self, at_ns: u64, recorded: Time) -> Time {
        let (at, given) = (reference_time(at_ns), self.given(recorded));
        if given.is_in_future(at) || given.is_too_long_ago(at) {
            reference_time(u64::MAX)
        } else {
            at
        }
    }

    /// `None` until the last piece of a text has come, and if an earlier piece was dropped.
    fn whole_value(&mut self, value: format::Value, offset: usize, goes_on: bool) -> Option<Value> {
        let (format::Value::Text(piece), true) = (value, goes_on || offset > 0) else {
            return owned(value);
        };
        (offset == 0).then(|| self.text.clear());
        (self.text.len() == offset).then(|| self.text.push_str(piece))?;
        (!goes_on).then(|| Value::Text(mem::take(self.text)))
    }

    fn reading(&mut self, name: NameId, steps: i64, of: u32, missed_ppm: u32, time: Time) {
        let track = self.nesting.track;
        let info = self.tables.counter((self.tables[track].domain, name));
        self.tally.add_reading(info.read_ps, of > 0);
        let coverage = 1_000_000u32.saturating_sub(missed_ppm) as f32 / 1e6;
        let value = if coverage > 0.0 { info.in_unit(steps) } else { 0.0 };
        match of.checked_sub(1).map(|under| self.place(under)) {
            Some(Some(place)) => self.nesting.measure(place, Measure { name, value, coverage }),
            // A level that could not be read leaves no gap in any sum.
            None if coverage > 0.0 || info.mode == CounterMode::Delta => {
                let value = if info.exponent == 0 && coverage > 0.0 {
                    Value::Signed(steps)
                } else {
                    Value::Float(value)
                };
                self.sink.counter(&Counter { track, name, time, value, coverage });
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn frame_event(&mut self, frame: FrameRef, time: Time, step: FrameStep) {
        if let Some(frame) = self.frame(frame, time) {
            self.sink.frame(&FrameEvent { frame, time, step });
        }
    }

    #[inline]
    pub(super) fn frame(&mut self, frame: FrameRef, time: Time) -> Option<FrameId> {
        match self.last_run {
            Some((key, run)) if key == frame.run => Some(FrameId { run, id: frame.id }),
            _ => self.frame_of_another_run(frame, time),
        }
    }

    fn frame_of_another_run(&mut self, frame: FrameRef, time: Time) -> Option<FrameId> {
        let (runs, found) = (&self.source.runs, self.source.runs.frame(frame, time)?);
        self.tally.unknown_runs |= found.run == runs.unknown;
        self.last_run = runs.is_fixed(frame.run).then_some((frame.run, found.run));
        Some(found)
    }

    #[inline(always)]
    pub(super) fn name(&self, id: format::NameId) -> NameId {
        self.source.name(self.recorder, id)
    }

    fn optional_name(&self, id: format::NameId) -> Option<NameId> {
        (id != format::NameId::NONE).then(|| self.name(id))
    }
}

fn owned(value: format::Value) -> Option<Value> {
    Some(match value {
        format::Value::Signed(value) => Value::Signed(value),
        format::Value::Unsigned(value) => Value::Unsigned(value),
        format::Value::Float(value) => Value::Float(value),
        format::Value::Bool(value) => Value::Bool(value),
        format::Value::Text(text) => Value::Text(text.into()),
        format::Value::Unknown => return None,
    })
}
