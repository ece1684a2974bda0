//! What was read of a file, and what was left out.

use crate::model::Health;
use crate::model::units::tally_warnings;

#[derive(Default)]
pub(super) struct Faults {
    pub(super) events: u64,
    pub(super) not_events: u64,
    pub(super) timeless: u64,
    pub(super) other_phases: u64,
    pub(super) backward: u64,
    pub(super) surplus_ends: u64,
    pub(super) bad_counters: u64,
    pub(super) aggregates: u64,
    pub(super) backward_flows: u64,
    pub(super) text_ids: u64,
    pub(super) mirrored: u64,
    /// What the recording behind one of lateframe's own exports is known to have lost.
    pub(super) lost_before_export: Option<u64>,
}

impl Faults {
    pub(super) fn add_to(&self, health: &mut Health) {
        (health.dropped_events, health.surplus_ends) = (self.lost_before_export, self.surplus_ends);
        health.notes.push("Chrome JSON does not say what its writer lost, or what recording cost");
        if self.mirrored > 0 {
            health.notes.push("operations that the file has on two rows count once");
        }
        health.warnings.extend(self.lost_before_export.map(|_| {
            "the recording had lost events before it was exported; its own report says which".into()
        }));
        health.warnings.extend(tally_warnings([
            (self.surplus_ends, "end", "ignored, having no begin"),
            (self.backward, "span", "left out, for ending before starting"),
            (
                self.backward_flows,
                "flow",
                "stamped as ending before starting, so two clocks disagree",
            ),
            (self.timeless, "event", "left out, having no ts"),
            (self.not_events, "item", "skipped, having no ph"),
            (self.other_phases, "event", "skipped, being samples, object snapshots or the like"),
            (self.bad_counters, "counter value", "left out, not being a finite number"),
            (
                self.aggregates,
                "total",
                "named \"… (aggregate)\" at time 0 left out, not being work",
            ),
            (self.text_ids, "frame id", "not a whole number, so numbered from 10^12 as met"),
        ]));
    }
}
