//! A track runs one job at a time. One whose jobs overlap is as many workers as it runs at once.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::graph::draft::{Draft, WorkerId};
use crate::model::Time;
use crate::window::{Form, JobId};

/// Jobs that overlap by less than this part of the later one are taken to follow each other.
const OVERLAP_PART: i64 = 10;

pub(in crate::graph) fn assign_workers(draft: &mut Draft) {
    let (window, arrivals) = (&draft.window, &draft.arrivals);
    let holds_track = |&job: &JobId| {
        matches!(
            window[job].form,
            Form::Nested | Form::Layer | Form::Free | Form::Earlier | Form::Others
        ) && !window[job].is_copy
            && arrivals[job].host.is_none_or(|host| window[host].track != window[job].track)
    };
    let key = |job: JobId| {
        (window[job].track, window[job].start, std::cmp::Reverse(window[job].end), job)
    };
    let all: Vec<_> = (0..window.jobs.len()).filter(holds_track).map(key).sorted().collect();
    for same in all.chunk_by(|a, b| a.0 == b.0) {
        // When each worker is free.
        let (mut free, mut family, mut outer) = (BTreeSet::<(Time, WorkerId)>::new(), None, None);
        for &(track, start, _, job) in same {
            let own = draft.window[job].clone();
            let is_around =
                |&it: &JobId| own.start > draft.window[it].start && own.end <= draft.window[it].end;
            // Another frame's stage that runs inside a stage on its thread stops that one.
            if let Some(outer) =
                outer.filter(is_around).filter(|_| own.form == Form::Nested && own.start < own.end)
            {
                draft.follow(job, outer, start);
                draft.pause(outer, start, job);
                continue;
            }
            outer = Some(job).filter(|_| own.form == Form::Nested && own.frame.is_some());
            let nearly = || free.first().filter(|it| it.0 - start <= own.ns() / OVERLAP_PART);
            let last = free.range(..=(start, WorkerId::MAX)).next_back().or_else(nearly).copied();
            last.inspect(|it| _ = free.remove(it));
            let worker = last.map_or_else(|| draft.add_worker(track, family), |it| it.1);
            family.get_or_insert(worker);
            free.insert((own.end, worker));
            draft.assign(job, worker);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    #[test]
    fn a_device_that_runs_two_kernels_at_once_is_two_workers() {
        let example =
            Example::of(9, |frame| _ = frame.stage("pre", 0, 0, 9).kernel("net", (0, 5), 6, 1500));
        assert_eq!((example.workers("pre"), example.workers("net")), (1, 2));
    }

    #[test]
    fn a_stage_waits_while_its_thread_runs_another_frames_stage_inside_it() {
        let example = Example::of(2, |frame| match frame.id {
            0 => _ = frame.stage("outer", 0, 0, 1500),
            _ => _ = frame.stage("urgent", 0, 0, 300),
        });
        assert_eq!(example.path(0), ["outer 1200", "queue 300"]);
    }
}
