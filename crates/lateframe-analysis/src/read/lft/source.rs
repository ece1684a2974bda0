//! An open trace: its recorders, their threads, and what their numbers stand for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use lateframe_core::format;

use super::clock::Clock;
use super::condition::Condition;
use super::index::{About, EvidenceStream, Pieces};
use super::input::Input;
use super::runs::{RunEntry, Runs};
use crate::model::{NameId, SourceId, Tables, Time, TrackId};

pub(in crate::read) struct Source {
    pub(in crate::read) id: SourceId,
    pub(super) path: PathBuf,
    pub(super) input: Input,
    pub(super) condition: Condition,
    pub(super) clocks: Vec<Clock>,
    pub(super) recorders: Vec<Recorder>,
    pub(super) threads: Vec<Thread>,
    pub(super) evidence: Vec<EvidenceStream>,
    pub(super) runs: Arc<Runs>,
    /// As the file defines them.
    pub(super) run_entries: BTreeMap<format::RunKey, RunEntry>,
    pub(super) placeholders: Placeholders,
    pub(super) labels: KernelLabels,
    /// What began before this is left out.
    pub(super) since: Time,
}

/// For what an event refers to and the file does not define.
pub(super) struct Placeholders {
    pub(super) name: NameId,
    pub(super) track: TrackId,
}

pub(super) struct Recorder {
    pub(super) id: format::RecorderId,
    pub(super) clock: usize,
    /// By the recorder's own id.
    pub(super) names: Vec<NameId>,
    pub(super) inline_names: rustc_hash::FxHashMap<format::NameId, NameId>,
    pub(super) tracks: BTreeMap<format::NameId, TrackId>,
    pub(super) tasks: BTreeMap<u32, TrackId>,
    pub(super) about: Option<About>,
    pub(super) is_layered: bool,
    pub(super) has_launches: bool,
}

/// All that one thread wrote: a stream for each copy of the recorder, and for signal handlers.
pub(super) struct Thread {
    pub(super) track: TrackId,
    /// The index of each one's recorder, its pieces in order, and its number there.
    pub(super) streams: Vec<(usize, Pieces, u32)>,
}

/// The names under which routing fields become arguments.
pub(super) struct KernelLabels {
    pub(super) numbers: [NameId; 4],
    pub(super) texts: [NameId; 4],
}

impl KernelLabels {
    pub(super) fn new(tables: &mut Tables) -> Self {
        let numbers = ["bytes", "request_id", "physical_input_index", "output_slot"];
        let texts = ["phase", "stage", "in_segment", "out_segment"];
        Self { numbers: numbers.map(|it| tables.name(it)), texts: texts.map(|it| tables.name(it)) }
    }

    pub(super) fn bytes(&self) -> NameId {
        self.numbers[0]
    }
}

impl Source {
    #[inline(always)]
    pub(super) fn name(&self, recorder: &Recorder, id: format::NameId) -> NameId {
        let name = recorder.names.get(id.0 as usize).or_else(|| recorder.inline_names.get(&id));
        name.copied().unwrap_or(self.placeholders.name)
    }

    pub(super) fn track(&self, recorder: &Recorder, id: format::NameId) -> TrackId {
        recorder.tracks.get(&id).copied().unwrap_or(self.placeholders.track)
    }
}
