//! The pools that the drain knows of, and which of them it keeps mapped.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use lateframe_core::format::{RecorderId, Totals};

use super::Drain;
use crate::os;
use crate::pool::Pool;
use crate::recording::LivePool;
use crate::store::Place;

pub(super) struct Tracked {
    pub(super) place: Place,
    pub(super) pool: Option<Arc<Pool>>,
    pub(super) totals: Totals,
}

pub(super) type Pools = BTreeMap<RecorderId, Tracked>;

impl Drain {
    /// Whether a pool has appeared that the last pass did not see.
    pub(in crate::recording) fn has_arrivals(&self) -> bool {
        self.arrivals != Some(self.recording.control.arrivals.load(SeqCst))
    }

    pub(super) fn find_pools(&mut self) {
        self.arrivals = Some(self.recording.control.arrivals.load(SeqCst));
        for place in self.recording.control.pools.all() {
            if u64::from(place.id.0) == self.ledger.last_retired {
                self.recording.remove_pool(place);
            } else {
                let new = Tracked { place, pool: None, totals: Totals::default() };
                self.pools.entry(place.id).or_insert(new);
            }
        }
    }

    pub(super) fn places(&self) -> Vec<Place> {
        self.pools.values().map(|tracked| tracked.place).collect()
    }

    /// Under a limit on address space, the drain keeps only an eighth of that mapped. `None` for a
    /// pool that is gone, whose process is then counted as unrecorded.
    pub(super) fn open(&mut self, place: Place) -> io::Result<Option<Arc<Pool>>> {
        if let Some(pool) = self.pools.get(&place.id).and_then(|tracked| tracked.pool.clone()) {
            return Ok(Some(pool));
        }
        let pool = match self.recording.open_pool(place) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.recording.control.count_unrecorded(&error);
                self.recording.control.pools.remove(place);
                self.pools.remove(&place.id);
                return Ok(None);
            }
            opened => Arc::new(opened?),
        };
        // SAFETY: a forked child neither uses nor drops its parent's drain.
        unsafe { pool.hide_from_children() };
        let mapped = self.pools.values().filter(|tracked| tracked.pool.is_some()).count() as u64;
        let is_kept = mapped * self.recording.control.pool_len() <= os::address_space_limit() / 8;
        pool.set_watched(is_kept);
        if is_kept
            && self.recording.has_external_drain()
            && let Ok(Some(opened)) = self.recording.opened.lock().as_deref_mut()
        {
            let pid = place.segment.and_then(|it| Some(it.status().ok()?.creator_pid));
            opened.push(LivePool { pool: Arc::downgrade(&pool), pid });
        }
        self.pools
            .entry(place.id)
            .and_modify(|tracked| tracked.pool = is_kept.then(|| Arc::clone(&pool)));
        Ok(Some(pool))
    }

    /// Whether its process still has the pool, which the drain has mapped.
    pub(super) fn is_alive(&self, place: Place, pool: &Pool, now_ns: u64) -> bool {
        let (control, is_alive) =
            (&self.recording.control, !self.recording.store.is_abandoned(place, 1));
        if is_alive {
            pool.note_alive(now_ns);
        } else if pool.pid() == control.command_pid.load(Relaxed) {
            let ended_ns = control.command_ended_ns.load(Relaxed);
            pool.note_alive(ended_ns);
            pool.note_gone(ended_ns);
        } else {
            pool.note_gone(now_ns);
        }
        is_alive
    }
}
