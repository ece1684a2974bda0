//! Takes each event as it is read, and puts them in order at the end.

use std::convert::Infallible;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Source;
use super::emitters::{self, Reading};
use super::event::Event;
use super::flows::{self, Point, Step};
use super::frames::Frames;
use super::pairing::{self, Edge};
use super::recent::Recent;
use super::scalar::Raw;
use super::store::{Kind, Place, Slice, Store, sort};
use super::tracks::{Row, Tracks};
use super::window::Flaw;
use crate::Error;
use crate::model::units::{number, printable};
use crate::model::{Counter, Marker, NameId, SourceId, Tables, Time, TrackId, Value};
use crate::read::intervals::{Interval, Intervals};

const MAX_NAME_LEN: usize = 1 << 20;
const MAX_NAMES: usize = 2_000_000;
const MAX_NAME_BYTES: usize = 256 << 20;
const MAX_TRACKS: usize = 250_000;
const MAX_RUNS: usize = 250_000;
/// About 146 years, so that no sum or difference of two times overflows.
const LATEST_NS: i128 = 1 << 62;

/// What was read, and what was left out.
#[derive(Default)]
pub(super) struct Faults {
    pub(super) events: u64,
    pub(super) cut_at: Option<String>,
    pub(super) not_events: u64,
    pub(super) timeless: u64,
    pub(super) other_phases: u64,
    pub(super) backward: u64,
    pub(super) surplus_ends: u64,
    pub(super) bad_counters: u64,
    pub(super) aggregates: u64,
    pub(super) backward_flows: u64,
    /// What the recording behind one of lateframe's own exports is known to have lost.
    pub(super) lost_before_export: Option<u64>,
}

pub(super) struct Builder<'a> {
    pub(super) source: SourceId,
    pub(super) tables: &'a mut Tables,
    pub(super) store: Store,
    pub(super) frames: Frames,
    pub(super) faults: Faults,
    /// The file says that lateframe exported it.
    pub(super) is_own_export: bool,
    tracks: Tracks,
    /// By row and, for async spans, by what pairs them.
    edges: IndexMap<(usize, Vec<u8>), Vec<Edge>, FxBuildHasher>,
    global_rows: FxHashMap<Vec<u8>, usize>,
    flow_keys: IndexSet<Vec<u8>, FxBuildHasher>,
    flow_points: Vec<Point>,
    keep_arguments: bool,
    recent_names: Recent<1, NameId>,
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

    pub(super) fn event(&mut self, event: &Event) -> Result<(), Flaw> {
        let &[phase] = event.phase.bare() else {
            // Writers end the array with `{}` to be rid of the last comma.
            self.faults.not_events += u64::from(event.whole.fields().next().is_some());
            return Ok(());
        };
        self.faults.events += 1;
        let time = nanoseconds(event.ts, "ts")?.map(Time);
        match (phase, time) {
            (b'M', _) if self.tracks.name(event.name.bare(), event.pid, event.tid, event.args) => {}
            (b'M', time) => emitters::metadata(self, event, time)?,
            (_, None) => self.faults.timeless += 1,
            (b'X', Some(time)) => self.complete(event, time)?,
            (_, Some(time)) => self.other(phase, event, time)?,
        }
        for (found, limit, what) in
            [(self.tracks.len(), MAX_TRACKS, "threads"), (self.tables.runs.len(), MAX_RUNS, "runs")]
        {
            if found > limit {
                return Err(over_limit(what, limit));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn complete(&mut self, event: &Event, start: Time) -> Result<(), Flaw> {
        // Perfetto writes -1 for a span that did not end.
        let duration = nanoseconds(event.dur, "dur")?.filter(|&ns| ns != -1000);
        if duration.is_some_and(|ns| ns < 0) {
            self.faults.backward += 1;
            return Ok(());
        }
        let end = Time(start.0 + duration.unwrap_or(0));
        let Some((row, slice)) = self.slice(event, start, end, None)? else { return Ok(()) };
        let slice = if duration.is_some() { slice } else { Slice { kind: Kind::Endless, ..slice } };
        self.frames.cover_slice(&slice);
        self.store.slices[row].1.push(slice);
        Ok(())
    }

    #[inline(never)]
    fn other(&mut self, phase: u8, event: &Event, time: Time) -> Result<(), Flaw> {
        match phase {
            b'B' | b'E' => self.edge(event, time, phase == b'B', None)?,
            b'b' | b'S' | b'e' | b'F' => {
                self.edge(event, time, matches!(phase, b'b' | b'S'), Some(Row::Async))?
            }
            b'i' | b'I' | b'R' | b'n' | b'T' | b'p' if emitters::is_derived(self, event) => {}
            b'i' | b'I' | b'R' | b'n' | b'T' | b'p' => {
                let frame = self.frame(event);
                self.frames.cover(frame, time, time);
                let (track, name) = (self.thread(event), self.name(&event.name.text())?);
                self.store.markers.push(Marker { track, name, time });
            }
            b'C' => {
                let id = Some(event.whole.get("id").text()).filter(|id| !id.is_empty());
                let id = id.map(|id| format!("[{id}]")).unwrap_or_default();
                let name = format!("{}{id}", event.name.text());
                for (series, value) in event.args.fields().filter(|(key, _)| !is_tag(event, *key)) {
                    let is_plain = series.bare() == b"value" || series.bare() == event.name.bare();
                    let name =
                        if is_plain { name.clone() } else { format!("{name} {}", series.text()) };
                    self.counter(event, &name, time, value.number())?;
                }
                let frame = self.frame(event);
                self.frames.cover(frame, time, time);
            }
            b's' | b't' | b'f' if emitters::is_derived(self, event) => {}
            b's' => self.flow(event, event.pairing_key(), time, Step::Start),
            b't' => self.flow(event, event.pairing_key(), time, Step::Through),
            b'f' if event.whole.get("bp").bare() == b"e" => {
                self.flow(event, event.pairing_key(), time, Step::End)
            }
            b'f' => self.flow(event, event.pairing_key(), time, Step::EndAtNext),
            _ => self.faults.other_phases += 1,
        }
        Ok(())
    }

    fn edge(
        &mut self,
        event: &Event,
        time: Time,
        is_begin: bool,
        row: Option<Row>,
    ) -> Result<(), Flaw> {
        let key = row.map(|_| event.pairing_key()).unwrap_or_default();
        // Only a begin is sure to say whose it is, and its end must find it.
        let forced = Some(row.unwrap_or(Row::Thread));
        let Some((row, slice)) = self.slice(event, time, time, forced)? else { return Ok(()) };
        let is_named = !event.name.bare().is_empty();
        // A span with a global id may end in another process than it began in.
        let is_global = !key.is_empty() && !event.whole.get("id2").get("global").is_absent();
        let row = if is_global { *self.global_rows.entry(key.clone()).or_insert(row) } else { row };
        self.edges.entry((row, key)).or_default().push(Edge {
            slice,
            is_begin,
            is_named,
            is_displaced: false,
        });
        Ok(())
    }

    /// The slice that an event stands for and its row, unless an emitter has dealt with it.
    #[inline(always)]
    fn slice(
        &mut self,
        event: &Event,
        start: Time,
        end: Time,
        forced: Option<Row>,
    ) -> Result<Option<(usize, Slice)>, Flaw> {
        let Some(Reading { row, kind, mut details, launch }) =
            emitters::read(self, event, start, end)?
        else {
            return Ok(None);
        };
        let (row, kind) = match forced {
            Some(Row::Async) => (Row::Async, Kind::Overlay),
            Some(row) => (row, Kind::Nested),
            None => (row, kind),
        };
        let row = self.row(event, row);
        if let Some(id) = launch {
            let thread = self.thread(event);
            self.store.launches.push((id, start, thread));
        }
        let frame = self.frame(event);
        if self.keep_arguments && event.args.0.len() > b"{}".len() {
            let text = &mut self.store.arguments;
            details.arguments = text.len()..text.len() + event.args.0.len() + 1;
            text.extend(event.args.0.iter().chain(&[0]));
        }
        if event.has_bind_id {
            self.bound_flow(event, start);
        }
        let name =
            self.recent_names.get_or([event.name], || intern(&event.name.text(), self.tables))?;
        let details = self.store.add_details(details);
        Ok(Some((row, Slice { start, end, name, frame, details, kind })))
    }

    /// The newer form of a flow, which a slice carries itself.
    #[cold]
    fn bound_flow(&mut self, event: &Event, time: Time) {
        let step = match ["flow_in", "flow_out"].map(|key| event.whole.get(key).0 == b"true") {
            [false, true] => Step::Start,
            [true, true] => Step::Through,
            [true, false] => Step::End,
            [false, false] => return,
        };
        self.flow(event, event.whole.get("bind_id").bare().to_vec(), time, step);
    }

    fn flow(&mut self, event: &Event, key: Vec<u8>, time: Time, step: Step) {
        // Only timelines show flows, and they want arguments too. Without them it makes no track.
        let row = self.keep_arguments.then(|| self.row(event, Row::Thread));
        self.flow_points.push(Point { flow: self.flow_keys.insert_full(key).0, time, step, row });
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
    fn row(&mut self, event: &Event, row: Row) -> usize {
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

    fn thread(&mut self, event: &Event) -> TrackId {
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
            faults.surplus_ends +=
                surplus.ok_or_else(|| super::replay::too_deep(path, &tables[track].name))?;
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
fn intern(text: &str, tables: &mut Tables) -> Result<NameId, Flaw> {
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

#[inline(always)]
fn nanoseconds(microseconds: Raw, field: &str) -> Result<Option<i64>, Flaw> {
    match microseconds.scaled(3) {
        Some(ns) if ns.abs() < LATEST_NS => Ok(Some(ns as i64)),
        _ if microseconds.is_absent() => Ok(None),
        found => Err(bad_time(microseconds, field, found.is_some())),
    }
}

#[cold]
fn bad_time(raw: Raw, field: &str, is_number: bool) -> Flaw {
    let text = printable(&String::from_utf8_lossy(&raw.0[..raw.0.len().min(40)]));
    let problem = match is_number {
        true => "is too large; Chrome traces count microseconds",
        false if raw.0.contains(&b',') => "has a decimal comma; write it with a point",
        false => "is not a number of microseconds",
    };
    Flaw::Meaning(format!("this event's {field} of {text} {problem}"))
}

#[cold]
fn over_limit(what: &str, limit: usize) -> Flaw {
    Flaw::Meaning(format!("it is over the limit of {} {what}", number(limit as u64)))
}
