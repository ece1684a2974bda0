//! Copies one stream's records, without those of frames and times that are not kept.
//!
//! Whether a span is wanted may be known only at its end. So every begin is written, and taken
//! back at the end unless something that stays has been written since. So each of a
//! thread's tasks is copied apart, and their parts follow each other.

use std::collections::BTreeMap;
use std::{io, mem};

use lateframe_core::format::{
    Block, FrameRef, MAX_RECORD_LEN, NameId, Record, RecorderId, Records, Ticks,
};
use rustc_hash::FxHashMap;

use super::recent::Recent;
use crate::answer::{Keep, Keeper};
use crate::model::Time;
use crate::read::{Raw, RawStream};

/// A new part starts after this many bytes, which leaves room in a block for its context.
const PART_LEN: usize = 48 << 10;

/// Whether each launch that has been met is kept.
pub(super) type Tickets = FxHashMap<(RecorderId, u64), bool>;

#[derive(Default)]
pub(super) struct Abridged {
    bytes: Vec<u8>,
    /// Where each part starts.
    parts: Vec<usize>,
    /// The time of the last record.
    last: Ticks,
    /// The chunk of the stream, and the length of it, that it goes up to.
    reached: (u32, u32),
    /// Nothing before here can be taken back. 0 if there is no event.
    firm: usize,
}

struct OpenSpan {
    name: NameId,
    start: Ticks,
    start_time: Time,
    frame: FrameRef,
    /// Whether the frames that it serves or is inside are kept. `None` if it has none.
    is_of_kept_frame: Option<bool>,
    /// The length, the number of parts and the last time from before its begin.
    before: (usize, usize, Ticks),
}

struct Abridger<'a> {
    raw: Raw<'a>,
    keeper: &'a Keeper<'a>,
    keep: &'a Keep,
    near: usize,
    /// As the newest `Start` has them.
    thread: (u64, u64, String, bool),
    task: u32,
    open: Vec<OpenSpan>,
    /// When each counter was last sampled.
    sampled: FxHashMap<NameId, Time>,
    out: Abridged,
}

/// A stream that `is_live` may write more.
pub(super) fn abridge(
    raw: Raw,
    (stream, is_live): (&RawStream, bool),
    keeper: &Keeper,
    keep: &Keep,
    relayed_from: Time,
    tickets: &mut Tickets,
) -> io::Result<Abridged> {
    let new = |task| {
        let (thread, sampled, out) = Default::default();
        Abridger { raw, keeper, keep, near: 0, thread, task, open: Vec::new(), sampled, out }
    };
    let (mut abridger, mut parked, mut last) = (new(0), BTreeMap::new(), Ticks(0));
    let (mut missed, mut recent) = (BTreeMap::new(), Recent::default());
    let reached = stream.records(|ticks, time, record, following| {
        last = ticks;
        let task = match record {
            Record::Start { thread, dropped, thread_name, name_is_chosen } => {
                abridger.thread = (thread, dropped, thread_name.into(), name_is_chosen);
                if let Some(Ok((_, Record::Task { .. }))) = following.clone().next() {
                    return;
                }
                0
            }
            Record::Task { id } => id,
            Record::Relayed { .. } if time >= relayed_from => {
                return abridger.put_firm(ticks, record);
            }
            Record::Launch { ticket } => {
                let is_kept = abridger.is_wanted_at(time);
                tickets.insert((stream.recorder, ticket), is_kept);
                return abridger.put_if(is_kept, ticks, record);
            }
            Record::Launched { ticket, start_ns, .. } => {
                let start = Time(start_ns as i64);
                let launch = tickets.get(&(stream.recorder, ticket)).copied();
                let is_kept = launch.unwrap_or_else(|| keep.windows.touches(start, start));
                return abridger.put_if(is_kept, ticks, record);
            }
            Record::Name { .. } | Record::Run { .. } => return recent.add(record),
            Record::Missed { source, total } => {
                missed.insert(source, total);
                return;
            }
            _ => return abridger.add(ticks, time, record),
        };
        if task != abridger.task {
            let mut next = parked.remove(&task).unwrap_or_else(|| new(task));
            next.thread = mem::take(&mut abridger.thread);
            parked.insert(abridger.task, mem::replace(&mut abridger, next));
        }
        abridger.resume(ticks, following.clone(), stream);
    })?;
    for (source, total) in missed {
        abridger.put_firm(last, Record::Missed { source, total });
    }
    // The stream's next record counts its time from here.
    abridger.start_part(last);
    abridger.out.bytes.extend(recent.into_bytes().filter(|_| is_live));
    let mut all = Abridged { reached, ..Abridged::default() };
    for Abridger { out, .. } in parked.into_values().chain([abridger]) {
        all.parts.extend(out.parts.iter().map(|start| start + all.bytes.len()));
        all.bytes.extend(out.bytes);
    }
    Ok(all)
}

impl Abridger<'_> {
    fn find(&mut self, frame: FrameRef, time: Time) -> Option<usize> {
        self.keeper.table.find(self.raw.frame(frame, time)?, time, &mut self.near)
    }

    fn is_kept(&mut self, frame: FrameRef, time: Time) -> Option<bool> {
        let found = self.keeper.table.find(self.raw.frame(frame, time)?, time, &mut self.near);
        Some(found.is_none_or(|frame| self.keep.frames[frame]))
    }

    /// For what goes with the stage around it, or else with its time.
    fn is_wanted_at(&self, time: Time) -> bool {
        let around = self.open.last().and_then(|span| span.is_of_kept_frame);
        around.unwrap_or_else(|| self.keep.windows.touches(time, time))
    }

    fn add(&mut self, ticks: Ticks, time: Time, record: Record) {
        let around = self.open.last().and_then(|span| span.is_of_kept_frame);
        let keep = self.keep;
        let is_now_kept = || keep.windows.touches(time, time);
        match record {
            Record::Begin { name } => {
                self.begin(ticks, time, (name, FrameRef::NONE), around, record)
            }
            Record::Stage { name, frame } => {
                let is_kept = self.is_kept(frame, time).or(around);
                self.begin(ticks, time, (name, frame), is_kept, record);
            }
            Record::End { under } => {
                let Some(place) = self.open.len().checked_sub(under as usize + 1) else { return };
                if !self.take_back(place, time) {
                    self.put_firm(ticks, record);
                    self.open.remove(place);
                }
            }
            Record::Serves { frame } => {
                let is_kept = around.max(self.is_kept(frame, time));
                self.open.last_mut().into_iter().for_each(|span| span.is_of_kept_frame = is_kept);
                self.put(ticks, record);
            }
            // These go or stay with the innermost span.
            Record::Argument { under: 0, .. }
            | Record::Usage { under: 0, .. }
            | Record::LayersFollow { .. }
            | Record::Held { under: 0 }
            | Record::Reading { of: 1, .. } => self.put(ticks, record),
            Record::Argument { .. }
            | Record::Usage { .. }
            | Record::Held { .. }
            | Record::Reading { of: 2.., .. } => self.put_firm(ticks, record),
            // A frame may be shorter than the sampling period, and needs the sample on either side.
            Record::Reading { name, .. } => {
                let since = self.sampled.insert(name, time).unwrap_or(time);
                let next = Time(time.0.saturating_add_unsigned(time.ns_since(since)));
                if around.unwrap_or_else(|| keep.windows.touches(since, next)) {
                    self.put_firm(ticks, record);
                }
            }
            Record::Layer { frame, .. }
                if self.find(frame, time).map_or_else(is_now_kept, |it| keep.frames[it]) =>
            {
                self.put_firm(ticks, record)
            }
            // A sampled frame that is late stays so by losing its mark, whatever else is kept.
            Record::Sampled { frame, .. }
                if self.find(frame, time).is_some_and(|it| self.keeper.frames[it].is_late) => {}
            // The verdict is written down, since the frames that it rests on may not be kept.
            Record::FrameEnd { frame, .. } | Record::FinishedAt { frame, .. }
                if self
                    .find(frame, time)
                    .is_some_and(|it| keep.frames[it] && self.keeper.frames[it].is_held_up()) =>
            {
                self.put(ticks, Record::Sampled { frame, is_held_up: true });
                self.put_firm(ticks, record)
            }
            Record::FrameBegin { frame, .. }
            | Record::FrameEnd { frame, .. }
            | Record::FinishedAt { frame, .. }
            | Record::Abandoned { frame }
            | Record::Wait { frame, .. }
            | Record::Milestone { frame, .. }
            | Record::Attribute { frame, .. }
            | Record::Deadline { frame, .. }
            | Record::Due { frame, .. }
            | Record::Sampled { frame, is_held_up: false }
            | Record::Kernel { frame, .. }
                if self.is_kept(frame, time).or(around).unwrap_or_else(is_now_kept) =>
            {
                self.put_firm(ticks, record)
            }
            Record::Collection { duration_ns, .. } => {
                let start = Time(time.0.saturating_sub_unsigned(duration_ns));
                self.put_if(
                    around == Some(true) || keep.windows.touches(start, time),
                    ticks,
                    record,
                )
            }
            Record::Marker { .. } | Record::Counter { .. } | Record::Interval { .. } => {
                self.put_if(self.is_wanted_at(time), ticks, record)
            }
            _ => {}
        }
    }

    fn begin(
        &mut self,
        start: Ticks,
        start_time: Time,
        (name, frame): (NameId, FrameRef),
        is_of_kept_frame: Option<bool>,
        record: Record,
    ) {
        let before = (self.out.bytes.len(), self.out.parts.len(), self.out.last);
        self.put(start, record);
        self.open.push(OpenSpan { name, start, start_time, frame, is_of_kept_frame, before });
    }

    /// Removes the span at `place`, which ends at `time`, unless it is wanted or must stay.
    fn take_back(&mut self, place: usize, time: Time) -> bool {
        let (span, out) = (&self.open[place], &mut self.out);
        let is_wanted = || {
            span.is_of_kept_frame
                .unwrap_or_else(|| self.keep.windows.touches(span.start_time, time))
        };
        if place + 1 < self.open.len() || span.before.0 < out.firm || is_wanted() {
            return false;
        }
        out.bytes.truncate(span.before.0);
        out.parts.truncate(span.before.1);
        out.last = span.before.2;
        self.open.pop();
        true
    }

    /// Brings the open spans in line with those that a chunk lists, where ends or begins were lost.
    fn resume(&mut self, base: Ticks, following: Records, stream: &RawStream) {
        let listed = following.map_while(|decoded| match decoded {
            Ok((_, Record::Open { name, age_ticks, frame })) => {
                Some((name, Ticks(base.0.saturating_sub(age_ticks)), frame))
            }
            _ => None,
        });
        let listed: Vec<_> = listed.collect();
        let same = self
            .open
            .iter()
            .zip(&listed)
            .take_while(|(own, it)| (own.name, own.start) == (it.0, it.1))
            .count();
        while same == listed.len()
            && self.open.len() > same
            && self.take_back(self.open.len() - 1, stream.time_of(base))
        {}
        if self.open.len() == same && listed.len() == same {
            return;
        }
        self.open.truncate(same);
        for &(name, start, frame) in &listed[same..] {
            let (start_time, around) =
                (stream.time_of(start), self.open.last().and_then(|it| it.is_of_kept_frame));
            let is_of_kept_frame = self.is_kept(frame, start_time).or(around);
            self.open.push(OpenSpan {
                name,
                start,
                start_time,
                frame,
                is_of_kept_frame,
                before: Default::default(),
            });
        }
        self.start_part(base);
        self.out.firm = self.out.bytes.len();
    }

    fn start_part(&mut self, base: Ticks) {
        let (thread, dropped, ref thread_name, name_is_chosen) = self.thread;
        self.out.parts.push(self.out.bytes.len());
        self.out.last = Ticks(0);
        self.out.append(base, Record::Start { thread, dropped, thread_name, name_is_chosen });
        if self.task != 0 {
            self.out.append(base, Record::Task { id: self.task });
        }
        for &OpenSpan { name, start, frame, .. } in &self.open {
            self.out.append(
                base,
                Record::Open { name, age_ticks: base.0.saturating_sub(start.0), frame },
            );
        }
    }

    fn put(&mut self, ticks: Ticks, record: Record) {
        if self.out.parts.last().is_none_or(|start| self.out.bytes.len() - start > PART_LEN) {
            self.start_part(ticks);
        }
        self.out.append(ticks, record);
    }

    fn put_if(&mut self, is_kept: bool, ticks: Ticks, record: Record) {
        if is_kept {
            self.put_firm(ticks, record);
        }
    }

    fn put_firm(&mut self, ticks: Ticks, record: Record) {
        self.put(ticks, record);
        self.out.firm = self.out.bytes.len();
    }
}

impl Abridged {
    fn append(&mut self, ticks: Ticks, record: Record) {
        let mut bytes = [0; MAX_RECORD_LEN];
        let len = record.encode(ticks.0.saturating_sub(self.last.0), &mut bytes).unwrap_or(0);
        self.bytes.extend_from_slice(&bytes[..len]);
        self.last = self.last.max(ticks);
    }

    /// The last part is only context.
    pub(super) fn has_events(&self) -> bool {
        self.parts.len() > 1
    }

    fn each_part(&self) -> impl Iterator<Item = &[u8]> {
        let ends = self.parts.iter().skip(1).copied().chain([self.bytes.len()]);
        self.parts.iter().zip(ends).map(|(&start, end)| &self.bytes[start..end])
    }

    pub(super) fn records(&self) -> impl Iterator<Item = (Ticks, Record<'_>)> {
        self.each_part().flat_map(|part| {
            Records::new(part).flatten().scan(0u64, |ticks, (delta, record)| {
                *ticks = ticks.saturating_add(delta);
                Some((Ticks(*ticks), record))
            })
        })
    }

    pub(super) fn blocks(&self, stream: &RawStream) -> impl Iterator<Item = Block<'_>> {
        self.each_part().zip(0..).map(|(records, part)| {
            let (sequence, len) =
                if part as usize + 1 == self.parts.len() { self.reached } else { (0, 0) };
            Block::Abridged {
                recorder: stream.recorder,
                stream: stream.number,
                part,
                sequence,
                len,
                records,
            }
        })
    }
}
