//! Tells the caller how far long work has come.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub(super) type Listener = dyn Fn(&str, u64, u64) + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct Progress(pub(super) Option<Arc<Listener>>);

impl fmt::Debug for Progress {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Progress").finish_non_exhaustive()
    }
}

impl Progress {
    /// `total` is 0 where it is not known.
    pub(super) fn task(&self, label: String, total: u64) -> Task {
        Task { listener: self.0.clone(), label, total, done: AtomicU64::new(0) }
    }
}

pub(super) struct Task {
    listener: Option<Arc<Listener>>,
    label: String,
    total: u64,
    done: AtomicU64,
}

impl Task {
    pub(super) fn advance(&self, by: usize) {
        if let Some(listener) = &self.listener {
            listener(&self.label, self.done.fetch_add(by as u64, Relaxed) + by as u64, self.total);
        }
    }
}
