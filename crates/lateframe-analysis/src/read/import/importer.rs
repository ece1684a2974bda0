//! What a reader fills, and the source that it becomes.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::frames::Frames;
use super::names::NumberedNames;
use super::serving_steps::{SGLANG_STEPS, VLLM_STEPS};
use super::store::{Kind, Slice, Store};
use crate::Error;
use crate::model::units::number;
use crate::model::{
    DomainId, Health, NameId, ProcessId, RunId, SourceId, Tables, Track, TrackId, Value,
};
use crate::read::Options;
use crate::read::intervals::{Interval, Intervals};
use crate::spill::encode;

const PYTORCH_STEP: &str = "ProfilerStep";
const MAX_NAME_LEN: usize = 1 << 20;
const MAX_NAMES: usize = 2_000_000;
const MAX_NAME_BYTES: usize = 256 << 20;
pub(in crate::read) const MAX_TRACKS: usize = 250_000;
const MAX_RUNS: usize = 250_000;
/// About 146 years, so that no sum or difference of two times overflows.
pub(in crate::read) const LATEST_NS: i128 = 1 << 62;

/// What there is too much of, and the limit.
pub(in crate::read) struct OverLimit(pub(in crate::read) &'static str, pub(in crate::read) usize);

impl OverLimit {
    #[inline]
    pub(in crate::read) fn check(
        found: usize,
        limit: usize,
        what: &'static str,
    ) -> Result<(), Self> {
        if found > limit { Err(Self(what, limit)) } else { Ok(()) }
    }

    /// Continues a sentence that starts with the file.
    pub(in crate::read) fn words(&self) -> String {
        format!("is over the limit of {} {}", number(self.1 as u64), self.0)
    }
}

pub(in crate::read) struct Importer<'a> {
    pub(in crate::read) source: SourceId,
    pub(in crate::read) tables: &'a mut Tables,
    pub(in crate::read) store: Store,
    pub(in crate::read) frames: Frames,
    /// Whether to keep the arguments that only exports use.
    pub(in crate::read) keeps_arguments: bool,
    /// Patterns for the spans that are frames where the file gives none. The first that any has counts.
    pub(in crate::read) frame_spans: Vec<String>,
    pub(super) numbered: NumberedNames,
    runs: FxHashMap<(String, i128), RunId>,
}

/// A file that has been read whole.
pub(in crate::read) struct Source {
    pub(super) path: PathBuf,
    pub(super) store: Store,
    pub(super) frames: Frames,
    /// How the file gives its frames, where it has any.
    pub(super) framing: &'static str,
    pub(super) frame_spans: Vec<String>,
    /// Where its frames were on the host, if there is device work to tie to them.
    pub(super) launch_frames: Option<Intervals>,
    pub(super) health: Health,
}

impl<'a> Importer<'a> {
    pub(in crate::read) fn new(
        source: SourceId,
        tables: &'a mut Tables,
        options: &Options,
    ) -> Self {
        Self {
            source,
            tables,
            store: Store::default(),
            frames: Frames::default(),
            keeps_arguments: !options.skip_arguments,
            frame_spans: VLLM_STEPS.into_iter().chain([PYTORCH_STEP]).map(String::from).collect(),
            runs: FxHashMap::default(),
            numbered: NumberedNames::new(options.frame_span.as_deref()),
        }
    }

    #[inline(never)]
    pub(in crate::read) fn name(&mut self, text: &str) -> Result<NameId, OverLimit> {
        OverLimit::check(text.len(), MAX_NAME_LEN, "bytes in a name")?;
        let name = self.tables.name(text);
        OverLimit::check(self.tables.name_count(), MAX_NAMES, "distinct names")?;
        OverLimit::check(self.tables.name_bytes(), MAX_NAME_BYTES, "bytes of distinct names")?;
        Ok(name)
    }

    /// The run of this name, which is added when first asked for. `instance` tells namesakes apart.
    pub(in crate::read) fn run(
        &mut self,
        name: String,
        instance: i128,
    ) -> Result<RunId, OverLimit> {
        match self.runs.entry((name, instance)) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(place) => {
                OverLimit::check(self.tables.runs.len() + 1, MAX_RUNS, "runs")?;
                let run = self.tables.add_run(self.source, &place.key().0, None);
                Ok(*place.insert(run))
            }
        }
    }

    /// Returns its place in [`Store::slices`]. A device's queue has no `thread`.
    pub(in crate::read) fn add_track(
        &mut self,
        name: String,
        domain: DomainId,
        thread: Option<(ProcessId, u64)>,
    ) -> Result<usize, OverLimit> {
        OverLimit::check(self.store.slices.len() + 1, MAX_TRACKS, "threads")?;
        let track = self.tables.add_track(Track { source: self.source, name, domain, thread });
        self.store.slices.push((track, Vec::new()));
        Ok(self.store.slices.len() - 1)
    }

    pub(in crate::read) fn track(&self, row: usize) -> TrackId {
        self.store.slices[row].0
    }

    #[inline]
    pub(in crate::read) fn push(&mut self, row: usize, slice: Slice) {
        self.store.slices[row].1.push(slice);
    }

    /// Appends an argument or an attribute to `values`, which is empty or ends with the last one added.
    pub(in crate::read) fn add_value(
        &mut self,
        values: &mut Range<usize>,
        name: NameId,
        value: Value,
    ) {
        let all = &mut self.store.values;
        let start = all.len() - values.len();
        encode(&(name, value), all);
        *values = start..all.len();
    }

    /// Each track's slices are in order by now. `framing` completes "gives its frames".
    pub(in crate::read) fn finish(
        mut self,
        path: &Path,
        framing: &'static str,
        health: Health,
    ) -> Result<Source, Error> {
        self.store.check_size().map_err(|limit| Error::content(path, limit.words()))?;
        if self.numbered.has_sglang_steps {
            self.frame_spans.insert(0, SGLANG_STEPS.into());
        }
        self.numbered.restore_lone_names(&mut self.store);
        let Self { tables, mut store, mut frames, frame_spans, .. } = self;
        frames.close();
        store.launches.sort_unstable();
        let launch_frames = (!store.launches.is_empty() && !frames.is_empty()).then(|| {
            let tagged = store.slices.iter().flat_map(|&(track, ref slices)| {
                let nested = slices.iter().filter(|slice| slice.kind == Kind::Nested);
                let frames = &frames;
                nested.filter_map(move |&Slice { start, end, frame, .. }| {
                    Some(Interval { track, start, end, frame: *frames.id(frame?) })
                })
            });
            Intervals::new(&tagged.collect::<Vec<_>>(), tables)
        });
        Ok(Source {
            path: path.to_owned(),
            store,
            frames,
            framing,
            frame_spans,
            launch_frames,
            health,
        })
    }
}
