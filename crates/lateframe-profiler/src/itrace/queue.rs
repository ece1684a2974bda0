//! Events that wait to be registered, in sets.

use std::collections::VecDeque;

use super::{DomainId, Error, ErrorKind, Event, MAX_EVENTS};

#[derive(Clone, Default)]
pub(super) struct Queue {
    /// None is empty.
    sets: VecDeque<Set>,
    /// The name of the set that the next event starts.
    next_set: Option<String>,
}

#[derive(Clone)]
struct Set {
    name: String,
    events: Vec<Event>,
}

/// As much of the first set as one registration takes.
pub(super) struct Batch {
    pub(super) set_name: String,
    pub(super) events: Vec<Event>,
    pub(super) overflows: bool,
}

impl Queue {
    pub(super) fn push(&mut self, event: Event) {
        match (self.next_set.take(), self.sets.back_mut()) {
            (None, Some(last)) => last.events.push(event),
            (name, _) => {
                self.sets.push_back(Set { name: name.unwrap_or_default(), events: vec![event] });
            }
        }
    }

    pub(super) fn start_set(&mut self, name: &str) {
        self.next_set = Some(name.into());
    }

    pub(super) fn len(&self) -> usize {
        self.sets.iter().map(|set| set.events.len()).sum()
    }

    pub(super) fn put_pmu_events_last(&mut self) {
        self.sets.iter_mut().for_each(|set| set.events.sort_by_key(|it| !it.is_beside_dsp_pmu()));
    }

    /// The next batch, with at most `pmu_room` PMU events. It stays queued until [`Queue::remove`].
    pub(super) fn peek(&self, domain: DomainId, pmu_room: usize) -> Result<Option<Batch>, Error> {
        let Some(set) = self.sets.front() else { return Ok(None) };
        let mut from_first_pmu = set.events.iter().skip_while(|event| !event.is_pmu_of(domain));
        if domain != DomainId::Cpu
            && let Some(late) = from_first_pmu.find(|event| event.is_beside_dsp_pmu())
        {
            let why = format!("on a DSP, {} must be added before its set's PMU events", late.name);
            return Err(Error::new(ErrorKind::BadParameter, why));
        }
        let mut pmu_events = 0;
        let fits = |event: &&Event| {
            pmu_events += usize::from(event.is_pmu_of(domain));
            pmu_events <= pmu_room
        };
        let events: Vec<_> = set.events.iter().take(MAX_EVENTS).take_while(fits).cloned().collect();
        let overflows = events.len() < set.events.len();
        Ok(Some(Batch { set_name: set.name.clone(), events, overflows }))
    }

    pub(super) fn remove(&mut self, batch: &Batch) {
        match self.sets.front_mut() {
            Some(set) if batch.overflows => drop(set.events.drain(..batch.events.len())),
            _ => drop(self.sets.pop_front()),
        }
    }
}
