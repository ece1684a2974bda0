//! Spans without guards that pair only among themselves, for another interface's sections.
//!
//! A stack of guards outside this crate would do the same, but in a shared library its second
//! thread-local costs a further call at each event.

use lateframe_pool::clock;

use super::lane::Miss;
use super::{Token, begin_long, begin_slowly, first_lane, with_writer};
use crate::AsName;
use crate::name::NameRef;
use crate::process::Gate;

/// As [`begin`](crate::begin()), for a span that only [`end_apart`] ends.
#[inline(always)]
pub fn begin_apart(name: impl AsName) {
    let (gate, name) = (Gate::load(), name.as_name());
    let begun = match name {
        _ if gate.is_off() => return,
        NameRef::Cached(name) => first_lane(|lane| {
            lane.begin_as::<false>(&name.id, gate, clock::raw, |_, _| Token::APART)
        }),
        NameRef::Text(_) => Err(Miss::Other),
    };
    if let Err(miss) = begun {
        begin_after(miss, name, gate);
    }
}

#[cold]
#[inline(never)]
fn begin_after(miss: Miss, name: NameRef, gate: Gate) {
    match (miss, name) {
        (Miss::Delta(now), NameRef::Cached(name)) => begin_long::<false>(name, gate, now),
        _ => begin_slowly(name, false),
    };
    with_writer(0, |writer, _| writer.open.set_apart());
}

/// Ends this thread's innermost span from [`begin_apart`], if there is one.
#[inline(always)]
pub fn end_apart() {
    if !Gate::load().is_off() {
        super::end(Token::APART);
    }
}
