//! Spans and stages.

use std::marker::PhantomData;

use crate::name::{AsName, NameRef};
use crate::process::{COMPILED_IN, Gate};
use crate::thread::{self, Token};
use crate::{Frame, Value, tap};

/// An open span, which ends when this is dropped.
///
/// Guards may be dropped in any order, but not on another thread.
#[derive(Debug)]
#[must_use = "the span ends at once unless its guard is bound to a name, such as `_span`"]
#[repr(transparent)]
pub struct Span {
    token: Token,
    _not_send: PhantomData<*const ()>,
}

impl Span {
    #[inline(always)]
    pub(crate) fn new(token: Token) -> Self {
        Self { token, _not_send: PhantomData }
    }

    /// Whether a recording or a profiler took the span. Use it to skip working out an argument.
    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        COMPILED_IN && self.token != Token::INERT
    }

    /// The caller ends the span, and the guard does not.
    pub(crate) fn take_token(&mut self) -> Token {
        std::mem::replace(&mut self.token, Token::INERT)
    }

    /// Attaches a value, such as a result that was not known when the span began.
    #[inline]
    pub fn argument<'a>(&self, name: impl AsName, value: impl Into<Value<'a>>) {
        if self.is_recorded() {
            thread::argument(self.token, name.as_name(), value.into().0);
        }
    }
}

impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_recorded() {
            thread::end(self.token);
        }
    }
}

/// Begins a span. For a literal name, [`span!`](crate::span!) is faster.
#[inline(always)]
pub fn span(name: impl AsName) -> Span {
    let gate = Gate::load();
    Span::new(match name.as_name() {
        _ if gate.is_off() => Token::INERT,
        NameRef::Cached(name) => thread::begin::<true>(name, gate),
        text => thread::begin_slowly(text, true),
    })
}

/// Begins a span that works on `frame`. What nests inside belongs to that frame.
///
/// On Linux a stage also records its thread's CPU time, context switches and page faults.
#[inline]
pub fn stage(name: impl AsName, frame: Frame) -> Span {
    batch_stage(name, &[frame])
}

/// Begins one span that works on all of `frames`, such as a batched inference.
#[inline]
pub fn batch_stage(name: impl AsName, frames: &[Frame]) -> Span {
    let is_off = Gate::load().is_off();
    let token = if is_off { Token::INERT } else { thread::begin_stage(name.as_name(), frames) };
    Span::new(if tap::is_on() {
        tap::begin_stage(name.as_name().label(), frames, token)
    } else {
        token
    })
}

/// Begins a span without a guard. For a literal name, [`begin!`](crate::begin!) is faster.
#[inline(always)]
pub fn begin(name: impl AsName) {
    let gate = Gate::load();
    match name.as_name() {
        _ if gate.is_off() => Token::INERT,
        NameRef::Cached(name) => thread::begin::<false>(name, gate),
        text => thread::begin_slowly(text, false),
    };
}

/// Ends the innermost span that [`begin`] began on this thread. With none, it is only counted.
#[inline(always)]
pub fn end() {
    if !Gate::load().is_off() {
        thread::end(Token::UNGUARDED);
    }
}
