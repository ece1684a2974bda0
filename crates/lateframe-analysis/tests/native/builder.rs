//! Builds small traces, and reports on them.

use lateframe_analysis::{Error, ExportFormat, Options, ReportFormat, Selection, Trace};
use lateframe_core::format::{
    Block, ClockSource, NameId, Record, RecorderId, Totals, VERSION, file_header,
};
use serde_json::Value;

pub(crate) const END: Record = Record::End { under: 0 };

/// Every recorder has the names `a` to `f`.
pub(crate) fn name(letter: char) -> NameId {
    NameId(letter as u32 - 'a' as u32 + 2)
}

pub(crate) fn begin(letter: char) -> Record<'static> {
    Record::Begin { name: name(letter) }
}

/// The records of a chunk on thread 9, each with its absolute time.
pub(crate) fn chunk(base: u64, records: &[(u64, Record)]) -> Vec<u8> {
    chunk_on(9, base, records)
}

pub(crate) fn chunk_on(thread: u64, base: u64, records: &[(u64, Record)]) -> Vec<u8> {
    let start = Record::Start { thread, dropped: 0, thread_name: "main", name_is_chosen: false };
    let (mut bytes, mut last) = (Vec::new(), 0);
    for (time, record) in [(base, start)].iter().chain(records) {
        let mut buffer = [0; 256];
        let len = record.encode(time - last, &mut buffer).unwrap();
        bytes.extend(&buffer[..len]);
        last = *time;
    }
    bytes
}

pub(crate) struct Builder(pub(crate) Vec<u8>);

impl Builder {
    /// Recorders 1 and 2 are copies in one process.
    pub(crate) fn with_clock(source: ClockSource, hertz: u64, shift: u32) -> Self {
        let reference = ClockSource::MONOTONIC;
        let mut trace = Self(file_header(VERSION).into());
        trace.block(Block::Clock { id: 0, source, hertz, shift, reference, boot_id: "" });
        trace.recorder(RecorderId(1), 9).recorder(RecorderId(2), 9);
        trace
    }

    pub(crate) fn recorder(&mut self, id: RecorderId, pid: u32) -> &mut Self {
        self.block(Block::Recorder {
            id,
            clock: 0,
            pid,
            image: 1,
            setup_ns: 0,
            span_event_ps: 0,
            other_event_ps: 0,
            domain: "cpu",
            process_name: "app",
            usage_ps: 0,
        });
        for letter in 'a'..='f' {
            self.block(Block::Name { recorder: id, id: name(letter), text: &letter.to_string() });
        }
        self
    }

    /// A tick is a nanosecond.
    pub(crate) fn new() -> Self {
        Self::with_clock(ClockSource::MONOTONIC, 1_000_000_000, 0)
    }

    pub(crate) fn block(&mut self, block: Block) -> &mut Self {
        let mut bytes = vec![0; block.encoded_len()];
        block.encode(&mut bytes).unwrap();
        self.0.extend(bytes);
        self
    }

    pub(crate) fn events(
        &mut self,
        recorder: u32,
        sequence: u32,
        offset: usize,
        records: &[u8],
    ) -> &mut Self {
        let (recorder, offset) = (RecorderId(recorder), offset as u32);
        self.block(Block::Events { recorder, stream: 0, sequence, offset, records })
    }

    pub(crate) fn close(&mut self, committed: u64) -> Vec<u8> {
        let (offset, totals) = (self.0.len() as u64, Totals { committed, ..Totals::default() });
        self.block(Block::Summary { offset, closed: true, totals }).0.clone()
    }
}

/// Also renders every other output, which must not fail where the report did not.
pub(crate) fn report(bytes: &[u8]) -> Result<Value, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let trace = Trace::open(&file, &Options::new())?;
    let (report, mut json, mut chrome) = (trace.report()?, Vec::new(), Vec::new());
    for format in [ReportFormat::Text, ReportFormat::Csv] {
        report.write(format, std::io::sink()).unwrap();
    }
    trace.export(ExportFormat::Chrome, &Selection::all(), &mut chrome).unwrap();
    serde_json::from_slice::<Value>(&chrome).unwrap();
    report.write(ReportFormat::Json, &mut json).unwrap();
    Ok(serde_json::from_slice(&json).unwrap())
}

/// The count, total and self time of each name, in the order of the names.
pub(crate) fn spans(report: &Value) -> Vec<(&str, u64, u64, u64)> {
    let rows = report["spans"].as_array().unwrap().iter().map(|row| {
        let number = |key: &str| row[key].as_u64().unwrap();
        (row["name"].as_str().unwrap(), number("count"), number("total_ns"), number("self_ns"))
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_unstable();
    rows
}
