//! Holds the events that have been read.

use std::convert::Infallible;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::event::Event;
use super::faults::Faults;
use super::flows::Point;
use super::pairing::Edge;
use super::recent::Recent;
use super::tags::Tags;
use super::tracks::{Id, Row, Tracks};
use crate::model::{Counter, Time, TrackId, Value};
use crate::read::import::{Importer, Named, OverLimit, Place};
use crate::read::json::{Flaw, Raw};

/// The begins and ends that pair with each other, and the thread of the first.
pub(super) type Edges = (Vec<Edge>, Id);

pub(super) struct Builder<'a> {
    pub(super) import: Importer<'a>,
    pub(super) tags: Tags,
    pub(super) faults: Faults,
    /// The file says that lateframe exported it.
    pub(super) is_own_export: bool,
    /// An event has rocprof's arguments.
    pub(super) is_rocprof: bool,
    pub(super) tracks: Tracks,
    /// By row and, for async spans, by what pairs them.
    pub(super) edges: IndexMap<(usize, Vec<u8>), Edges, FxBuildHasher>,
    pub(super) global_rows: FxHashMap<Vec<u8>, usize>,
    pub(super) flow_keys: IndexSet<Vec<u8>, FxBuildHasher>,
    pub(super) flow_points: Vec<Point>,
    /// The names of spans that their writer marked as steps.
    pub(super) step_spans: IndexSet<String, FxBuildHasher>,
    /// Those that keep their numbers, and those that may lose them.
    recent_names: [Recent<1, Named>; 2],
    recent_threads: Recent<2, usize>,
    recent_frames: Recent<2, Option<Place>>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(import: Importer<'a>) -> Self {
        Self {
            import,
            tags: Tags::default(),
            faults: Faults::default(),
            is_own_export: false,
            is_rocprof: false,
            tracks: Tracks::default(),
            edges: IndexMap::default(),
            global_rows: FxHashMap::default(),
            flow_keys: IndexSet::default(),
            flow_points: Vec::new(),
            step_spans: IndexSet::default(),
            recent_names: Default::default(),
            recent_threads: Recent::default(),
            recent_frames: Recent::default(),
        }
    }

    /// A field beside `traceEvents`.
    pub(super) fn field(&mut self, key: &[u8], value: Raw) {
        self.is_own_export |= key == b"otherData" && value.get("exporter").bare() == b"lateframe";
    }

    pub(super) fn counter(
        &mut self,
        event: &Event,
        name: &str,
        time: Time,
        value: Option<Value>,
    ) -> Result<(), Flaw> {
        match value.filter(|value| value.number().is_some()) {
            Some(value) => {
                let (track, name) = (self.thread(event), self.import.name(name)?);
                let counter = Counter { track, name, time, value, coverage: 1.0 };
                self.import.store.counters.push(counter);
            }
            None => self.faults.bad_counters += 1,
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn frame(&mut self, event: &Event) -> Result<Option<Place>, OverLimit> {
        if event.frame_id.is_absent() {
            return Ok(None);
        }
        let tags = [event.run, event.run_instance, event.frame_id];
        let mut find = || self.tags.find(tags, &mut self.import);
        if event.run_instance.is_absent() {
            self.recent_frames.get_or([event.run, event.frame_id], find)
        } else {
            find()
        }
    }

    /// With `is_whole` it keeps its numbers.
    #[inline(always)]
    pub(super) fn span_name(&mut self, name: Raw, is_whole: bool) -> Result<Named, OverLimit> {
        self.recent_names[usize::from(is_whole)].get_or([name], || match is_whole {
            true => self.import.name(&name.text()).map(Named::plain),
            false => self.import.span_name(&name.text()),
        })
    }

    #[inline(always)]
    pub(super) fn row(&mut self, event: &Event, row: Row) -> usize {
        let mut find = || Ok::<_, Infallible>(self.tracks.row(event.pid, event.tid, row));
        let Ok(row) = if row == Row::Thread {
            self.recent_threads.get_or([event.pid, event.tid], find)
        } else {
            find()
        };
        if row == self.import.store.slices.len() {
            // Tracks are added to the tables at the end, in the order of their rows.
            let track = TrackId((self.import.tables.tracks.len() + row) as u32);
            self.import.store.slices.push((track, Vec::new()));
        }
        row
    }

    pub(super) fn thread(&mut self, event: &Event) -> TrackId {
        let row = self.row(event, Row::Thread);
        self.import.track(row)
    }
}

/// Whether the argument `key` is one that puts `event` in a frame.
pub(super) fn is_tag(event: &Event, key: Raw) -> bool {
    !event.frame_id.is_absent() && matches!(key.bare(), b"frame_id" | b"run")
}
