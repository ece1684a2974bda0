//! Follows one streaming thread, as each element pushes into the next and the calls return.
//!
//! Stages follow each other and do not nest: an element's ends as it pushes. So a blocked push or a
//! sink's wait is no one's work. What an element does after that is a stage only if it takes long.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lateframe::tasks::Moment;
use lateframe::{Name, Span, batch_stage, plug_in};

use crate::element::{Arrival, Element, Ending, Kind, PadState};
use crate::flight::Cargo;
use crate::gst::{self, Held, Pad};
use crate::matching::{Input, Stamp};

const LEAST_CONTINUED_NS: u64 = 20_000;

static CLOCK: Name = Name::new_static("clock");
static HAS_CHAIN_HOOK: AtomicBool = AtomicBool::new(false);

/// One time, on the system's clock and on the recording's.
#[derive(Clone, Copy)]
struct Time {
    ns: u64,
    moment: Option<Moment>,
}

impl Time {
    fn now() -> Self {
        Self { ns: lateframe::now_ns(), moment: Moment::now() }
    }
}

/// A push that has not returned.
#[derive(Default)]
struct Push {
    buffers: Vec<(Stamp, Cargo)>,
    /// Of all the buffers.
    cargo: Cargo,
    /// The pad that they go to, unless it is a bin's.
    target: Option<(Held, Arc<Element>)>,
    /// The pushing element's stage is open still, for the probes on its pad.
    is_probing: bool,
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
    idle_since: Option<Moment>,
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

pub(crate) fn push(pad: Pad, stamps: &mut dyn Iterator<Item = Stamp>) {
    with_thread(|thread| {
        let mut push = thread.leave(pad, stamps);
        push.target = pad.0.peer().and_then(|peer| {
            let element = PadState::of(Pad(peer.0)).element.clone()?;
            Some((peer, element))
        });
        push.is_probing = push.target.is_some() && pad.has_probes() && HAS_CHAIN_HOOK.load(Relaxed);
        let is_probing = push.is_probing;
        thread.pushes.push(push);
        if !is_probing {
            thread.enter();
        }
    });
}

/// The pushing pad's probes have run.
pub(crate) fn chain() {
    with_thread(|thread| {
        if thread.pushes.last_mut().is_some_and(|push| std::mem::take(&mut push.is_probing)) {
            thread.enter();
        }
    });
}

pub(crate) fn pushed(is_flushing: bool) {
    with_thread(|thread| {
        let Some(push) = thread.pushes.pop() else { return };
        let is_working = thread.stage.is_some();
        thread.stage = None;
        if !is_working {
            push.record_continued();
        }
        match &push.target {
            _ if is_flushing => push.cargo.abandon(),
            Some((pad, sink)) if matches!(sink.kind, Kind::Sink { .. }) && !push.is_probing => {
                push.record_render(pad, sink);
                push.cargo.deliver();
            }
            Some((_, element)) if element.holds_nothing => element.end(Ending::OfStream),
            _ => {}
        }
        drop(push);
        let now = Time::now();
        match thread.pushes.last_mut() {
            Some(outer) => outer.resumed = Some(now),
            None => thread.idle_since = now.moment,
        }
    });
}

impl Thread {
    /// Finds the frames of the buffers that leave by `pad`, and has the pushing element's stage open.
    fn leave(&mut self, pad: Pad, stamps: &mut dyn Iterator<Item = Stamp>) -> Push {
        let (state, outer) = (PadState::of(pad), self.pushes.last());
        let Some((element, parent)) = state.element.as_ref().zip(pad.0.parent()) else {
            let (buffers, cargo) = outer.map(|it| (it.buffers.clone(), it.cargo.clone())).unzip();
            let (buffers, cargo) = (buffers.unwrap_or_default(), cargo.unwrap_or_default());
            return Push { buffers, cargo, ..Push::default() };
        };
        let is_target =
            |push: &&Push| push.target.as_ref().is_some_and(|it| Arc::ptr_eq(&it.1, element));
        let (parent, chain) = (gst::Element(parent.0), outer.filter(is_target));
        // Frames that end here are released last, so that their records come after the stage's.
        let (mut began, mut released) = (self.idle_since, Vec::new());
        let mut trace = |stamp: Stamp| {
            if element.is_source() {
                return (stamp, state.capture(pad, parent, &stamp));
            }
            let found = element.trace(&stamp, parent.inputs(), chain.is_some());
            began = found.used.iter().map(|it| it.moment).fold(began, Option::max);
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
        let buffers: Vec<_> = stamps.map(&mut trace).collect();
        let cargo = Cargo::join(buffers.iter().map(|it| &it.1));

        let frames = cargo.frames();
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
                    Kind::Aggregator => plug_in::stage_since(&*element.name, frames, began),
                    Kind::Filter if !element.is_source() => {
                        plug_in::stage_since(&element.continued, frames, began)
                    }
                    _ => batch_stage(&*element.name, frames),
                });
            }
        }
        if self.stage.is_none() && pad.has_probes() {
            self.stage = Some(batch_stage(&element.continued, frames));
        }
        Push { buffers, cargo, ..Push::default() }
    }

    /// Hands the innermost push's buffers to its target.
    fn enter(&mut self) {
        let Some(push) = self.pushes.last_mut() else { return };
        let Some((pad, element)) = &push.target else { return };
        self.stage = None;
        let (frames, name) = (push.cargo.frames(), &*element.name);
        let wait_on = |resource| frames.iter().for_each(|frame| frame.ready_for(name, resource));
        match element.kind {
            Kind::Queue { .. } | Kind::Aggregator => wait_on(name),
            Kind::Sink { may_wait: true } if pad.0.parent().is_some_and(|it| will_wait(&it)) => {
                wait_on(&CLOCK);
                push.waiting_since = Some(Time::now());
            }
            _ => self.stage = Some(batch_stage(name, frames)),
        }
        if !matches!(element.kind, Kind::Sink { .. }) {
            let moment = Moment::now();
            for (stamp, cargo) in &push.buffers {
                let value = Arrival { cargo: cargo.clone(), moment };
                element.receive(Input { stamp: *stamp, pad: pad.0.address(), value });
            }
        }
    }
}

/// Before the pipeline plays, any sink holds its first buffer until it does.
fn will_wait(sink: &Held) -> bool {
    let sink = gst::Element(sink.0);
    !sink.is_playing() || sink.sync_delay().is_some()
}

impl Push {
    fn record_continued(&self) {
        let since = self
            .resumed
            .filter(|it| lateframe::now_ns().saturating_sub(it.ns) >= LEAST_CONTINUED_NS);
        if let Some((since, (_, element))) =
            since.zip(self.target.as_ref().filter(|it| it.1.kind != Kind::Aggregator))
        {
            drop(plug_in::stage_since(&element.continued, self.cargo.frames(), since.moment));
        }
    }

    /// A sink's stage starts when its wait was due to end, since nothing tells when it did.
    fn record_render(&self, pad: &Held, element: &Element) {
        let Some((since, sink)) = self.waiting_since.zip(pad.0.parent()) else { return };
        let (sink, time) = (gst::Element(sink.0), self.buffers.first().and_then(|it| it.0.start));
        let due = time.zip(sink.sync_delay()).map_or(0, |(time, delay)| time.saturating_add(delay));
        let now_ns = lateframe::now_ns();
        let playing_ns = now_ns.saturating_sub(element.playing_since_ns.load(Relaxed));
        let whole_ns = now_ns.saturating_sub(since.ns).max(1);
        let late_ns = sink.ns_since(due);
        let thrown_away = late_ns.and_then(|ns| sink.too_late_count(ns));
        if thrown_away
            .is_some_and(|count| element.too_late.swap(count, Relaxed) != count && count > 0)
        {
            self.cargo.leak(&element.name);
        }
        let busy_ns = late_ns.map_or(whole_ns, |ns| ns.max(0) as u64).min(whole_ns).min(playing_ns);
        let share = 1.0 - busy_ns as f64 / whole_ns as f64;
        let start = since.moment.zip(Moment::now()).map(|(from, to)| from.towards(to, share));
        drop(plug_in::stage_since(&*element.name, self.cargo.frames(), start));
    }
}
