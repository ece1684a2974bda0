//! The few of Perfetto's messages and fields that the export uses, under their own names and numbers.

use prost::Message;

pub(super) const SLICE_BEGIN: i32 = 1;
pub(super) const SLICE_END: i32 = 2;
pub(super) const INSTANT: i32 = 3;
pub(super) const COUNTER: i32 = 4;
pub(super) const SEQ_INCREMENTAL_STATE_CLEARED: u32 = 1;

/// A file is these end to end, which a reader takes for one with many packets.
#[derive(Message)]
pub(super) struct Trace {
    #[prost(message, optional, tag = 1)]
    pub(super) packet: Option<TracePacket>,
}

#[derive(Message)]
pub(super) struct TracePacket {
    #[prost(uint64, optional, tag = 8)]
    pub(super) timestamp: Option<u64>,
    /// Without it Perfetto drops the packet, and reports no error.
    #[prost(uint32, tag = 10)]
    pub(super) trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = 11)]
    pub(super) track_event: Option<TrackEvent>,
    #[prost(message, optional, tag = 12)]
    pub(super) interned_data: Option<InternedData>,
    #[prost(uint32, tag = 13)]
    pub(super) sequence_flags: u32,
    /// Further packets, as they would stand in the file, through zlib.
    #[prost(bytes = "vec", tag = 50)]
    pub(super) compressed_packets: Vec<u8>,
    #[prost(message, optional, tag = 60)]
    pub(super) track_descriptor: Option<TrackDescriptor>,
}

#[derive(Message)]
pub(super) struct TrackEvent {
    #[prost(uint64, optional, tag = 3)]
    pub(super) category_iids: Option<u64>,
    #[prost(message, repeated, tag = 4)]
    pub(super) debug_annotations: Vec<DebugAnnotation>,
    #[prost(int32, tag = 9)]
    pub(super) r#type: i32,
    #[prost(uint64, tag = 10)]
    pub(super) name_iid: u64,
    #[prost(uint64, tag = 11)]
    pub(super) track_uuid: u64,
    #[prost(int64, optional, tag = 30)]
    pub(super) counter_value: Option<i64>,
    #[prost(double, optional, tag = 44)]
    pub(super) double_counter_value: Option<f64>,
    #[prost(fixed64, repeated, packed = "false", tag = 47)]
    pub(super) flow_ids: Vec<u64>,
}

#[derive(Message)]
pub(super) struct DebugAnnotation {
    #[prost(uint64, tag = 1)]
    pub(super) name_iid: u64,
    #[prost(bool, optional, tag = 2)]
    pub(super) bool_value: Option<bool>,
    #[prost(uint64, optional, tag = 3)]
    pub(super) uint_value: Option<u64>,
    #[prost(int64, optional, tag = 4)]
    pub(super) int_value: Option<i64>,
    #[prost(double, optional, tag = 5)]
    pub(super) double_value: Option<f64>,
    #[prost(string, optional, tag = 6)]
    pub(super) string_value: Option<String>,
    #[prost(uint64, optional, tag = 17)]
    pub(super) string_value_iid: Option<u64>,
}

/// The four kinds of interned text have the same fields.
#[derive(Message)]
pub(super) struct Interned {
    #[prost(uint64, tag = 1)]
    pub(super) iid: u64,
    #[prost(string, required, tag = 2)]
    pub(super) text: String,
}

#[derive(Message)]
pub(super) struct InternedData {
    #[prost(message, optional, tag = 1)]
    pub(super) event_categories: Option<Interned>,
    #[prost(message, optional, tag = 2)]
    pub(super) event_names: Option<Interned>,
    #[prost(message, optional, tag = 3)]
    pub(super) debug_annotation_names: Option<Interned>,
    #[prost(message, optional, tag = 29)]
    pub(super) debug_annotation_string_values: Option<Interned>,
}

#[derive(Message)]
pub(super) struct TrackDescriptor {
    #[prost(uint64, tag = 1)]
    pub(super) uuid: u64,
    #[prost(string, tag = 2)]
    pub(super) name: String,
    #[prost(message, optional, tag = 3)]
    pub(super) process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = 4)]
    pub(super) thread: Option<ThreadDescriptor>,
    #[prost(uint64, tag = 5)]
    pub(super) parent_uuid: u64,
    #[prost(message, optional, tag = 8)]
    pub(super) counter: Option<()>,
}

#[derive(Message)]
pub(super) struct ProcessDescriptor {
    #[prost(uint32, tag = 1)]
    pub(super) pid: u32,
    #[prost(string, tag = 6)]
    pub(super) process_name: String,
}

#[derive(Message)]
pub(super) struct ThreadDescriptor {
    #[prost(uint32, tag = 1)]
    pub(super) pid: u32,
    #[prost(uint32, tag = 2)]
    pub(super) tid: u32,
    #[prost(string, tag = 5)]
    pub(super) thread_name: String,
}
