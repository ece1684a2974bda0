//! Stands where the system has no `perf_event_open`.

use crate::catalogue::Event;
use crate::set::{Counts, Member, Plan, Target};

pub(crate) fn plan(events: impl Iterator<Item = (usize, Event)>) -> Plan {
    let mut plan = Plan::default();
    events.for_each(|(at, _)| plan.places[at] = Some(Err("perf events need Linux")));
    plan
}

/// No events.
#[derive(Debug, Default)]
pub(crate) struct Groups {
    pub(crate) failure: Option<&'static str>,
}

impl Groups {
    pub(crate) fn open<'a>(_: impl Iterator<Item = &'a Member>, _: Target) -> Self {
        Self::default()
    }

    pub(crate) fn add_to(&self, _: &mut Counts) -> u32 {
        0
    }
}

pub(crate) fn this_core() -> Option<u32> {
    None
}
