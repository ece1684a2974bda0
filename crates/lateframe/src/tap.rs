//! Shows frames, stages and kernels to profilers inside the process, with or without a recording.
//!
//! It serves `lateframe-profiler` alone. With no profiler attached, it costs those calls one load.
#![allow(missing_docs)]

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::process::COMPILED_IN;
use crate::thread::Token;
use crate::{Frame, Run};

/// How many stages of one thread a tap follows at once.
pub const OPEN_STAGES: usize = 16;

static TAP: OnceLock<&'static dyn Tap> = OnceLock::new();
static IS_ON: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The recorder's own token for each stage that the tap follows.
    static OPEN: [Cell<Option<Token>>; OPEN_STAGES] = const { [const { Cell::new(None) }; _] };
}

/// Text with a number that stands for it, which a [`Name`](crate::Name) works out only once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Label<'a> {
    pub text: &'a str,
    /// 0 for empty text.
    pub hash: u64,
}

impl<'a> Label<'a> {
    #[inline]
    pub const fn new(text: &'a str) -> Self {
        Self { text, hash: hash(text) }
    }
}

/// FNV-1a, since it must be a `const fn`.
#[inline]
pub(crate) const fn hash(text: &str) -> u64 {
    const START: u64 = 0xcbf2_9ce4_8422_2325;
    let (mut hash, mut rest) = (START, text.as_bytes());
    while let [byte, more @ ..] = rest {
        (hash, rest) = ((hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3), more);
    }
    hash ^ START
}

#[derive(Clone, Copy)]
pub enum Step<'a> {
    /// At that time, or now.
    Begin(Option<u64>),
    Ready(Label<'a>),
    Finish,
    Discard,
}

pub struct Invocation<'a> {
    /// The key of its run, or 0 for that of the stage in which it is recorded.
    pub run: u64,
    pub frame_id: Option<u64>,
    pub start_ns: u64,
    pub end_ns: u64,
    pub bytes: u64,
    pub request_id: u64,
    pub input: Option<u32>,
    pub output: Option<u32>,
    pub backend: Label<'a>,
    pub name: Label<'a>,
    pub phase: Label<'a>,
    pub stage: Label<'a>,
    pub segments: [Label<'a>; 2],
}

pub trait Tap: Sync {
    fn frame(&self, frame: Frame, step: Step);
    /// False if it has no use for the stage. `place` is below [`OPEN_STAGES`].
    fn begin_stage(&self, place: usize, name: Label, frames: &[Frame]) -> bool;
    fn end_stage(&self, place: usize);
    fn kernel(&self, invocation: &Invocation);
    fn end_warmup(&self, run: u64);
}

/// There is one tap for the life of the process.
pub fn switch(tap: &'static dyn Tap, is_on: bool) {
    TAP.get_or_init(|| tap);
    IS_ON.store(is_on, Relaxed);
}

#[inline(always)]
pub fn is_on() -> bool {
    COMPILED_IN && IS_ON.load(Relaxed)
}

#[inline(always)]
pub(crate) fn show(work: impl FnOnce(&dyn Tap)) {
    if is_on()
        && let Some(tap) = TAP.get()
    {
        work(*tap);
    }
}

pub fn run_of(frame: Frame) -> u64 {
    frame.0.run.0
}

/// Its key, its name and its deadline, which is 0 for none.
pub fn describe(run: &Run) -> (u64, &str, u64) {
    (run.key.0, &run.name, run.deadline_ns)
}

/// Gives the token for the stage's guard, which stands for `recorded` where the tap follows it.
#[inline(never)]
pub(crate) fn begin_stage(name: Label, frames: &[Frame], recorded: Token) -> Token {
    OPEN.with(|open| {
        let free = open.iter().position(|place| place.get().is_none());
        let is_wanted =
            |&place: &usize| TAP.get().is_some_and(|tap| tap.begin_stage(place, name, frames));
        free.filter(is_wanted).map_or(recorded, |place| {
            open[place].set(Some(recorded));
            Token::tapped(place)
        })
    })
}

/// The recorder's own token for a guard's.
#[inline]
pub(crate) fn recorded(token: Token) -> Token {
    let inner = |place| OPEN.with(|open| open.get(place).and_then(Cell::get));
    token.tapped_place().map_or(token, |place| inner(place).unwrap_or(Token::INERT))
}

/// As [`recorded`], and ends the stage for the tap.
#[inline]
pub(crate) fn end(token: Token) -> Token {
    let Some(place) = token.tapped_place() else { return token };
    let Some(recorded) = OPEN.with(|open| open.get(place)?.take()) else { return Token::INERT };
    TAP.get().inspect(|tap| tap.end_stage(place));
    recorded
}
