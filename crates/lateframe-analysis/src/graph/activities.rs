//! Cuts each job where it waits for another or sets one going, and joins the pieces with edges.

use itertools::Itertools;

use super::backlog::Backlog;
use super::draft::{Draft, Point};
use super::structure::{Activity, ActivityId, Edge, Graph};
use crate::model::Time;

pub(super) fn cut(draft: Draft, backlog: Backlog) -> Graph {
    let Draft { window, arrivals, follows, mut pauses, stops, workers } = draft;
    pauses.retain_mut(|pause| {
        pause.since = pause.since.max(arrivals[pause.job].start);
        pause.since < pause.until.time && pause.until.time <= window[pause.job].end
    });
    // A job, when it stops, and when it goes on.
    let points = follows.iter().map(|it| it.0).chain(pauses.iter().map(|it| it.until)).chain(stops);
    let points =
        points.filter(|it| it.time < window[it.job].end).map(|it| (it.job, it.time, it.time));
    let stops = points.chain(pauses.iter().map(|it| (it.job, it.since, it.until.time)));
    let mut stops = stops.sorted_unstable().peekable();

    let (mut activities, mut first_activities) =
        (Vec::<Activity>::with_capacity(arrivals.len()), Vec::with_capacity(arrivals.len() + 1));
    let mut links: Vec<(ActivityId, Edge)> = Vec::with_capacity(follows.len() + pauses.len());
    for (job, arrival) in arrivals.iter().enumerate() {
        let (first, mut start) = (activities.len(), arrival.start);
        first_activities.push(first);
        let mut add = |start, end, is_needed: bool| {
            let previous = (activities.len() > first).then(|| activities.len() - 1);
            if is_needed || previous.is_none_or(|it| activities[it].end != end) {
                links.extend(
                    previous
                        .map(|from| (from + 1, Edge { from, since: Time::MIN, is_rival: false })),
                );
                activities.push(Activity {
                    job,
                    start,
                    end,
                    edges: 0..0,
                    begins: None,
                    ends: None,
                });
            }
        };
        while let Some((_, stop, resume)) = stops.next_if(|it| it.0 == job) {
            (stop >= start).then(|| add(start, stop, false));
            start = start.max(resume);
        }
        add(start, window[job].end, true);
    }
    first_activities.push(activities.len());

    let of = |job: usize| {
        (first_activities[job], &activities[first_activities[job]..first_activities[job + 1]])
    };
    let reaching = |Point { job, time }| {
        of(job).0 + of(job).1.partition_point(|it| it.end <= time).saturating_sub(1)
    };
    links.extend(follows.iter().map(|&(point, job)| {
        (of(job).0, Edge { from: reaching(point), since: Time::MIN, is_rival: false })
    }));
    links.extend(pauses.iter().map(|pause| {
        let (first, own) = of(pause.job);
        let to = first + own.partition_point(|it| it.start < pause.until.time);
        (to, Edge { from: reaching(pause.until), since: pause.since, is_rival: pause.is_rival })
    }));
    // An effect that is stamped before its cause is left to come at its own time.
    links.retain(|&(to, Edge { from, .. })| {
        from != to && activities[from].end <= activities[to].start
    });
    links.sort_by_key(|&(to, Edge { from, .. })| {
        (to, std::cmp::Reverse((activities[from].end, from)))
    });
    links.dedup_by_key(|(to, edge)| (*to, edge.from));
    let mut next = 0;
    for same in links.chunk_by(|a, b| a.0 == b.0) {
        activities[same[0].0].edges = next..next + same.len();
        next += same.len();
    }

    let (turns, worker_turns, busy, queues, batchings, folded) = Default::default();
    let edges = links.into_iter().map(|it| it.1).collect();
    Graph {
        window,
        backlog,
        legs: Vec::new(),
        arrivals,
        activities,
        first_activities,
        edges,
        workers,
        turns,
        worker_turns,
        busy,
        queues,
        batchings,
        folded,
    }
}
