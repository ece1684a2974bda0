//! perfetto-sdk's track events, with the in-process back end streaming to a file.
//!
//! Perfetto drops events when a buffer fills, and a dropped event is cheaper than a kept one, so
//! the buffers are large and are emptied as often as it allows. Its `intrinsics` feature, which
//! adds branch hints, needs a nightly compiler and is left off.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use perfetto_sdk::heap_buffer::HeapBuffer;
use perfetto_sdk::pb_decoder::{PbDecoder, PbDecoderField};
use perfetto_sdk::pb_msg::{PbMsg, PbMsgWriter};
use perfetto_sdk::producer::{Backends, Producer, ProducerInitArgsBuilder};
use perfetto_sdk::protos::config::data_source_config::DataSourceConfig;
use perfetto_sdk::protos::config::trace_config::{
    TraceConfig, TraceConfigBufferConfig, TraceConfigDataSource,
};
use perfetto_sdk::protos::config::track_event::track_event_config::TrackEventConfig;
use perfetto_sdk::protos::trace::trace::TraceFieldNumber;
use perfetto_sdk::protos::trace::trace_packet::TracePacketFieldNumber;
use perfetto_sdk::protos::trace::track_event::track_event::{
    TrackEventFieldNumber, TrackEventType,
};
use perfetto_sdk::tracing_session::TracingSession;
use perfetto_sdk::track_event::TrackEvent;

use super::Kept;
use crate::span_loop::{Cost, Load, Recorder, work};

/// The most that Perfetto accepts.
const SHARED_MEMORY_KIB: u32 = 32 * 1024;
const CENTRAL_BUFFER_KIB: u32 = 256 * 1024;
/// The least that Perfetto accepts.
const WRITE_PERIOD_MS: u32 = 100;

// The event macros look for a module of this name.
perfetto_sdk::track_event_categories! {
    pub mod perfetto_te_ns {
        ("bench", "Spans of the benchmark", []),
    }
}

struct Perfetto;

impl Recorder for Perfetto {
    #[inline(always)]
    fn span(&self, _thread: u32) {
        perfetto_sdk::scoped_track_event!("bench", "work");
        work();
    }
}

pub fn measure(load: Load, trace: &Path) -> Result<(Cost, Kept)> {
    let producer = ProducerInitArgsBuilder::new()
        .backends(Backends::IN_PROCESS)
        .shmem_size_hint_kb(SHARED_MEMORY_KIB);
    Producer::init(producer.build());
    TrackEvent::init();
    perfetto_te_ns::register()?;

    let mut session = TracingSession::in_process()?;
    session.setup(&encode_config(trace.to_str().context("Perfetto needs a UTF-8 path")?)?);
    session.start_blocking();

    let cost = load.time(&Perfetto);

    session.flush_blocking(Duration::from_secs(30));
    session.stop_blocking();
    drop(session);
    Ok((cost, read_back(trace)?))
}

fn encode_config(output_path: &str) -> Result<Vec<u8>> {
    let writer = PbMsgWriter::new();
    let heap = HeapBuffer::new(writer.stream_writer());
    let mut message = PbMsg::new(&writer)?;
    TraceConfig { msg: &mut message }
        .set_write_into_file(true)
        .set_output_path(output_path)
        .set_file_write_period_ms(WRITE_PERIOD_MS)
        .set_buffers(|buffer: &mut TraceConfigBufferConfig| {
            buffer.set_size_kb(CENTRAL_BUFFER_KIB);
        })
        .set_data_sources(|source: &mut TraceConfigDataSource| {
            source.set_config(|config: &mut DataSourceConfig| {
                config.set_name("track_event");
                config.set_track_event_config(|events: &mut TrackEventConfig| {
                    events.set_enabled_categories("bench");
                });
            });
        });
    message.finalize();
    let mut bytes = vec![0; writer.stream_writer().get_written_size()];
    heap.copy_into(&mut bytes);
    Ok(bytes)
}

/// Counts the events that end a slice.
fn read_back(trace: &Path) -> Result<Kept> {
    let file = std::fs::read(trace).context("Perfetto wrote no trace")?;
    let slice_end = (
        TrackEventFieldNumber::Type as u32,
        PbDecoderField::Varint(TrackEventType::TypeSliceEnd as u64),
    );
    let spans = messages(&file, TraceFieldNumber::Packet as u32)
        .flat_map(|packet| messages(packet, TracePacketFieldNumber::TrackEvent as u32))
        .filter(|event| PbDecoder::new(event).flatten().any(|field| field == slice_end))
        .count();
    Ok(Kept { spans: spans as u64, bytes: file.len() as u64 })
}

fn messages(parent: &[u8], field_number: u32) -> impl Iterator<Item = &[u8]> {
    PbDecoder::new(parent).filter_map(move |field| match field {
        Ok((number, PbDecoderField::Delimited(bytes))) if number == field_number => Some(bytes),
        _ => None,
    })
}
