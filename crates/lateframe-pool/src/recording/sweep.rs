//! Clears up after recordings that were killed under other names, so that their pools do not pile up.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Recording;
use super::control::CONTROL_LEN;
use crate::os::{self, Segment};
use crate::store::Store;
use crate::{Sifter, clock, pool};

/// One that has been quiet for less may be between an `exec` and the next program's start.
const QUIET_NS: u64 = 60_000_000_000;
/// Of those whose trace is not where it was, this many of the newest are kept for `recover`.
const KEPT: usize = 8;

/// Moves what each of this user's killed recordings holds into its trace.
pub(super) fn sweep(output: &Path, sifter: Option<Sifter>) {
    let mut addresses = Store::folders(output);
    for segment in Segment::unused() {
        match segment.status().map(|status| status.len) {
            Ok(CONTROL_LEN) => addresses.push(Store::Segments(segment).address()),
            Ok(len) if segment.map(len).is_ok_and(|it| pool::is_orphan(&it)) => {
                drop(segment.remove())
            }
            _ => {}
        }
    }
    let open = |address| Recording::open(address, os::user_id(), sifter).ok();
    let alive_ns =
        |it: &Recording| it.control.is_of_this_boot().then(|| it.control.alive_ns.load(Relaxed));
    let is_killed = |it: &Arc<Recording>| {
        let is_quiet = alive_ns(it).is_none_or(|ns| clock::now_ns().saturating_sub(ns) > QUIET_NS);
        it.control.phase.is_finished() || is_quiet && !it.is_running()
    };
    let killed = addresses.iter().filter_map(|address| open(address)).filter(is_killed);
    let mut homeless: Vec<_> =
        killed.filter(|it| it.needs_sifter() || it.close_killed().is_err()).collect();
    homeless.sort_unstable_by_key(|it| Reverse(alive_ns(it)));
    for recording in homeless.iter().skip(KEPT) {
        recording.control.pools.all().into_iter().for_each(|place| recording.remove_pool(place));
        recording.store.remove();
    }
}
