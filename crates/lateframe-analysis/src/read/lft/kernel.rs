//! Turns a kernel invocation into a span on its device's track.

use lateframe_core::format::{self, Record};

use super::clock::reference_time;
use super::health::Tally;
use super::source::{Recorder, Source};
use crate::model::{FrameId, Role, Shape, Sink, Span, Tables, Time, Value};
use crate::read::nesting::Nesting;

/// A kernel that starts this far from when it was recorded is most likely on another clock.
const DISTANT_NS: u64 = 600_000_000_000;

/// `given` is the frame that the record names.
pub(super) fn replay<S: Sink>(
    (source, recorder, tables): (&Source, &Recorder, &Tables),
    (record, time, given): (Record, Time, Option<FrameId>),
    nesting: &Nesting,
    tally: &mut Tally,
    sink: &mut S,
) {
    let Record::Kernel {
        track,
        name,
        start_ns,
        duration_ns,
        frame: _,
        bytes,
        request,
        input,
        output,
        phase,
        stage,
        in_segment,
        out_segment,
    } = record
    else {
        return;
    };
    let Ok(duration_ns) = u64::try_from(duration_ns) else {
        tally.backward_kernels += 1;
        return;
    };

    let mut arguments = Vec::new();
    if S::WANTS_ARGUMENTS {
        let labels = &source.labels;
        let given = |value: u64| (value > 0).then_some(value);
        let numbers = [given(bytes), given(request), input.checked_sub(1), output.checked_sub(1)];
        let numbers = labels.numbers.into_iter().zip(numbers.map(|it| it.map(Value::Unsigned)));
        let text =
            |id| (id != format::NameId::NONE).then(|| Value::Name(source.name(recorder, id)));
        let texts = labels.texts.into_iter().zip([phase, stage, in_segment, out_segment].map(text));
        arguments.extend(
            numbers.chain(texts).filter_map(|(label, value)| Some((Value::Name(label), value?))),
        );
    }

    let name = source.name(recorder, name);
    let around = nesting.place();
    let (role, frames) = match &given {
        Some(frame) if around.frames.contains(frame) => (Role::InnerStage, given.as_slice()),
        Some(_) => (Role::Stage, given.as_slice()),
        None => (Role::Detail, around.frames),
    };
    let (start, end) =
        (reference_time(start_ns), reference_time(start_ns.saturating_add(duration_ns)));
    tally.distant_kernels += u64::from(start.0.abs_diff(time.0) > DISTANT_NS);
    let track = source.track(recorder, track);
    sink.span(&Span {
        end,
        self_ns: end.ns_since(start),
        shape: Shape::Free,
        role,
        frames,
        stage: given.map(|_| name).or(around.stage),
        launch: Some((nesting.track, time)),
        arguments: &arguments,
        ..Span::new(track, tables[track].domain, name, start)
    });
}
