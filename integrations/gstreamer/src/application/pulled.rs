//! A buffer that the application has taken from an `appsink`.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use lateframe::{Frame, Name};

use crate::flight::{Cargo, WeakCargo};
use crate::lock;
use crate::matching::Stamp;

/// When an `appsrc` pushed what was made from the buffer.
#[derive(Clone, Copy)]
pub(super) struct Forwarding {
    pub(super) ns: u64,
    /// The `appsrc` had no backlog, so this is also when the application gave it the buffer.
    pub(super) is_prompt: bool,
}

pub(super) struct Pulled {
    pub(super) stage: Arc<Name>,
    pub(super) stamp: Stamp,
    pub(super) frames: Vec<Frame>,
    /// Some `appsrc` is running that its frames have not been through.
    pub(super) may_go_on: bool,
    /// When the application was last known to be at work on it.
    pub(super) done_ns: AtomicU64,
    pub(super) forwarded: OnceLock<Forwarding>,
    /// Keeps its frames open until it is forwarded or ended.
    held: Mutex<Cargo>,
    cargo: WeakCargo,
}

impl Pulled {
    pub(super) fn new(stage: Arc<Name>, stamp: Stamp, cargo: Cargo, may_go_on: bool) -> Self {
        Self {
            stage,
            stamp,
            frames: cargo.frames().to_vec(),
            may_go_on,
            done_ns: AtomicU64::new(lateframe::now_ns()),
            forwarded: OnceLock::new(),
            cargo: cargo.downgrade(),
            held: Mutex::new(cargo),
        }
    }

    pub(super) fn has_been_through(&self, source: usize) -> bool {
        self.cargo.upgrade().has_been_through(source)
    }

    pub(super) fn forward(&self, forwarding: Forwarding) -> Cargo {
        let (cargo, _) = (self.cargo.upgrade(), self.forwarded.set(forwarding));
        *lock(&self.held) = Cargo::default();
        cargo
    }

    /// Unless they were forwarded, its frames finished when the application was done with them.
    pub(super) fn finish(&self) {
        std::mem::take(&mut *lock(&self.held)).deliver_at(self.done_ns.load(Relaxed));
    }

    pub(super) fn abandon(&self) {
        std::mem::take(&mut *lock(&self.held)).abandon();
    }
}

impl Drop for Pulled {
    fn drop(&mut self) {
        self.finish();
    }
}
