//! A pool with one stream of samples, for `lateframe record`, which holds no recorder.

use std::io;
use std::sync::Arc;

use lateframe_core::format::{Block, MAX_RECORD_LEN, NameId, Record, Ticks};
use lateframe_counters::{Counts, Set};

use super::Recording;
use crate::{Commit, Lease, Need, Pool, Tally, clock};

pub struct SampleStream {
    recording: Arc<Recording>,
    pool: Pool,
    /// One for each counter.
    names: Vec<NameId>,
    stream: u32,
    sequence: u32,
    dropped: u64,
    /// With its commit, and the time of its last record.
    chunk: Option<(Lease, Commit, Ticks)>,
}

// SAFETY: the lease points into the pool, which moves with it.
unsafe impl Send for SampleStream {}

impl SampleStream {
    pub fn new(recording: &Arc<Recording>, set: &Set) -> io::Result<Self> {
        let pool = recording.create_pool()?;
        pool.define(Block::Recorder {
            id: pool.id(),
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
        let names = set.descriptions().iter().map(|it| pool.intern_counter(it)).collect();
        let (recording, stream) = (Arc::clone(recording), pool.new_stream());
        Ok(Self { recording, pool, names, stream, sequence: 0, dropped: 0, chunk: None })
    }

    pub fn sample(&mut self, set: &Set, before: &Counts, after: &Counts) {
        let now = clock::read(self.recording.clock());
        for at in 0..self.names.len() {
            if set.descriptions()[at].problem.is_some() {
                continue;
            }
            let measured = set.measure(at, before, after);
            let is_full = |(lease, commit, _): &(Lease, Commit, _)| {
                commit.len() + MAX_RECORD_LEN > lease.capacity
            };
            if self.chunk.as_ref().is_none_or(is_full) {
                self.next_chunk(now);
            }
            let record = Record::reading(self.names[at], measured.value, measured.missed_ppm, 0);
            if self.put(&record, now).is_none() {
                self.dropped += 1;
                self.pool.count_drop(Tally::NoRoom, std::process::id().into(), NameId::NONE, now);
            }
        }
    }

    fn next_chunk(&mut self, now: Ticks) {
        self.chunk.take().into_iter().for_each(|(lease, ..)| self.pool.seal(lease));
        self.recording.wake_drain();
        let Some(lease) = self.pool.claim(Need::Slow, self.stream, self.sequence) else { return };
        let empty = lease.empty;
        (self.chunk, self.sequence) =
            (Some((lease, empty, Ticks(0))), self.sequence.wrapping_add(1));
        let (thread, dropped) = (std::process::id().into(), self.dropped);
        self.put(
            &Record::Start { thread, dropped, thread_name: "counters", name_is_chosen: true },
            now,
        );
    }

    fn put(&mut self, record: &Record, now: Ticks) -> Option<()> {
        let (lease, commit, last) = self.chunk.as_mut()?;
        // SAFETY: the lease gives us the chunk's bytes past the commit, and the word to publish in.
        unsafe {
            let free = lease.bytes.add(commit.len());
            let free = std::slice::from_raw_parts_mut(free, lease.capacity - commit.len());
            let len = record.encode(now.0.saturating_sub(last.0), free)?;
            (*commit, *last) = (commit.after(len, record.is_event().into()), now.max(*last));
            commit.publish(&*lease.commit);
        }
        Some(())
    }
}
