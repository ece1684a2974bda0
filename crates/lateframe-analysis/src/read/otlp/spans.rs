//! Takes the spans out of export requests, whose keys may come in any order.
//!
//! Besides the specification's JSON it reads what protobuf's own printer and Tempo write: keys in
//! snake case, ids in base64, enums by name, and the older names of the lists.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::model::{NameId, Time, Value};
use crate::read::import::{Importer, Named};
use crate::read::json::{Fault, Flaw, Raw, Window};

/// A span's further attributes are left out.
const MOST_ATTRIBUTES: usize = 128;

/// Ids are compared and never shown, so each is kept as a hash of its text.
pub(super) struct Span {
    pub(super) trace: u64,
    pub(super) id: u64,
    pub(super) parent: Option<u64>,
    pub(super) start: Time,
    /// `None` for one that has not ended.
    pub(super) end: Option<Time>,
    /// With its attributes.
    pub(super) named: Named,
    pub(super) service: Option<NameId>,
    /// A request came to its process through it, so its parent may be in no file.
    pub(super) is_entry: bool,
    /// Counts the spans as they were read.
    pub(super) number: usize,
}

impl Span {
    /// The last time at which it is known to have been open.
    pub(super) fn last(&self) -> Time {
        self.end.unwrap_or(self.start)
    }
}

#[derive(Default)]
pub(super) struct Spans {
    pub(super) all: Vec<Span>,
    /// Each with its span's number, in that order.
    pub(super) events: Vec<(usize, NameId, Time)>,
    pub(super) incomplete: u64,
}

fn place(key: &[u8]) -> Option<usize> {
    Some(match key {
        b"traceId" | b"trace_id" => 0,
        b"spanId" | b"span_id" => 1,
        b"parentSpanId" | b"parent_span_id" => 2,
        b"name" => 3,
        b"kind" => 4,
        b"startTimeUnixNano" | b"start_time_unix_nano" => 5,
        b"endTimeUnixNano" | b"end_time_unix_nano" => 6,
        b"attributes" => 7,
        b"events" => 8,
        b"status" => 9,
        _ => return None,
    })
}

/// `None` for no id, which some write as zeros. Hex may be in either case, and base64 is not hex.
fn hash(id: Raw) -> Option<u64> {
    // Base64 has slashes, which some writers escape.
    let unescaped = id.bare().contains(&b'\\').then(|| id.text());
    let text = unescaped.as_ref().map_or(id.bare(), |it| it.as_bytes());
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    match text.iter().all(u8::is_ascii_hexdigit) {
        true if text.iter().all(|&it| it == b'0') => None,
        true if text.iter().any(u8::is_ascii_uppercase) => {
            Some(hasher.hash_one(&text.to_ascii_lowercase()[..]))
        }
        false if text.iter().all(|&it| it == b'A' || it == b'=') => None,
        _ => Some(hasher.hash_one(text)),
    }
}

/// Each key with its value, where that is no list.
fn attributes(list: Raw<'_>) -> impl Iterator<Item = (Raw<'_>, Raw<'_>, bool)> {
    list.items().take(MOST_ATTRIBUTES).filter_map(|attribute| {
        let [key, value] = attribute.pick(["key", "value"]);
        let (kind, value) = value.fields().next().filter(|it| !it.1.0.starts_with(b"{"))?;
        Some((key, value, kind.bare().starts_with(b"int") || kind.bare().starts_with(b"double")))
    })
}

fn skip(window: &mut Window) -> Result<(), Fault> {
    window.raw(|_| Ok(()))
}

/// Protobuf's JSON may have null for an empty list.
fn for_each(
    window: &mut Window,
    visit: impl FnMut(&mut Window) -> Result<(), Fault>,
) -> Result<(), Fault> {
    if window.peek()? == Some(b'n') { skip(window) } else { window.for_each_item(visit) }
}

impl Spans {
    /// Requests that hold metrics or logs are passed over.
    pub(super) fn read_request(
        &mut self,
        window: &mut Window,
        import: &mut Importer,
    ) -> Result<(), Fault> {
        window.for_each_field(|window, key| match key {
            b"trace" | b"result" => {
                window.for_each_field(|window, key| self.read_field(window, key, import))
            }
            _ => self.read_field(window, key, import),
        })
    }

    fn read_field(
        &mut self,
        window: &mut Window,
        key: &[u8],
        import: &mut Importer,
    ) -> Result<(), Fault> {
        match key {
            b"resourceSpans" | b"resource_spans" | b"batches" => {
                for_each(window, |window| self.read_resource(window, import))
            }
            _ => skip(window),
        }
    }

    fn read_resource(&mut self, window: &mut Window, import: &mut Importer) -> Result<(), Fault> {
        let (first, mut service) = (self.all.len(), None);
        let ended = window.for_each_field(|window, key| match key {
            b"resource" => window.raw(|resource| {
                let found = attributes(resource.get("attributes"))
                    .find(|it| it.0.bare() == b"service.name");
                service = found.map(|it| import.name(&it.1.text())).transpose()?;
                Ok(())
            }),
            b"scopeSpans"
            | b"scope_spans"
            | b"instrumentationLibrarySpans"
            | b"instrumentation_library_spans" => {
                for_each(window, |window| self.read_scope(window, import))
            }
            _ => skip(window),
        });
        self.all[first..].iter_mut().for_each(|span| span.service = service);
        ended
    }

    fn read_scope(&mut self, window: &mut Window, import: &mut Importer) -> Result<(), Fault> {
        window.for_each_field(|window, key| match key {
            b"spans" => for_each(window, |window| window.record(place, |it| self.add(it, import))),
            _ => skip(window),
        })
    }

    fn add(&mut self, fields: [Raw; 10], import: &mut Importer) -> Result<(), Flaw> {
        let [trace, id, parent, name, kind, start, end, list, events, status] = fields;
        let time = |raw: Raw| raw.nanoseconds(0).filter(|&ns| ns > 0).map(Time);
        let end = time(end);
        let Some(start) = time(start).filter(|&it| end.is_none_or(|end| it <= end)) else {
            self.incomplete += 1;
            return Ok(());
        };
        let (number, parent) = (self.all.len(), hash(parent));
        let is_entry = matches!(kind.scaled(0), Some(2 | 5))
            || matches!(kind.bare(), b"SPAN_KIND_SERVER" | b"SPAN_KIND_CONSUMER");
        let mut named = import.span_name(&name.text())?;
        let may_be_root = is_entry || parent.is_none();
        let keeps_text = may_be_root || import.keeps_arguments;
        let mut add = |key: &str, value| {
            import.name(key).map(|key| import.add_argument(&mut named, key, value))
        };
        if may_be_root && !trace.is_absent() {
            add("trace_id", Value::Text(trace.text().into()))?;
        }
        let code = status.get("code");
        if code.scaled(0) == Some(2) || code.bare() == b"STATUS_CODE_ERROR" {
            add("status", Value::Text("error".into()))?;
        }
        for (key, value, is_number) in attributes(list).filter(|it| it.2 || keeps_text) {
            add(
                &key.text(),
                value.number().filter(|_| is_number).unwrap_or_else(|| value.value()),
            )?;
        }
        for [name, camel, snake] in
            events.items().map(|it| it.pick(["name", "timeUnixNano", "time_unix_nano"]))
        {
            if let Some(time) = time(camel).or(time(snake)) {
                self.events.push((number, import.span_name(&name.text())?.name, time));
            }
        }
        let (trace, id) = (hash(trace).unwrap_or(0), hash(id).unwrap_or(number as u64));
        self.all.push(Span {
            trace,
            id,
            parent,
            start,
            end,
            named,
            service: None,
            is_entry,
            number,
        });
        Ok(())
    }
}
