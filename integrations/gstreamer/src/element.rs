//! What the tracer keeps for each element and each pad.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use lateframe::tasks::Moment;
use lateframe::{Name, Run};

use crate::flight::Cargo;
use crate::gst::{self, Object, Pad};
use crate::lock;
use crate::matching::{Circumstances, Input, Match, Pending, Stamp};

/// An element that holds more inputs than this is taken to have discarded the oldest.
const MOST_HELD: usize = 1024;
const MOST_QUEUED: usize = 65_536;
/// A live source's timestamp that is older than this is taken to be on a clock of its own.
const OLDEST_CAPTURE_NS: i64 = 10_000_000_000;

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
    Filter,
}

pub(crate) enum Ending {
    OfStream,
    Flush,
    Stop,
}

pub(crate) struct Arrival {
    pub(crate) cargo: Cargo,
    pub(crate) moment: Option<Moment>,
}

pub(crate) struct Element {
    pub(crate) name: Arc<Name>,
    /// For its work after it has pushed, and outside the call that brought the buffer.
    pub(crate) continued: Name,
    pub(crate) kind: Kind,
    /// It passes a buffer on during the call that brought it, or never.
    pub(crate) holds_nothing: bool,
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
        is_plain.then(|| object.attached(|| Arc::new(Self::new(object))))
    }

    fn new(object: Object) -> Self {
        let is_any = |types: &[&_]| types.iter().any(|it| object.is_a(it));
        let kind = if is_any(&[c"GstQueue", c"GstQueue2", c"GstMultiQueue", c"GstRtpJitterBuffer"])
        {
            let reorders = object.is_a(c"GstRtpJitterBuffer");
            Kind::Queue { is_leaky: object.is_a(c"GstQueue"), reorders }
        } else if object.is_a(c"GstAggregator") || gst::Element(object).is_muxer() {
            Kind::Aggregator
        } else if gst::Element(object).is_sink() {
            Kind::Sink { may_wait: object.is_a(c"GstBaseSink") }
        } else {
            Kind::Filter
        };
        let name = object.name();
        Self {
            continued: Name::new(format!("{name} (continued)")),
            name: Arc::new(Name::new(name)),
            kind,
            holds_nothing: object.is_a(c"GstValve"),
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
        let around = Circumstances { has_several_inputs: inputs > 1, is_in_chain, reorders };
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
        let left = std::mem::take(&mut lock(&self.pending).inputs);
        for Arrival { cargo, .. } in left.into_iter().map(|input| input.value) {
            match ending {
                Ending::OfStream => self.pass_over(&cargo),
                Ending::Flush => cargo.discard(&FLUSH),
                Ending::Stop => cargo.abandon(),
            }
        }
    }
}

impl Drop for Element {
    fn drop(&mut self) {
        self.end(Ending::Stop);
    }
}

pub(crate) struct PadState {
    /// `None` for a pad that only leads into or out of a bin.
    pub(crate) element: Option<Arc<Element>>,
    /// With whether its timestamps say when it captured.
    run: OnceLock<(Run, bool)>,
}

impl PadState {
    pub(crate) fn of(pad: Pad) -> Arc<Self> {
        pad.0.attached(|| {
            let element = pad.0.parent().and_then(|parent| Element::of(parent.0));
            Arc::new(Self { element, run: OnceLock::new() })
        })
    }

    /// Begins the frame of a buffer that a source is pushing from `pad`.
    pub(crate) fn capture(&self, pad: Pad, source: gst::Element, stamp: &Stamp) -> Cargo {
        let (run, stamps_capture) = self.run.get_or_init(|| {
            let name = match pad.0.name() {
                own if own == "src" => source.0.name(),
                own => format!("{}.{own}", source.0.name()),
            };
            (Run::new(name), source.stamps_capture())
        });
        let captured = stamp.start.or(stamp.decoded).filter(|_| *stamps_capture);
        Cargo::new(match captured.and_then(|time| source.ns_since(time)) {
            Some(age_ns @ 1..=OLDEST_CAPTURE_NS) => {
                run.begin_frame_at(lateframe::now_ns().saturating_sub(age_ns as u64))
            }
            _ => run.begin_frame(),
        })
    }
}
