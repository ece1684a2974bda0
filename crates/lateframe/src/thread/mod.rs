//! Each thread's way into the pool.
//!
//! A thread has two lanes, each a stream of its own. The second is for a signal handler that
//! interrupts an event in the first. The reader merges them by time.

pub(crate) mod apart;
mod costs;
mod counting;
mod cursor;
mod inline;
mod lane;
mod meter;
mod open_spans;
mod short_text;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod stack_timer;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod stack_timer {
    pub(super) fn start(_: &lateframe_pool::Pool) {}
    pub(super) fn stop() {}
}
mod tasks;
mod writer;

use std::sync::OnceLock;
use std::sync::atomic::{Ordering::Acquire, fence};

use lateframe_core::format::{FrameRef, MAX_TEXT_VALUE, NameId, Record, Ticks, Value, truncate};
use lateframe_counters::Measured;
use lateframe_pool::{Tally, clock, os};

pub(crate) use costs::{BINDING_EVENT_PS, Costs, measure_costs};
pub(crate) use inline::Namer;
use lane::{Lane, Miss, State};
pub(crate) use open_spans::Token;
pub(crate) use short_text::ShortText;
pub use tasks::Tasks;
pub(crate) use tasks::{note_held, unmeter};
use writer::Writer;

use crate::name::NameRef;
use crate::process::{self, Gate, Hold, Member};
use crate::{Frame, Name, tap};

/// Gives each of some counters' names and values to the function that it is passed.
pub(crate) type Readings<'a> = &'a dyn Fn(&Member, &mut dyn FnMut(NameId, Measured));

thread_local! {
    static LANES: [Lane; 2] = const { [Lane::new(), Lane::new()] };
}

/// Its destructor runs after those of Rust's and C++'s thread-locals, and again if another key's
/// destructor records. Unlike theirs, it can be armed without allocating.
static EXIT_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

/// Not `LANES.with(work)`, which the compiler may leave as a call of its own.
#[inline(always)]
fn first_lane<R>(work: impl FnOnce(&Lane) -> R) -> R {
    // SAFETY: the lanes have no destructor, so they last as long as the thread.
    work(unsafe { &*LANES.with(|lanes| lanes.as_ptr()) })
}

/// Only the short form is inlined at each site. Against a call, that saves a tenth of the floor
/// where a core is shared with another hardware thread.
#[inline(always)]
pub(crate) fn begin<const GUARDED: bool>(name: &Name, gate: Gate) -> Token {
    match first_lane(|lane| lane.begin::<GUARDED, false>(&name.id, gate, clock::raw)) {
        Ok(token) => token,
        Err(Miss::Delta(now)) => begin_long::<GUARDED>(name, gate, now),
        Err(Miss::Other) => begin_cached_slowly::<GUARDED>(name),
    }
}

#[inline(always)]
pub(crate) fn end(token: Token) {
    match first_lane(|lane| lane.end::<false>(token, Gate::load(), clock::raw)) {
        Ok(()) => {}
        Err(Miss::Delta(now)) => end_long(token, now),
        Err(Miss::Other) => end_slowly(token),
    }
}

#[cold]
#[inline(never)]
fn begin_long<const GUARDED: bool>(name: &Name, gate: Gate, now: Ticks) -> Token {
    first_lane(|lane| lane.begin::<GUARDED, true>(&name.id, gate, || now))
        .unwrap_or_else(|_| begin_cached_slowly::<GUARDED>(name))
}

#[cold]
#[inline(never)]
fn end_long(token: Token, now: Ticks) {
    first_lane(|lane| lane.end::<true>(token, Gate::load(), || now))
        .unwrap_or_else(|_| end_slowly(token));
}

/// Takes its argument in a register, which keeps each site small.
#[cold]
#[inline(never)]
fn begin_cached_slowly<const GUARDED: bool>(name: &Name) -> Token {
    begin_slowly(NameRef::Cached(name), GUARDED)
}

#[inline(never)]
pub(crate) fn begin_slowly(name: NameRef, guarded: bool) -> Token {
    let paused = Gate::load().is_paused();
    if paused && guarded {
        return Token::INERT;
    }
    if paused {
        with_writer(0, |writer, _| writer.hold_place(Token::UNGUARDED_INERT));
        return Token::INERT;
    }
    let begin = |writer: &mut Writer, member: &Member| {
        let id = name.id(&mut Namer { writer, member });
        match name.is_counted(member) {
            true => writer.begin_counted(member, id, None, guarded),
            false => writer.begin(member, id, None, guarded),
        }
    };
    with_writer(1, begin).unwrap_or(Token::NO_ROOM)
}

#[cold]
#[inline(never)]
fn end_slowly(token: Token) {
    let token = tap::end(token);
    with_writer(1, |writer, member| writer.end(member, token, None));
}

/// The recording's clock, if one is on.
pub(crate) fn now() -> Option<Ticks> {
    let mut now = None;
    with_member(|member| now = Some(clock::read(member.clock)));
    now
}

/// `time` is `None` where no recording is on.
pub(crate) fn end_counted(token: Token, time: Option<Ticks>, readings: Readings) {
    let token = tap::end(token);
    with_writer(1, |writer, member| writer.end(member, token, time.map(|time| (time, readings))));
}

pub(crate) fn sample(readings: Readings) {
    with_writer(1, |writer, member| {
        writer.write_readings(member, readings, 0, clock::read(member.clock))
    });
}

pub(crate) fn begin_stage(name: NameRef, frames: &[Frame]) -> Token {
    if Gate::load().is_paused() {
        return Token::INERT;
    }
    let begin = |writer: &mut Writer, member: &Member| {
        let name = name.id(&mut Namer { writer, member });
        let token = match frames.first() {
            Some(frame) => writer.begin_stage(member, name, frame.0),
            None => writer.begin(member, name, None, true),
        };
        frames.iter().skip(1).for_each(|frame| writer.serves(member, token, frame.0, None));
        token
    };
    with_writer(frames.len().max(1), begin).unwrap_or(Token::NO_ROOM)
}

pub(crate) fn begin_stage_at(name: NameRef, frames: &[Frame], time: Ticks) -> Token {
    let begin = |writer: &mut Writer, member: &Member| {
        let (first, time) = (frames.first().map(|frame| frame.0), Some(time));
        let name = name.id(&mut Namer { writer, member });
        let token = writer.begin_at(member, name, first, true, time);
        frames.iter().skip(1).for_each(|frame| writer.serves(member, token, frame.0, time));
        token
    };
    with_writer(frames.len().max(1), begin).unwrap_or(Token::NO_ROOM)
}

pub(crate) fn argument(token: Token, name: NameRef, value: Value) {
    let token = tap::recorded(token);
    let value = match value {
        Value::Text(text) => Value::Text(truncate(text, MAX_TEXT_VALUE)),
        other => other,
    };
    with_writer(1, |writer, member| {
        let name = name.id(&mut Namer { writer, member });
        writer.argument(member, token, name, value)
    });
}

/// Records the event that `describe` gives, unless recording is off or paused.
#[inline(always)]
pub(crate) fn record<'a>(describe: impl FnOnce(&mut Namer) -> Record<'a>) {
    if crate::is_recording() {
        with_writer(1, |writer, member| {
            let record = describe(&mut Namer { writer, member });
            writer.write(member, &record)
        });
    }
}

/// As [`record`], with the usual case inlined at the site.
#[inline(always)]
#[allow(clippy::redundant_closure)] // A reference to `describe` would be called through a shim.
pub(crate) fn record_inline<'a>(describe: impl Fn(&mut Namer) -> Record<'a>) {
    let gate = Gate::load();
    if !gate.is_off()
        && !first_lane(
            #[inline(always)]
            |lane| {
                lane.write(
                    gate,
                    #[inline(always)]
                    |it| describe(it),
                )
            },
        )
    {
        record(describe);
    }
}

/// Whether this thread can write any record now. `None` unless a recording is on.
pub(crate) fn has_room() -> Option<bool> {
    with_writer(0, |writer, member| writer.make_room(member))
}

/// True if it was written.
#[inline(always)]
pub(crate) fn record_even_if_paused(record: &Record, prepare: impl FnOnce(&Member)) -> bool {
    let write = |writer: &mut Writer, member: &Member| {
        prepare(member);
        writer.write(member, record)
    };
    with_writer(1, write).flatten().is_some()
}

/// Runs `work` if a recording is on, paused or not.
#[inline(always)]
pub(crate) fn with_member(work: impl FnOnce(&Member)) {
    with_namer(|namer| work(namer));
}

/// As [`with_member`], for work that defines something.
#[inline(always)]
pub(crate) fn with_namer(work: impl FnOnce(&mut Namer)) {
    if !Gate::load().is_off() {
        with_writer(0, |writer, member| work(&mut Namer { writer, member }));
    }
}

pub(crate) fn innermost_stage() -> Option<(Ticks, FrameRef)> {
    let innermost = |writer: &mut Writer, _: &Member| {
        let stages = writer.open.recorded().filter(|(_, frame)| *frame != FrameRef::NONE);
        stages.last().map(|(span, frame)| (span.start, frame))
    };
    crate::is_recording().then(|| with_writer(0, innermost))??
}

pub(crate) fn set_name(name: &str) {
    let name = ShortText::new(name);
    first_lane(|lane| lane.enter(|state| state.writer.set_name(name)));
}

/// Runs `work` on a free lane of the current pool. With both busy, it counts `events` as dropped.
#[inline(never)]
fn with_writer<R>(events: usize, work: impl FnOnce(&mut Writer, &Member) -> R) -> Option<R> {
    if Gate::load().is_forked() {
        process::set_up_child();
    }
    LANES.with(|lanes| {
        let Some(lane) = lanes.iter().find(|lane| !lane.is_busy()) else {
            count_as_dropped(events);
            return None;
        };
        lane.enter(|state| {
            let generation = Some(Gate::load()).filter(|gate| !gate.is_off())?.generation();
            if state.member.as_ref().is_none_or(|member| member.generation != generation) {
                join_current_pool(state);
            }
            let member = state.member.as_ref()?;
            member.stand_by_if_worker();
            Some(work(&mut state.writer, member))
        })?
    })
}

#[cold]
fn count_as_dropped(events: usize) {
    if let Some(member) = Hold::current().filter(|_| !Gate::load().is_off()) {
        let (thread, now) = (os::thread_id(), clock::read(member.clock));
        (0..events).for_each(|_| member.pool.count_drop(Tally::NoRoom, thread, NameId::NONE, now));
    }
}

#[cold]
fn join_current_pool(state: &mut State) {
    state.writer.forget_pool();
    // Pairs with the gate's store, so the member is at least as new as the gate that was read.
    fence(Acquire);
    *state.member = Hold::current();
    if let Some((member, &key)) = state.member.as_ref().zip(EXIT_KEY.get()) {
        state.writer.start_stream(member);
        process::catch_fatal_signals_once(member);
        member.recording.has_stack_timer().then(|| stack_timer::start(&member.pool));
        // SAFETY: the key is ours. Its value only has to be other than null.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

pub(crate) fn install_exit_hook() -> bool {
    let mut key = 0;
    // SAFETY: the call writes only to `key`, and the function stays loaded.
    unsafe {
        libc::pthread_key_create(&mut key, Some(at_thread_exit)) == 0 && EXIT_KEY.set(key).is_ok()
    }
}

extern "C" fn at_thread_exit(_: *mut libc::c_void) {
    let leave = |state: &mut State| {
        // Under any other generation the pool is closed, or is a parent's.
        if let Some(member) = state.member.take()
            && member.generation == Gate::load().generation()
        {
            state.writer.seal(&member);
        }
        state.writer.forget_pool();
    };
    stack_timer::stop();
    LANES.with(|lanes| lanes.iter().for_each(|lane| _ = lane.enter(leave)));
}
