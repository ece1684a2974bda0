//! A stage waits for the stages of its frame that it follows, and a frame ends after all of them.

use crate::frames::StageOrder;
use crate::frames::wait::{is_too_early, wait_start};
use crate::graph::draft::Draft;
use crate::model::Time;
use crate::window::{Form, FrameNo, JobId, Ready};

/// A job is compared with this many of its frame's earlier jobs.
const EARLIER_JOBS: usize = 32;
/// A stage waited for a kernel that ended in this last part of the idle time before it.
const KERNEL_PART: i64 = 4;

/// Gives each `ready_for` to the next job of its stage.
pub(in crate::graph) fn match_ready_marks(Draft { window, arrivals, .. }: &mut Draft) {
    let mut said: Vec<Ready> = Vec::new();
    for same in window.readies.chunk_by(|a, b| a.0 == b.0) {
        let mut marks = same.iter().map(|it| it.1).peekable();
        said.clear();
        for job in window
            .jobs_of(same[0].0)
            .filter(|&it| window[it].is_recorded() || window[it].form == Form::Expected)
        {
            let until = if window[job].is_recorded() { window[job].start } else { Time::MAX };
            while let Some(mark) = marks.next_if(|it| it.time <= until) {
                said.retain(|earlier| earlier.stage != mark.stage);
                said.push(mark);
            }
            arrivals[job].said = said
                .iter()
                .position(|it| it.stage == window[job].name)
                .map(|at| said.swap_remove(at));
        }
    }
}

pub(in crate::graph) fn link(draft: &mut Draft, order: &StageOrder) {
    let (mut earlier, mut followed) = (Vec::new(), Vec::new());
    for frame in 0..draft.window.frames.len() {
        earlier.clear();
        for job in draft.window.spans_of(frame).start..=draft.window.end_of(frame) {
            // A launch has been linked already.
            if draft.arrivals[job].after.is_none() {
                choose(draft, order, frame, job, &earlier, &mut followed);
                link_job(draft, frame, job, &followed);
            }
            let (window, end) = (&draft.window, draft.window.frame(frame).end);
            let is_replaced = |&it: &JobId| {
                let (old, new) = (&window[it], &window[job]);
                old.track == new.track
                    && old.end <= new.start
                    && (old.name == new.name || old.launched().is_some())
                    && !draft.are_branches(it, job)
// Work may go on for a frame that has been given up, whose end still follows the earlier job.
&& (new.start <= end || old.start > end)
            };
            earlier.retain(|it| !is_replaced(it));
            earlier.insert(earlier.partition_point(|&it| window[it].end > window[job].end), job);
            // Branches do not push out the job that they all follow.
            if earlier.len() > EARLIER_JOBS {
                let branch = earlier.iter().rposition(|&it| draft.are_branches(it, job));
                earlier.remove(branch.unwrap_or(EARLIER_JOBS));
            }
        }
    }
}

/// Of the `earlier` jobs, which end last first, finds those that `id` follows directly.
fn choose(
    draft: &Draft,
    order: &StageOrder,
    frame: FrameNo,
    id: JobId,
    earlier: &[JobId],
    out: &mut Vec<JobId>,
) {
    let Draft { window, arrivals, .. } = draft;
    let (job, said, run) =
        (&window[id], arrivals[id].said, window.tables.whole_run(window.frame(frame).id.run));
    let time = said.map_or(job.start, |ready| ready.time);
    let follows = |earlier: JobId, later: JobId| {
        if draft.are_branches(earlier, later) {
            return false;
        }
        let (earlier, later) = (&window[earlier], &window[later]);
        let is_early = is_too_early(later.start.0, [earlier.start.0, earlier.end.0]);
        match earlier.track == later.track {
            true => !is_early,
            false => !order.is_parallel(run, earlier.name, later.name).unwrap_or(is_early),
        }
    };
    let siblings = earlier
        .iter()
        .copied()
        .filter(|&it| arrivals[it].host == arrivals[id].host && window[it].start <= time);
    let is_launched = |it: JobId| window[it].launched().is_some();
    let host_ends = siblings
        .clone()
        .filter(|&it| !is_launched(it) && window[it].end <= time)
        .map(|it| window[it].end);
    let idle_ns = time - host_ends.max().unwrap_or(window.frame(frame).begin);
    out.clear();
    for other in siblings {
        let (left_ns, is_end) = (window[other].end - time, job.form == Form::End);
        let is_followed = match said {
            _ if is_launched(other) => (-idle_ns / KERNEL_PART..=0).contains(&left_ns),
            Some(ready) if left_ns > 0 => window[other].track == ready.track,
            // A frame may be finished inside its last stage.
            None if left_ns > 0 && is_end => left_ns <= idle_ns && window[other].launch.is_none(),
            _ => is_end || follows(other, id),
        };
        if is_followed
            && !out.iter().any(|&it| window[other].end <= window[it].start && follows(other, it))
        {
            out.push(other);
        }
    }
}

fn link_job(draft: &mut Draft, frame: FrameNo, id: JobId, followed: &[JobId]) {
    let (window, arrival) = (&draft.window, draft.arrivals[id]);
    let (job, said) = (&window[id], arrival.said.map(|ready| ready.time));
    let in_host = arrival.host.and_then(|host| window.segment_at(host, job.start));
    let begin = in_host.map_or(window.frame(frame).begin, |segment| segment.start);
    let ready = wait_start(
        job.start,
        said.or(job.launched().map(|it| it.1)),
        begin,
        followed.iter().map(|&it| window[it].end),
    );
    // One thread's stage may hand the frame to another's while a third waits for both.
    let is_relayed = |host: JobId| {
        !followed.is_empty() && job.form == Form::Nested && job.track != window[host].track
    };
    let is_unseen = said.is_none() && arrival.host.is_some_and(|host| !is_relayed(host));
    let first = match arrival.host {
        Some(host) => said.map(|time| (host, time.max(window[host].start))),
        None => followed.is_empty().then_some((window.jobs_of(frame).start, begin)),
    };
    for (earlier, time) in followed.iter().map(|&it| (it, ready)).chain(first) {
        draft.follow(id, earlier, time);
    }
    let arrival = &mut draft.arrivals[id];
    (arrival.ready, arrival.is_unseen, arrival.after) =
        (ready, is_unseen, followed.first().copied());
}

#[cfg(test)]
mod tests {
    use crate::graph::example::Example;

    #[test]
    fn a_branch_does_not_follow_another_that_happens_to_end_while_it_is_stalled() {
        let example = Example::of(30, |frame| {
            let stall = if frame.id == 20 { 95 } else { 0 };
            frame.stage("pre", 0, 0, 20).stage("detect", 1, 20, 110).stage(
                "flow",
                2,
                20 + stall,
                50 + stall,
            );
            frame.stage("join", 3, 110.max(50 + stall), 160);
        });
        assert_eq!(example.followed(20, "flow"), ["pre"]);
        assert_eq!(example.followed(20, "join"), ["flow", "detect"]);
    }

    #[test]
    fn a_stage_that_starts_in_the_last_tenth_of_another_was_handed_the_frame_there() {
        let example =
            Example::of(5, |frame| _ = frame.stage("pre", 0, 0, 100).stage("post", 1, 95, 120));
        assert_eq!(
            (example.followed(3, "post"), example.wait_ms(3, "post")),
            (vec!["pre".into()], 0)
        );
    }

    #[test]
    fn an_end_follows_the_last_stage_before_it_although_more_come() {
        let example = Example::of(1, |frame| {
            frame.stage("decode", 0, 0, 40).stage("decode", 0, 50, 90).ends(45)
        });
        assert_eq!(example.path(0), ["decode 40", "gap 5"]);
    }
}
