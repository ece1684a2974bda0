//! A thread that never serves another frame between two stages stays with its frame through both.

use rustc_hash::FxHashMap;

use crate::graph::draft::Draft;
use crate::model::Time;
use crate::window::JobId;

/// Other frames may come between the two stages in at most one frame in this many.
const RARELY: u32 = 50;

#[derive(Default)]
struct Pair {
    frames: u32,
    interleaved: u32,
    /// The second stage follows the first directly, or another frame was kept waiting between them.
    has_evidence: bool,
}

pub(in crate::graph) fn link(draft: &mut Draft) {
    let (window, arrivals) = (&draft.window, &draft.arrivals);
    let (mut pairs, mut adjacent) = (FxHashMap::<_, Pair>::default(), Vec::<(JobId, JobId)>::new());
    let batched = window.batched_names();
    // By frame: the worker that had it last, its job there, and how many jobs of frames that had had.
    let mut lasts = vec![None; window.frames.len()];
    for (id, worker) in
        draft.workers.iter().enumerate().filter(|it| window.tables[it.1.track].thread.is_some())
    {
        let framed = worker
            .jobs
            .iter()
            .enumerate()
            .filter_map(|(at, &job)| Some((at, job, window[job].frame?)));
        for (count, (at, job, frame)) in framed.enumerate() {
            let last = lasts[frame].replace((id, job, count)).filter(|it| it.0 == id);
            let is_single = |it: JobId| !batched.contains(&window[it].name);
            let Some((_, last, last_count)) = last
                .filter(|it| is_single(it.1) && is_single(job) && !draft.are_branches(it.1, job))
            else {
                continue;
            };
            let pair = pairs.entry((window[last].name, window[job].name)).or_default();
            let next_ready = worker.jobs.get(at + 1).filter(|&&it| window[it].frame != Some(frame));
            let next_ready = next_ready.map_or(Time::MAX, |&it| arrivals[it].ready);
            pair.frames += 1;
            pair.interleaved += u32::from(count > last_count + 1);
            pair.has_evidence |=
                arrivals[job].after == Some(last) || next_ready < arrivals[job].ready;
            adjacent.extend(
                (worker.jobs[at - 1] == last && window[last].end <= window[job].start)
                    .then_some((last, job)),
            );
        }
    }
    for (last, job) in adjacent {
        let pair = &pairs[&(draft.window[last].name, draft.window[job].name)];
        if pair.has_evidence && pair.interleaved <= pair.frames / RARELY {
            draft.arrivals[job].keeps_worker = true;
            draft.follow(job, last, Time::MAX);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    #[test]
    fn a_thread_that_waits_for_a_device_between_its_stages_keeps_other_frames_waiting() {
        let example = Example::of(6, |frame| {
            let start = 200 * frame.id;
            frame
                .stage("pre", 0, start, start + 100)
                .stage("net", 1, start + 100, start + 1100)
                .stage("post", 0, start + 1100, start + 1200);
        });
        assert_eq!(example.path(3), ["queue 600", "pre 100", "net 1000", "post 100"]);
        assert!(!example.queues_for(3, "post"));
    }

    #[test]
    fn a_thread_that_serves_the_next_frame_meanwhile_does_not() {
        let example = Example::of(6, |frame| {
            frame.stage("pre", 0, 0, 100).stage("net", 1, 300, 1200).stage("post", 0, 1200, 1300);
        });
        assert!(example.queues_for(3, "post"));
    }
}
