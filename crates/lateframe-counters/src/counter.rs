//! What to count, and how to show it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::catalogue::{self, Event};
use crate::{MAX_COUNTERS, nvml, system};

/// What a reading gives for the time since an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// The value at its end. This is the default for a level.
    Raw = 1,
    /// The change. This is the default for a running counter.
    Delta = 2,
    /// The change for each second.
    Normalised = 3,
}

/// How a counter moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// It only adds up, as instructions do.
    Running,
    /// It goes up and down, as a temperature does.
    Level,
}

#[derive(Clone)]
pub(crate) enum Source {
    Perf(Event),
    /// A column of `/proc/PID/statm`.
    Memory(usize),
    /// All zones or cores, or the one that is named.
    System(system::Quantity, Option<String>),
    /// All GPUs, or the one with this index.
    Gpu(nvml::Quantity, Option<usize>),
    Custom(Arc<dyn Fn() -> u64 + Send + Sync>),
}

/// One thing to count: a name that `lateframe counters` lists, a raw event code such as `r11`, or a
/// function of your own.
///
/// A name may end in `:raw`, `:delta` or `:normalised`. Its case does not matter.
#[derive(Clone)]
pub struct Counter {
    name: String,
    pub(crate) source: Source,
    pub(crate) unit: String,
    /// The power of ten that turns the source's whole numbers into the unit.
    pub(crate) exponent: i32,
    pub(crate) kind: Kind,
    mode: Option<Mode>,
}

impl Counter {
    pub(crate) fn new(name: &str, source: Source, unit: &str, exponent: i32, kind: Kind) -> Self {
        Self { name: name.into(), source, unit: unit.into(), exponent, kind, mode: None }
    }

    /// Those in a list such as `instructions, cycles, memory:delta`.
    pub fn list(text: &str) -> Result<Vec<Self>, Error> {
        let mut all: Vec<Self> = Vec::new();
        for name in text.split(',').filter(|name| !name.trim().is_empty()) {
            let counter: Self = name.parse()?;
            if !all.iter().any(|known| known.to_string() == counter.to_string()) {
                all.push(counter);
            }
            Error::check_count(all.len())?;
        }
        Ok(all)
    }

    /// Calls `read` at each reading, on the thread that reads. `unit` is such as `B`, or empty.
    pub fn custom(
        name: &str,
        unit: &str,
        kind: Kind,
        read: impl Fn() -> u64 + Send + Sync + 'static,
    ) -> Self {
        Self::new(name, Source::Custom(Arc::new(read)), unit, 0, kind)
    }

    /// In place of its kind's default.
    #[must_use]
    pub fn with_mode(self, mode: Mode) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// Without its mode.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it takes a place in the processor's PMU.
    #[doc(hidden)]
    pub fn is_hardware(&self) -> bool {
        matches!(self.source, Source::Perf(event) if event.is_hardware())
    }

    /// The one that was chosen, or else its kind's default.
    pub fn mode(&self) -> Mode {
        self.mode.unwrap_or(self.default_mode())
    }

    fn default_mode(&self) -> Mode {
        if self.kind == Kind::Running { Mode::Delta } else { Mode::Raw }
    }
}

/// Its name in a trace, which ends in its mode where that is not the default.
impl fmt::Display for Counter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ending = match self.mode() {
            mode if mode == self.default_mode() => "",
            Mode::Raw => ":raw",
            Mode::Delta => ":delta",
            Mode::Normalised => ":normalised",
        };
        write!(out, "{}{ending}", self.name)
    }
}

impl FromStr for Counter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (name, mode) = text.split_once(':').map_or((text, None), |it| (it.0, Some(it.1)));
        let name = name.trim();
        let counter = catalogue::find(name).ok_or_else(|| {
            Error(format!("no counter is named {name:?}; `lateframe counters` lists them"))
        })?;
        let mode = match mode.map(|mode| mode.trim().to_lowercase()).as_deref() {
            None => return Ok(counter),
            Some("raw") => Mode::Raw,
            Some("delta") => Mode::Delta,
            Some("normalised" | "normalized") => Mode::Normalised,
            Some(other) => {
                return Err(Error(format!(
                    "{other:?} after {name} is no mode; those are raw, delta and normalised"
                )));
            }
        };
        Ok(counter.with_mode(mode))
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Counter").field(&self.to_string()).finish()
    }
}

/// An unknown name or mode, or too many counters. One that this machine lacks is no error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    pub(crate) fn check_count(count: usize) -> Result<(), Self> {
        let refusal = || Self(format!("at most {MAX_COUNTERS} counters can be read together"));
        (count <= MAX_COUNTERS).then_some(()).ok_or_else(refusal)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
