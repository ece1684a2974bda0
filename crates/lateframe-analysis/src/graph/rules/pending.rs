//! A frame that was dropped or never ended was waiting for the stages that it never reached.
//!
//! Each of those gets a job of its usual length, which queues as a real one would and holds no worker.

use rustc_hash::FxHashMap;

use crate::baseline::{Baseline, RouteStep};
use crate::frames::Ending;
use crate::graph::backlog::Backlog;
use crate::graph::draft::Draft;
use crate::model::Time;
use crate::window::{Form, Job, JobId, Window};

pub(in crate::graph) fn add_stages(window: &mut Window, baseline: &Baseline, backlog: &Backlog) {
    let (mut tracks, mut added) = (None::<FxHashMap<_, _>>, Vec::new());
    for (number, frame) in window.frames.iter().map(|it| it.frame).enumerate() {
        if !frame.ending.is_waiting() || frame.ending == Ending::Cancelled && !frame.is_late {
            continue;
        }
        let (own, route) = (&window.jobs[window.spans_of(number)], baseline.route(frame.id.run));
        let has_had = |name| own.iter().any(|job| job.name == name);
        let rest =
            &route[route.iter().rposition(|step| has_had(step.name)).map_or(0, |at| at + 1)..];
        // Where no frame has got further, only the program can say what comes next.
        let said = window.readies_of(number).next_back().map(|ready| ready.stage);
        let said = said.filter(|&name| rest.is_empty() && !has_had(name)).and_then(|name| {
            let known =
                window.jobs.iter().filter(|job| job.is_recorded()).map(|job| (job.name, job.track));
            let track = *tracks
                .get_or_insert_with(|| backlog.stages().chain(known).collect())
                .get(&name)?;
            Some(RouteStep { name, track, ns: 0 })
        });
        let mut start = own.iter().map(|job| job.end.min(frame.end)).fold(frame.begin, Time::max);
        for &RouteStep { name, track, ns } in rest.iter().chain(&said) {
            added.push(Job {
                frame: Some(number),
                ..Job::new(Form::Expected, name, track, start, start + ns)
            });
            start = start + ns;
        }
    }
    window.jobs.append(&mut added);
}

/// Each goes to the worker that last ran its stage, or else to that of its usual track.
pub(in crate::graph) fn link(draft: &mut Draft) {
    let window = &draft.window;
    let expected: Vec<_> =
        (0..window.jobs.len()).filter(|&job| window[job].form == Form::Expected).collect();
    let served = draft.workers.iter().enumerate().filter(|_| !expected.is_empty());
    let served = served.flat_map(|(id, worker)| {
        worker.jobs.iter().map(move |&job| (window[job].name, window[job].start, id))
    });
    let mut served: Vec<_> = served.collect();
    served.sort_unstable();
    let by_track: FxHashMap<_, _> =
        draft.workers.iter().enumerate().map(|(id, it)| (it.track, id)).collect();
    for job in expected {
        let Job { name, start, track, frame, .. } = draft.window[job];
        let after = served.partition_point(|it| (it.0, it.1) <= (name, start));
        let mut near = served[after.saturating_sub(1)..].iter().take(2);
        draft.arrivals[job].worker =
            near.find(|it| it.0 == name).map(|it| it.2).or(by_track.get(&track).copied());
        let begin = frame.map_or(job, |frame| draft.window.jobs_of(frame).start);
        let is_first = draft.window[job - 1].form == Form::End;
        let earlier: JobId =
            if is_first { draft.arrivals[job - 1].after.unwrap_or(begin) } else { job - 1 };
        draft.follow(job, earlier, start);
        draft.arrivals[job].after = Some(earlier);
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    #[test]
    fn a_frame_that_was_dropped_waited_for_the_worker_of_its_next_stage() {
        let example = Example::of(9, |frame| match frame.id {
            5 => _ = frame.stage("pre", 0, 0, 100).stage("net", 1, 100, 1900),
            6 => frame.stage("pre", 0, 0, 100).dropped(400),
            _ => _ = frame.stage("pre", 0, 0, 100).stage("net", 1, 100, 500),
        });
        assert_eq!(example.path(6), ["pre 100", "queue 300"]);
    }
}
