//! Takes each event as it is read, by its phase.

use super::builder::{Builder, is_tag};
use super::emitters::{self, Reading};
use super::event::Event;
use super::flows::{Point, Step};
use super::pairing::Edge;
use super::tracks::Row;
use crate::model::units::printable;
use crate::model::{Marker, Time, Value};
use crate::read::import::{Kind, MAX_TRACKS, Named, OverLimit, Slice};
use crate::read::json::{Flaw, Raw};

/// Only this many names of steps are tried as frames.
const MOST_STEP_SPANS: usize = 4;

impl Builder<'_> {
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
        Ok(OverLimit::check(self.tracks.len(), MAX_TRACKS, "threads")?)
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
        self.import.frames.cover_slice(&slice);
        self.import.push(row, slice);
        Ok(())
    }

    #[inline(never)]
    fn other(&mut self, phase: u8, event: &Event, time: Time) -> Result<(), Flaw> {
        match phase {
            b'B' | b'E' => self.edge(event, time, phase == b'B', None)?,
            // MXNet's frames.
            b'(' | b')' => {
                self.step(event)?;
                self.edge(event, time, phase == b'(', None)?
            }
            b'b' | b'S' | b'e' | b'F' => {
                self.edge(event, time, matches!(phase, b'b' | b'S'), Some(Row::Async))?
            }
            b'i' | b'I' | b'R' | b'n' | b'T' | b'p' if emitters::is_derived(self, event) => {}
            b'i' | b'I' | b'R' | b'n' | b'T' | b'p' => {
                let frame = self.frame(event)?;
                self.import.frames.cover(frame, time, time);
                let (track, name) = (self.thread(event), self.import.name(&event.name.text())?);
                self.import.store.markers.push(Marker { track, name, time });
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
                let frame = self.frame(event)?;
                self.import.frames.cover(frame, time, time);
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
        let edges = self.edges.entry((row, key));
        let (edges, _) = edges.or_insert_with(|| (Vec::new(), self.tracks.id(event.tid)));
        edges.push(Edge { slice, is_begin, is_named, is_displaced: false });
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
            self.import.store.launches.push((id, start, thread));
        }
        let frame = self.frame(event)?;
        if self.import.keeps_arguments && event.args.0.len() > b"{}".len() {
            let text = &mut self.import.store.arguments;
            details.arguments = text.len()..text.len() + event.args.0.len() + 1;
            text.extend(event.args.0.iter().chain(&[0]));
        }
        if event.has.bind_id {
            self.bound_flow(event, start);
        }
        // A kernel's or a layer's numbers tell it from others.
        let is_whole = self.is_own_export
            || kind == Kind::Free
            || details.operator.is_some()
            || launch.is_some();
        self.is_rocprof |= event.has.begin_ns;
        let named = match event.has.step_number && !is_whole {
            true => self.step(event)?,
            false => self.span_name(event.name, is_whole)?,
        };
        let slice = self.import.store.slice(kind, named, (start, end), details);
        Ok(Some((row, Slice { frame, ..slice })))
    }

    /// Notes a span that its writer marked as a step. XProf puts the step's number after its name.
    #[cold]
    fn step(&mut self, event: &Event) -> Result<Named, OverLimit> {
        let (name, number) = (event.name.text(), event.args.get("step_num").scaled(0));
        let stem = number.and_then(|it| name.strip_suffix(&format!(" {it}"))).unwrap_or(&name);
        if self.step_spans.len() < MOST_STEP_SPANS {
            self.step_spans.insert(stem.into());
        }
        let mut named = Named::plain(self.import.name(stem)?);
        if let Some(number) = number {
            let key = self.import.name("step_num")?;
            self.import.add_argument(&mut named, key, Value::Signed(number as i64));
        }
        Ok(named)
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
        let (flow, thread) =
            (self.flow_keys.insert_full(key).0, self.tracks.thread(event.pid, event.tid));
        self.flow_points.push(Point { flow, time, step, thread });
    }
}

#[inline(always)]
fn nanoseconds(microseconds: Raw, field: &str) -> Result<Option<i64>, Flaw> {
    match microseconds.nanoseconds(3) {
        None if !microseconds.is_absent() => Err(bad_time(microseconds, field)),
        found => Ok(found),
    }
}

#[cold]
fn bad_time(raw: Raw, field: &str) -> Flaw {
    let text = printable(&String::from_utf8_lossy(&raw.0[..raw.0.len().min(40)]));
    let problem = match raw.scaled(3).is_some() {
        true => "is too large; Chrome traces count microseconds",
        false if raw.0.contains(&b',') => "has a decimal comma; write it with a point",
        false => "is not a number of microseconds",
    };
    Flaw::Meaning(format!("this event's {field} of {text} {problem}"))
}
