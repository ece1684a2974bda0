//! A track that begins a frame only when its last one has ended sets the pace by that.
//!
//! Its frames never overlap. If the time from an end to the next begin is steadier than that between
//! begins, it takes that time after each frame. If not, it keeps to a clock, and waits for its last
//! frame only if it does the work itself.

use itertools::Itertools;

use crate::graph::draft::{Draft, quartile};
use crate::model::Time;

const LEAST_FRAMES: usize = 8;
/// Times that spread by less than this part of the time between begins are equally steady.
const STEADY_PART: i64 = 1000;

pub(in crate::graph) fn link(draft: &mut Draft) {
    let window = &draft.window;
    let first_track = |frame| window.spans_of(frame).next().map(|job| window[job].track);
    let key = |frame| (window.frame(frame).id.run, window.frame(frame).track, frame);
    let all: Vec<_> = (0..window.frames.len()).map(key).sorted().collect();
    let mut links = Vec::new();
    for same in all.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let pairs = || same.windows(2).map(|two| (window.frame(two[0].2), window.frame(two[1].2)));
        let quartiles =
            |mut all: Vec<i64>| [1, 2, 3].map(|at| quartile(&mut all, at, 1).unwrap_or(0));
        let [low, pause_ns, high] =
            quartiles(pairs().map(|(last, next)| next.begin - last.end).collect());
        let [least, period_ns, most] =
            quartiles(pairs().map(|(last, next)| next.begin - last.begin).collect());
        let is_paced = pause_ns > period_ns / 20
            && most - least <= (high - low).saturating_add(period_ns / STEADY_PART);
        let does_the_work = same[0].1.is_some() && same[0].1 == first_track(same[0].2);
        if same.len() >= LEAST_FRAMES
            && pairs().all(|(last, next)| last.end <= next.begin)
            && (does_the_work || !is_paced)
        {
            links
                .extend(same.windows(2).map(|two| {
                    (window.jobs_of(two[1].2).start, window.end_of(two[0].2), is_paced)
                }));
        }
    }
    for (begin, end, is_paced) in links {
        draft.follow(begin, end, Time::MAX);
        draft.arrivals[begin].is_paced = is_paced;
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    #[test]
    fn a_frame_that_begins_a_steady_time_after_the_last_one_ends_follows_it() {
        let example = Example::of(12, |frame| {
            let (begin, end) = (frame.id % 2 * 300, 990 + (frame.id + 1) % 2 * 300);
            frame.begins(begin).stage("work", 1, begin, end);
        });
        assert!(example.begins_after_the_last(5));
    }

    #[test]
    fn one_that_a_camera_begins_does_not() {
        let example =
            Example::of(12, |frame| _ = frame.stage("work", 1, 0, 300 + frame.id % 2 * 300));
        assert!(!example.begins_after_the_last(5));
    }
}
