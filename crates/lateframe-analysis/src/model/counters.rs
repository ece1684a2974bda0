//! What a counter's readings are, and those that a span has.

use serde::{Deserialize, Serialize};

use super::{DomainId, NameId};

/// Two processors may each have a counter of one name.
pub(crate) type CounterKey = (DomainId, NameId);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CounterMode {
    #[default]
    Raw,
    Delta,
    Normalised,
    /// Worked out from others.
    Derived,
}

/// A counter that nothing describes is a plain level.
#[derive(Clone, Debug, Default)]
pub(crate) struct CounterInfo {
    pub(crate) mode: CounterMode,
    pub(crate) exponent: i32,
    /// What reading it costs.
    pub(crate) read_ps: u64,
    pub(crate) unit: String,
    /// Why it is unavailable, and the remedy.
    pub(crate) problem: Option<String>,
}

impl CounterInfo {
    /// From the whole number that a trace has.
    pub(crate) fn in_unit(&self, steps: i64) -> f64 {
        match self.exponent {
            ..0 => steps as f64 / 10f64.powi(-self.exponent),
            _ => steps as f64 * 10f64.powi(self.exponent),
        }
    }
}

/// What one counter read over one span.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) struct Measure {
    pub(crate) name: NameId,
    /// It means nothing where the coverage is 0.
    pub(crate) value: f64,
    /// The share of the time for which it was counting.
    pub(crate) coverage: f32,
}
