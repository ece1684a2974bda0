//! Draws kernel invocations that a profiler kept in its process, with no trace behind them.
#![allow(missing_docs)]

use std::collections::BTreeMap;

use super::borrowed;
use super::canvas::{Canvas, Form, Item};
use super::chrome::Chrome;
use super::rows::{Owner, Rows};
use crate::model::{Shape, Tables, Time, Track, Value};

pub struct Invocation<'a> {
    pub backend: &'a str,
    pub name: &'a str,
    pub start_ns: u64,
    pub end_ns: u64,
    pub numbers: [(&'static str, i64); 5],
    pub texts: [(&'static str, &'a str); 5],
}

/// A row for each backend, with times as they were given. One that ends before it starts is an instant.
pub fn chrome_trace<'a>(
    all: impl Iterator<Item = Invocation<'a>> + Clone,
    warnings: &[String],
) -> String {
    let (mut tables, mut tracks, mut out) = (Tables::default(), BTreeMap::new(), Vec::new());
    let source = tables.add_source(String::new());
    for Invocation { backend, .. } in all.clone() {
        tracks.entry(backend).or_insert_with(|| {
            let domain = tables.domain(backend);
            tables.add_track(Track { source, name: backend.into(), domain, thread: None })
        });
    }
    let mut rows = Rows::new(&tables, Chrome::new(&tables, Time(0), &mut out));
    for Invocation { backend, name, start_ns, end_ns, numbers, texts } in all {
        let [start, end] = [start_ns, end_ns].map(|ns| Time(ns.try_into().unwrap_or(i64::MAX)));
        let numbers = numbers.map(|(key, number)| (key, Value::Signed(number)));
        let texts = texts.map(|(key, text)| (key, Value::Text(text.into())));
        let flag = (end < start).then_some(("ends_before_it_starts", Value::Bool(true)));
        let arguments: Vec<_> = numbers.into_iter().chain(texts).chain(flag).collect();
        let row = rows.free(Owner::Track(tracks[backend]), start, end.max(start));
        rows.canvas.item(&Item {
            row,
            name,
            category: backend,
            start,
            form: if end < start { Form::Instant } else { Form::Until(end) },
            arguments: &borrowed(&arguments),
            shape: Some(Shape::Free),
            ..Item::default()
        });
    }
    rows.canvas.warnings(warnings);
    // Writing to memory does not fail, and JSON is UTF-8.
    let _ = rows.canvas.finish();
    String::from_utf8(out).unwrap_or_default()
}
