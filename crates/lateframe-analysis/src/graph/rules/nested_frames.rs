//! A frame that has another run's frames inside it, as a request has its tokens, does their work.
//!
//! Frames of two runs also overlap by chance. So the inner run must nearly always lie inside the
//! outer, on the outer frame's own track, and more than one of its frames at a time.

use rustc_hash::FxHashMap;

use crate::model::TrackId;
use crate::window::{FrameNo, Job, Window};

const NEARLY_ALWAYS: f64 = 0.8;
/// Runs may be nested this deep.
const DEPTH: usize = 4;

/// Gives each outer frame a copy of the jobs of the frames inside it.
pub(in crate::graph) fn adopt(window: &mut Window) {
    let run = |frame: FrameNo| window.frame(frame).id.run;
    if (0..window.frames.len()).all(|frame| run(frame) == run(0)) {
        return;
    }
    let first_track = |frame: FrameNo| window.spans_of(frame).next().map(|job| window[job].track);
    // By track, the frames that began on it and may still be open.
    let mut open = FxHashMap::<TrackId, Vec<FrameNo>>::default();
    let (mut pairs, mut frames) = (Vec::new(), FxHashMap::<_, usize>::default());
    for inner in 0..window.frames.len() {
        let own = window.frame(inner);
        *frames.entry(own.id.run).or_default() += 1;
        let track = own
            .track
            .or(first_track(inner))
            .filter(|&it| first_track(inner).is_none_or(|first| first == it));
        let Some(open) = track.map(|track| open.entry(track).or_default()) else { continue };
        while open.pop_if(|outer| window.frame(*outer).end < own.end).is_some() {}
        let around =
            open.iter().rev().take(DEPTH).filter(|&&outer| {
                run(outer) != run(inner) && window.frame(outer).first <= own.first
            });
        pairs.extend(around.map(|&outer| (outer, inner)));
        open.push(inner);
    }
    pairs.sort_unstable();
    // For each two runs: how many inner frames were nested, and in how many outer ones.
    let mut nested = FxHashMap::<_, (usize, usize, Option<FrameNo>)>::default();
    for &(outer, inner) in &pairs {
        let (inners, outers, last) = nested.entry((run(outer), run(inner))).or_default();
        (*inners, *outers) =
            (*inners + 1, *outers + usize::from(last.replace(outer) != Some(outer)));
    }
    pairs.retain(|&(outer, inner)| {
        let (inners, outers, _) = nested[&(run(outer), run(inner))];
        inners >= 2 * outers && inners as f64 >= NEARLY_ALWAYS * frames[&run(inner)] as f64
    });
    let copies = pairs
        .into_iter()
        .flat_map(|(outer, inner)| window.spans_of(inner).map(move |job| (outer, job)));
    let copy = |(outer, job): (FrameNo, usize)| Job {
        frame: Some(outer),
        is_copy: true,
        batch: None,
        ..window[job].clone()
    };
    let copies: Vec<_> = copies.map(copy).collect();
    if !copies.is_empty() {
        window.jobs.extend(copies);
        window.sort_jobs();
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    fn path_with_tokens_on(track: i64) -> Vec<String> {
        let example = Example::of(3, |frame| {
            frame.stage("prefill", 0, 0, 100).ends(900);
            (0..4)
                .for_each(|at| frame.inner_frame("decode", track, 100 + 200 * at, 300 + 200 * at));
        });
        example.path(1)
    }

    #[test]
    fn a_request_does_the_work_of_the_tokens_on_its_thread() {
        assert_eq!(path_with_tokens_on(0), ["prefill 100", "decode 800"]);
    }

    #[test]
    fn frames_on_another_thread_are_not_its_own() {
        assert_eq!(path_with_tokens_on(1), ["prefill 100", "gap 800"]);
    }
}
