//! Counts a run's frames in memory that forked children share, so that they never give out the same id.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use lateframe_pool::os::Page;

/// A process may have only some 65,000 mappings, so runs share one. With its count it fills 16 KiB.
const RUNS_A_MAPPING: usize = 255;

/// Each has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
struct Counter(AtomicU64);

struct Counters {
    /// No counter is given out twice, by this process or by its forks.
    taken: AtomicUsize,
    each: [Counter; RUNS_A_MAPPING],
}

static NEWEST: Mutex<Option<Arc<Page<Counters>>>> = Mutex::new(None);

#[derive(Default)]
pub(crate) struct FrameIds {
    shared: Option<(Arc<Page<Counters>>, usize)>,
    /// For when no memory could be shared.
    own: AtomicU64,
}

impl FrameIds {
    pub(crate) fn shared_with_children() -> Self {
        let take = |counters: &Arc<Page<Counters>>| {
            let at = counters.taken.fetch_add(1, Relaxed);
            (at < RUNS_A_MAPPING).then(|| (Arc::clone(counters), at))
        };
        // A child may have been forked while another thread held the lock.
        let mut newest = NEWEST.try_lock().ok();
        let shared = newest.as_ref().and_then(|it| take(it.as_ref()?)).or_else(|| {
            let each = std::array::from_fn(|_| Counter::default());
            let counters =
                Arc::new(Page::shared_with_children(Counters { taken: 0.into(), each })?);
            newest.iter_mut().for_each(|newest| **newest = Some(Arc::clone(&counters)));
            take(&counters)
        });
        Self { shared, own: AtomicU64::new(0) }
    }

    #[inline]
    pub(crate) fn next(&self) -> u64 {
        let shared = self.shared.as_ref().and_then(|(counters, at)| counters.each.get(*at));
        shared.map_or(&self.own, |counter| &counter.0).fetch_add(1, Relaxed)
    }
}
