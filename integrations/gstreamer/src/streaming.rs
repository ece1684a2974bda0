//! Follows one streaming thread, as each element pushes into the next and the calls return.
//!
//! Stages follow each other and do not nest: an element's ends as it pushes. So a blocked push or a
//! sink's wait is no one's work. What an element does after that is a stage only if it takes long.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lateframe::tasks::Moment;
use lateframe::{Span, batch_stage, plug_in};

use crate::application;
use crate::element::{Arrival, Element, Ending, Kind};
use crate::flight::Cargo;
use crate::gst::{self, Buffer, Content, Held, Pad};
use crate::matching::{Input, Stamp};
use crate::pad::PadState;
use crate::sink::{self, CLOCK};
use crate::time::{Time, thread_cpu_ns};

const LEAST_CONTINUED_NS: u64 = 20_000;
/// A source that pushes again within this time had the buffer waiting.
const BACKLOG_NS: u64 = 200_000;

static HAS_CHAIN_HOOK: AtomicBool = AtomicBool::new(false);

/// A push that has not returned.
#[derive(Default)]
struct Push {
    buffers: Vec<(Stamp, Cargo)>,
    /// Of all the buffers.
    cargo: Cargo,
    /// The pad that they went to, unless it is a bin's.
    target: Option<(Held, Arc<Element>)>,
    /// They have left the pad. Until then a probe may hold them up, drop them or link the pad.
    has_left: bool,
    is_from_aggregator: bool,
    /// When the target began to wait for its clock.
    waiting_since: Option<Time>,
    /// When the target's own last push returned.
    resumed: Option<Time>,
}

#[derive(Default)]
struct Thread {
    pushes: Vec<Push>,
    stage: Option<Span>,
    /// When its last outermost push returned.
    idle_since: Option<Time>,
    /// Its CPU time then, if that push was an aggregator's.
    idle_cpu_ns: Option<u64>,
}

thread_local! {
    static THREAD: RefCell<Thread> = RefCell::default();
}

fn with_thread(work: impl FnOnce(&mut Thread)) {
    let _ = THREAD.try_with(|thread| thread.try_borrow_mut().map(|mut it| work(&mut it)).is_ok());
}

pub(crate) fn set_has_chain_hook(has: bool) {
    HAS_CHAIN_HOOK.store(has, Relaxed);
}

pub(crate) fn push(pad: Pad, buffers: &mut dyn Iterator<Item = Buffer>) {
    with_thread(|thread| {
        // An `appsrc` may pull its own input, in its `need-data` callback.
        if thread.pushes.is_empty() && application::is_in_use() {
            application::end_work(true);
        }
        let push = thread.leave(pad, buffers);
        thread.pushes.push(push);
        if !HAS_CHAIN_HOOK.load(Relaxed) {
            pad.0.peer().inspect(|peer| thread.enter(Pad(peer.0)));
        }
    });
}

/// The pushing pad's probes have run, and the buffers have come to `pad`.
pub(crate) fn chain(pad: Pad) {
    with_thread(|thread| thread.enter(pad));
}

pub(crate) fn pushed(is_flushing: bool) {
    with_thread(|thread| {
        let Some(push) = thread.pushes.pop() else { return };
        let is_working = thread.stage.is_some();
        thread.stage = None;
        if !is_working {
            push.record_continued();
        }
        if push.target.as_ref().is_some_and(|it| it.1.kind == Kind::Outlet) {
            application::end_work(true);
        }
        match &push.target {
            _ if is_flushing => push.cargo.abandon(),
            Some((pad, element)) => push.settle(pad, element),
            None => {}
        }
        let cpu_ns = (push.is_from_aggregator && thread.pushes.is_empty()).then(thread_cpu_ns);
        drop(push);
        let now = Some(Time::now());
        match thread.pushes.last_mut() {
            Some(outer) => outer.resumed = now,
            None => (thread.idle_since, thread.idle_cpu_ns) = (now, cpu_ns),
        }
    });
}

impl Thread {
    /// Finds the frames of the buffers that leave by `pad`, and has the pushing element's stage open.
    fn leave(&mut self, pad: Pad, buffers: &mut dyn Iterator<Item = Buffer>) -> Push {
        let (state, outer) = (PadState::of(pad), self.pushes.last());
        if *state.content(pad) == Content::Rtcp {
            return Push::default();
        }
        let parent = pad.0.parent();
        let parent = parent.as_ref().map(|it| gst::Element(it.0));
        let Some((element, parent)) = state.element.as_ref().zip(parent) else {
            return match outer {
                Some(outer) => Push::of(outer.buffers.clone()),
                None => self.capture(&state, pad, None, buffers),
            };
        };
        if element.is_source() {
            let push = self.capture(&state, pad, Some((parent, element)), buffers);
            if !push.buffers.is_empty() {
                self.stage = None;
                self.stage = Some(batch_stage(&*element.name, push.cargo.frames()));
            }
            return push;
        }
        let is_target =
            |push: &&Push| push.target.as_ref().is_some_and(|it| Arc::ptr_eq(&it.1, element));
        let chain = outer.filter(is_target);
        // Frames that end here are released last, so that their records come after the stage's.
        let (mut began, mut released) = (self.idle_since.and_then(|it| it.moment), Vec::new());
        let mut used = 0;
        let trace = |buffer| {
            let stamp = pad.stamp(buffer);
            let found = element.trace(&stamp, parent.inputs(), chain.is_some());
            began = found.used.iter().map(|it| it.moment).fold(began, Option::max);
            used += found.used.len();
            released.extend(found.skipped);
            let is_made_from =
                |(input, _): &&(Stamp, Cargo)| !found.is_repeat || input.data == stamp.data;
            let cargo = match chain.filter(|_| found.used.is_empty()) {
                // A further branch of a tee, or a further packet of the same frame.
                Some(chain) => {
                    Cargo::join(chain.buffers.iter().filter(is_made_from).map(|it| &it.1))
                }
                None => Cargo::join(found.used.iter().map(|it| &it.cargo)),
            };
            (stamp, cargo)
        };
        let is_from_aggregator = element.kind == Kind::Aggregator;
        let push = Push { is_from_aggregator, ..Push::of(buffers.map(trace).collect()) };

        let frames = push.cargo.frames();
        match (chain, element.kind) {
            (Some(_), _) if self.stage.is_some() => {}
            (Some(chain), Kind::Aggregator) => {
                let began = began.max(chain.resumed.and_then(|it| it.moment));
                self.stage = Some(plug_in::stage_since(&*element.name, frames, began));
            }
            (Some(chain), _) => chain.record_continued(),
            (None, kind) => {
                self.stage = None;
                self.stage = Some(match kind {
                    Kind::Aggregator => {
                        let gave_up = (used < parent.inputs().into()).then(|| self.working_since());
                        plug_in::stage_since(&*element.name, frames, began.max(gave_up.flatten()))
                    }
                    Kind::Filter => plug_in::stage_since(&*element.continued, frames, began),
                    _ => batch_stage(&*element.name, frames),
                });
            }
        }
        if self.stage.is_none() && pad.has_probes() {
            self.stage = Some(batch_stage(&*element.continued, frames));
        }
        push
    }

    /// Nothing tells when an aggregator stopped waiting for an input, so this goes by its CPU time.
    fn working_since(&self) -> Option<Moment> {
        let cpu_ns = thread_cpu_ns().saturating_sub(self.idle_cpu_ns.unwrap_or(0));
        self.idle_since?.moment_at(lateframe::now_ns().saturating_sub(cpu_ns))
    }

    /// Each buffer goes on with a frame that the application pulled, or else begins one.
    fn capture(
        &self,
        state: &PadState,
        pad: Pad,
        owner: Option<(gst::Element, &Element)>,
        buffers: &mut dyn Iterator<Item = Buffer>,
    ) -> Push {
        let (parent, inlet) = (owner.map(|it| it.0), owner.and_then(|it| it.1.inlet));
        let Some(source) = state.source(pad, parent) else { return Push::default() };
        let is_prompt = || {
            self.idle_since.is_none_or(|it| lateframe::now_ns().saturating_sub(it.ns) > BACKLOG_NS)
        };
        let capture = |buffer| {
            let stamp = pad.stamp(buffer);
            let claimed = inlet.and_then(|inlet| application::claim(inlet, &stamp, is_prompt()));
            let cargo = claimed.unwrap_or_else(|| source.frame_of(buffer, &stamp, parent));
            inlet.inspect(|&inlet| cargo.pass_through(inlet));
            (stamp, cargo)
        };
        Push::of(buffers.map(capture).collect())
    }

    /// Hands the innermost push's buffers to the element that has `pad`.
    fn enter(&mut self, pad: Pad) {
        let Some(push) = self.pushes.last_mut() else { return };
        if std::mem::replace(&mut push.has_left, true) || push.buffers.is_empty() {
            return;
        }
        push.target = PadState::of(pad).element.clone().and_then(|it| Some((pad.0.held()?, it)));
        let Some((_, element)) = &push.target else { return };
        self.stage = None;
        let (frames, name) = (push.cargo.frames(), &*element.name);
        let wait = |stage, resource| frames.iter().for_each(|it| it.ready_for(stage, resource));
        let waiting_sink = || pad.0.parent().filter(|it| sink::will_wait(gst::Element(it.0)));
        match element.kind {
            Kind::Queue { .. } | Kind::Aggregator => wait(name, name),
            Kind::Outlet => {
                let sink = waiting_sink();
                let due_ns = sink.and_then(|it| sink::due_ns(gst::Element(it.0), &push.buffers));
                let (due_ns, now_ns) = (due_ns.unwrap_or(0), lateframe::now_ns());
                wait(&*element.continued, if due_ns > now_ns { &CLOCK } else { name });
                let outlet = element.outlet.iter();
                outlet.for_each(|it| it.receive(element, &push.buffers, due_ns.max(now_ns)));
            }
            Kind::Sink { may_wait: true } if waiting_sink().is_some() => {
                wait(name, &CLOCK);
                push.waiting_since = Some(Time::now());
            }
            _ => self.stage = Some(batch_stage(name, frames)),
        }
        if !matches!(element.kind, Kind::Sink { .. } | Kind::Outlet) {
            let moment = Moment::now();
            for (stamp, cargo) in &push.buffers {
                let value = Arrival { cargo: cargo.clone(), moment };
                element.receive(Input { stamp: *stamp, pad: pad.0.address(), value });
            }
        }
    }
}

impl Push {
    fn of(buffers: Vec<(Stamp, Cargo)>) -> Self {
        Self { cargo: Cargo::join(buffers.iter().map(|it| &it.1)), buffers, ..Self::default() }
    }

    fn record_continued(&self) {
        let since = self
            .resumed
            .filter(|it| lateframe::now_ns().saturating_sub(it.ns) >= LEAST_CONTINUED_NS);
        if let Some((since, (_, element))) =
            since.zip(self.target.as_ref().filter(|it| it.1.kind != Kind::Aggregator))
        {
            drop(plug_in::stage_since(&*element.continued, self.cargo.frames(), since.moment));
        }
    }

    /// `element` has taken the buffers on `pad`, and returned.
    fn settle(&self, pad: &Held, element: &Element) {
        match element.kind {
            Kind::Sink { .. } => {
                if let Some((since, sink)) =
                    self.waiting_since.and_then(|it| Some((it, pad.0.parent()?)))
                {
                    sink::record_render(
                        (gst::Element(sink.0), element),
                        &self.buffers,
                        &self.cargo,
                        since,
                    );
                }
                self.cargo.deliver_at(lateframe::now_ns());
            }
            Kind::Outlet => {
                let due_ns =
                    pad.0.parent().and_then(|it| sink::due_ns(gst::Element(it.0), &self.buffers));
                due_ns.inspect(|&ns| self.cargo.schedule(ns));
            }
            _ if element.holds_nothing => element.end(Ending::OfStream),
            _ => {}
        }
    }
}
