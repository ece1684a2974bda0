//! Holds the events that have been read, and puts them in order at the end.

use std::convert::Infallible;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::event::Event;
use super::flows::{self, Point};
use super::frames::Frames;
use super::pairing::{self, Edge};
use super::recent::Recent;
use super::replay::too_deep;
use super::scalar::Raw;
use super::source::{Faults, Source};
use super::store::{Kind, Place, Slice, Store, sort};
use super::tracks::{Row, Tracks};
use super::window::Flaw;
use crate::Error;
use crate::model::units::number;
use crate::model::{Counter, NameId, SourceId, Tables, Time, TrackId, Value};
use crate::read::intervals::{Interval, Intervals};

const MAX_NAME_LEN: usize = 1 << 20;
const MAX_NAMES: usize = 2_000_000;
const MAX_NAME_BYTES: usize = 256 << 20;

pub(super) struct Builder<'a> {
    pub(super) source: SourceId,
    pub(super) tables: &'a mut Tables,
    pub(super) store: Store,
    pub(super) frames: Frames,
    pub(super) faults: Faults,
    /// The file says that lateframe exported it.
    pub(super) is_own_export: bool,
    pub(super) tracks: Tracks,
    /// By row and, for async spans, by what pairs them.
    pub(super) edges: IndexMap<(usize, Vec<u8>), Vec<Edge>, FxBuildHasher>,
    pub(super) global_rows: FxHashMap<Vec<u8>, usize>,
    pub(super) flow_keys: IndexSet<Vec<u8>, FxBuildHasher>,
    pub(super) flow_points: Vec<Point>,
    pub(super) keep_arguments: bool,
    pub(super) recent_names: Recent<1, NameId>,
    recent_threads: Recent<2, usize>,
    recent_frames: Recent<2, Option<Place>>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(source: SourceId, tables: &'a mut Tables, keep_arguments: bool) -> Self {
        Self {
            source,
            tables,
            store: Store::default(),
            frames: Frames::default(),
            faults: Faults::default(),
            is_own_export: false,
            tracks: Tracks::default(),
            edges: IndexMap::default(),
            global_rows: FxHashMap::default(),
            flow_keys: IndexSet::default(),
            flow_points: Vec::new(),
            keep_arguments,
            recent_names: Recent::default(),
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
                let (track, name) = (self.thread(event), self.name(name)?);
                self.store.counters.push(Counter { track, name, time, value, coverage: 1.0 });
            }
            None => self.faults.bad_counters += 1,
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn frame(&mut self, event: &Event) -> Option<Place> {
        let tags = [event.run, event.run_instance, event.frame_id];
        let mut find = || Ok::<_, Infallible>(self.frames.find(tags, self.source, self.tables));
        let is_plain = event.run_instance.is_absent() && !event.frame_id.is_absent();
        let Ok(frame) = if is_plain {
            self.recent_frames.get_or([event.run, event.frame_id], find)
        } else {
            find()
        };
        frame
    }

    pub(super) fn name(&mut self, text: &str) -> Result<NameId, Flaw> {
        intern(text, self.tables)
    }

    #[inline(always)]
    pub(super) fn row(&mut self, event: &Event, row: Row) -> usize {
        let mut find = || Ok::<_, Infallible>(self.tracks.row(event.pid, event.tid, row));
        let Ok(row) = if row == Row::Thread {
            self.recent_threads.get_or([event.pid, event.tid], find)
        } else {
            find()
        };
        if row == self.store.slices.len() {
            self.store.slices.push((self.track(row), Vec::new()));
        }
        row
    }

    /// Tracks are added to the tables at the end, in the order of their rows.
    fn track(&self, row: usize) -> TrackId {
        TrackId((self.tables.tracks.len() + row) as u32)
    }

    pub(super) fn thread(&mut self, event: &Event) -> TrackId {
        let row = self.row(event, Row::Thread);
        self.track(row)
    }

    pub(super) fn finish(self, path: &Path) -> Result<Source, Error> {
        let Self {
            source,
            tables,
            mut store,
            mut frames,
            mut faults,
            tracks,
            edges,
            flow_points,
            ..
        } = self;
        let rows_beside = tracks.rows_beside();
        tracks.finish(source, tables);
        let mut has_pairs = vec![false; store.slices.len()];
        for ((row, _), edges) in edges {
            let (track, mut slices) =
                (store.slices[row].0, std::mem::take(&mut store.slices[row].1));
            let known = slices.len();
            let surplus = pairing::pair(edges, &mut slices, &mut store);
            slices[known..].iter().for_each(|slice| frames.cover_slice(slice));
            has_pairs[row] = true;
            faults.surplus_ends += surplus.ok_or_else(|| too_deep(path, &tables[track].name))?;
            store.slices[row].1 = slices;
        }
        store
            .slices
            .iter_mut()
            .zip(has_pairs)
            .for_each(|((_, slices), has_pairs)| sort(slices, has_pairs));
        frames.close();
        store.launches.sort_unstable();
        faults.backward_flows =
            flows::link(flow_points, &rows_beside, u64::from(source.0) << 36, &mut store);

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
        Ok(Source { path: path.to_owned(), store, frames, launch_frames, faults })
    }
}

#[inline(never)]
pub(super) fn intern(text: &str, tables: &mut Tables) -> Result<NameId, Flaw> {
    if text.len() > MAX_NAME_LEN {
        return Err(over_limit("bytes in a name", MAX_NAME_LEN));
    }
    let name = tables.name(text);
    match (tables.name_count(), tables.name_bytes()) {
        (count, _) if count > MAX_NAMES => Err(over_limit("distinct names", MAX_NAMES)),
        (_, bytes) if bytes > MAX_NAME_BYTES => {
            Err(over_limit("bytes of distinct names", MAX_NAME_BYTES))
        }
        _ => Ok(name),
    }
}

/// Whether the argument `key` is one that puts `event` in a frame.
pub(super) fn is_tag(event: &Event, key: Raw) -> bool {
    !event.frame_id.is_absent() && matches!(key.bare(), b"frame_id" | b"run")
}

#[cold]
pub(super) fn over_limit(what: &str, limit: usize) -> Flaw {
    Flaw::Meaning(format!("it is over the limit of {} {what}", number(limit as u64)))
}
