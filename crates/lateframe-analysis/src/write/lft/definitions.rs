//! Copies the blocks that the kept records, and those still to come, refer to.

use std::collections::BTreeMap;
use std::io;

use lateframe_core::format::{Block, FrameRef, NameId, Record, RecorderId, RunKey, Ticks};
use rustc_hash::FxHashSet;

use super::runs::{Retired, is_pool};
use crate::model::{self, Tables};
use crate::read::{Raw, RawStream, push_block as push};

/// One note of a loss is kept for each this many bytes of the file, the newest first.
const BYTES_A_LOSS: u64 = 2000;

#[derive(Default)]
pub(super) struct Needed {
    /// Those that may write more, and may use any name in their tables.
    live: FxHashSet<RecorderId>,
    recorders: FxHashSet<RecorderId>,
    names: FxHashSet<(RecorderId, NameId)>,
    inline_names: BTreeMap<(RecorderId, NameId), model::NameId>,
    runs: FxHashSet<RunKey>,
    /// By their reference times.
    pairs: FxHashSet<u64>,
}

/// The frame that a record refers to, and its names.
fn references(record: Record) -> (FrameRef, [NameId; 5]) {
    let (frame, names): (_, &[NameId]) = match record {
        Record::Open { name, frame, .. }
        | Record::Stage { name, frame }
        | Record::Milestone { name, frame }
        | Record::Attribute { name, frame, .. } => (frame, &[name]),
        Record::Serves { frame }
        | Record::Abandoned { frame }
        | Record::Deadline { frame, .. }
        | Record::Due { frame, .. }
        | Record::Sampled { frame, .. }
        | Record::FrameBegin { frame, .. }
        | Record::FinishedAt { frame, .. } => (frame, &[]),
        Record::FrameEnd { frame, reason, .. } => (frame, &[reason]),
        Record::Wait { frame, stage, resource } => (frame, &[stage, resource]),
        Record::Kernel { frame, name, phase, stage, in_segment, out_segment, .. } => {
            (frame, &[name, phase, stage, in_segment, out_segment])
        }
        Record::Layer { frame, stage, name, operator, .. } => (frame, &[stage, name, operator]),
        Record::Begin { name }
        | Record::Argument { name, .. }
        | Record::Marker { name }
        | Record::Counter { name, .. }
        | Record::Reading { name, .. }
        | Record::Launched { name, .. }
        | Record::Interval { name, .. }
        | Record::Missed { source: name, .. } => (FrameRef::NONE, &[name]),
        Record::Run { name, milestones, .. } => (FrameRef::NONE, &[name, milestones]),
        _ => (FrameRef::NONE, &[]),
    };
    (frame, std::array::from_fn(|at| names.get(at).copied().unwrap_or(NameId::NONE)))
}

impl Needed {
    pub(super) fn new(raw: Raw, live: impl Iterator<Item = RecorderId>) -> Self {
        let live: FxHashSet<_> = live.collect();
        Self {
            recorders: live.clone(),
            live,
            pairs: raw.pairs_for(Ticks(0)).collect(),
            ..Self::default()
        }
    }

    pub(super) fn has_recorders(&self) -> bool {
        !self.recorders.is_empty()
    }

    /// For a record that is kept.
    pub(super) fn add(&mut self, raw: Raw, stream: &RawStream, ticks: Ticks, record: Record) {
        let (frame, names) = references(record);
        self.recorders.insert(stream.recorder);
        self.pairs.extend(raw.pairs_for(ticks));
        self.runs.insert(frame.run);
        for id in names.into_iter().filter(|&id| id != NameId::NONE) {
            match stream.inline_name(id) {
                Some(name) => _ = self.inline_names.insert((stream.recorder, id), name),
                None => _ = self.names.insert((stream.recorder, id)),
            }
        }
    }

    pub(super) fn write(
        mut self,
        raw: Raw,
        tables: &Tables,
        retired: &Retired,
        max_len: u64,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let (mut losses, mut lefts) = (BTreeMap::new(), BTreeMap::new());
        raw.blocks(|block, bytes| match block {
            Block::Warmup { until, .. } => self.pairs.extend(raw.pairs_for(until)),
            Block::Lost { recorder, from, to, .. } if self.recorders.contains(&recorder) => {
                losses.insert((to, bytes.to_vec()), from);
            }
            Block::Left { recorder, at_ns, .. } if self.recorders.contains(&recorder) => {
                let last = lefts.entry(recorder).or_insert((0, Vec::new()));
                *last = (at_ns, bytes.to_vec()).max(std::mem::take(last));
            }
            _ => {}
        })?;
        let losses: Vec<_> =
            losses.into_iter().rev().take((max_len / BYTES_A_LOSS) as usize).collect();
        let times = losses.iter().flat_map(|((to, _), from)| [*from, *to]);
        self.pairs.extend(times.flat_map(|ticks| raw.pairs_for(ticks)));

        let has_run = |run| !retired.has(run) || self.runs.contains(&run);
        let mut written = FxHashSet::default();
        raw.blocks(|block, bytes| {
            let is_needed = match block {
                Block::Recording { .. }
                | Block::Clock { .. }
                | Block::Counter { .. }
                | Block::Remote { .. } => true,
                Block::Warmup { run, .. } => has_run(run),
                Block::Pair { reference_ns, .. } => self.pairs.contains(&reference_ns),
                Block::Name { recorder, id, .. } => {
                    id < NameId::FIRST_INLINE && self.live.contains(&recorder)
                        || self.names.contains(&(recorder, id))
                }
                Block::Inline { recorder } => self.live.contains(&recorder),
                Block::Recorder { id: recorder, .. }
                | Block::Layered { recorder }
                | Block::Launches { recorder }
                | Block::Task { recorder, .. }
                | Block::SetUp { recorder, .. }
                | Block::Track { recorder, .. } => self.recorders.contains(&recorder),
                _ => false,
            };
            if is_needed && written.insert(bytes.to_vec()) {
                out.extend_from_slice(bytes);
            }
        })?;
        for (&(recorder, id), &name) in &self.inline_names {
            push(out, Block::Name { recorder, id, text: &tables[name] });
        }
        let runs = raw
            .runs()
            .filter(|run| matches!(*run, Block::Run { key, .. } if has_run(key) && !is_pool(key)));
        runs.for_each(|block| push(out, block));
        retired.blocks().for_each(|block| push(out, block));
        losses.iter().for_each(|((_, bytes), _)| out.extend_from_slice(bytes));
        lefts.values().for_each(|(_, bytes)| out.extend_from_slice(bytes));
        Ok(())
    }
}
