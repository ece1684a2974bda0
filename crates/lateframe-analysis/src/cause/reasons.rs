//! Gives a cause its reason.

use super::candidate::Cause;
use crate::baseline::{Baseline, Measured};
use crate::graph::Graph;
use crate::model::{Kind, Reason, SET_UP, Scope, State, Time};
use crate::reason::{Delay, Detail, Period, Reasons, Why, with_slow_clock};
use crate::window::Form;

/// `times` are those of a gap, where they are known.
pub(super) fn add_reason(
    cause: &mut Cause,
    times: Option<(Time, Time)>,
    (graph, baseline): (&Graph, &Baseline),
    reasons: &mut Reasons,
) {
    let (window, class, (frame, id)) = (&graph.window, cause.class, cause.place);
    let (job, ns, run) = (&window[id], cause.ns.min(i64::MAX as u64) as i64, cause.frame.run);
    let is_in_job =
        class.kind.is_work() || class.kind == Kind::Overload || Some(job.name) == class.name;
    let (from, to) = match class.scope {
        Scope::Between => (job.end, job.end + ns),
        _ if is_in_job => (job.start, job.end),
        _ => times.unwrap_or((job.start + -ns, job.start)),
    };
    // The time before a frame's end is that of the thread that had it last.
    let last = &window[graph.arrivals[id].after.filter(|_| cause.track.is_none()).unwrap_or(id)];
    let (track, is_instant) = (last.track, matches!(last.form, Form::Begin | Form::End));
    let has_track = !is_instant || window.frame(frame).track.is_some();
    let is_usual = class.scope == Scope::Usual || class.kind == Kind::Overload;
    let stage = class
        .stage
        .filter(|_| class.kind.is_work() && !is_usual && class.scope != Scope::Occasional);
    let typical_ns = stage.map_or(if is_usual { 0 } else { cause.typical_ns }, |it| {
        baseline.median(run, Measured::LongestJob(it))
    });
    let period = Period { track: window.tables.thread_of(track), from, to, stage, typical_ns };
    let excess_ns =
        if is_usual { to.ns_since(from) } else { cause.ns.saturating_sub(cause.typical_ns) };
    let usage =
        job.usage.filter(|_| is_in_job).map(|own| cause.usage.unwrap_or([own, Default::default()]));
    let off_cpu_ns = job.off_cpu_ns(job.ns() as u64);
    let kind = if class.scope == Scope::Usual && off_cpu_ns > excess_ns / 2 {
        Kind::OffCpu
    } else {
        class.kind
    };
    let delay = Delay {
        frame,
        job: id,
        period,
        excess_ns,
        kind,
        name: class.name,
        state: class.state,
        usage,
    };

    // With no frame on time, what is typical includes the wait for a core that they all have.
    let may_be_contended = is_usual || class.kind.is_work() && baseline.on_time(run) == 0;
    let contention =
        (has_track && may_be_contended).then(|| reasons.of_contention(&delay)).flatten();
    let contention = contention.filter(|it| is_usual || it.ns >= excess_ns);
    let plain = match class.kind {
        _ if class.is_paced => Some(Reason::Paced),
        _ if class.scope == Scope::Batch => Some(Reason::BatchFill),
        Kind::OtherWork if class.name.is_some_and(|it| &window.tables[it] == SET_UP) => {
            Some(Reason::Profiler)
        }
        Kind::Sampling => Some(Reason::Profiler),
        Kind::Overload => Some(Reason::Load),
        _ => class.reason,
    };
    let why = contention.or(plain.map(|kind| Why::new(kind, excess_ns))).unwrap_or_else(|| {
        if has_track { reasons.of(&delay) } else { Why::of_no_track(excess_ns) }
    });
    let why = with_slow_clock(why, graph, baseline, &delay);
    // A stage that is kept from its core in every frame is not merely the longest.
    if contention.is_some() && class.kind.is_work() {
        let state = if why.kind == Reason::Gil { State::Blocked } else { State::Preempted };
        (cause.class.kind, cause.class.state, cause.class.scope) =
            (Kind::OffCpu, Some(state), Scope::Whole);
        (cause.class.name, cause.repeats) = (class.stage, None);
        (cause.ns, cause.typical_ns, cause.usage) = (why.ns, 0, usage);
    }
    // A board has timed what a thread's counts can only suggest.
    if let (Detail::Board(_), Some(state)) = (why.detail, &mut cause.class.state) {
        *state = match why.kind {
            Reason::Preempted => State::Preempted,
            Reason::Unknown => *state,
            _ => State::Blocked,
        };
    }
    let is_apart = cause.class.scope == Scope::Usual || class.kind == Kind::Overload;
    (cause.class.reason, cause.class.subject) =
        (Some(why.kind), why.subject().filter(|_| !is_apart));
    // A batch's delay arose with the frame whose size made it.
    if let Some(mate) = why.mate.filter(|_| why.kind == Reason::Input) {
        (cause.frame, cause.number) = mate;
    }
    cause.why = Some((why, period));
}
