//! lateframe's own Chrome export, which `docs/export.md` describes.

use super::{Builder, Event, Flaw, Kind, Reading, Row, Time};
use crate::model::{FrameStep, Sampling, Warmup};

/// Whether the exporter drew the event from frames, and would draw it again.
pub(in super::super) fn is_derived(builder: &Builder, event: &Event) -> bool {
    builder.is_own_export
        && ["lateframe.flow", "lateframe.wait", "lateframe.sample"].iter().any(|it| event.is_of(it))
}

/// Says whether the event is a span.
pub(super) fn read(
    builder: &mut Builder,
    event: &Event,
    start: Time,
    end: Time,
    reading: &mut Reading,
) -> Result<bool, Flaw> {
    if event.is_of("lateframe.frame") {
        return read_frame(builder, event, start, end).map(|()| false);
    }
    if event.is_of("lateframe.loss") {
        let events = event.args.get("events").scaled(0).and_then(|count| count.try_into().ok());
        let lost = builder.faults.lost_before_export.get_or_insert(0);
        *lost = lost.saturating_add(events.unwrap_or(0));
        return Ok(false);
    }
    let (domain, operator) =
        (builder.import.tables.domain(&event.category.text()), event.whole.get("operator"));
    reading.details.operator =
        (!operator.is_absent()).then(|| builder.import.name(&operator.text())).transpose()?;
    match event.whole.get("shape").bare() {
        b"free" => (reading.row, reading.kind) = (Row::Device(Some(domain)), Kind::Free),
        b"overlay" => (reading.row, reading.kind) = (Row::Device(Some(domain)), Kind::Overlay),
        _ => reading.details.domain = Some(domain).filter(|_| !event.is_of("cpu")),
    }

    let first = builder.import.store.batches.len() as u32;
    for tags in event.batch.items() {
        let mut tags = tags.items();
        let tags = [(); 3].map(|()| tags.next().unwrap_or_default());
        let frame = builder.tags.find(tags, &mut builder.import)?;
        builder.import.frames.cover(frame, start, end);
        builder.import.store.batches.extend(frame.map(|at| builder.import.frames.id(at)));
    }
    if !event.batch.is_absent() {
        reading.details.batch = first..builder.import.store.batches.len() as u32;
    }
    Ok(true)
}

fn read_frame(builder: &mut Builder, event: &Event, start: Time, end: Time) -> Result<(), Flaw> {
    let Some(frame) = builder.frame(event)? else { return Ok(()) };
    let ending = match event.args.get("outcome").bare() {
        b"unfinished" => (!event.args.get("age_ns").is_absent()).then_some(FrameStep::LastSeen),
        b"dropped" => Some(FrameStep::Drop {
            reason: Some(builder.import.name(&event.args.get("reason").text())?),
        }),
        _ => Some(FrameStep::Finish),
    };
    builder.import.frames.fix(frame, start, end, ending);
    let is_set = |sampling: &Sampling| event.args.get(sampling.key()).0 == b"true";
    builder
        .import
        .frames
        .mark(frame, [Sampling::Sampled, Sampling::HeldUp].into_iter().find(is_set));
    let run = &mut builder.import.tables.runs[builder.import.frames.id(frame).run.index()];
    run.deadline_ns = event.args.get("deadline_ns").scaled(0).and_then(|ns| ns.try_into().ok());
    if let Warmup::Frames(count) = &mut run.warmup {
        *count += u64::from(event.args.get("warmup").0 == b"true");
    }
    Ok(())
}
