//! A writer that a signal handler cannot enter twice, and the hot path.

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence};

use lateframe_core::format::{NameId, Record, SHORT_NAMES, Ticks};
use lateframe_pool::{Commit, clock};

use super::Namer;
use super::open_spans::{OpenSpan, Token};
use super::writer::Writer;
use crate::name::CachedId;
use crate::process::{Gate, Generation, Hold};

/// No gate has either value. Nor does the 0 that a lane starts with, by the time that it matters.
const SLOW: u64 = 1;
const BUSY: u64 = 2;

/// Why the hot path wrote nothing.
pub(super) enum Miss {
    /// The clock read this, too long after the last record.
    Delta(Ticks),
    Other,
}

#[repr(C, align(64))]
pub(super) struct Lane {
    /// Equal to the gate exactly when the hot path may run: the writer is idle and on the current
    /// pool, nothing is paused, and the clock is the processor's. One comparison checks them all.
    key: AtomicU64,
    state: UnsafeCell<State>,
}

#[repr(C)]
pub(super) struct State {
    pub(super) writer: Writer,
    /// Given up by the thread's exit hook. With a destructor here, the lane could not be used in
    /// a signal handler or in other thread-locals' destructors.
    pub(super) member: ManuallyDrop<Option<Hold>>,
}

impl Lane {
    pub(super) const fn new() -> Self {
        let state = State { writer: Writer::new(), member: ManuallyDrop::new(None) };
        Self { key: AtomicU64::new(0), state: UnsafeCell::new(state) }
    }

    /// Runs `work`, unless this is a signal handler that interrupted other work on the lane.
    #[inline(always)]
    pub(super) fn enter<R>(&self, work: impl FnOnce(&mut State) -> R) -> Option<R> {
        if self.is_busy() {
            return None;
        }
        // SAFETY: the lane is not busy.
        Some(unsafe {
            self.occupy(|state| {
                let result = work(state);
                let member =
                    state.member.as_ref().filter(|member| member.clock == clock::RAW_SOURCE);
                (member.map_or(SLOW, |member| member.generation.0), result)
            })
        })
    }

    #[inline(always)]
    pub(super) fn is_busy(&self) -> bool {
        self.key.load(Relaxed) == BUSY
    }

    /// Opens the hot path with no pool, for timing it.
    pub(super) fn admit(&self, gate: Gate) {
        self.key.store(gate.0, Relaxed);
    }

    /// Writes a short or a long begin at the time that `now` gives, if nothing else is needed.
    /// `gate` is not off.
    #[inline(always)]
    pub(super) fn begin<const GUARDED: bool, const LONG: bool>(
        &self,
        name: &CachedId,
        gate: Gate,
        now: impl FnOnce() -> Ticks,
    ) -> Result<Token, Miss> {
        self.begin_as::<LONG>(name, gate, now, |commit, start| Token::new(GUARDED, commit, start))
    }

    /// As [`Lane::begin`], with the token that `token` makes.
    #[inline(always)]
    pub(super) fn begin_as<const LONG: bool>(
        &self,
        name: &CachedId,
        gate: Gate,
        now: impl FnOnce() -> Ticks,
        token: impl FnOnce(Commit, Ticks) -> Token,
    ) -> Result<Token, Miss> {
        self.hot(gate, |writer| {
            let id = name.peek(Generation(gate.0));
            if id >= SHORT_NAMES || !writer.cursor.has_room() || writer.open.is_full() {
                return Err(Miss::Other);
            }
            let (name, start) = (NameId(id as u32), now());
            // SAFETY: there is room for any record.
            unsafe { writer.cursor.put_begin::<LONG>(name, start) }.ok_or(Miss::Delta(start))?;
            let token = token(writer.cursor.commit, start);
            writer.open.push(OpenSpan { start, name, token });
            Ok(token)
        })
    }

    /// As [`Lane::begin`], for an end.
    #[inline(always)]
    pub(super) fn end<const LONG: bool>(
        &self,
        token: Token,
        gate: Gate,
        now: impl FnOnce() -> Ticks,
    ) -> Result<(), Miss> {
        self.hot(gate, |writer| {
            if !writer.open.innermost_is(token) || !writer.cursor.has_room_for_end() {
                return Err(Miss::Other);
            }
            let now = now();
            // SAFETY: there is room for an end.
            unsafe { writer.cursor.put_end::<LONG>(now) }.ok_or(Miss::Delta(now))?;
            writer.open.pop();
            Ok(())
        })
    }

    /// Writes the record that `describe` gives, if nothing else is needed. `gate` is not off.
    #[inline(always)]
    pub(super) fn write<'a>(
        &self,
        gate: Gate,
        describe: impl FnOnce(&mut Namer) -> Record<'a>,
    ) -> bool {
        // SAFETY: no gate equals `BUSY`.
        self.key.load(Relaxed) == gate.0
            && unsafe {
                self.occupy(
                    #[inline(always)]
                    |State { writer, member }| match &**member {
                        Some(member) if writer.cursor.has_room() => {
                            let record = describe(&mut Namer { writer, member });
                            (gate.0, writer.cursor.put(&record, clock::raw()).is_some())
                        }
                        _ => (gate.0, false),
                    },
                )
            }
    }

    #[inline(always)]
    fn hot<R>(
        &self,
        gate: Gate,
        work: impl FnOnce(&mut Writer) -> Result<R, Miss>,
    ) -> Result<R, Miss> {
        if self.key.load(Relaxed) != gate.0 {
            return Err(Miss::Other);
        }
        // SAFETY: no gate equals `BUSY`.
        unsafe { self.occupy(|state| (gate.0, work(&mut state.writer))) }
    }

    /// `work` returns the key to leave.
    ///
    /// # Safety
    /// The lane was just seen not to be busy. A handler that has run since then has also finished.
    #[inline(always)]
    unsafe fn occupy<R>(&self, work: impl FnOnce(&mut State) -> (u64, R)) -> R {
        self.key.store(BUSY, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: only this thread reaches the lane, and its handlers now find it busy.
        let (key, result) = work(unsafe { &mut *self.state.get() });
        compiler_fence(SeqCst);
        self.key.store(key, Relaxed);
        result
    }
}
