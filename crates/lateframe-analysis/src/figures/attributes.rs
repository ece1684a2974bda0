//! A frame's attributes and its wall-clock time, as answers show them.

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use indexmap::IndexMap;
use serde::Serialize;

use crate::model::units::shortened;
use crate::model::{Attribute, RunId, Tables, Time, Value};

/// Text shows this many, and this much of each value, which a `traceparent` fits in.
const MOST_SHOWN: usize = 8;
const VALUE_WIDTH: usize = 56;

/// In the order in which they were set.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Attributes(IndexMap<String, serde_json::Value>);

impl Value {
    /// JSON has no number for infinity, so that is text.
    pub(crate) fn to_json(&self, tables: &Tables) -> serde_json::Value {
        match *self {
            Self::Signed(value) => value.into(),
            Self::Unsigned(value) => value.into(),
            Self::Float(value) if value.is_finite() => value.into(),
            Self::Bool(value) => value.into(),
            _ => self.written(tables).into(),
        }
    }
}

impl Attributes {
    pub(crate) fn new(all: &[Attribute], tables: &Tables) -> Self {
        Self(all.iter().map(|it| (tables[it.name].into(), it.value.to_json(tables))).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// As in `route=/chat, prompt_tokens=812`.
impl fmt::Display for Attributes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (at, (name, value)) in self.0.iter().enumerate().take(MOST_SHOWN) {
            let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
            let [name, value] = [name, &value].map(|it| shortened(it, VALUE_WIDTH));
            write!(out, "{}{name}={value}", if at > 0 { ", " } else { "" })?;
        }
        match self.0.len().saturating_sub(MOST_SHOWN) {
            0 => Ok(()),
            more => write!(out, " and {more} more"),
        }
    }
}

/// RFC 3339 in UTC, to the millisecond. `None` where the trace has no wall clock.
pub(crate) fn wall_clock_time(run: RunId, time: Time, tables: &Tables) -> Option<String> {
    let time = UNIX_EPOCH + Duration::from_nanos(tables.source_of(run).unix_ns(time)?);
    Some(humantime::format_rfc3339_millis(time).to_string())
}
