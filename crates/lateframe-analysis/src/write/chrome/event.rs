//! One event of Chrome trace JSON.

use std::fmt;
use std::io::{self, Write};

use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::model::{Argument, FrameId, Tables, Value};

/// Nanoseconds, written as microseconds with three decimals and never through a float.
#[derive(Clone, Copy)]
pub(super) struct Micros(pub(super) u64);

impl fmt::Display for Micros {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl Serialize for Micros {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RawValue::from_string(self.to_string()).map_err(S::Error::custom)?.serialize(serializer)
    }
}

/// A row of the viewer.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Row {
    pub(super) pid: u32,
    pub(super) tid: u32,
}

#[derive(Default, Serialize)]
pub(super) struct Event<'a> {
    pub(super) ph: &'static str,
    pub(super) name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(super) cat: &'a str,
    #[serde(flatten)]
    pub(super) row: Row,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) ts: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) dur: Option<Micros>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) id: Option<u64>,
    /// `e` binds a flow's end to the slice around it, and not to the next.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(super) bp: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) args: Option<Args<'a>>,
}

pub(super) struct Args<'a> {
    pub(super) tables: &'a Tables,
    pub(super) frames: &'a [FrameId],
    /// The exporter's own.
    pub(super) fixed: &'a [(&'static str, Value)],
    pub(super) recorded: &'a [Argument],
}

impl Serialize for Args<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const FRAME_KEYS: [&str; 4] = ["run", "run_instance", "frame_id", "batch"];
        let mut map = serializer.serialize_map(None)?;
        let describe = |frame: &FrameId| {
            let run = &self.tables[frame.run];
            (&run.name, run.instance, frame.id)
        };
        if let Some((run, instance, id)) = self.frames.first().map(describe) {
            map.serialize_entry(FRAME_KEYS[0], run)?;
            if instance > 1 {
                map.serialize_entry(FRAME_KEYS[1], &instance)?;
            }
            map.serialize_entry(FRAME_KEYS[2], &id)?;
        }
        if self.frames.len() > 1 {
            map.serialize_entry(
                FRAME_KEYS[3],
                &self.frames.iter().map(describe).collect::<Vec<_>>(),
            )?;
        }
        for (key, value) in self.fixed {
            map.serialize_entry(key, &Resolved(value, self.tables))?;
        }
        for (key, value) in self.recorded {
            let (key, value) = (&self.tables[*key], Resolved(value, self.tables));
            match FRAME_KEYS.contains(&key) {
                true => map.serialize_entry(&format!("_{key}"), &value)?,
                false => map.serialize_entry(key, &value)?,
            }
        }
        map.end()
    }
}

struct Resolved<'a>(&'a Value, &'a Tables);

impl Serialize for Resolved<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Signed(value) => value.serialize(serializer),
            Value::Unsigned(value) => value.serialize(serializer),
            Value::Float(value) if value.is_finite() => value.serialize(serializer),
            Value::Float(value) => serializer.collect_str(value),
            Value::Bool(value) => value.serialize(serializer),
            Value::Text(text) => text.serialize(serializer),
            Value::Name(name) => self.1[*name].serialize(serializer),
        }
    }
}

/// Writes events as the items of an array. After a failure it writes no more, and keeps the cause.
pub(super) struct Events<W> {
    out: W,
    separator: &'static [u8],
    result: io::Result<()>,
}

impl<W: Write> Events<W> {
    pub(super) fn new(out: W) -> Self {
        Self { out, separator: b"\n", result: Ok(()) }
    }

    pub(super) fn push(&mut self, event: &Event) {
        if self.result.is_ok() {
            let separator = std::mem::replace(&mut self.separator, b",\n");
            let written = self.out.write_all(separator);
            self.result = written.and_then(|()| Ok(serde_json::to_writer(&mut self.out, event)?));
        }
    }

    pub(super) fn finish(self) -> io::Result<()> {
        self.result
    }
}
