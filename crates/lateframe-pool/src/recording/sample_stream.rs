//! The samples of counters that `lateframe record` takes.

use std::io;
use std::sync::Arc;

use lateframe_core::format::{Block, MAX_RECORD_LEN, NameId, Record, Ticks};
use lateframe_counters::{Counts, Set};

use super::{OwnStream, Recording};
use crate::{Need, Tally, clock};

pub struct SampleStream {
    stream: OwnStream,
    /// One for each counter.
    names: Vec<NameId>,
    dropped: u64,
    /// The time of its chunk's last record.
    last: Ticks,
}

impl SampleStream {
    pub fn new(recording: &Arc<Recording>, set: &Set) -> io::Result<Self> {
        let stream = OwnStream::new(recording)?;
        stream.pool.define(Block::Recorder {
            id: stream.pool.id(),
            clock: 0,
            pid: std::process::id(),
            image: 0,
            setup_ns: 0,
            span_event_ps: 0,
            other_event_ps: 0,
            domain: "cpu",
            process_name: lateframe_core::format::SAMPLING_PROCESS,
            usage_ps: 0,
        });
        let names = set.descriptions().iter().map(|it| stream.pool.intern_counter(it)).collect();
        Ok(Self { stream, names, dropped: 0, last: Ticks(0) })
    }

    pub fn sample(&mut self, set: &Set, before: &Counts, after: &Counts) {
        let (now, thread) = (clock::read(self.stream.recording.clock()), std::process::id().into());
        for at in (0..self.names.len()).filter(|&at| set.descriptions()[at].problem.is_none()) {
            if self.stream.room() < MAX_RECORD_LEN {
                self.stream.next_chunk(Need::Slow);
                let dropped = self.dropped;
                self.last = Ticks(0);
                self.put(
                    &Record::Start {
                        thread,
                        dropped,
                        thread_name: "counters",
                        name_is_chosen: true,
                    },
                    now,
                );
            }
            let measured = set.measure(at, before, after);
            if !self
                .put(&Record::reading(self.names[at], measured.value, measured.missed_ppm, 0), now)
            {
                self.dropped += 1;
                self.stream.pool.count_drop(Tally::NoRoom, thread, NameId::NONE, now);
            }
        }
    }

    fn put(&mut self, record: &Record, now: Ticks) -> bool {
        let (mut bytes, delta) = ([0; MAX_RECORD_LEN], now.0.saturating_sub(self.last.0));
        self.last = now.max(self.last);
        let len = record.encode(delta, &mut bytes);
        len.is_some_and(|len| self.stream.append(&bytes[..len], record.is_event().into()))
    }
}
