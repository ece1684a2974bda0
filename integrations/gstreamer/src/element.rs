//! What the tracer keeps for each element.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, Mutex};

use lateframe::Name;
use lateframe::tasks::Moment;

use crate::application::{self, Outlet};
use crate::flight::Cargo;
use crate::gst::{self, Object, Slot};
use crate::lock;
use crate::matching::{Circumstances, Input, Match, Pending, Stamp};

/// An element that holds more inputs than this is taken to have discarded the oldest.
const MOST_HELD: usize = 1024;
pub(crate) const MOST_QUEUED: usize = 65_536;

static FLUSH: LazyLock<Arc<Name>> = LazyLock::new(|| Arc::new(Name::new("flush")));

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It only holds buffers, for a thread of its own to pass on.
    Queue {
        is_leaky: bool,
        reorders: bool,
    },
    /// It holds buffers until it has one from each input.
    Aggregator,
    Sink {
        may_wait: bool,
    },
    /// An `appsink`, which holds buffers until the application takes them.
    Outlet,
    Filter,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    OfStream,
    Flush,
    Stop,
}

#[derive(Clone)]
pub(crate) struct Arrival {
    pub(crate) cargo: Cargo,
    pub(crate) moment: Option<Moment>,
}

pub(crate) struct Element {
    pub(crate) name: Arc<Name>,
    /// For its work after it has pushed, and outside the call that brought the buffer. For an
    /// outlet, that is the application's.
    pub(crate) continued: Arc<Name>,
    pub(crate) outlet: Option<Arc<Outlet>>,
    /// Its address, if it is an `appsrc`.
    pub(crate) inlet: Option<usize>,
    pub(crate) kind: Kind,
    /// It passes a buffer on during the call that brought it, or never.
    pub(crate) holds_nothing: bool,
    is_muxer: bool,
    pub(crate) playing_since_ns: AtomicU64,
    /// For a sink, the buffers that it had thrown away when it was last asked.
    pub(crate) too_late: AtomicU64,
    /// A demuxer that pulls from a file is never pushed to, and so is a source as well.
    has_input: AtomicBool,
    pending: Mutex<Pending<Arrival>>,
}

impl Element {
    /// `None` for a bin, and for what is no element.
    pub(crate) fn of(object: Object) -> Option<Arc<Self>> {
        let is_plain = object.is_a(c"GstElement") && !object.is_a(c"GstBin");
        is_plain.then(|| object.attached(Slot::State, || Arc::new(Self::new(object))))
    }

    fn new(object: Object) -> Self {
        let is_any = |types: &[&_]| types.iter().any(|it| object.is_a(it));
        let is_muxer = gst::Element(object).is_classed("Muxer");
        let outlet = object.find_attached(Slot::Outlet);
        let kind = if outlet.is_some() {
            Kind::Outlet
        } else if is_any(&[c"GstQueue", c"GstQueue2", c"GstMultiQueue", c"GstRtpJitterBuffer"]) {
            let reorders = object.is_a(c"GstRtpJitterBuffer");
            Kind::Queue { is_leaky: object.is_a(c"GstQueue"), reorders }
        } else if object.is_a(c"GstAggregator") || is_muxer {
            Kind::Aggregator
        } else if gst::Element(object).is_sink() {
            Kind::Sink { may_wait: object.is_a(c"GstBaseSink") }
        } else {
            Kind::Filter
        };
        let (name, part) =
            (object.name(), if outlet.is_some() { "application" } else { "continued" });
        Self {
            continued: Arc::new(Name::new(format!("{name} ({part})"))),
            outlet,
            inlet: object.is_a(c"GstAppSrc").then_some(object.address()),
            name: Arc::new(Name::new(name)),
            kind,
            holds_nothing: object.is_a(c"GstValve"),
            is_muxer,
            playing_since_ns: AtomicU64::new(0),
            too_late: AtomicU64::new(0),
            has_input: AtomicBool::new(false),
            pending: Mutex::new(Pending::new()),
        }
    }

    /// A muxer may push its headers before it has had any input.
    pub(crate) fn is_source(&self) -> bool {
        !self.has_input.load(Relaxed) && self.kind != Kind::Aggregator
    }

    pub(crate) fn receive(&self, input: Input<Arrival>) {
        self.has_input.store(true, Relaxed);
        let most = if matches!(self.kind, Kind::Queue { .. }) { MOST_QUEUED } else { MOST_HELD };
        let mut pending = lock(&self.pending);
        pending.inputs.push_back(input);
        let oldest = (pending.inputs.len() > most).then(|| pending.inputs.pop_front());
        drop(pending);
        oldest.flatten().inspect(|oldest| self.pass_over(&oldest.value.cargo));
    }

    pub(crate) fn trace(&self, output: &Stamp, inputs: u16, is_in_chain: bool) -> Match<Arrival> {
        let reorders = matches!(self.kind, Kind::Queue { reorders: true, .. });
        let (has_several_inputs, gathers) = (inputs > 1, self.kind == Kind::Aggregator);
        let around = Circumstances {
            has_several_inputs,
            gathers,
            muxes: self.is_muxer,
            is_in_chain,
            reorders,
        };
        let found = lock(&self.pending).take(output, around);
        found.skipped.iter().for_each(|skipped| self.pass_over(&skipped.cargo));
        found
    }

    fn pass_over(&self, cargo: &Cargo) {
        match self.kind {
            Kind::Queue { is_leaky: true, .. } => cargo.leak(&self.name),
            _ => cargo.discard(&self.name),
        }
    }

    /// One of its several outputs was flushed. What never comes out will have gone for that.
    pub(crate) fn note_flush(&self) {
        lock(&self.pending).inputs.iter().for_each(|input| input.value.cargo.discard(&FLUSH));
    }

    /// What it holds now, it will never pass on.
    pub(crate) fn end(&self, ending: Ending) {
        let left = std::mem::replace(&mut *lock(&self.pending), Pending::new());
        left.inputs.iter().for_each(|input| self.give_up(&input.value.cargo, ending));
        self.outlet.iter().for_each(|outlet| outlet.end(self, ending));
        match (self.inlet, ending) {
            (Some(inlet), Ending::Flush) => application::start_source(inlet),
            (Some(inlet), _) => application::end_source(inlet, ending),
            (None, _) => {}
        }
    }

    pub(crate) fn give_up(&self, cargo: &Cargo, ending: Ending) {
        match ending {
            Ending::OfStream => self.pass_over(cargo),
            Ending::Flush => cargo.discard(&FLUSH),
            Ending::Stop => cargo.abandon(),
        }
    }
}

impl Drop for Element {
    fn drop(&mut self) {
        self.end(Ending::Stop);
    }
}
