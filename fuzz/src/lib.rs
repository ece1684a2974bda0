//! What the targets do with their input. `cargo xtask fuzz` runs them.

use std::io::{Seek, Write, sink};
use std::path::Path;
use std::time::Duration;

use lateframe_analysis::{
    AnswerFormat, ExportFormat, Options, ReportFormat, Selection, Table, Trace,
};
use tempfile::NamedTempFile;

pub fn with_file(bytes: &[u8], work: impl FnOnce(&Path)) {
    thread_local! {
        static FILE: NamedTempFile = NamedTempFile::new_in("/dev/shm").unwrap();
    }
    FILE.with(|named| {
        let mut file = named.as_file();
        file.set_len(0).and(file.rewind()).and(file.write_all(bytes)).unwrap();
        work(named.path());
    })
}

/// Makes each block's checksum right, since the fuzzer would never get past them otherwise.
pub fn with_good_checksums(bytes: &[u8]) -> Vec<u8> {
    let (mut bytes, mut at) = (bytes.to_vec(), 0);
    while let Some(&[first, second, .., low, high, _kind]) = bytes.get(at..at + 9) {
        let end = at + 9 + usize::from(u16::from_le_bytes([low, high]));
        if [first, second] != [0xb7, 0x6c] || end > bytes.len() {
            at += 1;
            continue;
        }
        let checksum = crc32fast::hash(&bytes[at + 6..end]);
        bytes[at + 2..at + 6].copy_from_slice(&checksum.to_le_bytes());
        at = end;
    }
    bytes
}

/// Reports on it, and uses it in one more way, which its length picks.
pub fn analyse(bytes: &[u8], options: Options) {
    let options = match bytes.len() % 3 {
        0 => options.deadline(Duration::from_micros(10)),
        _ => options,
    };
    with_file(bytes, |path| {
        let Ok(trace) = Trace::open(path, &options) else { return };
        let Ok(report) = trace.report() else { return };
        let all = Selection::all();
        let export = |format| trace.export(format, &all, sink()).map(drop);
        let _ = match bytes.len() % 11 {
            0 => report.write(ReportFormat::Text, sink()),
            1 => report.write(ReportFormat::Csv, sink()),
            2 => trace.explain(&all).and_then(|it| it.write(AnswerFormat::Text, sink())),
            3 => trace.explain(&all).and_then(|it| it.write(AnswerFormat::Json, sink())),
            4 => trace.write_html(sink()).map(drop),
            5 => export(ExportFormat::Chrome),
            6 => export(ExportFormat::Perfetto),
            7 => export(ExportFormat::Folded),
            8 => export(ExportFormat::Csv(Table::Spans)),
            9 => export(ExportFormat::Csv(Table::Frames)),
            _ => report.write(ReportFormat::Json, sink()),
        };
    });
}
