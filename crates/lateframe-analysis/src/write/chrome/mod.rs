//! Chrome trace JSON. `docs/export.md` says what becomes what.
//!
//! Perfetto drops a slice that overlaps another on its row without nesting, and a flow that is not
//! inside a slice. So such work gets lanes, and arrows join only stages that have a length.

mod event;
mod rows;

use std::io::Write;

use event::{Args, Event, Micros, Row};
use rows::{Owner, Rows};

use crate::analyse::{Extent, Frame, FrameLog, Outcome};
use crate::model::{
    Counter, FrameEvent, FrameId, FrameStep, Health, Marker, Role, Shape, Sink, Span, Tables, Time,
    Value,
};
use crate::{Error, Trace};

pub(super) fn write(trace: &Trace, out: &mut impl Write) -> Result<Health, Error> {
    // Viewers read times as doubles, which keep nanoseconds only if the times are small.
    let mut extent = Extent::default();
    trace.replay(&mut extent)?;
    let origin = extent.origin();

    let head = format!(r#"{{"displayTimeUnit":"ns","otherData":{{"origin_ns":"{}"}},"#, origin.0);
    write!(out, r#"{head}"traceEvents":["#).map_err(Error::write)?;
    let tables = &trace.tables;
    let mut exporter = Exporter {
        tables,
        origin,
        rows: Rows::new(tables, &mut *out),
        frames: FrameLog::default(),
        stops: Vec::new(),
        flows: 0,
    };
    let health = trace.replay(&mut exporter)?;
    exporter.stops.sort_unstable_by_key(|stop| (stop.frame, stop.time));
    std::mem::take(&mut exporter.frames).for_each_frame(tables, |frame| exporter.draw_frame(frame));
    exporter.rows.events.finish().and_then(|()| writeln!(out, "\n]}}")).map_err(Error::write)?;
    Ok(health)
}

/// Where a frame's arrow touches a stage.
#[derive(Clone, Copy)]
struct Stop {
    frame: FrameId,
    time: Time,
    row: Row,
}

struct Exporter<'a, W> {
    tables: &'a Tables,
    origin: Time,
    rows: Rows<'a, W>,
    frames: FrameLog,
    stops: Vec<Stop>,
    flows: u64,
}

impl<'a, W: Write> Exporter<'a, W> {
    fn event<'b>(&self, ph: &'static str, name: &'b str, row: Row, time: Time) -> Event<'b> {
        Event { ph, name, row, ts: Some(Micros(time.ns_since(self.origin))), ..Event::default() }
    }

    fn args<'b>(&self, frames: &'b [FrameId], fixed: &'b [(&'static str, Value)]) -> Args<'b>
    where
        'a: 'b,
    {
        Args { tables: self.tables, frames, fixed, recorded: &[] }
    }

    /// Draws the frame as a slice on its run's rows, and an arrow from there through its stages.
    fn draw_frame(&mut self, frame: &Frame) {
        let first = self.stops.partition_point(|stop| stop.frame < frame.id);
        let (from, to) = match frame.visits {
            [first, .., last] => (first.start, last.start),
            [only] => (only.start, only.start),
            [] => (Time::MAX, Time::MIN),
        };
        let stops = self.stops[first..].iter().take_while(|stop| stop.frame == frame.id);
        let stops = stops.filter(|stop| (from..=to).contains(&stop.time));
        let mut stops: Vec<_> = stops.map(|stop| (stop.time, stop.row)).collect();
        if let Some(start) = self.draw_slice(frame).filter(|start| start.0 <= from) {
            stops.insert(0, start);
        }
        if stops.len() < 2 {
            return;
        }
        self.flows += 1;
        for (at, &(time, row)) in stops.iter().enumerate() {
            let (ph, bp) = match at {
                0 => ("s", ""),
                _ if at + 1 < stops.len() => ("t", ""),
                _ => ("f", "e"),
            };
            let event = self.event(ph, "frame", row, time);
            self.rows.events.push(&Event {
                cat: "lateframe.flow",
                id: Some(self.flows),
                bp,
                ..event
            });
        }
    }

    /// Returns where the slice starts, if it has a length.
    fn draw_slice(&mut self, frame: &Frame) -> Option<(Time, Row)> {
        let begin = frame.begin?;
        let deadline_ns = self.tables[frame.id.run].deadline_ns;
        let is_late = frame.latency_ns().zip(deadline_ns).is_some_and(|(took, limit)| took > limit);
        let last_seen =
            frame.visits.iter().map(|it| it.end).chain(frame.events.iter().map(|it| it.time));
        let (end, outcome, reason) = match frame.outcome {
            Outcome::Finished(end) => (end, "finished", None),
            Outcome::Dropped(end, reason) => (end, "dropped", reason),
            Outcome::Unfinished => (last_seen.max()?, "unfinished", None),
        };
        if end < begin {
            return None;
        }
        let mut fixed = vec![("outcome", Value::Text(outcome.into()))];
        fixed.extend(reason.map(|reason| ("reason", Value::Name(reason))));
        fixed.extend(deadline_ns.map(|ns| ("deadline_ns", Value::Unsigned(ns))));
        fixed.extend(frame.is_warmup.then_some(("warmup", Value::Bool(true))));
        let name = match frame.outcome {
            Outcome::Finished(_) if !is_late || frame.is_warmup => format!("frame {}", frame.id.id),
            Outcome::Finished(_) => format!("frame {} (late)", frame.id.id),
            _ => format!("frame {} ({outcome})", frame.id.id),
        };
        let row = self.rows.free(Owner::Run(frame.id.run), begin, end);
        self.rows.events.push(&Event {
            cat: "lateframe.frame",
            dur: Some(Micros(end.ns_since(begin))),
            args: Some(self.args(std::slice::from_ref(&frame.id), &fixed)),
            ..self.event("X", &name, row, begin)
        });
        for event in frame.events {
            let FrameStep::Ready { stage, resource } = event.step else { continue };
            let name = format!("ready for {}", &self.tables[stage]);
            let fixed = resource.map(|resource| ("waits_on", Value::Name(resource)));
            let args = Some(self.args(&[], fixed.as_slice()));
            let instant =
                Event { cat: "lateframe.wait", args, ..self.event("i", &name, row, event.time) };
            self.rows.events.push(&instant);
        }
        (begin < end).then_some((begin, row))
    }
}

impl<W: Write> Sink for Exporter<'_, W> {
    const WANTS_ARGUMENTS: bool = true;

    fn span(&mut self, span: &Span) {
        let (tables, owner) = (self.tables, Owner::Track(span.track));
        let row = match span.shape {
            Shape::Crossing | Shape::Free => self.rows.free(owner, span.start, span.end),
            _ => self.rows.own(owner),
        };
        let (ph, dur, fixed) = match span.shape {
            Shape::Unfinished => ("B", None, None),
            Shape::EndLost => ("i", None, Some(("end_lost", Value::Bool(true)))),
            _ => ("X", Some(Micros(span.duration_ns())), None),
        };
        let is_stage = span.role != Role::Detail;
        let frames = if is_stage || span.shape == Shape::Free { span.frames } else { &[] };
        let args = Args { recorded: span.arguments, ..self.args(frames, fixed.as_slice()) };
        let has_args = !frames.is_empty() || fixed.is_some() || !span.arguments.is_empty();
        let event = self.event(ph, &tables[span.name], row, span.start);
        let cat = &tables[tables[span.track].domain];
        self.rows.events.push(&Event { cat, dur, args: has_args.then_some(args), ..event });

        self.frames.span(span);
        if is_stage && dur.is_some_and(|dur| dur.0 > 0) {
            self.stops.extend(frames.iter().map(|&frame| Stop { frame, time: span.start, row }));
        }
    }

    fn marker(&mut self, marker: &Marker) {
        let (name, row) = (&self.tables[marker.name], self.rows.own(Owner::Track(marker.track)));
        self.rows.events.push(&self.event("i", name, row, marker.time));
    }

    fn counter(&mut self, counter: &Counter) {
        let (name, row) = (&self.tables[counter.name], self.rows.own(Owner::Track(counter.track)));
        let fixed = [("value", counter.value.clone())];
        let args = Some(self.args(&[], &fixed));
        self.rows.events.push(&Event { args, ..self.event("C", name, row, counter.time) });
    }

    fn frame(&mut self, event: &FrameEvent) {
        self.frames.frame(event);
    }
}
