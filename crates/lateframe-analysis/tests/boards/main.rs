//! The firmware recorder on a clock that the tests move, read back in each way off the board.

mod alignment;
mod board;
mod clocks;
mod dumps;
mod inferences;
mod live;
#[path = "../native/page_traces.rs"]
mod page_traces;
mod reasons;
mod regions;
mod restarts;
mod streams;
mod worst;

use lateframe_analysis::{AnswerFormat, Error, Options, ReportFormat, Selection, Trace};
use serde_json::Value;

fn open(files: &[&[u8]], options: &Options) -> Result<Trace, Error> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (0..files.len()).map(|at| folder.path().join(at.to_string())).collect();
    paths.iter().zip(files).for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
    Trace::open_all(&paths, options)
}

fn report_with(files: &[&[u8]], options: &Options) -> Result<Value, Error> {
    let (report, mut json) = (open(files, options)?.report()?, Vec::new());
    report.write(ReportFormat::Text, std::io::sink())?;
    report.write(ReportFormat::Json, &mut json)?;
    Ok(serde_json::from_slice(&json).unwrap())
}

fn report(bytes: &[u8]) -> Value {
    report_with(&[bytes], &Options::new()).unwrap()
}

fn refusal(bytes: &[u8]) -> String {
    report_with(&[bytes], &Options::new()).unwrap_err().to_string()
}

fn explain(bytes: &[u8]) -> Value {
    let (trace, mut json) = (open(&[bytes], &Options::new()).unwrap(), Vec::new());
    trace.explain(&Selection::all()).unwrap().write(AnswerFormat::Json, &mut json).unwrap();
    serde_json::from_slice(&json).unwrap()
}

/// The figures of the span with this name.
#[track_caller]
fn figures<const N: usize>(report: &Value, name: &str, keys: [&str; N]) -> [u64; N] {
    let row = report["spans"].as_array().unwrap().iter().find(|row| row["name"] == name);
    keys.map(|key| {
        row.and_then(|row| row[key].as_u64())
            .unwrap_or_else(|| panic!("no {key} of {name} in {report:#}"))
    })
}

/// The events read, discarded and lost.
#[track_caller]
fn attempted(report: &Value) -> u64 {
    let count = |key: &str| {
        report["health"][key].as_u64().unwrap_or_else(|| panic!("{:#}", report["health"]))
    };
    count("events") + count("discarded_events") + count("lost_events")
}

#[track_caller]
fn assert_warns(report: &Value, words: &str) {
    let warnings = report["health"]["warnings"].to_string();
    assert!(warnings.contains(words), "{warnings}");
}
