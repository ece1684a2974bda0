//! Gives a set's counters their names and descriptions in the current pool.

use lateframe_core::format::NameId;
use lateframe_counters::{Counts, MAX_COUNTERS, Measured, Set};

use crate::name::CachedId;
use crate::process::Member;

const CLOSED: &str = "it could not be read any more, as when the program closes its descriptor; \
                      `lateframe record --counters` samples from outside";

#[derive(Debug)]
pub(super) struct Names([CachedId; MAX_COUNTERS]);

impl Names {
    pub(super) fn new() -> Self {
        Self([const { CachedId::new() }; _])
    }

    /// Calls `put` for each counter that this machine has. The others are only described.
    #[inline]
    pub(super) fn each(
        &self,
        member: &Member,
        set: &Set,
        before: &Counts,
        after: &Counts,
        put: &mut dyn FnMut(NameId, Measured),
    ) {
        for (at, (description, id)) in set.descriptions().iter().zip(&self.0).enumerate() {
            let name = id.get_or(member, || member.pool.intern_counter(description));
            if set.is_closed(at, after) {
                member.pool.define_counter("cpu", description, CLOSED);
            } else if description.problem.is_none() {
                put(name, set.measure(at, before, after));
            }
        }
    }
}
