//! Gives a set's counters their names and descriptions in the current pool.

use lateframe_core::format::NameId;
use lateframe_counters::{Counts, MAX_COUNTERS, Measured, SHARE_IS_USED, Set};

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
        before: &Counts,
        after: &Counts,
        put: &mut dyn FnMut(NameId, Measured),
    ) {
        for (at, (description, id)) in set.descriptions().iter().zip(&self.0).enumerate() {
            let name = id.get_or(member, || member.pool.intern_counter(description));
            let failure = set.failure(at, after);
            if let Some(failure) = failure {
                member.pool.define_counter("cpu", description, failure);
            }
            // A thread past the share records that it has no value, so that the other threads'
            // counts do not pass for the whole.
            if failure.or(description.problem.as_deref()).is_none_or(|it| it == SHARE_IS_USED) {
                put(name, set.measure(at, before, after));
            }
        }
    }
}
