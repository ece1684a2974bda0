//! Turns a kernel invocation into a span on its device's track.

use lateframe_core::format::{self, Record};

use super::clock::reference_time;
use super::given::Given;
use super::health::Tally;
use super::source::{Recorder, Source};
use crate::model::{FrameId, Role, Shape, Sink, Span, Tables, Value};
use crate::read::nesting::Nesting;

/// `named` is the frame that the record names.
pub(super) fn replay<S: Sink>(
    (source, recorder, tables): (&Source, &Recorder, &Tables),
    (record, given, named): (Record, Given, Option<FrameId>),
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
    let (start, end) =
        (reference_time(start_ns), reference_time(start_ns.saturating_add(duration_ns)));
    if given.is_in_future(end) {
        tally.future_kernels += 1;
        return;
    }
    if given.is_before_recording(end) || given.is_too_long_ago(start) {
        tally.early_kernels += 1;
        return;
    }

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
    let (role, frames) = match &named {
        Some(frame) if around.frames.contains(frame) => (Role::InnerStage, named.as_slice()),
        Some(_) => (Role::Stage, named.as_slice()),
        None => (Role::Detail, around.frames),
    };
    let track = source.track(recorder, track);
    sink.span(&Span {
        end,
        self_ns: end.ns_since(start),
        shape: Shape::Free,
        role,
        frames,
        stage: named.map(|_| name).or(around.stage),
        launch: Some((nesting.track, given.recorded)),
        arguments: &arguments,
        ..Span::new(track, tables[track].domain, name, start)
    });
}
