//! Lays a trace out as rows of slices, for either timeline format. `docs/export.md` has the result.
//!
//! Perfetto drops a slice that overlaps another on its row without nesting, and in JSON a flow that is
//! not inside a slice. So such work gets lanes, and arrows join only slices that have a length.

mod canvas;
mod chrome;
mod invocations;
mod lanes;
mod perfetto;
mod protos;
mod rows;

use std::borrow::Cow;
use std::io::Write;

use canvas::{Canvas, Form, Item, Row};
pub use invocations::{Invocation, chrome_trace};
use rows::{Owner, Rows};
use rustc_hash::FxHashSet;

use super::arguments::of_measure;
use super::exporter::Exporter;
use super::losses;
use super::samples;
use crate::Error;
use crate::figures::FrameCounts;
use crate::frames::{Frame, FrameLog, Observation, Outcome};
use crate::model::Sample;
use crate::model::{
    Attribute, Counter, FrameEvent, FrameId, FrameStep, Link, LossRow, Marker, Role, Sampling,
    Shape, Sink, Span, Tables, Time, TrackId, Value,
};

/// The arguments that put an event in a frame.
const TAGS: [&str; 4] = ["run", "run_instance", "frame_id", "batch"];

pub(super) fn chrome<'a>(
    tables: &'a Tables,
    frames: FrameLog<'a>,
    origin: Time,
    out: impl Write,
) -> impl Exporter {
    Timeline::new(tables, frames, chrome::Chrome::new(tables, origin, out))
}

pub(super) fn perfetto<'a>(
    tables: &'a Tables,
    frames: FrameLog<'a>,
    out: impl Write,
) -> impl Exporter {
    Timeline::new(tables, frames, perfetto::Perfetto::new(tables, out))
}

struct Timeline<'a, C> {
    tables: &'a Tables,
    rows: Rows<'a, C>,
    frames: FrameLog<'a>,
    counts: FrameCounts,
    /// Where each frame's arrow touches a stage, and where each link starts and ends.
    stops: Vec<(FrameId, Time, Row)>,
    links: Vec<(Link, Time, Row)>,
    /// Where a span started with a parent that has yet to come.
    ties: FxHashSet<(TrackId, i64)>,
}

/// Above the ids of links.
fn flow(frame: &FrameId) -> u64 {
    frame.id.wrapping_add((u64::from(frame.run.0) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
        | 1 << 63
}

impl<'a, C: Canvas> Timeline<'a, C> {
    fn new(tables: &'a Tables, frames: FrameLog<'a>, canvas: C) -> Self {
        let (counts, stops, links, ties) = Default::default();
        Self { tables, rows: Rows::new(tables, canvas), frames, counts, stops, links, ties }
    }

    fn tags(&self, frames: &[FrameId]) -> Vec<(&'static str, Value)> {
        let Some(first) = frames.first() else { return Vec::new() };
        let run = &self.tables[first.run];
        let describe = |it: &FrameId| {
            serde_json::json!([self.tables[it.run].name, self.tables[it.run].instance, it.id])
        };
        let values = [
            Some(Value::Text(run.name.clone())),
            (run.instance > 1).then_some(Value::Unsigned(run.instance.into())),
            Some(Value::Unsigned(first.id)),
            (frames.len() > 1).then(|| Value::Json(frames.iter().map(describe).collect())),
        ];
        TAGS.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// Draws the frame as a slice on its run's rows, and an arrow from there through its stages.
    fn draw_frame(&mut self, frame: &Frame) {
        let start = self.draw_slice(frame);
        let Some((first, last)) = frame.visits.first().zip(frame.visits.last()) else { return };
        let from = self.stops.partition_point(|stop| (stop.0, stop.1) < (frame.id, first.start));
        let own =
            self.stops[from..].iter().take_while(|stop| (stop.0, stop.1) <= (frame.id, last.start));
        let start = start.filter(|start| start.0 <= first.start);
        let stops: Vec<_> =
            start.into_iter().chain(own.map(|&(_, time, row)| (time, row))).collect();
        if stops.len() > 1 {
            self.rows.canvas.arrow("lateframe.flow", &stops);
        }
    }

    /// Returns where the slice starts, if it has a length.
    fn draw_slice(&mut self, frame: &Frame) -> Option<(Time, Row)> {
        let reason = if let Outcome::Dropped(_, reason) = frame.outcome { reason } else { None };
        let is_unfinished = frame.outcome == Outcome::Unfinished;
        let (start, end) =
            match frame.lifetime().filter(|_| frame.begin.is_some() || frame.is_late()) {
                Some(lifetime) => lifetime,
                None => (frame.begin.filter(|_| is_unfinished)?, frame.time_range()[1]),
            };
        let notes = [
            frame.is_late().then_some("late"),
            match frame.sampling {
                _ if !frame.is_finished() => Some(frame.outcome.word()),
                Some(Sampling::HeldUp) => Some("held up"),
                sampling => sampling.map(|_| "sampled"),
            },
        ];
        let name = match notes.into_iter().flatten().collect::<Vec<_>>().join(", ") {
            notes if notes.is_empty() => format!("frame {}", frame.id.id),
            notes => format!("frame {} ({notes})", frame.id.id),
        };
        let mut fixed = self.tags(&[frame.id]);
        fixed.push(("outcome", Value::Text(frame.outcome.word().into())));
        fixed.extend(is_unfinished.then(|| ("age_ns", Value::Unsigned(end.ns_since(start)))));
        fixed.extend(reason.map(|reason| ("reason", Value::Name(reason))));
        fixed.extend(frame.deadline_ns.map(|ns| ("deadline_ns", Value::Unsigned(ns))));
        fixed.extend(frame.is_warmup.then_some(("warmup", Value::Bool(true))));
        fixed.extend(frame.sampling.map(|it| (it.key(), Value::Bool(true))));
        let counts = self.counts.take(frame);
        let counted: Vec<_> = counts.iter().flat_map(|it| of_measure(&it.1, self.tables)).collect();
        fixed.extend(counted.iter().map(|(key, value)| (key.as_str(), value.clone())));
        let tables = self.tables;
        let attributes =
            frame.attributes.iter().filter(|it| fixed.iter().all(|own| own.0 != &tables[it.name]));
        fixed.extend(attributes.map(|it| (&tables[it.name], it.value.clone())).collect::<Vec<_>>());
        let row = self.rows.free(Owner::Run(frame.id.run), start, end);
        self.rows.canvas.item(&Item {
            row,
            name: &name,
            category: "lateframe.frame",
            start,
            form: Form::Until(end),
            arguments: &borrowed(&fixed),
            flows: &[flow(&frame.id)],
            ..Item::default()
        });
        for event in frame.events {
            let FrameStep::Ready { stage, resource, .. } = event.step else { continue };
            let name = &format!("ready for {}", &self.tables[stage]);
            let fixed = resource.map(|resource| ("waits_on", Value::Name(resource)));
            let (category, start, arguments) =
                ("lateframe.wait", event.time, &borrowed(fixed.as_slice()));
            self.rows.canvas.item(&Item {
                row,
                name,
                category,
                start,
                arguments,
                ..Item::default()
            });
        }
        (start < end).then_some((start, row))
    }
}

fn borrowed<'a>(fixed: &'a [(&str, Value)]) -> Vec<(Cow<'a, str>, &'a Value)> {
    fixed.iter().map(|(key, value)| (Cow::from(*key), value)).collect()
}

impl<C: Canvas> Sink for Timeline<'_, C> {
    const WANTS_ARGUMENTS: bool = true;
    const WANTS_COPIES: bool = true;
    const WANTS_PARENTS: bool = true;

    fn span(&mut self, span: &Span) {
        let (tables, owner, start) = (self.tables, Owner::Track(span.track), span.start);
        // In JSON, a begin with no end goes astray after a child that starts with it.
        let follows_child = C::DRAWS_ARROWS && self.ties.remove(&(span.track, start.0));
        if C::DRAWS_ARROWS && span.starts_with_parent {
            self.ties.insert((span.track, start.0));
        }
        let until = match span.shape {
            Shape::Crossing | Shape::Free | Shape::Overlay => Some(span.end),
            Shape::Unfinished if follows_child => Some(Time::MAX),
            _ => None,
        };
        let on_lane = until.is_some();
        let row = match until {
            Some(end) => self.rows.free(owner, start, end),
            None => self.rows.own(owner),
        };
        let form = match span.shape {
            Shape::Unfinished => Form::NeverEnded,
            Shape::EndLost => Form::Instant,
            _ => Form::Until(span.end),
        };
        let staged = if span.role == Role::Detail { &[] } else { span.frames };
        let mut fixed = self.tags(if span.shape == Shape::Free { span.frames } else { staged });
        fixed.extend((span.shape == Shape::EndLost).then_some(("end_lost", Value::Bool(true))));
        let mut arguments = borrowed(&fixed);
        arguments.extend(span.arguments.iter().map(|(key, value)| match key.text(tables) {
            key if TAGS.contains(&&*key) => (format!("_{key}").into(), value),
            key => (key, value),
        }));
        let counted: Vec<_> = span.measures.iter().flat_map(|it| of_measure(it, tables)).collect();
        arguments.extend(counted.iter().map(|(key, value)| (key.into(), value)));
        self.counts.add(span, tables);
        let flows: Vec<_> =
            staged.iter().map(flow).chain(span.links.iter().map(|link| link.id + 1)).collect();
        self.rows.canvas.item(&Item {
            row,
            name: &tables[span.name],
            category: &tables[span.domain],
            start,
            form,
            arguments: &arguments,
            flows: &flows,
            depth: span.parents.len(),
            starts_with_parent: span.starts_with_parent && !on_lane,
            shape: Some(span.shape),
            operator: span.operator.map(|name| &tables[name]),
        });

        self.frames.span(span);
        if C::DRAWS_ARROWS && span.is_finished() && start < span.end {
            self.stops.extend(staged.iter().map(|&frame| (frame, start, row)));
            self.links.extend(span.links.iter().map(|&link| (link, start, row)));
        }
    }

    fn marker(&mut self, marker: &Marker) {
        let (name, row) = (&self.tables[marker.name], self.rows.own(Owner::Track(marker.track)));
        // It is no parent, however deep the spans held back at its time are.
        self.rows.canvas.item(&Item {
            row,
            name,
            start: marker.time,
            depth: usize::MAX,
            ..Item::default()
        });
    }

    fn counter(&mut self, counter: &Counter) {
        let (name, row) = (&self.tables[counter.name], self.rows.own(Owner::Track(counter.track)));
        self.rows.canvas.counter(row, name, counter.time, &counter.value);
    }

    fn frame(&mut self, event: &FrameEvent) {
        self.frames.frame(event);
        if let FrameStep::Milestone { name, track } = event.step {
            let (tags, row) = (self.tags(&[event.frame]), self.rows.own(Owner::Track(track)));
            let (name, arguments) = (&self.tables[name], &borrowed(&tags));
            self.rows.canvas.item(&Item {
                row,
                name,
                category: "lateframe.milestone",
                start: event.time,
                arguments,
                depth: usize::MAX,
                ..Item::default()
            });
        }
    }

    fn attribute(&mut self, attribute: &Attribute) {
        self.frames.attribute(attribute);
    }
}

impl<C: Canvas> Exporter for Timeline<'_, C> {
    fn warnings(&mut self, warnings: &[String]) {
        self.rows.canvas.warnings(warnings);
    }

    fn sample(&mut self, sample: &Sample) {
        let (tables, row) = (self.tables, self.rows.own(Owner::Track(sample.track)));
        let texts = samples::FIELDS.into_iter().zip(samples::fields(sample, tables));
        let texts = texts.filter_map(|(key, text)| Some((key, Value::Text(text?))));
        let fixed: Vec<_> = texts.chain([("duration_ns", Value::Unsigned(sample.ns))]).collect();
        let name = sample
            .stack
            .map_or(sample.activity_word(), |it| &tables[tables.evidence.call(it).function]);
        let (category, start, arguments) = ("lateframe.sample", sample.time, &borrowed(&fixed));
        self.rows.canvas.item(&Item {
            row,
            name,
            category,
            start,
            arguments,
            depth: usize::MAX,
            ..Item::default()
        });
    }

    fn loss(&mut self, loss: &LossRow, from: Time, to: Time) {
        let owner = loss.track_id.map_or(Owner::Losses(loss.source), Owner::Track);
        let mut fixed = vec![("kind", Value::Text(loss.kind.word().into()))];
        fixed.extend(loss.events.map(|events| ("events", Value::Unsigned(events))));
        let row = self.rows.free(owner, from, to);
        self.rows.canvas.item(&Item {
            row,
            name: &losses::label(loss),
            category: "lateframe.loss",
            start: from,
            form: Form::Until(to),
            arguments: &borrowed(&fixed),
            ..Item::default()
        });
    }

    fn finish(mut self, observation: &Observation) -> Result<(), Error> {
        self.stops.sort_unstable_by_key(|&(frame, time, _)| (frame, time));
        std::mem::replace(&mut self.frames, FrameLog::new(self.tables))
            .for_each_frame(observation, |frame| self.draw_frame(frame))?;
        self.links.sort_unstable_by_key(|&(link, ..)| (link.id, !link.is_start));
        for ends in self.links.chunk_by(|a, b| a.0.id == b.0.id) {
            if let &[(_, from, from_row), (_, to, to_row)] = ends
                && from <= to
            {
                self.rows.canvas.arrow("flow", &[(from, from_row), (to, to_row)]);
            }
        }
        self.rows.canvas.finish().map_err(Error::write)
    }
}
