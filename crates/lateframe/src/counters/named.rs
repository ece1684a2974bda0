//! Gives a set's counters their names and descriptions in the current pool.

use lateframe_core::format::NameId;
use lateframe_counters::{MAX_COUNTERS, Measured, Set, Snapshot};

use crate::name::CachedId;
use crate::process::Member;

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
        before: &Snapshot,
        after: &Snapshot,
        put: &mut dyn FnMut(NameId, Measured),
    ) {
        for (at, (description, id)) in set.descriptions().iter().zip(&self.0).enumerate() {
            let name = id.get_or(member, || member.pool.intern_counter(description));
            if description.problem.is_none() {
                put(name, set.measure(at, before, after));
            }
        }
    }
}
