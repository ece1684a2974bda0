//! A sample's fields, as every export has them.

use itertools::Itertools;

use crate::model::{NameId, Sample, StackId, Tables};

pub(super) const FIELDS: [&str; 8] = [
    "activity",
    "stage",
    "call",
    "stack",
    "other_process",
    "other_thread",
    "other_span",
    "other_stack",
];

/// A line for each call, outermost first.
fn stack(stack: Option<StackId>, tables: &Tables) -> Option<String> {
    let mut calls = tables.evidence.calls(stack?).into_iter().map(|(_, it)| match it.file {
        Some(file) => format!("{} ({}:{})", &tables[it.function], &tables[file], it.line),
        None => tables[it.function].into(),
    });
    Some(calls.join("\n"))
}

pub(super) fn fields(sample: &Sample, tables: &Tables) -> [Option<String>; FIELDS.len()] {
    let (text, other) = (|name: Option<NameId>| name.map(|it| tables[it].into()), sample.other);
    let [stack, other_stack] = [sample.stack, other.stack].map(|it| stack(it, tables));
    [
        Some(sample.activity_word().into()),
        text(sample.stage),
        text(sample.call),
        stack,
        text(other.process),
        text(other.thread),
        text(other.span),
        other_stack,
    ]
}
