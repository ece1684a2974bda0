//! ONNX Runtime's profiler. Each node is a layer, in the domain of the provider that ran it.

use super::{Builder, Event, Flaw, Kind, Reading, Row};

pub(in crate::read) const RUN_SPAN: &str = "model_run";

#[inline(always)]
pub(super) fn read(
    builder: &mut Builder,
    event: &Event,
    reading: &mut Reading,
) -> Result<(), Flaw> {
    if event.is_of("Node") || event.is_of("Kernel") {
        read_layer(builder, event, reading)
    } else {
        Ok(())
    }
}

fn read_layer(builder: &mut Builder, event: &Event, reading: &mut Reading) -> Result<(), Flaw> {
    let (operator, provider) = (event.args.get("op_name"), event.args.get("provider"));
    if operator.is_absent() {
        return Ok(());
    }
    if event.is_of("Kernel") {
        // A GPU provider's kernels come with no thread, and repeat their node's operator.
        (reading.row, reading.kind) =
            (Row::Device(Some(builder.import.tables.domain("gpu"))), Kind::Free);
        // They name no launch either, so each stands for its own, at its start.
        let id = Some(u64::MAX - builder.faults.events);
        (reading.launch, reading.details.launch) = (id, id);
    } else if !event.name.bare().ends_with(b"_fence_before")
        && !event.name.bare().ends_with(b"_fence_after")
    {
        reading.details.operator = Some(builder.import.name(&operator.text())?);
        reading.details.domain =
            (!provider.is_absent()).then(|| builder.import.tables.domain(&provider.text()));
    }
    Ok(())
}
