//! Gathers device work ahead of a replay, since it is recorded long after its launch and elsewhere.

use std::collections::BTreeMap;
use std::io;

use lateframe_core::format::{Record, RecorderId};

use super::clock::reference_time;
use super::{Raw, Source};
use crate::model::{NameId, Place, Shape, Sink, Span, Tables, Time, TrackId, Value};

struct Work {
    ticket: u64,
    start: Time,
    end: Time,
    bytes: u64,
    track: TrackId,
    name: NameId,
    is_taken: bool,
}

/// Each recorder's work, by ticket.
pub(super) struct Launched {
    work: BTreeMap<RecorderId, Vec<Work>>,
    bytes_label: NameId,
}

impl Launched {
    pub(super) fn gather(source: &Source) -> io::Result<Self> {
        let mut work = BTreeMap::<_, Vec<_>>::new();
        for stream in Raw(source).streams().filter(|stream| stream.has_launches()) {
            let (recorder, own) = (stream.about, work.entry(stream.recorder).or_default());
            stream.each_record(|_, record| {
                if let Record::Launched { ticket, track, name, start_ns, duration_ns, bytes } =
                    record
                {
                    own.push(Work {
                        ticket,
                        start: reference_time(start_ns),
                        end: reference_time(start_ns.saturating_add(duration_ns)),
                        bytes,
                        track: source.track(recorder, track),
                        name: source.name(recorder, name),
                        is_taken: false,
                    });
                }
            })?;
        }
        work.values_mut().for_each(|own| own.sort_unstable_by_key(|it| (it.ticket, it.start)));
        Ok(Self { work, bytes_label: source.labels.bytes() })
    }

    /// Gives `sink` the work of a launch that was made at `time` in `place`, and counts it.
    pub(super) fn launch(
        &mut self,
        (recorder, ticket): (RecorderId, u64),
        (place, time): (Place, Time),
        tables: &Tables,
        sink: &mut impl Sink,
    ) -> u64 {
        let Some(own) = self.work.get_mut(&recorder) else { return 0 };
        let (first, mut count) = (own.partition_point(|work| work.ticket < ticket), 0);
        for work in own[first..].iter_mut().take_while(|it| it.ticket == ticket && !it.is_taken) {
            (work.is_taken, count) = (true, count + 1);
            work.replay(Some((place, time)), self.bytes_label, tables, sink);
        }
        count
    }

    /// Work whose launch is not in the trace still held its device.
    pub(super) fn finish(self, tables: &Tables, sink: &mut impl Sink) {
        let left = self.work.values().flatten().filter(|work| !work.is_taken);
        left.for_each(|work| work.replay(None, self.bytes_label, tables, sink));
    }
}

impl Work {
    fn replay(
        &self,
        launch: Option<(Place, Time)>,
        bytes_label: NameId,
        tables: &Tables,
        sink: &mut impl Sink,
    ) {
        let Self { start, end, bytes, track, name, .. } = *self;
        let argument = (bytes > 0).then_some((Value::Name(bytes_label), Value::Unsigned(bytes)));
        sink.span(&Span {
            end,
            self_ns: end.ns_since(start),
            shape: Shape::Free,
            frames: launch.map_or(&[], |(place, _)| place.frames),
            stage: launch.and_then(|(place, _)| place.stage),
            launch: launch.map(|(place, time)| (place.track, time)),
            arguments: argument.as_slice(),
            ..Span::new(track, tables[track].domain, name, start)
        });
    }
}
