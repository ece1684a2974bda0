//! Decides when a late frame is reported, and for how long an open one is followed.

use rustc_hash::{FxHashMap, FxHashSet};

use super::count::{Counter, Key, Pending, Said};
use crate::Error;
use crate::baseline::Limits;
use crate::frames::{FrameSummary, Summaries};
use crate::model::Time;

/// A frame that is still open is reported once it is this far past its limit.
const OVERDUE_NS: u64 = 500_000_000;
/// It is explained again whenever it has grown this many times as old.
const RETELL_TIMES: u64 = 3;
/// Of the open frames that have had no event for this long, and have no deadline ahead, only the oldest
/// few are followed.
const QUIET_NS: u64 = 60_000_000_000;
const MOST_QUIET: usize = 256;

/// What an update has to say of the frames that are late or open.
#[derive(Default)]
pub(super) struct Due {
    /// Each with what had been said of whether it is late.
    pub(super) late: FxHashMap<Key, Said>,
    /// As they began, each with whether it is stuck.
    pub(super) open: Vec<(FrameSummary, Pending, bool)>,
    pub(super) given_up: FxHashSet<Key>,
}

impl Due {
    pub(super) fn find(
        counter: &mut Counter,
        frames: &Summaries,
        limits: &Limits,
        now: Time,
    ) -> Result<Self, Error> {
        let (mut due, mut quiet) = (Self::default(), 0);
        frames.for_each(|frame| {
            let key = counter.key(&frame);
            let Some(own) = counter.pending.get_mut(&key) else { return };
            let (is_late, is_open) =
                (limits.is_late(&frame), frame.is_unfinished() && !own.said.is_final);
            let is_overdue = is_late && is_open && limits.over_ns(&frame) >= OVERDUE_NS;
            let is_news = !own.said.is_late || frame.age_ns() / RETELL_TIMES > own.said.age_ns;
            if is_late && (own.said.is_final || is_news && (is_overdue || own.has_late_leg)) {
                due.late.insert(key, own.said);
                (own.said.is_late, own.said.age_ns) = (true, frame.age_ns());
            }
            if is_open {
                // A stream that was late once and goes on is not stuck.
                let is_past = own.awaits_late_leg
                    || limits.of_frame(&frame).is_some_and(|it| frame.age_ns() > it.ns);
                let is_stuck = is_past && (frame.is_late || is_overdue);
                due.open.push((frame, *own, is_stuck));
                let has_deadline_ahead = limits
                    .of_frame(&frame)
                    .is_some_and(|it| it.is_deadline && now.ns_since(frame.begin) <= it.ns);
                let is_quiet = now.ns_since(own.last_event) > QUIET_NS && !has_deadline_ahead;
                quiet += usize::from(is_quiet);
                due.given_up.extend((is_quiet && quiet > MOST_QUIET).then_some(key));
            }
        })?;
        Ok(due)
    }
}
