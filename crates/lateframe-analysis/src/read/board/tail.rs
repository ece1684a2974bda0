//! Holds the newest part of each core's recording, while a capture goes on.

use std::collections::BTreeMap;

use lateframe_core::format::Mode;
use lateframe_core::format::board::{Commit, Section};

use super::arrivals::{Arrival, Arrivals};
use super::recording::Recording;
use super::stream::Draft;
use super::timeline::{self, Part, Timeline};

/// The cores share this much of their chunks from one reading to the next.
const KEPT_LEN: usize = 512 << 10;
/// What a chunk takes beside its records.
const CHUNK_COST: usize = 64;
const MOST_CORES: usize = 64;

struct Core {
    draft: Draft,
    /// A buffer is sent out of order, so its blocks wait here for the definitions that end the flush.
    flush: Vec<Arrival>,
    flush_len: usize,
    /// The chunks before this one have been let go, though a ring may send them again.
    kept_from: u32,
    /// The newest chunk that has been read.
    read_to: u32,
    has_news: bool,
}

impl Core {
    fn new(draft: Draft) -> Self {
        Self { draft, flush: Vec::new(), flush_len: 0, kept_from: 0, read_to: 0, has_news: true }
    }

    fn has_events(&self) -> bool {
        let own = &self.draft.recording;
        own.header.hertz > 0 && own.chunks.range(self.kept_from..).next().is_some()
    }

    /// The blocks that can be taken now.
    fn queue(&mut self, block: Arrival) -> Vec<Arrival> {
        let header = &self.draft.recording.header;
        let is_in_flush = header.hertz > 0
            && header.mode() != Mode::STREAM
            && block.section != Section::DEFINITIONS;
        self.flush_len += block.bytes.len() + CHUNK_COST;
        self.flush.push(block);
        if is_in_flush && self.flush_len < 2 * Commit::MAX_BUFFER_LEN as usize {
            return Vec::new();
        }
        self.flush_len = 0;
        std::mem::take(&mut self.flush)
    }

    /// Gives all that it holds, and keeps the last `len` bytes of that.
    fn read(&mut self, len: usize) -> Option<Part> {
        let (has_events, own) = (self.has_events(), &mut self.draft.recording);
        let mut recording = has_events.then(|| own.clone());
        recording.iter_mut().for_each(|it| it.chunks = it.chunks.split_off(&self.kept_from));

        let mut sum = 0;
        let fitting = own.chunks.iter().rev().take_while(|(_, chunk)| {
            sum += chunk.records.len() + CHUNK_COST;
            sum <= len
        });
        let first = fitting.last().map_or(0, |(&sequence, _)| sequence);
        if own.chunks.range(..first).next().is_some() {
            (own.chunks, self.kept_from) =
                (own.chunks.split_off(&first), self.kept_from.max(first));
        }
        own.flush_starts.clear();

        let mut recording = recording?;
        as_ring(&mut recording);
        let read_to = std::mem::replace(&mut self.read_to, *recording.chunks.keys().next_back()?);
        let has_news = std::mem::take(&mut self.has_news);
        Some(Part { recording, kept_from: self.kept_from, read_to, has_news })
    }
}

/// Has the reader take it for a ring that holds just these chunks. What was lost before them, or is
/// yet to come, then casts no doubt on them.
fn as_ring(recording: &mut Recording) {
    let (header, chunks) = (&mut recording.header, &mut recording.chunks);
    let ends = chunks.values().next().zip(chunks.values().next_back());
    let Some((first, last)) = ends.map(|(first, last)| (first.header, last.header)) else { return };
    if header.mode() != Mode::WORST {
        (header.mode, header.sequence, header.dropped) = (Mode::RING.0, last.sequence, 0);
        for chunk in chunks.values_mut() {
            chunk.header.dropped = chunk.header.dropped.wrapping_sub(first.dropped);
        }
        recording.flush_starts.clear();
    }
}

#[derive(Default)]
pub(crate) struct Tail {
    arrivals: Arrivals,
    cores: BTreeMap<u32, Core>,
    /// By the starts that have ended.
    dropped_events: u64,
}

impl Tail {
    pub(crate) fn has_had_block(&self) -> bool {
        self.arrivals.has_had_block()
    }

    pub(crate) fn has_news(&self) -> bool {
        self.cores.values().any(|core| core.has_news)
    }

    pub(crate) fn dropped_events(&self) -> u64 {
        self.cores.values().map(|core| dropped(&core.draft.recording)).sum::<u64>()
            + self.dropped_events
    }

    /// Takes what the capture has gained. At each restart, `ended` gets the last of the start before.
    pub(crate) fn add(&mut self, bytes: &[u8], mut ended: impl FnMut(Vec<Timeline>)) {
        for block in self.arrivals.add(bytes) {
            let number = block.core;
            if self.cores.len() == MOST_CORES && !self.cores.contains_key(&number) {
                continue;
            }
            let core =
                self.cores.entry(number).or_insert_with(|| Core::new(Draft::new(block.boot)));
            for Arrival { boot, section, bytes, .. } in core.queue(block) {
                let Some(core) = self.cores.get_mut(&number) else { continue };
                core.has_news = true;
                let Some(next) = core.draft.receive(boot, section, &bytes) else { continue };
                self.dropped_events += dropped(&core.draft.recording);
                if core.has_events() {
                    ended(self.read());
                    // The other cores' messages so far must not be matched with those of the new start.
                    self.cores
                        .values_mut()
                        .for_each(|it| it.kept_from = it.read_to.saturating_add(1));
                }
                self.cores.insert(number, Core::new(next));
            }
        }
    }

    /// All that it holds, after which it lets the oldest go.
    pub(crate) fn read(&mut self) -> Vec<Timeline> {
        let len = KEPT_LEN / self.cores.len().max(1);
        let parts = self.cores.values_mut().filter_map(|core| core.read(len)).collect();
        self.cores.values_mut().for_each(|core| core.has_news = false);
        timeline::group(parts)
    }
}

fn dropped(recording: &Recording) -> u64 {
    let newest = recording.chunks.values().next_back().map_or(0, |chunk| chunk.header.dropped);
    newest.max(recording.header.dropped).into()
}
