//! The one rule for a wait. Reports, explanations, sifting and `LatencyProfiler` all call it.
//!
//! A wait ends when its stage starts. It begins when the program said that the frame was ready, or
//! else at the end of the last stage that this one follows, or else at the frame's begin.

/// When the wait for a stage began. `followed` gives the end of each earlier stage of the frame that
/// is not [parallel](is_parallel) to it. A stage that is still running has handed the frame over.
#[inline]
pub fn wait_start<T: Ord>(
    start: T,
    ready: Option<T>,
    begin: T,
    followed: impl Iterator<Item = T>,
) -> T {
    ready.unwrap_or_else(|| followed.fold(begin, T::max)).min(start)
}

/// Whether a stage that starts at `start_ns` is too early to have waited for the `other` stage. A
/// thread may hand a frame over in the last tenth of a stage, before it drops the guard.
#[inline]
pub fn is_too_early(start_ns: i64, [other_start_ns, other_end_ns]: [i64; 2]) -> bool {
    let slack_ns = other_end_ns.saturating_sub(other_start_ns) / 10;
    start_ns < other_start_ns || start_ns < other_end_ns.saturating_sub(slack_ns)
}

/// Whether a stage does not wait for one on another track, given the frames that had both, and in how
/// many of those it [was too early](is_too_early). A single frame cannot show it: a branch that
/// happens to end just before a stalled stage starts looks like the reason for the stall.
#[inline]
pub fn is_parallel(frames: u32, too_early: u32) -> bool {
    too_early > frames / 20
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_begins_at_the_first_of_ready_the_last_end_and_the_begin_that_is_known() {
        assert_eq!(wait_start(90, Some(30), 10, [50, 70].into_iter()), 30);
        assert_eq!(wait_start(90, None, 10, [70, 50].into_iter()), 70);
        assert_eq!(wait_start(90, None, 10, [].into_iter()), 10);
        assert_eq!(wait_start(90, None, 10, [95].into_iter()), 90);
    }

    #[test]
    fn only_the_last_tenth_of_a_stage_can_hand_a_frame_over() {
        let starts = [-5, 50, 89, 90, 120];
        assert_eq!(starts.map(|it| is_too_early(it, [0, 100])), [true, true, true, false, false]);
    }
}
