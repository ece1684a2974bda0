//! A pool with one stream, for `lateframe record`, which holds no recorder.

use std::io;
use std::sync::Arc;

use super::Recording;
use crate::{Commit, Lease, Need, Pool};

pub struct OwnStream {
    pub(super) recording: Arc<Recording>,
    pub pool: Pool,
    stream: u32,
    sequence: u32,
    chunk: Option<(Lease, Commit)>,
}

// SAFETY: the lease points into the pool, which moves with it.
unsafe impl Send for OwnStream {}

impl OwnStream {
    pub fn new(recording: &Arc<Recording>) -> io::Result<Self> {
        let pool = recording.create_pool()?;
        let (recording, stream) = (Arc::clone(recording), pool.new_stream());
        Ok(Self { recording, pool, stream, sequence: 0, chunk: None })
    }

    /// How many more bytes its chunk takes.
    pub fn room(&self) -> usize {
        self.chunk.as_ref().map_or(0, |(lease, commit)| lease.capacity - commit.len())
    }

    /// It has no room afterwards if the pool is full.
    pub fn next_chunk(&mut self, need: Need) {
        self.chunk.take().into_iter().for_each(|(lease, _)| self.pool.seal(lease));
        self.recording.wake_drain();
        if let Some(lease) = self.pool.claim(need, self.stream, self.sequence) {
            let empty = lease.empty;
            (self.chunk, self.sequence) = (Some((lease, empty)), self.sequence.wrapping_add(1));
        }
    }

    /// False if the records, of which `events` are events, do not fit.
    #[must_use]
    pub fn append(&mut self, records: &[u8], events: u64) -> bool {
        let fits = records.len() <= self.room();
        let Some((lease, commit)) = self.chunk.as_mut().filter(|_| fits) else { return false };
        // SAFETY: the lease gives us the chunk's bytes past the commit, and the word to publish in.
        unsafe {
            lease.bytes.add(commit.len()).copy_from_nonoverlapping(records.as_ptr(), records.len());
            *commit = commit.after(records.len(), events);
            commit.publish(&*lease.commit);
        }
        true
    }
}
