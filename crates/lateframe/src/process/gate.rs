//! The one word that every recording call reads first.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use lateframe_pool::os;

use super::COMPILED_IN;

const PAUSED: u64 = 1;
/// A forked child that has no pool of its own yet.
const FORKED: u64 = 2;

/// It has a page to itself, so that a child made by a raw `clone`, which runs no fork handler, finds the
/// gate zeroed and stays out of its parent's pool. Nor does anything else dirty its cache line.
static GATE: os::Alone<AtomicU64> = os::Alone::new(AtomicU64::new(0));

/// A linker takes only the objects of a static library that a program refers to, and one module's
/// statics share an object. So beside the gate, this is in every program that records. Its
/// priority puts it before the program's own constructors, which may record too.
#[cfg_attr(not(feature = "off"), used)]
#[cfg_attr(feature = "off", allow(dead_code))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array.00200"))]
static AT_LOAD: extern "C" fn() = super::environment::at_load;

/// Stands for one pool of this process, in the high half. Whatever is cached for a pool carries it,
/// so a new recording or a fork makes all of that stale without touching it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Generation(pub(crate) u64);

impl Generation {
    pub(super) fn next() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        Self(u64::from(COUNT.fetch_add(1, Relaxed)) << 32)
    }
}

/// 0 when off, and else a generation with flags in the low half.
#[derive(Clone, Copy)]
pub(crate) struct Gate(pub(crate) u64);

impl Gate {
    #[inline(always)]
    pub(crate) fn load() -> Self {
        // Relaxed will do: what a thread needs for a new generation comes through `Hold::current`.
        Self(if COMPILED_IN { GATE.value.load(Relaxed) } else { 0 })
    }

    #[inline(always)]
    pub(crate) fn is_off(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub(crate) fn is_paused(self) -> bool {
        self.0 & PAUSED != 0
    }

    pub(crate) fn is_forked(self) -> bool {
        self.0 & FORKED != 0
    }

    #[inline]
    pub(crate) fn generation(self) -> Generation {
        Generation(self.0 >> 32 << 32)
    }
}

pub(super) fn guard_against_raw_forks() {
    // SAFETY: zero is off.
    unsafe { os::zero_in_children(&GATE) }
}

pub(super) fn open(generation: Generation, paused: bool) {
    GATE.value.store(generation.0 | u64::from(paused), Release);
}

pub(super) fn open_in_child(paused: bool) {
    GATE.value.store(Generation::next().0 | FORKED | u64::from(paused), Release);
}

pub(super) fn mark_pool_made() {
    GATE.value.fetch_and(!FORKED, Release);
}

/// Does nothing if a later generation has begun.
pub(super) fn close(generation: Generation) {
    let closed = |gate| (Gate(gate).generation() == generation).then_some(0);
    let _ = GATE.value.fetch_update(Release, Acquire, closed);
}

/// Says whether that changed anything.
pub(super) fn set_paused(paused: bool) -> bool {
    let change = |gate| (gate != 0 && Gate(gate).is_paused() != paused).then_some(gate ^ PAUSED);
    GATE.value.fetch_update(Release, Acquire, change).is_ok()
}
