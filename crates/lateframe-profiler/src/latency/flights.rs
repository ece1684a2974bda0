//! The frames that are in flight, in a fixed table with no lock, since each crosses threads.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::waits::LastStages;

const PLACES: usize = 1 << 15;
/// A frame lies within this many places of where its tag points.
const WINDOW: usize = 16;
/// The begin of a place whose frame has ended, or whose next frame has yet to be written.
const NOT_BEGUN: u64 = u64::MAX;

/// Whoever holds the frame writes this, and hands the frame on by means that order the two.
#[derive(Default)]
pub(super) struct Flight {
    /// The place of the run's watch.
    pub(super) watch: AtomicUsize,
    /// It is written last, with `Release`, so a report that sees it sees the frame's watch too.
    pub(super) begin_ns: AtomicU64,
    /// The end of its last stage or kernel, or else its begin.
    pub(super) idle_ns: AtomicU64,
    pub(super) stages: LastStages,
    /// For each of two branches, the hash of a stage that it is ready for and since when.
    pub(super) ready: [[AtomicU64; 2]; 2],
    pub(super) has_stage: AtomicBool,
    pub(super) is_warmup: AtomicBool,
}

pub(super) struct Flights {
    /// 0 for a free place.
    tags: Box<[AtomicU64]>,
    flights: Box<[Flight]>,
    /// Frames that lost their place, and have not ended.
    evicted: AtomicU64,
}

/// No two frames of a run share one, unless their ids differ in the top bit alone.
#[inline]
pub(super) fn tag(run: u64, id: u64) -> u64 {
    id.wrapping_mul(0x9e37_79b9_7f4a_7c16) ^ run.wrapping_mul(0xd6e8_feb8_6659_fd93) | 1
}

impl Flights {
    pub(super) fn new() -> Self {
        fn blank<T: Default>() -> Box<[T]> {
            (0..PLACES + WINDOW).map(|_| T::default()).collect()
        }
        let flights = Self { tags: blank(), flights: blank(), evicted: AtomicU64::new(0) };
        flights.clear();
        flights
    }

    #[inline]
    fn window(&self, tag: u64) -> impl Iterator<Item = (&AtomicU64, &Flight)> + Clone {
        let first = (tag >> (64 - PLACES.ilog2())) as usize;
        self.tags[first..][..WINDOW].iter().zip(&self.flights[first..][..WINDOW])
    }

    #[inline]
    pub(super) fn find(&self, tag: u64) -> Option<&Flight> {
        self.window(tag).find(|(own, _)| own.load(Acquire) == tag).map(|(_, flight)| flight)
    }

    /// With no free place it takes the oldest frame's, which is most likely one that never ends.
    pub(super) fn insert(&self, tag: u64) -> Option<&Flight> {
        let claim = |own: &AtomicU64, old| own.compare_exchange(old, tag, Acquire, Relaxed).is_ok();
        let is_claimed = |(own, _): &(&AtomicU64, _)| own.load(Relaxed) == 0 && claim(own, 0);
        let oldest = || {
            self.evicted.fetch_add(1, Relaxed);
            let oldest = self.window(tag).min_by_key(|(_, flight)| flight.begin_ns.load(Relaxed));
            oldest.filter(|(own, _)| claim(own, own.load(Relaxed)))
        };
        self.find(tag).or_else(|| Some(self.window(tag).find(is_claimed).or_else(oldest)?.1))
    }

    /// Whether a frame that has no place may be one that lost it.
    pub(super) fn take_evicted(&self) -> bool {
        self.evicted.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_ok()
    }

    pub(super) fn remove(&self, tag: u64) {
        for (own, flight) in self.window(tag).filter(|(own, _)| own.load(Relaxed) == tag) {
            flight.begin_ns.store(NOT_BEGUN, Relaxed);
            let _ = own.compare_exchange(tag, 0, Release, Relaxed);
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Flight> {
        self.tags.iter().zip(&self.flights).filter(|it| it.0.load(Acquire) != 0).map(|it| it.1)
    }

    /// The watch and the age of each frame that is in flight and past its warm-up.
    pub(super) fn ages(&self, now_ns: u64) -> impl Iterator<Item = (usize, u64)> {
        self.all().filter_map(move |flight| {
            let age_ns = now_ns.checked_sub(flight.begin_ns.load(Acquire))?;
            (!flight.is_warmup.load(Relaxed)).then(|| (flight.watch.load(Relaxed), age_ns))
        })
    }

    pub(super) fn clear(&self) {
        self.flights.iter().for_each(|flight| flight.begin_ns.store(NOT_BEGUN, Relaxed));
        self.evicted.store(0, Relaxed);
        self.tags.iter().for_each(|tag| tag.store(0, Relaxed));
    }
}
