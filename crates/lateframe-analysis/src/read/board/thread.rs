//! The events of one task or handler, as the chunks of a thread in an ordinary trace.

use lateframe_core::format::{FrameRef, MAX_RECORD_LEN, NameId, Record, truncate};

const CHUNK_LEN: usize = 32 << 10;

#[derive(Clone, Copy)]
pub(super) struct OpenSpan {
    pub(super) name: NameId,
    pub(super) frame: FrameRef,
    pub(super) start_ticks: u64,
    pub(super) start_ns: u64,
    pub(super) inner_ticks: u64,
    /// Its thread's `away` at its begin.
    pub(super) away: Away,
}

/// How long a task has been switched out, and how often.
#[derive(Clone, Copy, Default)]
pub(super) struct Away {
    pub(super) ns: u64,
    pub(super) preemptions: u32,
    pub(super) blocks: u32,
    /// The board does not say which of the two these were.
    pub(super) switches: u32,
}

#[derive(Default)]
pub(super) struct Thread {
    pub(super) id: u64,
    pub(super) name: String,
    pub(super) chunks: Vec<Vec<u8>>,
    pub(super) last_ns: u64,
    pub(super) open: Vec<OpenSpan>,
    pub(super) too_deep: usize,
    pub(super) away: Away,
    pub(super) left_ns: Option<u64>,
}

impl Thread {
    pub(super) fn put(&mut self, ns: u64, record: Record) {
        if self.chunks.last().is_none_or(|chunk| chunk.len() > CHUNK_LEN) {
            self.start_chunk(ns);
        }
        self.append(ns, record);
    }

    /// Ends its open spans where they were last known to be open, and returns how many there were.
    pub(super) fn give_up(&mut self, ns: u64) -> usize {
        (self.too_deep, self.left_ns) = (0, None);
        let count = self.open.drain(..).count();
        if count > 0 {
            // With no chunk before it, a reader takes the time up to here as unknown.
            self.chunks.push(Vec::new());
            self.start_chunk(ns);
        }
        count
    }

    fn append(&mut self, ns: u64, record: Record) {
        let mut bytes = [0; MAX_RECORD_LEN];
        let len = record.encode(ns.saturating_sub(self.last_ns), &mut bytes).unwrap_or(0);
        self.chunks.last_mut().into_iter().for_each(|chunk| chunk.extend_from_slice(&bytes[..len]));
        self.last_ns = self.last_ns.max(ns);
    }

    fn start_chunk(&mut self, ns: u64) {
        let (ns, thread_name) = (ns.max(std::mem::take(&mut self.last_ns)), &self.name.clone());
        self.chunks.push(Vec::new());
        let thread_name = truncate(thread_name, 200);
        self.append(
            ns,
            Record::Start { thread: self.id, dropped: 0, thread_name, name_is_chosen: true },
        );
        for at in 0..self.open.len() {
            let OpenSpan { name, frame, start_ns, .. } = self.open[at];
            self.append(ns, Record::Open { name, age_ticks: ns - start_ns, frame });
        }
    }
}
