//! One thread's share of the counters that the recording asks for.

use std::mem::ManuallyDrop;

use lateframe_core::format::{NameId, Ticks};
use lateframe_counters::{Counts, Events};
use lateframe_pool::os::Page;

use crate::counters::Automatic;

/// Spans inside this many counted ones are not counted.
const DEPTH: usize = 8;

/// An open span, by its start and its name.
type Key = (Ticks, NameId);

struct Open {
    events: [Events; 1],
    spans: [Option<(Key, Counts)>; DEPTH],
}

/// In a page of its own, which only a thread that counts has. `clear` is its destructor.
pub(super) struct Counting(ManuallyDrop<Option<Page<Open>>>);

impl Counting {
    pub(super) const fn new() -> Self {
        Self(ManuallyDrop::new(None))
    }

    pub(super) fn clear(&mut self) {
        *self.0 = None;
    }

    /// The first call opens the thread's events.
    pub(super) fn read(&mut self, counters: &Automatic) -> Option<Counts> {
        if self.0.is_none() {
            let events = [counters.set.open_on_this_thread()];
            *self.0 = Page::private(Open { events, spans: [None; DEPTH] });
        }
        Some(counters.set.read(&self.0.as_ref()?.events))
    }

    pub(super) fn start(&mut self, span: Key, before: &Counts) {
        let mut places = self.0.iter_mut().flat_map(|open| &mut open.spans);
        places.find(|place| place.is_none()).into_iter().for_each(|it| *it = Some((span, *before)));
    }

    /// The reading from the span's begin, if it is counted.
    pub(super) fn stop(&mut self, span: Key) -> Option<Counts> {
        let mut places = self.0.as_mut()?.spans.iter_mut();
        places.find_map(|place| place.take_if(|(own, _)| *own == span)).map(|(_, before)| before)
    }
}
