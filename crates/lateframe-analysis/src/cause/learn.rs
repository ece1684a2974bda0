//! Measures the sample's frames in the same terms in which late frames are judged.

use rustc_hash::FxHashMap;

use super::delays::gaps;
use super::slow_stages::{StageTimes, stage_times};
use crate::baseline::{Limits, Measured, RouteStep, Samples, counter_values};
use crate::graph::Graph;
use crate::model::Kind;
use crate::path::{usage_counts, walk, work_steps};
use crate::window::FrameNo;

/// A frame's route has at most this many stages.
const ROUTE_STAGES: usize = 8;

pub(crate) fn learn(graph: &Graph, limits: &Limits, samples: &mut Samples) {
    let (window, mut times) = (&graph.window, StageTimes::default());
    let is_sampled = |frame: FrameNo| window.frames[frame].is_subject;
    for gap in gaps(graph).filter(|gap| is_sampled(gap.frame)) {
        samples.add(window.frame(gap.frame).id.run, Measured::Gap(gap.before), gap.ns() as f64);
    }
    for frame in (0..window.frames.len()).filter(|&frame| is_sampled(frame)) {
        let (own, is_on_time) = (window.frame(frame), limits.is_on_time(window.frame(frame)));
        let (mut sums, mut ones) = (FxHashMap::<Measured, f64>::default(), Vec::new());
        let mut add = |what, value: f64| *sums.entry(what).or_default() += value;
        // A span that never ended says nothing of how long it takes.
        let has_ended =
            window.jobs[window.spans_of(frame)].iter().all(|job| job.open_span.is_none());
        for step in work_steps(graph, frame).filter(|_| has_ended) {
            let Some((stage, name)) = step.stage.zip(step.name) else { continue };
            add(Measured::Span(stage, name), step.ns as f64);
            add(Measured::Calls(stage, name), step.calls as f64);
            ones.push(Measured::Visited(stage));
        }
        stage_times(graph, frame, &mut times);
        for (&stage, time) in times.iter().filter(|_| has_ended) {
            add(Measured::Stage(stage), time.ns());
            add(Measured::LongestJob(stage), time.longest_ns);
            add(Measured::BatchSize(stage), (time.batch_sizes / time.batches).max(1.0));
        }
        for job in window.spans_of(frame) {
            let (stage, turn) =
                (window[job].stage, graph.turn_of(job).map(|turn| &graph.turns[turn]));
            turn.inspect(|it| {
                samples.add(
                    own.id.run,
                    Measured::BatchFill(window[job].name),
                    it.closed.ns_since(it.taken) as f64,
                )
            });
            let collections =
                window.collections_in(window[job].track, window[job].start, window[job].end);
            collections.for_each(|it| add(Measured::Collecting(stage), (it.end - it.start) as f64));
            let Some(usage) = window[job].usage else { continue };
            let own_ns = graph.activities[graph.activities_of(job)]
                .iter()
                .map(|it| it.end.ns_since(it.start));
            add(Measured::OffCpu(stage), window[job].off_cpu_ns(own_ns.sum()) as f64);
            (0..).zip(usage_counts(usage)).for_each(|(at, count)| {
                samples.add(own.id.run, Measured::Usage(stage, at), count.into())
            });
        }
        let (steps, mut route) = (walk(graph, frame), Vec::<RouteStep>::new());
        for step in &steps {
            let (kind, stage, name) = step.key();
            ones.extend([Measured::OnPath(stage), Measured::OnPath(None)]);
            // The waits of late frames are not typical.
            (kind != Kind::Run && is_on_time)
                .then(|| add(Measured::Wait(kind, stage, name), step.ns as f64));
            let job = &window[step.job];
            let turn = graph
                .turn_of(step.job)
                .filter(|_| graph.arrivals[step.job].host.is_none())
                .map(|it| &graph.turns[it]);
            let is_new = route.len() < ROUTE_STAGES && route.iter().all(|it| it.name != job.name);
            route.extend(turn.filter(|_| is_new && has_ended).map(|it| RouteStep {
                name: job.name,
                track: job.track,
                ns: it.end - it.start,
            }));
        }
        sums.extend(ones.into_iter().map(|what| (what, 1.0)));
        sums.extend(counter_values(window, frame).into_iter().filter(|_| is_on_time));
        sums.into_iter().for_each(|(what, value)| samples.add(own.id.run, what, value));
        if own.fitness() > 0 {
            samples.add_frame(
                own.id.run,
                is_on_time,
                (own.age_ns(), window.frames[frame].number, route),
            );
        }
    }
}
