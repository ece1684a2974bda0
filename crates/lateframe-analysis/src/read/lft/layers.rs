//! Gathers layers ahead of a replay, since they are recorded after their span and on any thread.

use std::collections::BTreeMap;
use std::io;

use lateframe_core::format::{self, Record, RecorderId};

use super::{Raw, Source};
use crate::model::{NameId, Sink, Span, Tables, Time, TrackId};
use crate::read::layers::Layer;

struct Group {
    /// Their times count from 0.
    layers: Vec<Layer>,
    stage: NameId,
    /// Where and when the first was recorded.
    track: TrackId,
    time: Time,
}

/// By recorder and ticket.
#[derive(Default)]
pub(super) struct Awaited(BTreeMap<(RecorderId, u64), Group>);

impl Awaited {
    pub(super) fn gather(source: &Source, tables: &Tables) -> io::Result<Self> {
        let mut all = Self::default();
        let streams = source.threads.iter().flat_map(|thread| {
            thread.streams.iter().map(|(place, ..)| (thread.track, &source.recorders[*place]))
        });
        let streams = streams.zip(Raw(source).streams()).filter(|((_, it), _)| it.is_layered);
        for ((track, recorder), stream) in streams {
            let named = |id| source.name(recorder, id);
            stream.each_record(|time, record| {
                let Record::Layer {
                    ticket,
                    stage,
                    name,
                    operator,
                    provider,
                    offset_ns,
                    duration_ns,
                    ..
                } = record
                else {
                    return;
                };
                let start = Time(0i64.saturating_add_unsigned(offset_ns));
                let group = || Group { layers: Vec::new(), stage: named(stage), track, time };
                all.0.entry((recorder.id, ticket)).or_insert_with(group).layers.push(Layer {
                    name: named(name),
                    operator: (operator != format::NameId::NONE).then(|| named(operator)),
                    domain: recorder.tracks.get(&provider).map(|&track| tables[track].domain),
                    start,
                    end: Time(start.0.saturating_add_unsigned(duration_ns)),
                });
            })?;
        }
        Ok(all)
    }

    pub(super) fn take(&mut self, recorder: RecorderId, ticket: u64) -> Vec<Layer> {
        self.0.remove(&(recorder, ticket)).map(|group| group.layers).unwrap_or_default()
    }

    /// Those whose span is gone still count. They end where they were recorded.
    pub(super) fn finish(self, tables: &Tables, sink: &mut impl Sink) {
        for Group { layers, stage, track, time } in self.0.into_values() {
            let length = layers.iter().map(|layer| layer.end.0).max().unwrap_or(0);
            let origin = Time(time.0.saturating_sub(length));
            let host = Span {
                stage: Some(stage),
                ..Span::new(track, tables[track].domain, stage, origin)
            };
            layers.iter().for_each(|layer| sink.span(&layer.moved_to(origin).overlay(&host)));
        }
    }
}
