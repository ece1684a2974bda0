//! Sections that have a number and no events: the cheapest kind.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use lateframe::Name;

const TABLE_BITS: u32 = 12;
/// An id that finds this many places taken is looked up by its text each time.
const PROBES: usize = 16;

struct Entry {
    id: u32,
    name: Name,
}

/// Open addressing. An entry is set once, and never changed or freed.
static TABLE: [AtomicPtr<Entry>; 1 << TABLE_BITS] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

pub(super) fn section_name(id: u32) -> String {
    format!("section {id}")
}

/// Starts the section `section ID` on this thread, in whatever recording is on.
#[inline(always)]
pub fn start_section_no_events(id: u32) {
    match entry(first_place(id)) {
        Some(entry) if entry.id == id => lateframe::begin_apart(&entry.name),
        _ => start_slowly(id),
    }
}

/// Ends this thread's innermost such section. With none it does nothing.
#[inline(always)]
pub fn end_section_no_events() {
    lateframe::end_apart();
}

#[cold]
#[inline(never)]
fn start_slowly(id: u32) {
    match find_or_add(id) {
        Some(name) => lateframe::begin_apart(name),
        None => lateframe::begin_apart(section_name(id)),
    }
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
