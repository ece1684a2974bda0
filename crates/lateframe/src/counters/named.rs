//! Gives a set's counters their names and descriptions in the current pool.

use lateframe_core::format::{Block, NameId};
use lateframe_counters::{Description, MAX_COUNTERS, Measured, Set, Snapshot};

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
            if set.is_closed(at, after) {
                note_closed(member, description);
            } else if description.problem.is_none() {
                put(name, set.measure(at, before, after));
            }
        }
    }
}

#[cold]
fn note_closed(member: &Member, description: &Description) {
    let Description { name, unit, exponent, mode, read_ps, .. } = description;
    let problem = "it could not be read any more, as when the program closes its descriptor; \
                   `lateframe record --counters` samples from outside";
    let (mode, exponent, read_ps) = (*mode as u32, (*exponent).into(), *read_ps);
    let block = Block::Counter { mode, exponent, read_ps, domain: "cpu", unit, problem, name };
    member.pool.define_counter(block);
}
