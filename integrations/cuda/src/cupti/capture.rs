//! Switches CUPTI's capture, which is on while it is wanted and there are buffers for it.
//!
//! CUPTI may hold its own locks while it asks for a buffer, so a pause begins at the next launch.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};

use super::{CUPTI, api, buffers, silence};
use crate::{lock, warn};

const KINDS: [u32; 4] = [api::CONCURRENT_KERNEL, api::MEMCPY, api::MEMSET, api::MEMCPY2];

struct State {
    is_wanted: bool,
    is_on: bool,
}

static STATE: Mutex<State> = Mutex::new(State { is_wanted: false, is_on: false });
/// It changes only under the lock on [`STATE`].
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

pub(super) fn want(is_wanted: bool) -> Result<(), String> {
    let mut state = lock(&STATE);
    state.is_wanted = is_wanted;
    state.apply()
}

/// Pauses or resumes as the buffers require, and says whether a launch now would be captured.
pub(super) fn has_room() -> bool {
    let was_paused = IS_PAUSED.load(Relaxed);
    let is_paused = buffers::are_short(was_paused);
    if is_paused != was_paused {
        let mut state = lock(&STATE);
        IS_PAUSED.store(is_paused, Relaxed);
        state.apply().unwrap_or_else(warn_of_failure);
    }
    !is_paused
}

pub(super) fn warn_of_failure(problem: String) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| warn(&format!("cannot switch CUDA's capture: {problem}")));
}

impl State {
    fn apply(&mut self) -> Result<(), String> {
        // Once records have stopped, switching on would fill the buffers of whoever took them.
        let may_be_on = !IS_PAUSED.load(Relaxed) && (self.is_on || !silence::has_stopped());
        let is_on = self.is_wanted && may_be_on;
        let Some(cupti) = CUPTI.get().filter(|_| is_on != self.is_on) else { return Ok(()) };
        self.is_on = is_on;
        let switch = if is_on { cupti.enable } else { cupti.disable };
        // SAFETY: it takes a plain number. One kind's failure must not leave the others on.
        let statuses = KINDS.map(|kind| unsafe { switch(kind) });
        statuses.into_iter().try_for_each(|status| cupti.check(status))
    }
}
