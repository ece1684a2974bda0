//! Sections that have a number and no events: the cheapest kind.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use lateframe::{Name, Span};

/// As deep as the recorder goes. Deeper sections have no guard, and are only counted.
pub(super) const MAX_DEPTH: usize = 128;
const TABLE_BITS: u32 = 12;
/// An id that finds this many places taken is looked up by its text each time.
const PROBES: usize = 16;

struct Entry {
    id: u32,
    name: Name,
}

/// Open addressing. An entry is set once, and never changed or freed.
static TABLE: [AtomicPtr<Entry>; 1 << TABLE_BITS] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

/// A guard ends its own span and no other. With no destructor, this works until the thread is gone.
struct Open {
    depth: Cell<usize>,
    spans: [Cell<Option<ManuallyDrop<Span>>>; MAX_DEPTH],
}

thread_local! {
    static OPEN: Open = const { Open { depth: Cell::new(0), spans: [const { Cell::new(None) }; _] } };
}

/// Not `OPEN.with(work)`, which the compiler may leave as a call of its own.
#[inline(always)]
fn with_open(work: impl FnOnce(&Open)) {
    // SAFETY: it has no destructor, so it lasts as long as the thread.
    work(unsafe { &*OPEN.with(ptr::from_ref) });
}

pub(super) fn section_name(id: u32) -> String {
    format!("section {id}")
}

/// Starts the section `section ID` on this thread, in whatever recording is on.
#[inline(always)]
pub fn start_section_no_events(id: u32) {
    with_open(|open| {
        let depth = open.depth.replace(open.depth.get() + 1);
        match (open.spans.get(depth), entry(first_place(id))) {
            (Some(place), Some(entry)) if entry.id == id => {
                place.set(Some(ManuallyDrop::new(lateframe::span(&entry.name))));
            }
            (place, _) => start_slowly(id, place),
        }
    });
}

/// Ends this thread's innermost such section. With none it does nothing.
#[inline(always)]
pub fn end_section_no_events() {
    with_open(|open| {
        let Some(depth) = open.depth.get().checked_sub(1) else { return };
        open.depth.set(depth);
        match open.spans.get(depth) {
            Some(place) => drop(place.take().map(ManuallyDrop::into_inner)),
            None => end_slowly(),
        }
    });
}

#[cold]
#[inline(never)]
fn start_slowly(id: u32, place: Option<&Cell<Option<ManuallyDrop<Span>>>>) {
    let Some(place) = place else { return lateframe::begin(section_name(id)) };
    let span = match find_or_add(id) {
        Some(name) => lateframe::span(name),
        None => lateframe::span(section_name(id)),
    };
    place.set(Some(ManuallyDrop::new(span)));
}

#[cold]
#[inline(never)]
fn end_slowly() {
    lateframe::end();
}

/// Fibonacci hashing, which keeps consecutive ids apart.
#[inline(always)]
fn first_place(id: u32) -> usize {
    (id.wrapping_mul(0x9e37_79b9) >> (32 - TABLE_BITS)) as usize
}

#[inline(always)]
fn entry(place: usize) -> Option<&'static Entry> {
    // SAFETY: a place is null, or holds an entry that was whole when it was stored, and stays.
    unsafe { TABLE[place].load(Acquire).as_ref() }
}

fn find_or_add(id: u32) -> Option<&'static Name> {
    (first_place(id)..).take(PROBES).map(|place| place % TABLE.len()).find_map(|place| {
        if entry(place).is_none() {
            let new = Box::into_raw(Box::new(Entry { id, name: Name::new(section_name(id)) }));
            if TABLE[place].compare_exchange(ptr::null_mut(), new, AcqRel, Acquire).is_err() {
                // SAFETY: it is the box from above, which no other thread has seen.
                drop(unsafe { Box::from_raw(new) });
            }
        }
        entry(place).filter(|entry| entry.id == id).map(|entry| &entry.name)
    })
}
