//! Perfetto's protobuf, as one sequence of track events.
//!
//! Perfetto sorts by time, keeps the file's order within an instant, and closes the innermost slice
//! at each end. Spans come here after those inside them. So one that starts with its parent is held
//! back until the parent's begin has been written.

use std::io::{self, Write};

use flate2::{Compression, write::ZlibEncoder};
use rustc_hash::FxHashMap;

use super::canvas::{Canvas, Form, Item, Row};
use super::protos::{
    self, DebugAnnotation, Interned, InternedData, ProcessDescriptor, ThreadDescriptor,
    TracePacket, TrackDescriptor, TrackEvent,
};
use crate::model::{Tables, Time, Value};

/// Perfetto asks for packets of under 512 KB.
const COMPRESSED_TOGETHER: usize = 256 << 10;
/// Arguments' values may all differ. Past this many they are written out each time.
const MAX_INTERNED_VALUES: usize = 1 << 16;

#[derive(Clone, Copy)]
enum Kind {
    Category,
    Name,
    Key,
    Value,
}

#[derive(PartialEq, Eq, Hash)]
enum Track {
    Process(u32),
    Thread(Row),
    /// The process, and the name's interned id.
    Counter(u32, u64),
}

struct Held {
    row: Row,
    start: Time,
    depth: usize,
    packets: Vec<u8>,
}

pub(super) struct Perfetto<'a, W> {
    tables: &'a Tables,
    out: W,
    /// Packets that have yet to be compressed.
    pending: Vec<u8>,
    result: io::Result<()>,
    interned: [FxHashMap<Box<str>, u64>; 4],
    uuids: FxHashMap<Track, u64>,
    held: Vec<Held>,
}

fn encode(packet: TracePacket, bytes: &mut Vec<u8>) {
    let packet = Some(TracePacket { trusted_packet_sequence_id: 1, ..packet });
    // A vector has room for any length.
    let _ = prost::Message::encode(&protos::Trace { packet }, bytes);
}

fn event(time: Time, event: TrackEvent) -> TracePacket {
    TracePacket {
        timestamp: Some(time.ns_since(Time(0))),
        track_event: Some(event),
        ..TracePacket::default()
    }
}

impl<'a, W: Write> Perfetto<'a, W> {
    pub(super) fn new(tables: &'a Tables, out: W) -> Self {
        let (interned, uuids) = Default::default();
        let mut this = Self {
            tables,
            out,
            pending: Vec::new(),
            result: Ok(()),
            interned,
            uuids,
            held: Vec::new(),
        };
        this.push(TracePacket {
            sequence_flags: protos::SEQ_INCREMENTAL_STATE_CLEARED,
            ..TracePacket::default()
        });
        this
    }

    fn write(&mut self, packets: &[u8]) {
        self.pending.extend_from_slice(packets);
        if self.pending.len() >= COMPRESSED_TOGETHER {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if self.result.is_ok() {
            let (mut zlib, mut bytes) =
                (ZlibEncoder::new(Vec::new(), Compression::new(2)), Vec::new());
            self.result = zlib.write_all(&self.pending).and_then(|()| zlib.finish()).and_then(
                |compressed_packets| {
                    encode(
                        TracePacket { compressed_packets, ..TracePacket::default() },
                        &mut bytes,
                    );
                    self.out.write_all(&bytes)
                },
            );
        }
        self.pending.clear();
    }

    fn push(&mut self, packet: TracePacket) {
        let mut bytes = Vec::new();
        encode(packet, &mut bytes);
        self.write(&bytes);
    }

    fn intern(&mut self, kind: Kind, text: &str) -> u64 {
        let known = &mut self.interned[kind as usize];
        if let Some(&iid) = known.get(text) {
            return iid;
        }
        let (iid, mut data) = (known.len() as u64 + 1, InternedData::default());
        known.insert(text.into(), iid);
        *match kind {
            Kind::Category => &mut data.event_categories,
            Kind::Name => &mut data.event_names,
            Kind::Key => &mut data.debug_annotation_names,
            Kind::Value => &mut data.debug_annotation_string_values,
        } = Some(Interned { iid, text: text.into() });
        self.push(TracePacket { interned_data: Some(data), ..TracePacket::default() });
        iid
    }

    fn declare(&mut self, track: Track, descriptor: TrackDescriptor) -> u64 {
        let uuid = self.uuids.len() as u64 + 1;
        self.uuids.insert(track, uuid);
        self.push(TracePacket {
            track_descriptor: Some(TrackDescriptor { uuid, ..descriptor }),
            ..TracePacket::default()
        });
        uuid
    }

    fn annotation(&mut self, key: &str, value: &Value) -> DebugAnnotation {
        let mut it =
            DebugAnnotation { name_iid: self.intern(Kind::Key, key), ..DebugAnnotation::default() };
        match *value {
            Value::Signed(value) => it.int_value = Some(value),
            Value::Unsigned(value) => it.uint_value = Some(value),
            Value::Float(value) => it.double_value = Some(value),
            Value::Bool(value) => it.bool_value = Some(value),
            _ => {
                let (text, known) = (value.text(self.tables), &self.interned[Kind::Value as usize]);
                if known.len() < MAX_INTERNED_VALUES || known.contains_key(&*text) {
                    it.string_value_iid = Some(self.intern(Kind::Value, &text));
                } else {
                    it.string_value = Some(text.into());
                }
            }
        }
        it
    }
}

impl<W: Write> Canvas for Perfetto<'_, W> {
    const DRAWS_ARROWS: bool = false;

    fn process(&mut self, pid: u32, name: &str) {
        let process = Some(ProcessDescriptor { pid, process_name: name.into() });
        self.declare(
            Track::Process(pid),
            TrackDescriptor { process, ..TrackDescriptor::default() },
        );
    }

    fn thread(&mut self, row: Row, name: &str) {
        let thread =
            Some(ThreadDescriptor { pid: row.pid, tid: row.tid, thread_name: name.into() });
        self.declare(Track::Thread(row), TrackDescriptor { thread, ..TrackDescriptor::default() });
    }

    fn item(&mut self, item: &Item) {
        let Item { row, start, depth, form, .. } = *item;
        let track_uuid = self.uuids[&Track::Thread(row)];
        let begin = TrackEvent {
            r#type: if matches!(form, Form::Instant) {
                protos::INSTANT
            } else {
                protos::SLICE_BEGIN
            },
            track_uuid,
            name_iid: self.intern(Kind::Name, item.name),
            category_iids: (!item.category.is_empty())
                .then(|| self.intern(Kind::Category, item.category)),
            debug_annotations: item
                .arguments
                .iter()
                .map(|(key, value)| self.annotation(key, value))
                .collect(),
            flow_ids: item.flows.to_vec(),
            ..TrackEvent::default()
        };
        let mut packets = Vec::with_capacity(128);
        encode(event(start, begin), &mut packets);
        let is_inside = |held: &&Held| (held.row, held.start) == (row, start) && held.depth > depth;
        let inside = self.held.iter().rev().take_while(is_inside).count();
        self.held.drain(self.held.len() - inside..).for_each(|held| packets.extend(held.packets));

        if let Form::Until(end) = form {
            let packet = event(
                end,
                TrackEvent { r#type: protos::SLICE_END, track_uuid, ..TrackEvent::default() },
            );
            // A later end must stay ahead of whatever begins then.
            if item.starts_with_parent && end > start {
                self.push(packet)
            } else {
                encode(packet, &mut packets)
            }
        }
        match item.starts_with_parent {
            true => self.held.push(Held { row, start, depth, packets }),
            false => self.write(&packets),
        }
    }

    fn counter(&mut self, row: Row, name: &str, time: Time, value: &Value) {
        let track = Track::Counter(row.pid, self.intern(Kind::Name, name));
        let track_uuid = self.uuids.get(&track).copied().unwrap_or_else(|| {
            let parent_uuid = self.uuids[&Track::Process(row.pid)];
            self.declare(
                track,
                TrackDescriptor {
                    name: name.into(),
                    parent_uuid,
                    counter: Some(()),
                    ..TrackDescriptor::default()
                },
            )
        });
        let counter_value = match *value {
            Value::Signed(value) => Some(value),
            Value::Unsigned(value) => value.try_into().ok(),
            _ => None,
        };
        let double_counter_value = value.number().filter(|_| counter_value.is_none());
        let r#type = protos::COUNTER;
        self.push(event(
            time,
            TrackEvent {
                r#type,
                track_uuid,
                counter_value,
                double_counter_value,
                ..TrackEvent::default()
            },
        ));
    }

    fn finish(mut self) -> io::Result<()> {
        // Their parents were left out of the export, or drawn on another row.
        std::mem::take(&mut self.held).iter().for_each(|held| self.write(&held.packets));
        self.flush();
        self.result
    }
}
