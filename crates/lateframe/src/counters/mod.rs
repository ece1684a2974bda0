//! Hardware and software events, memory, frequency, temperature, energy and counters of your own.
//!
//! ```
//! use lateframe::counters::{Counter, Counters};
//!
//! let counters = Counters::of_this_thread(Counter::list("instructions, cycles, page-faults")?)?;
//! {
//!     let _span = counters.span("resize"); // the report shows what each counted in it
//! }
//! # Ok::<(), lateframe::counters::Error>(())
//! ```
//!
//! `lateframe record --counters` counts every stage with no change to the program.
//! `docs/counters.md` says what each counter means.

mod automatic;
mod multiplexing;
mod named;
mod sampler;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use automatic::Automatic;
#[doc(hidden)]
pub use lateframe_counters::Latest;
pub use lateframe_counters::{Counter, Counts, Error, Kind, MAX_COUNTERS, Mode, Reading};
use lateframe_counters::{Description, Measured, Reader, Scope};
#[doc(hidden)]
pub use multiplexing::Multiplexing;
use named::Names;
pub use sampler::Sampler;

use crate::thread::{self, Token};
use crate::{AsName, Frame, Span, Value};

/// Counters that are open, and are read together. Any thread may read them.
///
/// Opening takes time and allocates. A forked child opens its own.
#[derive(Debug)]
pub struct Counters {
    reader: Reader,
    names: Names,
}

impl Counters {
    /// Perf events are those of the calling thread, whichever thread reads them.
    pub fn of_this_thread(counters: Vec<Counter>) -> Result<Self, Error> {
        Self::new(counters, Scope::ThisThread)
    }

    /// Perf events are added up over all threads, and the threads and processes that they start.
    pub fn of_process(counters: Vec<Counter>) -> Result<Self, Error> {
        Self::new(counters, Scope::Process)
    }

    /// As [`Counters::of_this_thread`], for a caller that reads them on this thread alone.
    #[doc(hidden)]
    pub fn of_own_thread(counters: Vec<Counter>) -> Result<Self, Error> {
        Self::new(counters, Scope::OwnThread)
    }

    #[doc(hidden)]
    pub fn of_thread(id: u32, counters: Vec<Counter>) -> Result<Self, Error> {
        Self::new(counters, Scope::Thread(id))
    }

    fn new(counters: Vec<Counter>, scope: Scope) -> Result<Self, Error> {
        Reader::new(counters, scope).map(|reader| Self { reader, names: Names::new() })
    }

    /// In the order in which they were given, and in which readings come.
    pub fn counters(&self) -> &[Counter] {
        self.reader.set.counters()
    }

    /// Why the counter at `index` is unavailable, and what to do about it.
    pub fn problem(&self, index: usize) -> Option<&str> {
        self.reader.set.descriptions().get(index)?.problem.as_deref()
    }

    /// How many sets the hardware events form. More than one take turns, and their values are scaled.
    pub fn sets(&self) -> usize {
        self.reader.set.sets()
    }

    /// Reads them all, whether or not a recording is on.
    #[inline(always)]
    pub fn read(&self) -> Counts {
        self.reader.read()
    }

    /// Each counter in its mode.
    pub fn between(&self, before: &Counts, after: &Counts) -> impl Iterator<Item = Reading> {
        self.reader.set.between(before, after)
    }

    /// Each counter as [`Mode::Raw`].
    pub fn totals(&self, counts: &Counts) -> impl Iterator<Item = Reading> {
        self.reader.set.totals(counts)
    }

    /// Begins a span whose end records each counter. The readings are no part of its time.
    #[inline]
    pub fn span(&self, name: impl AsName) -> CountedSpan<'_> {
        let before = crate::is_recording().then(|| self.read());
        CountedSpan { counters: self, before, span: crate::span(name) }
    }

    /// As [`Counters::span`], for a stage. A frame's counts are the sums over its stages.
    #[inline]
    pub fn stage(&self, name: impl AsName, frame: Frame) -> CountedSpan<'_> {
        let before = crate::is_recording().then(|| self.read());
        CountedSpan { counters: self, before, span: crate::stage(name, frame) }
    }

    /// Records each counter's value on the timeline, now.
    pub fn sample(&self, before: &Counts, after: &Counts) {
        if crate::is_recording() {
            let set = &self.reader.set;
            thread::sample(&|member, put| self.names.each(member, set, before, after, put));
        }
    }

    /// Starts a thread that samples them, until the result is dropped. `period` is at least 10 µs.
    pub fn sample_every(self: Arc<Self>, period: Duration) -> io::Result<Sampler> {
        Sampler::start(self, period, None)
    }

    /// As [`Counters::sample_every`], for counters that may take turns with others.
    #[doc(hidden)]
    pub fn sample_in_turn(
        self: Arc<Self>,
        period: Duration,
        multiplexing: Option<Arc<Multiplexing>>,
    ) -> io::Result<Sampler> {
        Sampler::start(self, period, multiplexing)
    }

    /// As [`Counters::sample`], leaving out what other threads have sampled through `latest`.
    #[doc(hidden)]
    #[inline]
    pub fn sample_once(&self, before: &mut Counts, after: &Counts, latest: &Latest) {
        self.reader.set.without_overlap(before, after, latest);
        self.sample(before, after);
    }

    /// Ends the innermost span that [`begin`](crate::begin) began, with the counts since `before`.
    #[doc(hidden)]
    pub fn end(&self, before: &Counts) -> Counts {
        self.end_span(Token::UNGUARDED, before)
    }

    /// As [`Counters::end`], for the span of a guard.
    #[doc(hidden)]
    #[inline(always)]
    pub fn end_guard(&self, mut span: Span, before: &Counts) -> Counts {
        if span.is_recorded() { self.end_span(span.take_token(), before) } else { self.read() }
    }

    /// As [`Counters::totals`], in whole units or whole parts of one.
    #[doc(hidden)]
    pub fn whole_totals(&self, counts: &Counts) -> impl Iterator<Item = Measured> {
        self.reader.set.whole_totals(counts)
    }

    #[inline(always)]
    fn end_span(&self, token: Token, before: &Counts) -> Counts {
        let (time, after, set) = (thread::now(), self.read(), &self.reader.set);
        thread::end_counted(token, time, &|member, put| {
            self.names.each(member, set, before, &after, put)
        });
        after
    }
}

/// An open span with counters, which ends when this is dropped.
#[derive(Debug)]
#[must_use = "the span ends at once unless its guard is bound to a name, such as `_span`"]
pub struct CountedSpan<'a> {
    counters: &'a Counters,
    before: Option<Counts>,
    span: Span,
}

impl CountedSpan<'_> {
    /// As [`Span::argument`].
    pub fn argument<'a>(&self, name: impl AsName, value: impl Into<Value<'a>>) {
        self.span.argument(name, value);
    }
}

impl Drop for CountedSpan<'_> {
    fn drop(&mut self) {
        if let Some(before) = self.before.as_ref().filter(|_| self.span.is_recorded()) {
            self.counters.end_span(self.span.take_token(), before);
        }
    }
}

/// Describes a counter that another processor records. `problem` is empty where there is none.
#[doc(hidden)]
pub fn define(domain: &str, name: &str, unit: &str, exponent: i32, mode: Mode, problem: &str) {
    let (name, unit) = (name.into(), unit.into());
    let description = Description { name, unit, exponent, mode, read_ps: 0, problem: None };
    thread::with_member(|member| member.pool.define_counter(domain, &description, problem));
}
