//! Layers that are recorded after the stage that ran them.

use lateframe_core::format::{Block, FrameRef, NameId, Record, RecorderId};

use crate::builder::{Builder, END, begin, chunk, name, report, spans};

pub(crate) const PROVIDER: NameId = NameId(20);

pub(crate) fn layered() -> Builder {
    let (mut trace, recorder) = (Builder::new(), RecorderId(1));
    trace.block(Block::Layered { recorder });
    trace.block(Block::Track { recorder, id: PROVIDER, domain: "npu", name: "layers" });
    trace
}

/// Of the stage `a` and the operator `f`.
pub(crate) fn layer(
    (ticket, frame): (u64, FrameRef),
    letter: char,
    offset_ns: u64,
    duration_ns: u64,
) -> Record<'static> {
    let (stage, name, operator, provider) = (name('a'), name(letter), name('f'), PROVIDER);
    Record::Layer { ticket, frame, stage, name, operator, provider, offset_ns, duration_ns }
}

/// `a` lasts from 100 to 1,100, and its layers count from 200.
fn with_layers(ticket: u64, layers: &[(char, u64, u64)]) -> serde_json::Value {
    let stage = [(100, begin('a')), (200, Record::LayersFollow { ticket: 7 }), (1100, END)];
    let layers = layers.iter().map(|&(letter, offset_ns, duration_ns)| {
        (5000, layer((ticket, FrameRef::NONE), letter, offset_ns, duration_ns))
    });
    let records: Vec<_> = stage.into_iter().chain(layers).collect();
    report(&layered().events(1, 0, 0, &chunk(0, &records)).close(records.len() as u64)).unwrap()
}

#[test]
fn layers_take_their_time_out_of_what_is_around_them() {
    let found = with_layers(7, &[('d', 600, 100), ('c', 0, 150), ('b', 0, 500)]);
    assert_eq!(
        spans(&found),
        [("a", 1, 1000, 400), ("b", 1, 500, 350), ("c", 1, 150, 150), ("d", 1, 100, 100)]
    );
    let operator = &found["operators"][0];
    assert_eq!((&operator["name"], &operator["domain"]), (&"f".into(), &"npu".into()));
    assert_eq!(operator["layers"], 3);
}

#[test]
fn layers_that_do_not_nest_keep_their_length_and_add_no_time() {
    let found = with_layers(7, &[('b', 0, 500), ('c', 400, 300), ('d', 800, u64::MAX >> 2)]);
    assert_eq!(
        spans(&found),
        [("a", 1, 1000, 500), ("b", 1, 500, 500), ("c", 1, 300, 0), ("d", 1, u64::MAX >> 2, 0)]
    );
}

#[test]
fn layers_whose_span_is_gone_still_count() {
    assert_eq!(spans(&with_layers(8, &[('b', 0, 500)])), [("a", 1, 1000, 1000), ("b", 1, 500, 0)]);
}
