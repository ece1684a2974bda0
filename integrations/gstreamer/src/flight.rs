//! A frame on its way, which ends once no element holds anything made from it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use lateframe::{Frame, Name, plug_in};

struct Flight {
    frame: Frame,
    /// When a sink was last done with it, or 0.
    delivered_ns: AtomicU64,
    /// What first discarded it, in any branch.
    discarder: OnceLock<Arc<Name>>,
    /// A queue that had no room for it, or a sink for which it was too late. That counts even if another branch delivered it.
    leak: OnceLock<Arc<Name>>,
    is_abandoned: AtomicBool,
}

impl Drop for Flight {
    fn drop(&mut self) {
        match (self.leak.get(), *self.delivered_ns.get_mut(), self.discarder.get()) {
            (Some(queue), ..) => self.frame.discard(&**queue),
            (None, delivered_ns @ 1.., _) => plug_in::finish_at(self.frame, delivered_ns),
            _ if *self.is_abandoned.get_mut() => plug_in::abandon(self.frame),
            (.., Some(discarder)) => self.frame.discard(&**discarder),
            _ => self.frame.discard("reached no sink"),
        }
    }
}

/// The frames that a buffer was made from. It has none where an element made it up.
#[derive(Clone, Default)]
pub(crate) struct Cargo(Option<Arc<Frames>>);

struct Frames {
    flights: Vec<Arc<Flight>>,
    frames: Vec<Frame>,
}

impl Cargo {
    pub(crate) fn new(frame: Frame) -> Self {
        let (delivered_ns, discarder, leak, is_abandoned) = Default::default();
        Self::of(vec![Arc::new(Flight { frame, delivered_ns, discarder, leak, is_abandoned })])
    }

    fn of(flights: Vec<Arc<Flight>>) -> Self {
        let frames = flights.iter().map(|flight| flight.frame).collect();
        Self((!flights.is_empty()).then(|| Arc::new(Frames { flights, frames })))
    }

    pub(crate) fn join<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut first_two = all.clone();
        if let (Some(only), None) = (first_two.next(), first_two.next()) {
            return only.clone();
        }
        let mut flights: Vec<_> = all.flat_map(Self::flights).cloned().collect();
        flights.sort_by_key(|flight| (flight.frame.id(), flight.frame.to_bytes()));
        flights.dedup_by_key(|flight| flight.frame);
        Self::of(flights)
    }

    fn flights(&self) -> &[Arc<Flight>] {
        self.0.as_ref().map_or(&[], |it| &it.flights)
    }

    pub(crate) fn frames(&self) -> &[Frame] {
        self.0.as_ref().map_or(&[], |it| &it.frames)
    }

    pub(crate) fn deliver(&self) {
        let now_ns = lateframe::now_ns();
        self.flights().iter().for_each(|it| _ = it.delivered_ns.fetch_max(now_ns, Relaxed));
    }

    pub(crate) fn discard(&self, by: &Arc<Name>) {
        self.flights().iter().for_each(|it| _ = it.discarder.set(Arc::clone(by)));
    }

    pub(crate) fn leak(&self, from: &Arc<Name>) {
        self.flights().iter().for_each(|it| _ = it.leak.set(Arc::clone(from)));
    }

    /// The pipeline stopped, so unless a sink had them they stay unfinished.
    pub(crate) fn abandon(&self) {
        self.flights().iter().for_each(|it| it.is_abandoned.store(true, Relaxed));
    }
}
