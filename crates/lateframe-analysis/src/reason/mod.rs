//! Says why a delay arose, by comparing its evidence with that of frames that were on time.
//!
//! There is a file for each kind of reason, and the first that fits is given.

mod batch_mate;
mod board;
mod code;
mod delay;
mod gc;
mod idle;
mod input;
mod page_faults;
mod preempted;
mod slow_clock;
mod stacks;
mod waits;
mod why;

use lateframe_core::format::Activity;

pub(crate) use board::Scheduled;
pub(crate) use delay::{Delay, Period};
pub(crate) use slow_clock::{SlowClock, with_slow_clock};
pub(crate) use stacks::{Profile, unusual_stack};
pub(crate) use why::{Detail, Why};

use crate::baseline::Baseline;
use crate::graph::Graph;
use crate::model::{Kind, Reason, State};
use delay::Observed;

/// A stage is kept from its core if that is for over this part of its time.
const CONTENDED_PART: u64 = 4;

/// The reasons in one window.
pub(crate) struct Reasons<'a> {
    graph: &'a Graph<'a>,
    baseline: &'a Baseline,
    inputs: input::Inputs,
    pauses: idle::Pauses,
}

impl<'a> Reasons<'a> {
    pub(crate) fn new(graph: &'a Graph<'a>, baseline: &'a Baseline) -> Self {
        Self { graph, baseline, inputs: input::Inputs::new(graph), pauses: idle::Pauses::default() }
    }

    pub(crate) fn of(&mut self, delay: &Delay) -> Why {
        let (graph, baseline) = (self.graph, self.baseline);
        let seen = Observed::new(graph, baseline, delay);
        let why = self
            .inputs
            .find(graph, baseline, delay)
            .or_else(|| gc::find(&seen))
            .unwrap_or_else(|| of_thread(&seen));
        let mate = why.mate.or_else(|| batch_mate::find(graph, delay));
        let why = match why.kind {
            Reason::Code | Reason::Unknown if mate.is_some() => {
                Why { kind: Reason::BatchMate, ns: delay.excess_ns, hint: None, ..why }
            }
            Reason::Code | Reason::Unknown => {
                self.pauses.find(graph, baseline, delay, why).unwrap_or(why)
            }
            _ => why,
        };
        Why { mate, ..why }
    }

    /// For a stage that is no slower than in other frames: what has kept it from a core for much of its time.
    pub(crate) fn of_contention(&self, delay: &Delay) -> Option<Why> {
        let seen = Observed::new(self.graph, self.baseline, delay);
        let gil = || waits::find(&seen, Activity::GIL, seen.ns(Activity::GIL));
        let on_host = || [preempted::find(&seen, seen.runnable_ns()), gil()];
        let found =
            board::contention(&seen).or_else(|| on_host().into_iter().max_by_key(|it| it.ns));
        found.filter(|it| it.ns > delay.period.to.ns_since(delay.period.from) / CONTENDED_PART)
    }
}

/// The meter has said whether the excess was on a core. Without it, only the samples can.
fn of_thread(seen: &Observed) -> Why {
    let delay = seen.delay;
    if seen.graph.window.tables[delay.period.track].thread.is_none() {
        return Why {
            detail: Detail::Call(seen.graph.window[delay.job].name),
            ..Why::new(Reason::Device, delay.excess_ns)
        };
    }
    let on_core = |ns| {
        let found = page_faults::find(seen, ns).or_else(|| preempted::of_helper(seen));
        found.unwrap_or_else(|| code::find(seen, ns))
    };
    if delay.kind == Kind::Run && delay.usage.is_some() {
        return on_core(delay.excess_ns);
    }
    if seen.graph.window.tables[seen.graph.window.tables[delay.period.track].source]
        .schedule
        .is_some()
    {
        return board::find(seen).unwrap_or_else(|| on_core(delay.excess_ns));
    }
    let (activity, blocked_ns) = seen.longest_wait();
    let (runnable_ns, cpu_ns) =
        (seen.runnable_ns(), if delay.usage.is_some() { 0 } else { seen.cpu_excess_ns() });
    // On a busy machine each wait also ends in one for a core, so that must be far the longer.
    let is_wait = seen.is_much(blocked_ns) && blocked_ns >= runnable_ns / 2;
    match blocked_ns.max(cpu_ns).max(if is_wait { 0 } else { runnable_ns }) {
        ns if !seen.is_much(ns)
            && matches!(delay.state, Some(State::Preempted | State::Interrupted)) =>
        {
            preempted::find(seen, delay.excess_ns)
        }
        ns if !seen.is_much(ns) => page_faults::find_major(seen).unwrap_or_else(|| seen.unknown()),
        ns if ns == blocked_ns && activity == Activity::PAGE_FAULT => {
            page_faults::describe(seen, activity, ns)
        }
        ns if ns == blocked_ns => waits::find(seen, activity, ns),
        ns if ns == runnable_ns => preempted::find(
            seen,
            if delay.state == Some(State::Preempted) { delay.excess_ns } else { ns },
        ),
        ns => on_core(ns),
    }
}
