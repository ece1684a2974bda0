//! A span's arguments and counters as a JSON object.

use serde::{Serialize, Serializer};

use crate::model::{Measure, Tables, Value};

/// A counter's reading under its name, with its coverage beside it where that is less than all.
pub(super) fn of_measure(
    measure: &Measure,
    tables: &Tables,
) -> impl Iterator<Item = (String, Value)> + use<> {
    let (name, Measure { value, coverage, .. }) = (&tables[measure.name], *measure);
    let value = match value.fract() == 0.0 && value.abs() < 1e18 {
        true => Value::Signed(value as i64),
        false => Value::Float(value),
    };
    let share = Value::Float((f64::from(coverage) * 1e6).round() / 1e6);
    let share = (coverage < 1.0).then(|| (format!("{name} (coverage)"), share));
    (coverage > 0.0).then(|| (name.into(), value)).into_iter().chain(share)
}

pub(super) struct Arguments<'a, K>(pub(super) &'a [(K, &'a Value)], pub(super) &'a Tables);

impl<K: AsRef<str>> Serialize for Arguments<'_, K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(self.0.iter().map(|(key, value)| (key.as_ref(), Resolved(value, self.1))))
    }
}

struct Resolved<'a>(&'a Value, &'a Tables);

impl Serialize for Resolved<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Name(name) => self.1[*name].serialize(serializer),
            Value::Text(text) => text.serialize(serializer),
            Value::Json(value) => value.serialize(serializer),
            scalar => scalar.to_json(self.1).serialize(serializer),
        }
    }
}
