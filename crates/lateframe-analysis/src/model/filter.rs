//! Conditions on frames' attributes, and the set of frames that meet them.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::{FrameId, RunId, Tables, Time, TrackId, Value};
use crate::Error;

/// Each sign with the orders that meet it. The longer ones come first, since they start with the others.
const SIGNS: [(&str, &[Ordering]); 7] = [
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("==", &[Ordering::Equal]),
    ("=", &[Ordering::Equal]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

/// A test of one attribute, parsed from text such as `route=/chat` or `prompt_tokens>500`.
#[derive(Clone, Debug)]
pub struct Condition {
    pub(crate) name: String,
    sign: (&'static str, &'static [Ordering]),
    text: String,
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(whole: &str) -> Result<Self, Error> {
        let refuse = |problem: &str| Error::request(problem.into());
        let usage = "give a name, a sign and a value, such as route=/chat or 'prompt_tokens>500'";
        let (name, rest) = whole.split_at(whole.find(['=', '!', '<', '>']).ok_or(refuse(usage))?);
        let sign = SIGNS.into_iter().find(|it| rest.starts_with(it.0) && !name.trim().is_empty());
        let sign = sign.ok_or(refuse(usage))?;
        let text = rest[sign.0.len()..].trim().to_owned();
        if sign.0.starts_with(['<', '>']) && !text.parse().is_ok_and(f64::is_finite) {
            return Err(refuse("only numbers can be compared with < and >"));
        }
        Ok(Self { name: name.trim().into(), sign, text })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}{}", self.name, self.sign.0, self.text)
    }
}

impl Condition {
    /// A frame that lacks the attribute is equal to nothing.
    pub(crate) fn is_met_by(&self, value: Option<&Value>, tables: &Tables) -> bool {
        let by_float = |value: f64| value.partial_cmp(&self.text.parse().ok()?);
        // Whole numbers are compared as such, since a float cannot tell long ids apart.
        let by_integer = |value: i128| {
            self.text.parse().ok().map(|it: i128| value.cmp(&it)).or_else(|| by_float(value as f64))
        };
        let order = value.and_then(|value| match *value {
            Value::Signed(value) => by_integer(value.into()),
            Value::Unsigned(value) => by_integer(value.into()),
            // The program may have had a float of 32 bits, in which 0.7 is another number.
            Value::Float(value) if f64::from(value as f32) == value => {
                (value as f32).partial_cmp(&self.text.parse().ok()?)
            }
            Value::Float(value) => by_float(value),
            Value::Bool(_) => {
                self.text.eq_ignore_ascii_case(&value.written(tables)).then_some(Ordering::Equal)
            }
            _ => (value.text(tables).trim() == self.text).then_some(Ordering::Equal),
        });
        order.map_or(self.sign.0 == "!=", |order| self.sign.1.contains(&order))
    }
}

impl Tables {
    /// An attribute that every frame has unless the program set it. `track` is the one that began the frame.
    pub(crate) fn implied_attribute(
        &self,
        name: &str,
        run: RunId,
        track: Option<TrackId>,
    ) -> Option<Value> {
        match name {
            "run" => Some(Value::Text(self[run].name.clone())),
            "worker" => Some(Value::Text(self[self[track?].process()?].pid.to_string())),
            _ => None,
        }
    }
}

/// It takes a bit for each frame, where their ids are close together.
#[derive(Default)]
pub(crate) struct FrameSet {
    pages: FxHashMap<(RunId, u64), u64>,
    /// For an id that only some of its frames are in with: from when each was its frame, and whether it is in.
    changes: FxHashMap<FrameId, Vec<(Time, bool)>>,
    pub(crate) count: u64,
    /// Otherwise the frames were chosen only by their time.
    pub(crate) has_conditions: bool,
}

impl FrameSet {
    pub(crate) fn new(has_conditions: bool) -> Self {
        Self { has_conditions, ..Self::default() }
    }

    /// `frames` are all that had the id, in order.
    pub(crate) fn add(&mut self, id: FrameId, frames: &[(Time, bool)]) {
        let count = frames.iter().filter(|it| it.1).count();
        self.count += count as u64;
        if count > 0 {
            *self.pages.entry((id.run, id.id / 64)).or_default() |= 1 << (id.id % 64);
        }
        if (1..frames.len()).contains(&count) {
            self.changes.insert(id, frames.into());
        }
    }

    #[inline]
    pub(crate) fn has_id(&self, id: FrameId) -> bool {
        self.pages.get(&(id.run, id.id / 64)).is_some_and(|ids| ids >> (id.id % 64) & 1 == 1)
    }

    #[inline]
    pub(super) fn has(&self, id: FrameId, time: Time) -> bool {
        let at_time = |all: &Vec<(Time, bool)>| {
            all[all.partition_point(|it| it.0 <= time).saturating_sub(1)].1
        };
        self.has_id(id) && self.changes.get(&id).is_none_or(at_time)
    }
}
