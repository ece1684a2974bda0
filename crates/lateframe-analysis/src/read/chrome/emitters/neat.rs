//! SiMa.ai Neat's `LatencyProfiler`. Each event is a kernel invocation, with its backend as category.

use super::{Builder, Event, Kind, Reading, Row, Time};

/// Totals of copies are written as if they were events.
#[inline(always)]
pub(super) fn is_aggregate(event: &Event, start: Time) -> bool {
    start == Time(0) && event.name.bare().ends_with(b"(aggregate)")
}

#[inline(always)]
pub(super) fn read(builder: &mut Builder, event: &Event, reading: &mut Reading) {
    if event.has.input_index && !event.category.is_absent() {
        let backend = builder.import.tables.domain(&event.category.text());
        (reading.row, reading.kind) = (Row::Device(Some(backend)), Kind::Free);
    }
}
