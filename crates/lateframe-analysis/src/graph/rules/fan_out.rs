//! A stage that a frame runs several times side by side, as for the tiles of an image, has all its
//! jobs ready at once. None of them waits for another, except in a queue.

use rustc_hash::FxHashMap;

use crate::frames::wait::is_too_early;
use crate::graph::draft::Draft;
use crate::window::{Form, JobId};

/// The jobs overlap in at least one in this many of the frames that have several.
const OFTEN: usize = 10;

pub(in crate::graph) fn find(Draft { window, arrivals, .. }: &mut Draft) {
    let may_fan_out = |&job: &JobId| {
        matches!(window[job].form, Form::Nested | Form::Free) && window[job].launched().is_none()
    };
    // By name: the frames that have several, and those in which two overlap.
    let (mut counts, mut own) = (FxHashMap::<_, (usize, usize)>::default(), Vec::new());
    for frame in 0..window.frames.len() {
        own.clear();
        own.extend(window.spans_of(frame).filter(may_fan_out).map(|job| &window[job]));
        own.sort_by_key(|job| job.name);
        for same in own.chunk_by(|a, b| a.name == b.name).filter(|same| same.len() > 1) {
            let overlap = same.windows(2).any(|two| {
                two[0].track != two[1].track
                    && is_too_early(two[1].start.0, [two[0].start.0, two[0].end.0])
            });
            let (frames, overlaps) = counts.entry(same[0].name).or_default();
            (*frames, *overlaps) = (*frames + 1, *overlaps + usize::from(overlap));
        }
    }
    counts.retain(|_, (frames, overlaps)| *overlaps * OFTEN >= *frames);
    for job in (0..window.jobs.len()).filter(|_| !counts.is_empty()).filter(may_fan_out) {
        arrivals[job].is_fanned_out = counts.contains_key(&window[job].name);
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    #[test]
    fn a_tile_that_waits_for_a_worker_was_ready_with_the_others() {
        let example = Example::of(4, |frame| {
            frame.stage("cut", 0, 0, 10).stage("tile", 1, 10, 112).stage("tile", 2, 11, 110);
            frame.stage("tile", 2, 110, 210).stage("join", 0, 210, 220);
        });
        assert_eq!(example.followed(2, "join"), ["tile"; 3]);
        assert_eq!(example.path(2), ["cut 10", "gap 1", "queue 99", "tile 100", "join 10"]);
    }

    #[test]
    fn a_second_try_follows_the_first() {
        let example = Example::of(4, |frame| {
            frame.stage("try", 1, 0, 100).stage("try", 2, 100, 200).stage("send", 0, 200, 210);
        });
        assert_eq!(example.followed(2, "send"), ["try"]);
        assert_eq!(example.path(2), ["try 200", "send 10"]);
    }
}
