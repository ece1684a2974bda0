//! A stage that takes frames in order, although they become ready out of order, waits for the frame before.

use itertools::Itertools;

use crate::graph::draft::Draft;
use crate::model::Time;
use crate::window::{Form, JobId};

/// At least this many frames were ready before an earlier one, by this long and this part of the stage.
const LEAST_EARLY: usize = 2;
const EARLY_NS: i64 = 200_000;
const EARLY_PART: i64 = 10;

pub(in crate::graph) fn link(draft: &mut Draft) {
    let (window, arrivals, batched) =
        (&draft.window, &draft.arrivals, draft.window.batched_names());
    let key = |job: JobId| {
        let (own, arrival) = (&window[job], &arrivals[job]);
        let is_handed_over = own.form == Form::Nested
            && arrival.after.is_some_and(|it| window[it].track != own.track)
            && arrival.host.is_none()
            && !arrival.is_fanned_out
            && !batched.contains(&own.name);
        own.frame
            .filter(|_| is_handed_over)
            .map(|frame| ((window.frame(frame).id.run, own.name), job))
    };
    let stages =
        (0..window.jobs.len()).filter_map(key).sorted_by_key(|it| it.0).collect::<Vec<_>>();
    let is_ordered = |same: &&[(_, JobId)]| {
        let (mut last_ready, mut early) = (Time::MIN, 0);
        for &(_, job) in *same {
            let lead_ns = last_ready.ns_since(arrivals[job].ready) as i64;
            early += usize::from(lead_ns > EARLY_NS.max(window[job].ns() / EARLY_PART));
            last_ready = last_ready.max(arrivals[job].ready);
        }
        early >= LEAST_EARLY && same.is_sorted_by_key(|it| window[it.1].start)
    };
    let ordered = stages.chunk_by(|a, b| a.0 == b.0).filter(is_ordered);
    let pairs = ordered.flat_map(|same| same.iter().map(|it| it.1).tuple_windows());
    for (last, job) in pairs.collect::<Vec<_>>() {
        draft.follow(job, last, draft.window[last].start);
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    /// Frame 3 takes 2.5 s in a pool, and the next two finish before it.
    fn pool_then_writer(writes: impl Fn(i64) -> i64) -> Example {
        Example::of(12, |frame| {
            let (id, end) = (frame.id, if frame.id == 3 { 2500 } else { 100 });
            let start = writes(id).max(end);
            frame.stage("net", id % 3 + 3 * i64::from(id == 3), 0, end);
            frame.stage("write", 9, start, start + 10);
        })
    }

    #[test]
    fn a_frame_that_is_kept_until_an_earlier_one_is_written_waited_for_that() {
        let example = pool_then_writer(|id| [1510, 520].get((id - 4) as usize).map_or(0, |it| *it));
        assert_eq!(example.path(4), ["net 100", "queue 1410", "write 10"]);
    }

    #[test]
    fn a_stage_that_takes_frames_as_they_come_waits_for_none() {
        assert_eq!(pool_then_writer(|_| 0).followed(6, "write"), ["net"]);
    }
}
