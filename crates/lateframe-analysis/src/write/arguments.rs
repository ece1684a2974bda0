//! A span's arguments as a JSON object.

use serde::{Serialize, Serializer};

use crate::model::{Tables, Value};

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
            Value::Signed(value) => value.serialize(serializer),
            Value::Unsigned(value) => value.serialize(serializer),
            Value::Float(value) if value.is_finite() => value.serialize(serializer),
            Value::Float(value) => serializer.collect_str(value),
            Value::Bool(value) => value.serialize(serializer),
            Value::Json(value) => value.serialize(serializer),
            text @ (Value::Text(_) | Value::Name(_)) => text.text(self.1).serialize(serializer),
        }
    }
}
