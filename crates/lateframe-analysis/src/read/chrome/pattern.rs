//! Spares the parser the keys of an event that is written just like the one before.
//!
//! Most of a trace's text is the same keys in the same order. Where the bytes between the values
//! are those that the parser last accepted, only the values go through it.

use std::ops::Range;

use jiter::Jiter;

use super::event::{Event, FIELDS, Marks};
use crate::read::json::Raw;

/// The most events to leave to the parser after a miss, in a file where events mostly differ.
const LONGEST_REST: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Next {
    ArgumentsStart,
    /// The value of this one of [`Event::field`].
    Value(usize),
    ArgumentsEnd,
    End,
}

#[derive(Default)]
pub(super) struct Pattern {
    example: Vec<u8>,
    /// Bytes of `example` that must repeat, and what comes after them.
    steps: Vec<(Range<usize>, Next)>,
    marks: Marks,
    /// Doubles with each miss, and falls with each hit.
    doubt: u32,
    resting: u32,
}

impl Pattern {
    /// Fills in the empty `event` from the start of `text`, and returns its length.
    #[inline(always)]
    pub(super) fn apply<'a>(&mut self, text: &'a [u8], event: &mut Event<'a>) -> Option<usize> {
        if self.resting > 0 {
            return None;
        }
        let len = self.follow(text, event);
        match len {
            Some(_) => self.doubt = self.doubt.saturating_sub(1),
            None => (self.resting, self.doubt) = (self.doubt, LONGEST_REST.min(2 * self.doubt + 1)),
        }
        len
    }

    #[inline(always)]
    fn follow<'a>(&self, text: &'a [u8], event: &mut Event<'a>) -> Option<usize> {
        let (mut rest, mut arguments) = (text, text);
        for (literal, next) in &self.steps {
            let found;
            (found, rest) = rest.split_at_checked(literal.len())?;
            is_same(found, self.example.get(literal.clone())?).then_some(())?;
            match *next {
                Next::Value(field) => {
                    let len = plain_len(rest).or_else(|| any_len(rest))?;
                    (event.field(field).0, rest) = rest.split_at_checked(len)?;
                }
                Next::ArgumentsStart => arguments = rest,
                Next::ArgumentsEnd => event.args = Raw(&arguments[..arguments.len() - rest.len()]),
                Next::End => {
                    event.has = self.marks;
                    event.whole = Raw(&text[..text.len() - rest.len()]);
                    return Some(event.whole.0.len());
                }
            }
        }
        None
    }

    /// Takes an event that the parser has read as the new example, unless it is resting.
    pub(super) fn learn(&mut self, event: &mut Event) {
        self.resting = self.resting.saturating_sub(1);
        if self.resting > 0 {
            return;
        }
        let (whole, args) = (event.whole.0, event.args);
        let place = |raw: Raw| {
            let start = std::ptr::from_ref(raw.0.first()?).addr() - whole.as_ptr().addr();
            Some(start..start + raw.0.len())
        };
        let point = |at: usize, next| (at..at, next);
        self.steps.clear();
        self.steps
            .extend((0..FIELDS).filter_map(|at| Some((place(*event.field(at))?, Next::Value(at)))));
        if let Some(args) = place(args) {
            self.steps.extend([
                point(args.start, Next::ArgumentsStart),
                point(args.end, Next::ArgumentsEnd),
            ]);
        }
        self.steps.push(point(whole.len(), Next::End));
        self.steps.sort_unstable_by_key(|(value, next)| (value.start, *next));
        // So far each step holds its value's bytes, and it needs those before them.
        let mut from = 0;
        for (bytes, _) in &mut self.steps {
            (*bytes, from) = (from..bytes.start, bytes.end);
        }
        whole.clone_into(&mut self.example);
        self.marks = event.has;
    }
}

/// For texts of one length. Most are so short that a call would take longer than the comparison.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    match a.len() {
        0 => true,
        1 => ends::<1>(a, b),
        4..8 => ends::<4>(a, b),
        8..=16 => ends::<8>(a, b),
        _ => a == b,
    }
}

/// The length of a string with no escape, or of digits with at most a point.
#[inline(always)]
fn plain_len(text: &[u8]) -> Option<usize> {
    let digits =
        |text: &[u8]| text.iter().position(|byte| !byte.is_ascii_digit()).filter(|&len| len > 0);
    match text {
        [b'"', inside @ ..] => {
            let len = inside.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
            (inside[len] == b'"').then_some(len + 2)
        }
        [b'0', b'0'..=b'9', ..] => None,
        _ => {
            let whole = digits(text).filter(|&len| len <= 32)?;
            let len =
                if text[whole] == b'.' { whole + 1 + digits(&text[whole + 1..])? } else { whole };
            (!matches!(text[len], b'e' | b'E')).then_some(len)
        }
    }
}

#[inline(never)]
fn any_len(text: &[u8]) -> Option<usize> {
    let mut parser = Jiter::new(text);
    // One that white space comes before is left to the parser.
    Raw::next(&mut parser).ok().map(|raw| raw.0.len()).filter(|&len| len == parser.current_index())
}
