//! Chrome trace JSON.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::canvas::{Canvas, Form, Item, Row};
use crate::model::{Shape, Tables, Time, Value};
use crate::write::arguments::Arguments;

/// Nanoseconds, written as microseconds with three decimals and never through a float.
struct Micros(u64);

impl Serialize for Micros {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = format!("{}.{:03}", self.0 / 1000, self.0 % 1000);
        RawValue::from_string(text).map_err(S::Error::custom)?.serialize(serializer)
    }
}

#[derive(Default, Serialize)]
struct Event<'a> {
    ph: &'static str,
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    cat: &'a str,
    #[serde(flatten)]
    row: Row,
    #[serde(skip_serializing_if = "Option::is_none")]
    ts: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
    /// `e` binds a flow's end to the slice around it, and not to the next.
    #[serde(skip_serializing_if = "str::is_empty")]
    bp: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    shape: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    operator: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Arguments<'a, Cow<'a, str>>>,
}

impl<'a> Event<'a> {
    fn at(ph: &'static str, name: &'a str, row: Row, time: Time) -> Self {
        Self { ph, name, row, ts: Some(Micros(time.ns_since(Time(0)))), ..Self::default() }
    }
}

pub(super) struct Chrome<'a, W> {
    tables: &'a Tables,
    out: W,
    separator: &'static [u8],
    arrows: u64,
    /// What follows the events.
    metadata: String,
    result: io::Result<()>,
}

impl<'a, W: Write> Chrome<'a, W> {
    pub(super) fn new(tables: &'a Tables, origin: Time, mut out: W) -> Self {
        let about = serde_json::json!({"exporter": "lateframe", "origin_ns": origin.0.to_string()});
        let result = write!(out, r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#);
        Self { tables, out, separator: b"\n", arrows: 0, metadata: String::new(), result }
    }

    fn push(&mut self, event: &Event) {
        if self.result.is_ok() {
            let written = self.out.write_all(std::mem::replace(&mut self.separator, b",\n"));
            self.result = written.and_then(|()| Ok(serde_json::to_writer(&mut self.out, event)?));
        }
    }

    fn push_with(&mut self, event: Event, key: &str, value: &Value) {
        self.push(&Event { args: Some(Arguments(&[(key.into(), value)], self.tables)), ..event });
    }

    fn name(&mut self, what: &str, row: Row, name: &str) {
        self.push_with(
            Event { ph: "M", name: what, row, ..Event::default() },
            "name",
            &Value::Text(name.into()),
        );
    }
}

impl<W: Write> Canvas for Chrome<'_, W> {
    const DRAWS_ARROWS: bool = true;

    fn process(&mut self, pid: u32, name: &str) {
        self.name("process_name", Row { pid, tid: 0 }, name);
    }

    fn thread(&mut self, row: Row, name: &str) {
        self.name("thread_name", row, name);
    }

    fn item(&mut self, item: &Item) {
        let (ph, dur) = match item.form {
            Form::Instant => ("i", None),
            Form::Until(end) => ("X", Some(Micros(end.ns_since(item.start)))),
            Form::NeverEnded => ("B", None),
        };
        let shape = match item.shape {
            Some(Shape::Free) => "free",
            Some(Shape::Overlay) => "overlay",
            _ => "",
        };
        let args = (!item.arguments.is_empty()).then_some(Arguments(item.arguments, self.tables));
        let event = Event::at(ph, item.name, item.row, item.start);
        self.push(&Event {
            cat: item.category,
            dur,
            shape,
            operator: item.operator,
            args,
            ..event
        });
    }

    fn counter(&mut self, row: Row, name: &str, time: Time, value: &Value) {
        self.push_with(Event::at("C", name, row, time), "value", value);
    }

    fn arrow(&mut self, cat: &str, stops: &[(Time, Row)]) {
        self.arrows += 1;
        for (at, &(time, row)) in stops.iter().enumerate() {
            let (ph, bp) = match at {
                0 => ("s", ""),
                _ if at + 1 < stops.len() => ("t", ""),
                _ => ("f", "e"),
            };
            self.push(&Event {
                cat,
                id: Some(self.arrows),
                bp,
                ..Event::at(ph, "flow", row, time)
            });
        }
    }

    fn warnings(&mut self, warnings: &[String]) {
        if !warnings.is_empty() {
            self.metadata = format!(r#","metadata":{}"#, serde_json::json!({"warnings": warnings}));
        }
    }

    fn finish(mut self) -> io::Result<()> {
        self.result.and_then(|()| writeln!(self.out, "\n]{}}}", self.metadata))
    }
}
