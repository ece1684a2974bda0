//! Appends news to the blocks that a monitor has kept, so that they read as one closed trace.

use std::collections::BTreeMap;

use lateframe_core::format::{
    Block, FILE_HEADER_LEN, Mode, RecorderId, Totals, VERSION, file_header,
};
use lateframe_pool::News;

use super::Losses;
use crate::read::{for_each_block, push_block as push};

/// The blocks that a monitor holds, and what they do not say themselves.
pub(super) struct Held {
    /// With a header, and no summary.
    pub(super) bytes: Vec<u8>,
    newest_pair_ns: u64,
    has_drops: bool,
    /// No event from this time on has been missed.
    pub(super) whole_from_ns: u64,
    pub(super) losses: Losses,
}

pub(super) type Streams = BTreeMap<RecorderId, Vec<u32>>;

impl Held {
    pub(super) fn new(losses: Losses) -> Self {
        let bytes = file_header(VERSION).to_vec();
        Self { bytes, newest_pair_ns: 0, has_drops: false, whole_from_ns: 0, losses }
    }

    /// The news before this reached up to `last_ns`. Returns the streams that may go on.
    pub(super) fn append(&mut self, news: &News, last_ns: u64) -> Streams {
        let mut live: Streams = news.live.iter().flatten().cloned().collect();
        let (known_ns, mut lefts, mut missed_until_ns) =
            (self.newest_pair_ns, Vec::new(), news.whole_from_ns);
        for_each_block(&news.blocks, |mut block, range| {
            match &mut block {
                // An earlier pair would move events in time, and a frame is known by its time.
                Block::Pair { reference_ns, .. } if *reference_ns <= known_ns => return,
                Block::Pair { reference_ns, .. } => {
                    self.newest_pair_ns = self.newest_pair_ns.max(*reference_ns)
                }
                // What a ring overwrites has mostly been read already.
                Block::Recording { mode, .. } => {
                    *mode = Mode::STREAM;
                    return push(&mut self.bytes, block);
                }
                &mut Block::Left {
                    recorder,
                    at_ns,
                    whole_from_ns,
                    paused_until_ns,
                    is_end_unseen,
                } => {
                    missed_until_ns = missed_until_ns.max(whole_from_ns);
                    return lefts.push((recorder, at_ns, paused_until_ns, is_end_unseen));
                }
                Block::Summary { totals, .. } => return self.losses.raise_to(totals),
                Block::Statistic { .. } | Block::Ended { .. } | Block::Since { .. } => return,
                Block::Lost { .. } => self.has_drops = true,
                // These may have come after the pools were looked at.
                Block::Recorder { id, .. } => _ = live.entry(*id).or_default(),
                Block::Events { recorder, stream, .. } => {
                    live.entry(*recorder).or_default().push(*stream)
                }
                _ => {}
            }
            self.bytes.extend_from_slice(&news.blocks[range.start as usize..range.end as usize]);
        });
        if missed_until_ns > last_ns {
            self.losses.gaps += u64::from(last_ns > 0);
            self.whole_from_ns = missed_until_ns;
        }
        for (recorder, at_ns, paused_until_ns, is_end_unseen) in lefts {
            let whole_from_ns = self.whole_from_ns;
            push(
                &mut self.bytes,
                Block::Left { recorder, at_ns, whole_from_ns, paused_until_ns, is_end_unseen },
            );
        }
        live
    }

    /// Its accounts only say whether events were dropped, since the notes of losses say when.
    pub(super) fn closed(&self) -> Vec<u8> {
        let totals = Totals { dropped: self.has_drops.into(), ..Totals::default() };
        let mut summary = Vec::new();
        push(
            &mut summary,
            Block::Summary { offset: self.bytes.len() as u64, closed: true, totals },
        );
        [&self.bytes[..], &summary].concat()
    }

    /// Keeps only the definitions.
    pub(super) fn discard_events(&mut self, now_ns: u64) {
        let (blocks, own) = (self.bytes.split_off(FILE_HEADER_LEN), &mut self.bytes);
        for_each_block(&blocks, |block, range| {
            if !matches!(block, Block::Events { .. } | Block::Abridged { .. } | Block::Left { .. })
            {
                own.extend_from_slice(&blocks[range.start as usize..range.end as usize]);
            }
        });
        (self.whole_from_ns, self.losses.gaps) = (now_ns, self.losses.gaps + 1);
    }
}

impl Losses {
    fn raise_to(&mut self, totals: &Totals) {
        self.dropped_events = self.dropped_events.max(totals.dropped);
        self.unwritten_events =
            self.unwritten_events.max(totals.over_cap.saturating_add(totals.unwritten));
        self.unrecorded_processes = self.unrecorded_processes.max(totals.unrecorded_processes);
    }
}
