//! A job whose caller the trace names, as OpenTelemetry does, needs no inference.
//!
//! Its `launch` has the caller's track, and until when the caller waited for it. That is before its
//! end where the caller gave up, and its start where the caller never waited.

use crate::graph::draft::Draft;
use crate::window::{Form, JobId};

pub(in crate::graph) fn link(draft: &mut Draft) {
    let (mut nested, mut calls) = (Vec::new(), Vec::<(JobId, JobId)>::new());
    for frame in 0..draft.window.frames.len() {
        let window = &draft.window;
        if window.spans_of(frame).all(|job| window[job].caller().is_none()) {
            continue;
        }
        let place = |job: JobId| (window[job].track, window[job].start);
        nested.clear();
        nested.extend(window.spans_of(frame).filter(|&job| window[job].form == Form::Nested));
        nested.sort_by_key(|&job| place(job));
        calls.clear();
        calls.extend(nested.iter().filter_map(|&job| {
            let (track, _) = window[job].caller()?;
            let begun =
                &nested[..nested.partition_point(|&it| place(it) <= (track, window[job].start))];
            Some((*begun.last().filter(|&&it| window[it].track == track)?, job))
        }));
        calls.sort_by_key(|&(host, job)| (host, window[job].start));
        for siblings in calls.chunk_by(|a, b| a.0 == b.0) {
            link_siblings(draft, siblings);
        }
    }
}

fn link_siblings(draft: &mut Draft, siblings: &[(JobId, JobId)]) {
    for &(host, job) in siblings {
        let (window, start) = (&draft.window, draft.window[job].start);
        let until = window[job].caller().map_or(start, |it| it.1);
        // The caller must be running to make each call, so it waits only from the last of those on.
        let begun = &siblings[..siblings.partition_point(|it| window[it.1].start < until)];
        let since = begun.last().map_or(start, |it| window[it.1].start.max(start));
        draft.follow(job, host, start);
        draft.pause_until(host, since, job, until);
        let arrival = &mut draft.arrivals[job];
        (arrival.ready, arrival.after, arrival.host) = (start, Some(host), Some(host));
    }
}
