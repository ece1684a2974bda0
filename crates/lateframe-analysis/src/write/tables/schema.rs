//! The columns of each table, beside the code that fills them.

use std::borrow::Cow;
use std::io;

use indexmap::IndexMap;
use serde::Serialize;

use crate::frames::{Frame, Outcome};
use crate::model::{
    Counter, DomainId, FrameId, Measure, NameId, Role, Sample, Sampling, Shape, SourceId, Span,
    Tables, TrackId, Value,
};
use crate::write::arguments::{Arguments, of_measure};
use crate::write::samples;

#[derive(Clone, Copy)]
pub(super) enum Type {
    Text,
    Integer,
    /// An id, which may use all 64 bits.
    Unsigned,
    Float,
    Flag,
}

pub(super) type Column = (&'static str, Type);

pub(super) enum Cell<'a> {
    Null,
    Text(Cow<'a, str>),
    Integer(i64),
    Unsigned(u64),
    Float(f64),
    Flag(bool),
}

fn text(text: &str) -> Cell<'_> {
    Cell::Text(text.into())
}

fn name(name: Option<NameId>, tables: &Tables) -> Cell<'_> {
    name.map_or(Cell::Null, |name| text(&tables[name]))
}

fn integer<'a>(value: impl Into<Option<u64>>) -> Cell<'a> {
    value.into().map_or(Cell::Null, |value| Cell::Integer(value.try_into().unwrap_or(i64::MAX)))
}

fn object<'a>(entries: &[(impl AsRef<str>, &Value)], tables: &Tables) -> Cell<'a> {
    json((!entries.is_empty()).then_some(Arguments(entries, tables)))
}

fn json<'a>(value: Option<impl Serialize>) -> Cell<'a> {
    value
        .and_then(|it| serde_json::to_string(&it).ok())
        .map_or(Cell::Null, |json| Cell::Text(json.into()))
}

fn measures<'a, 'm>(all: impl Iterator<Item = &'m Measure>, tables: &Tables) -> Cell<'a> {
    let entries: Vec<_> = all.flat_map(|measure| of_measure(measure, tables)).collect();
    object(&entries.iter().map(|(key, value)| (key, value)).collect::<Vec<_>>(), tables)
}

fn place(track: TrackId, source: SourceId, tables: &Tables) -> [Cell<'_>; 4] {
    let process = tables[track].process().map(|process| &tables[process]);
    let (name, pid) =
        (process.map_or(Cell::Null, |it| text(&it.name)), process.map(|it| u64::from(it.pid)));
    [text(&tables[source].label), name, integer(pid), text(&tables[track].name)]
}

fn identity<'a>(frame: Option<&FrameId>, tables: &'a Tables) -> [Cell<'a>; 3] {
    frame.map_or([Cell::Null, Cell::Null, Cell::Null], |frame| {
        let run = &tables[frame.run];
        [text(&run.name), Cell::Integer(run.instance.into()), Cell::Unsigned(frame.id)]
    })
}

pub(super) fn columns(table: Table) -> &'static [Column] {
    match table {
        Table::Frames => &FRAMES,
        Table::Spans => &SPANS,
        Table::Counters => &COUNTERS,
        Table::Samples => &SAMPLES,
    }
}

const FRAMES: [Column; 19] = [
    ("trace", Type::Text),
    ("run", Type::Text),
    ("instance", Type::Integer),
    ("frame_id", Type::Unsigned),
    ("start_ns", Type::Integer),
    ("latency_ns", Type::Integer),
    ("overhang_ns", Type::Integer),
    ("deadline_ns", Type::Integer),
    ("late", Type::Flag),
    ("warmup", Type::Flag),
    ("outcome", Type::Text),
    ("reason", Type::Text),
    ("counters", Type::Text),
    ("sampled", Type::Flag),
    ("held_up", Type::Flag),
    ("device_ns", Type::Integer),
    ("start_unix_ns", Type::Integer),
    ("attributes", Type::Text),
    ("milestones", Type::Text),
];

pub(super) fn frame<'a>(
    frame: &Frame,
    counts: &[(DomainId, Measure)],
    unix_origin: Option<u64>,
    tables: &'a Tables,
) -> [Cell<'a>; FRAMES.len()] {
    let (run, [run_name, instance, id]) =
        (&tables[frame.id.run], identity(Some(&frame.id), tables));
    let attributes: Vec<_> =
        frame.attributes.iter().map(|it| (&tables[it.name], &it.value)).collect();
    let reason = if let Outcome::Dropped(_, reason) = frame.outcome { reason } else { None };
    [
        text(&tables[run.source].label),
        run_name,
        instance,
        id,
        frame.begin.map_or(Cell::Null, |time| Cell::Integer(time.0)),
        integer(frame.latency_ns()),
        integer(frame.overhang_ns()),
        integer(frame.deadline_ns),
        frame
            .latency_ns()
            .filter(|_| frame.has_deadline)
            .map_or(Cell::Null, |_| Cell::Flag(frame.is_late())),
        Cell::Flag(frame.is_warmup),
        text(frame.outcome.word()),
        name(reason, tables),
        measures(counts.iter().map(|it| &it.1), tables),
        Cell::Flag(frame.sampling.is_some_and(Sampling::is_sampled)),
        Cell::Flag(frame.sampling == Some(Sampling::HeldUp)),
        integer(frame.device_ns().map(|[all_ns, _]| all_ns)),
        integer(
            unix_origin
                .zip(frame.begin)
                .and_then(|(origin, begin)| origin.checked_add_signed(begin.0)),
        ),
        object(&attributes, tables),
        milestones(frame, tables),
    ]
}

/// For each name, the time from the frame's begin to each.
fn milestones<'a>(frame: &Frame, tables: &Tables) -> Cell<'a> {
    let mut all = IndexMap::<_, Vec<_>>::new();
    for (reached, begin) in frame.milestones.iter().zip(frame.begin.iter().cycle()) {
        all.entry(&tables[reached.name]).or_default().push(reached.time.ns_since(*begin));
    }
    json((!all.is_empty()).then_some(all))
}

const SPANS: [Column; 21] = [
    ("trace", Type::Text),
    ("process", Type::Text),
    ("pid", Type::Integer),
    ("track", Type::Text),
    ("domain", Type::Text),
    ("name", Type::Text),
    ("start_ns", Type::Integer),
    ("duration_ns", Type::Integer),
    ("self_ns", Type::Integer),
    ("depth", Type::Integer),
    ("run", Type::Text),
    ("instance", Type::Integer),
    ("frame_id", Type::Unsigned),
    ("frames", Type::Integer),
    ("stage", Type::Text),
    ("is_stage", Type::Flag),
    ("is_work", Type::Flag),
    ("operator", Type::Text),
    ("arguments", Type::Text),
    ("counters", Type::Text),
    ("batch", Type::Text),
];

pub(super) fn span<'a>(
    span: &Span,
    source: SourceId,
    tables: &'a Tables,
) -> [Cell<'a>; SPANS.len()] {
    let [trace, process, pid, track] = place(span.track, source, tables);
    let [run, instance, id] = identity(span.frames.first(), tables);
    let arguments: Vec<_> =
        span.arguments.iter().map(|(key, value)| (key.text(tables), value)).collect();
    [
        trace,
        process,
        pid,
        track,
        text(&tables[span.domain]),
        text(&tables[span.name]),
        Cell::Integer(span.start.0),
        integer(span.duration_ns()),
        integer(span.self_ns),
        integer(span.parents.len() as u64),
        run,
        instance,
        id,
        integer(span.frames.len() as u64),
        name(span.stage, tables),
        Cell::Flag(span.role != Role::Detail),
        Cell::Flag(span.shape != Shape::Overlay),
        name(span.operator, tables),
        object(&arguments, tables),
        measures(span.measures.iter(), tables),
        json(
            (span.frames.len() > 1)
                .then(|| span.frames.iter().map(|&it| tables.frame_name(it)).collect::<Vec<_>>()),
        ),
    ]
}

const COUNTERS: [Column; 10] = [
    ("trace", Type::Text),
    ("process", Type::Text),
    ("pid", Type::Integer),
    ("track", Type::Text),
    ("name", Type::Text),
    ("time_ns", Type::Integer),
    ("value", Type::Float),
    ("domain", Type::Text),
    ("unit", Type::Text),
    ("coverage", Type::Float),
];

pub(super) fn counter<'a>(
    counter: &Counter,
    source: SourceId,
    tables: &'a Tables,
) -> [Cell<'a>; COUNTERS.len()] {
    let [trace, process, pid, track] = place(counter.track, source, tables);
    let value = counter.value.number().map_or(Cell::Null, Cell::Float);
    let domain = tables[counter.track].domain;
    let unit = text(&tables.counter((domain, counter.name)).unit);
    let coverage = Cell::Float((f64::from(counter.coverage) * 1e6).round() / 1e6);
    let (name, time) = (text(&tables[counter.name]), Cell::Integer(counter.time.0));
    [trace, process, pid, track, name, time, value, text(&tables[domain]), unit, coverage]
}

const SAMPLES: [Column; 16] = [
    ("trace", Type::Text),
    ("process", Type::Text),
    ("pid", Type::Integer),
    ("track", Type::Text),
    ("time_ns", Type::Integer),
    ("duration_ns", Type::Integer),
    ("slow", Type::Flag),
    ("routine", Type::Flag),
    (samples::FIELDS[0], Type::Text),
    (samples::FIELDS[1], Type::Text),
    (samples::FIELDS[2], Type::Text),
    (samples::FIELDS[3], Type::Text),
    (samples::FIELDS[4], Type::Text),
    (samples::FIELDS[5], Type::Text),
    (samples::FIELDS[6], Type::Text),
    (samples::FIELDS[7], Type::Text),
];

pub(super) fn sample<'a>(sample: &Sample, tables: &'a Tables) -> Vec<Cell<'a>> {
    let numbers = [
        Cell::Integer(sample.time.0),
        integer(sample.ns),
        Cell::Flag(sample.is_slow),
        Cell::Flag(sample.is_routine),
    ];
    let texts = samples::fields(sample, tables)
        .map(|it| it.map_or(Cell::Null, |text| Cell::Text(text.into())));
    place(sample.track, tables[sample.track].source, tables)
        .into_iter()
        .chain(numbers)
        .chain(texts)
        .collect()
}

/// Which rows a tabular export has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Table {
    /// One for each frame.
    Frames,
    /// One for each finished span or kernel invocation.
    Spans,
    /// One for each value of a counter.
    Counters,
    /// One for each sample that `lateframe record` took of a thread.
    Samples,
}

pub(super) trait RowWriter {
    fn row(&mut self, cells: &[Cell]) -> io::Result<()>;
    fn finish(self) -> io::Result<()>;
}
