//! Applies the rules to a window, in the order in which they build on each other.

use super::backlog::Backlog;
use super::draft::Draft;
use super::rules::{
    batch, call, closed_loop, device, fan_out, full_queue, handoff, in_order, known_call,
    milestone, nested_frames, overflow, pending, pool, same_worker, semaphore, task, track,
};
use super::structure::Graph;
use super::{activities, turns};
use crate::baseline::Baseline;
use crate::frames::StageOrder;
use crate::window::{Purpose, Window};

/// What is known of the whole trace.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) order: &'a StageOrder,
    pub(crate) baseline: &'a Baseline,
    pub(crate) purpose: Purpose,
}

impl<'a> Graph<'a> {
    /// `backlog` is what [`Graph::into_backlog`] gave for the window before.
    pub(crate) fn new(mut window: Window<'a>, context: Context, backlog: Backlog) -> Self {
        nested_frames::adopt(&mut window);
        let legs = window.cut_into_legs(context.purpose).into_iter();
        let legs = legs.map(|legs| Self::link(legs, context, backlog.clone())).collect();
        Self { legs, ..Self::link(window, context, backlog) }
    }

    fn link(mut window: Window<'a>, context: Context, backlog: Backlog) -> Self {
        let jobs = window.jobs.len();
        pending::add_stages(&mut window, context.baseline, &backlog);
        backlog.add_jobs(&mut window);
        if window.jobs.len() != jobs || window.jobs.last().is_some_and(|last| last.frame.is_none())
        {
            window.sort_jobs();
        }

        let mut draft = Draft::new(window);
        handoff::match_ready_marks(&mut draft);
        device::link_launches(&mut draft);
        known_call::link(&mut draft);
        fan_out::find(&mut draft);
        call::find_hosts(&mut draft);
        handoff::link(&mut draft, context.order);
        track::assign_workers(&mut draft);
        semaphore::assign_places(&mut draft);
        call::link(&mut draft);
        device::link_streams(&mut draft);
        same_worker::link(&mut draft);
        in_order::link(&mut draft);
        task::link(&mut draft);
        pending::link(&mut draft);
        // An explanation only takes delays away, and leaves each frame to begin when it did.
        if context.purpose == Purpose::Predict {
            closed_loop::link(&mut draft);
            milestone::add_stops(&mut draft);
        }

        let mut graph = activities::cut(draft, backlog);
        turns::add(&mut graph);
        full_queue::find_blocks(&mut graph);
        turns::time(&mut graph);
        pool::form_queues(&mut graph, context.purpose);
        batch::learn(&mut graph);
        turns::rank(&mut graph);
        full_queue::set_limits(&mut graph);
        if context.purpose == Purpose::Predict {
            overflow::set_limits(&mut graph);
        }
        graph
    }

    /// What the tracks still had to do for the frames before the window's cut.
    pub(crate) fn into_backlog(self) -> Backlog {
        let (window, mut backlog) = (&self.window, self.backlog);
        let Some(cut) = window.cut else { return Backlog::default() };
        let time = window.frame(cut.min(window.frames.len() - 1)).begin;
        backlog.forget_before(time);
        for turn in self.worker_turns.iter().flatten().map(|&turn| &self.turns[turn]) {
            if let Some(frame) = window[turn.job].frame.filter(|&it| it < cut && turn.passed > time)
            {
                backlog.add(&window[turn.job], window.frame(frame).id, turn.passed);
            }
        }
        backlog
    }
}
