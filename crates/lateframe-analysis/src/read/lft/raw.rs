//! A trace's blocks and records as they were written, for writing a smaller trace from them.

use std::io;

use lateframe_core::format::{self, Block, FrameRef, Record, RecorderId, Records, Ticks};

use super::clock::Clock;
use super::index::{EvidenceStream, Pieces};
use super::runs::RunEntry;
use super::scan;
use super::sifted::StatisticKey;
use super::source::{Recorder, Source};
use super::stream::Stream;
use crate::model::{FrameId, NameId, Subject, Tables, Time};
use crate::read::progress::Progress;

#[derive(Clone, Copy)]
pub(crate) struct Raw<'a>(pub(in crate::read) &'a Source);

pub(crate) struct RawStream<'a> {
    pub(crate) recorder: RecorderId,
    pub(crate) number: u32,
    pub(super) about: &'a Recorder,
    source: &'a Source,
    clock: &'a Clock,
    pieces: &'a Pieces,
}

impl<'a> Raw<'a> {
    /// Calls `visit` with each intact block and its bytes.
    pub(crate) fn blocks(self, mut visit: impl FnMut(Block, &[u8])) -> io::Result<()> {
        let task = Progress::default().task(String::new(), 0);
        scan::scan(&self.0.input, &task, |found| visit(found.block, found.bytes)).map(drop)
    }

    pub(crate) fn streams(self) -> impl Iterator<Item = RawStream<'a>> {
        let source = self.0;
        source.threads.iter().flat_map(|thread| &thread.streams).map(
            move |(place, pieces, number)| {
                let recorder = &source.recorders[*place];
                RawStream {
                    recorder: recorder.id,
                    number: *number,
                    about: recorder,
                    source,
                    clock: &source.clocks[recorder.clock],
                    pieces,
                }
            },
        )
    }

    pub(crate) fn evidence(self) -> &'a [EvidenceStream] {
        &self.0.evidence
    }

    /// The block of each run, whether it was defined by one or among the events.
    pub(crate) fn runs(self) -> impl Iterator<Item = Block<'a>> {
        self.0.run_entries.iter().map(|(&key, run)| {
            let RunEntry { started_ns, deadline_ns, joins, ref name, ref milestones, pid } = *run;
            Block::Run { key, started_ns, deadline_ns, joins, name, milestones, pid }
        })
    }

    pub(crate) fn frame(self, frame: FrameRef, time: Time) -> Option<FrameId> {
        self.0.runs.frame(frame, time)
    }

    /// The reference times of the pairs that a reader needs in order to give `ticks` the same time.
    pub(crate) fn pairs_for(self, ticks: Ticks) -> impl Iterator<Item = u64> + use<'a> {
        self.0.clocks.iter().flat_map(move |clock| clock.pairs_around(ticks))
    }

    pub(crate) fn statistic_key(self, subject: Subject, tables: &Tables) -> (StatisticKey, String) {
        StatisticKey::new(subject, &self.0.runs, tables)
    }
}

impl RawStream<'_> {
    pub(crate) fn time_of(&self, ticks: Ticks) -> Time {
        self.clock.time_of(ticks)
    }

    /// The name that was defined among the events under `id`.
    pub(crate) fn inline_name(&self, id: format::NameId) -> Option<NameId> {
        self.about.inline_names.get(&id).copied()
    }

    pub(crate) fn has_launches(&self) -> bool {
        self.about.has_launches
    }

    /// Leaves out the rest of a chunk that is malformed, as a replay does.
    pub(super) fn each_record(&self, mut visit: impl FnMut(Time, Record)) -> io::Result<()> {
        let mut stream = Stream::new(self.pieces);
        while stream.next_chunk(&self.source.input)? {
            for (delta, record) in Records::new(&stream.chunk).flatten() {
                stream.ticks = Ticks(stream.ticks.0.saturating_add(delta));
                visit(self.clock.time(stream.ticks, &mut stream.segment), record);
            }
        }
        Ok(())
    }

    /// Calls `visit` with each record and those that follow it in its chunk. Returns the last
    /// chunk's number and length.
    pub(crate) fn records(
        &self,
        mut visit: impl FnMut(Ticks, Time, Record, &Records),
    ) -> io::Result<(u32, u32)> {
        let mut stream = Stream::new(self.pieces);
        while stream.next_chunk(&self.source.input)? {
            let mut records = Records::new(&stream.chunk);
            while let Some(decoded) = records.next() {
                let (delta, record) = decoded.or(Err(io::ErrorKind::InvalidData))?;
                stream.ticks = Ticks(stream.ticks.0.saturating_add(delta));
                visit(
                    stream.ticks,
                    self.clock.time(stream.ticks, &mut stream.segment),
                    record,
                    &records,
                );
            }
        }
        Ok(stream.reached)
    }
}
