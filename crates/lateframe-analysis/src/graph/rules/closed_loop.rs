//! A track that begins a frame only when its last one has ended sets the pace by that.
//!
//! Its frames never overlap, but neither do those of a quiet service. So the pause from an end to the
//! next begin must be far shorter or steadier than the time between the run's begins. A thread without
//! such a pause keeps to a clock, and waits for its last frame only if it does the work itself.

use itertools::Itertools;

use crate::graph::draft::{Draft, quartile};
use crate::model::Time;
use crate::model::TrackId;
use crate::window::{FrameNo, Window};

const LEAST_FRAMES: usize = 8;
/// The pause is below this part of the time between begins, or spreads by less than `STEADY_PART` of
/// what that does.
const SHORT_PART: i64 = 20;
const STEADY_PART: i64 = 3;
/// Times that spread by less than this part of the time between begins are equally steady.
const NOISE_PART: i64 = 1000;

type Pairs = Vec<(FrameNo, FrameNo)>;

pub(in crate::graph) fn link(draft: &mut Draft) {
    let window = &draft.window;
    let run = |frame: &FrameNo| window.frame(*frame).id.run;
    let began_on = |frame| window.frame(frame).track;
    let first_track = |frame| window.spans_of(frame).next().map(|job| window[job].track);
    let (all, mut links) =
        ((0..window.frames.len()).sorted_by_key(run).collect::<Vec<_>>(), Vec::new());
    for frames in all.chunk_by(|a, b| run(a) == run(b)) {
        let own = pairs(window, frames, began_on);
        // An imported trace does not say where a frame began.
        let by_first_span = || pairs(window, frames, |it| began_on(it).or(first_track(it)));
        let is_loop = |pairs: &Pairs| is_loop(window, frames, pairs);
        if let Some(pairs) =
            Some(own.clone()).filter(is_loop).or_else(|| Some(by_first_span()).filter(is_loop))
        {
            links.extend(pairs.into_iter().map(|pair| (pair, false)));
        } else {
            let does_the_work = |&(_, frame): &(FrameNo, FrameNo)| {
                let is_thread = |it: &TrackId| !window.tables.hosts.contains_key(it);
                began_on(frame).filter(is_thread).is_some_and(|it| Some(it) == first_track(frame))
            };
            links.extend(own.into_iter().filter(does_the_work).map(|pair| (pair, true)));
        }
    }
    for ((last, next), is_paced) in links {
        let (begin, end) = (draft.window.jobs_of(next).start, draft.window.end_of(last));
        draft.follow(begin, end, Time::MAX);
        draft.arrivals[begin].is_paced = is_paced;
    }
}

/// Each frame with the next of its track, for the tracks whose frames never overlap.
fn pairs(window: &Window, frames: &[FrameNo], track: impl Fn(FrameNo) -> Option<TrackId>) -> Pairs {
    let all: Vec<_> = frames.iter().map(|&frame| (track(frame), frame)).sorted().collect();
    let is_serial = |same: &&[(_, FrameNo)]| {
        same.len() >= LEAST_FRAMES
            && same.windows(2).all(|two| window.frame(two[0].1).end <= window.frame(two[1].1).begin)
    };
    let serial = all.chunk_by(|a, b| a.0 == b.0).filter(is_serial);
    serial.flat_map(|same| same.iter().map(|it| it.1).tuple_windows()).collect()
}

fn is_loop(window: &Window, frames: &[FrameNo], pairs: &Pairs) -> bool {
    let quartiles = |mut all: Vec<i64>| [1, 2, 3].map(|at| quartile(&mut all, at, 1).unwrap_or(0));
    let pauses =
        pairs.iter().map(|&(last, next)| window.frame(next).begin - window.frame(last).end);
    let periods =
        frames.windows(2).map(|two| window.frame(two[1]).begin - window.frame(two[0]).begin);
    let [[low, _, high], [least, period_ns, most]] =
        [pauses.collect(), periods.collect()].map(quartiles);
    2 * pairs.len() >= frames.len()
        && (high <= period_ns / SHORT_PART
            || (high - low).saturating_add(period_ns / NOISE_PART) < (most - least) / STEADY_PART)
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

    #[test]
    fn nor_does_a_request_that_comes_at_a_random_time_to_an_idle_service() {
        for seed in 0..40 {
            let example = Example::of(40, |frame| {
                let mut random = fastrand::Rng::with_seed(100 * seed + frame.id as u64);
                let begin = random.i64(0..900);
                frame.begins(begin).stage("work", 1, begin, begin + random.i64(10..90));
            });
            assert!(!example.begins_after_the_last(5), "{seed}");
        }
    }

    #[test]
    fn each_of_several_clients_follows_its_own_last_frame() {
        let example = Example::of(24, |frame| _ = frame.stage("ask", frame.id % 3, 0, 2995));
        assert!(example.begins_after_the_last(5));
    }
}
