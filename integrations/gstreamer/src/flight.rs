//! A frame on its way, which ends once no element holds anything made from it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use lateframe::{Frame, Name, plug_in};

use crate::lock;

/// For a frame that is not live, and so may be read long before it is to be shown.
pub(crate) struct Schedule {
    /// A sink has shown a frame of its run by the clock.
    pub(crate) is_paced: Arc<AtomicBool>,
    /// It is not due before this time.
    pub(crate) earliest_ns: u64,
}

struct Flight {
    frame: Frame,
    schedule: Option<Schedule>,
    /// When a sink was last to show it, or 0.
    due_ns: AtomicU64,
    /// The `appsrc` elements that have pushed it, by address.
    sources: Mutex<Vec<usize>>,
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
        if let Some(Schedule { is_paced, earliest_ns }) = &self.schedule {
            match (*self.due_ns.get_mut(), *self.delivered_ns.get_mut()) {
                // It never came to the sink, so all of its age is time that it was ahead by.
                (0, 0) if is_paced.load(Relaxed) => {
                    plug_in::due_at(self.frame, lateframe::now_ns())
                }
                (0, _) => {}
                (due_ns, _) => plug_in::due_at(self.frame, due_ns.max(*earliest_ns)),
            }
        }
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

/// It does not keep its frames from ending, and has none after that.
pub(crate) struct WeakCargo(Weak<Frames>);

impl WeakCargo {
    pub(crate) fn upgrade(&self) -> Cargo {
        Cargo(self.0.upgrade())
    }
}

impl Cargo {
    pub(crate) fn new(frame: Frame, schedule: Option<Schedule>) -> Self {
        let (due_ns, sources, delivered_ns, discarder, leak, is_abandoned) = Default::default();
        let flight = Flight {
            frame,
            schedule,
            due_ns,
            sources,
            delivered_ns,
            discarder,
            leak,
            is_abandoned,
        };
        Self::of(vec![Arc::new(flight)])
    }

    pub(crate) fn downgrade(&self) -> WeakCargo {
        WeakCargo(self.0.as_ref().map_or_else(Weak::new, Arc::downgrade))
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

    pub(crate) fn deliver_at(&self, ns: u64) {
        self.flights().iter().for_each(|it| _ = it.delivered_ns.fetch_max(ns, Relaxed));
    }

    /// A sink was to show them at this time.
    pub(crate) fn schedule(&self, due_ns: u64) {
        for flight in self.flights() {
            flight.schedule.iter().for_each(|it| it.is_paced.store(true, Relaxed));
            flight.due_ns.fetch_max(due_ns, Relaxed);
        }
    }

    pub(crate) fn pass_through(&self, source: usize) {
        for mut sources in self.flights().iter().map(|it| lock(&it.sources)) {
            sources.retain(|&it| it != source);
            sources.push(source);
        }
    }

    pub(crate) fn has_been_through(&self, source: usize) -> bool {
        self.flights().iter().any(|it| lock(&it.sources).contains(&source))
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
