//! Files as they arrive: in lines, compressed, cut short, saved by an editor, or in a folder.

use lateframe_analysis::{Options, ReportFormat, Trace};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::Value;

use crate::{assert_warns, otlp, report, report_with, spans, trace, triton, trtexec};

fn chrome_lines() -> String {
    trace("X a 0 5\nB b 1\nE b 2\nX c 6 1").trim_matches(['[', ']']).replace(",\n", "\n")
}

fn examples() -> [String; 5] {
    [
        chrome_lines(),
        otlp::example(),
        triton::example(),
        trtexec::TIMES.into(),
        trtexec::PROFILE.into(),
    ]
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

#[test]
fn events_may_be_one_on_each_line() {
    assert_eq!(spans(&report(chrome_lines())), ["a 1 5 4", "b 1 1 1", "c 1 1 1"]);
}

#[test]
fn each_format_reads_the_same_however_it_is_saved() {
    for text in examples() {
        let (first, rest) = text.as_bytes().split_at(40);
        let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
        let saved = [
            format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n").replace("\":", "\" :\t"))
                .into_bytes(),
            utf16.collect(),
            [zstd(first), zstd(rest)].concat(),
        ];
        for bytes in saved {
            assert_eq!(spans(&report(bytes)), spans(&report(&text)), "{text}");
        }
    }
}

#[test]
fn a_file_that_is_cut_anywhere_says_so_and_never_has_more_than_the_whole() {
    for text in examples() {
        let (whole, mut last) = (report(&text)["health"]["events"].as_u64(), None);
        for len in (1..text.trim_end().len()).step_by(7) {
            let Ok(found) = report_with(&text[..len], &Options::new()) else {
                assert_eq!(last, None, "{}", &text[..len]);
                continue;
            };
            let is_between_lines = !text.starts_with('[') && text[len - 1..=len].contains('\n');
            if !is_between_lines {
                assert_warns(&found, "cut off");
            }
            let events = found["health"]["events"].as_u64();
            assert!((last..=whole).contains(&events));
            last = events;
        }
        assert!(last.is_some());
    }
}

#[test]
fn zstandard_that_is_cut_gives_its_whole_blocks() {
    let lines: String = (0..20_000).map(|at| format!("X a {} 1\n", at * 2)).collect();
    let bytes = zstd(trace(&lines).as_bytes());
    let found = report(&bytes[..bytes.len() / 2]);
    assert!((5000..=10_000).contains(&found["health"]["events"].as_u64().unwrap()));
    assert_warns(&found, "cut off");
}

#[test]
fn a_folder_stands_for_the_traces_in_it_in_the_order_of_their_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Trace::open(folder.path(), &Options::new());
    assert!(open().err().unwrap().to_string().contains("is a directory with no trace in it"));
    let (inner, step) = (folder.path().join("run"), trace("X ProfilerStep#1 0 5"));
    std::fs::create_dir(&inner).unwrap();
    let files = [
        ("rank10.pt.trace.json.zst", zstd(step.as_bytes())),
        (
            "rank2.pt.trace.json",
            format!(r#"{{"ranks":"{}","traceEvents":{step}}}"#, "0".repeat(99_999)).into(),
        ),
        ("merged-all.trace.json", step.into()),
        ("config.json", br#"{"layers": 3}"#.into()),
        ("notes.txt", b"hello".into()),
    ];
    files.iter().for_each(|(name, bytes)| std::fs::write(inner.join(name), bytes).unwrap());
    let mut json = Vec::new();
    open().unwrap().report().unwrap().write(ReportFormat::Json, &mut json).unwrap();
    let found: Value = serde_json::from_slice(&json).unwrap();
    assert_eq!(found["traces"], serde_json::json!([1, 0].map(|at| inner.join(files[at].0))));
    assert_eq!(found["frames"]["count"], 2);
    assert_warns(&found, "1 file left out");
    assert_warns(&found, "ProfilerStep #2 is in rank10.pt.trace.json.zst");
}
