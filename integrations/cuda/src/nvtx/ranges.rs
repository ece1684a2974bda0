//! NVTX's two kinds of range: pushed and popped on one thread, or started and ended on any.

use std::cell::RefCell;
use std::ffi::c_int;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use lateframe::{Name, Span, plug_in};

use super::event::{Event, Handle};
use crate::lock;

/// Twice what the recorder follows, which counts the spans that are too deep for it.
const MOST_DEPTH: usize = 256;
const MOST_STARTED: u64 = 4096;
/// NVTX's answer to a pop with no push.
const FAILED: c_int = -1;

static LABELS: [Name; 3] =
    [Name::new_static("domain"), Name::new_static("category"), Name::new_static("payload")];

/// Each domain has a stack of its own, and they lie in this one together.
struct Pushed {
    open: Vec<(Handle, Span)>,
    beyond: u32,
}

impl Drop for Pushed {
    /// A range that was never popped has no end.
    fn drop(&mut self) {
        self.open.drain(..).for_each(std::mem::forget);
    }
}

thread_local! {
    static PUSHED: RefCell<Pushed> = const { RefCell::new(Pushed { open: Vec::new(), beyond: 0 }) };
}

fn with_pushed(work: impl FnOnce(&mut Pushed) -> Option<usize>) -> c_int {
    let level = PUSHED.try_with(|pushed| work(&mut *pushed.try_borrow_mut().ok()?));
    level.ok().flatten().map_or(FAILED, |level| level as c_int)
}

fn is_same(a: Handle, b: Handle) -> bool {
    a.map(ptr::from_ref) == b.map(ptr::from_ref)
}

impl Pushed {
    fn level(&self, domain: Handle) -> usize {
        self.open.iter().filter(|it| is_same(it.0, domain)).count() + self.beyond as usize
    }
}

pub(super) fn push(domain: Handle, event: Event) -> c_int {
    with_pushed(|pushed| {
        let level = pushed.level(domain);
        if pushed.open.len() >= MOST_DEPTH {
            pushed.beyond = pushed.beyond.saturating_add(1);
            count_missed();
            return Some(level);
        }
        let span = event.message.begin();
        let category = (event.category != 0).then(|| event.category.into());
        let values = [domain.map(|domain| domain.text.into()), category, event.payload];
        for (label, value) in LABELS.iter().zip(values) {
            value.into_iter().for_each(|value: lateframe::Value| span.argument(label, value));
        }
        pushed.open.push((domain, span));
        Some(level)
    })
}

pub(super) fn pop(domain: Handle) -> c_int {
    with_pushed(|pushed| {
        match pushed.beyond.checked_sub(1) {
            Some(beyond) => pushed.beyond = beyond,
            None => {
                drop(pushed.open.remove(pushed.open.iter().rposition(|it| is_same(it.0, domain))?))
            }
        }
        Some(pushed.level(domain))
    })
}

/// Whoever changes `id` to `CLAIMED` has the range alone, so its lock is never waited for.
struct Started {
    id: AtomicU64,
    range: Mutex<(String, u64)>,
}

const FREE: u64 = 0;
const CLAIMED: u64 = 1;

static STARTED: [Started; MOST_STARTED as usize] =
    [const { Started { id: AtomicU64::new(FREE), range: Mutex::new((String::new(), 0)) } }; _];

fn claim(id: u64, held_by: u64) -> Option<&'static Started> {
    let place = &STARTED[(id % MOST_STARTED) as usize];
    place.id.compare_exchange(held_by, CLAIMED, Acquire, Relaxed).ok().map(|_| place)
}

pub(super) fn start(name: &str) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(CLAIMED + 1);
    let mut ids = (0..MOST_STARTED).map(|_| NEXT_ID.fetch_add(1, Relaxed));
    let Some((id, place)) = ids.find_map(|id| Some((id, claim(id, FREE)?))) else {
        count_missed();
        return FREE;
    };
    let mut range = lock(&place.range);
    name.clone_into(&mut range.0);
    range.1 = lateframe::now_ns();
    drop(range);
    place.id.store(id, Release);
    id
}

/// An id that is not open is ignored.
pub(super) fn end(id: u64) {
    let Some(place) = (id > CLAIMED).then(|| claim(id, id)).flatten() else { return };
    let range = lock(&place.range);
    plug_in::interval(&range.0, lateframe::now_ns().saturating_sub(range.1));
    drop(range);
    place.id.store(FREE, Release);
}

#[cold]
fn count_missed() {
    static MISSED: AtomicU64 = AtomicU64::new(0);
    plug_in::missed("the limit on open NVTX ranges", MISSED.fetch_add(1, Relaxed) + 1);
}
