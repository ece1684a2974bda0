//! Other tools' traces, in small files whose figures can be worked out on paper.

mod devices;
mod emitters;
mod events;
mod exports;
mod faults;
mod files;
mod frames;
mod names;
mod otlp;
mod triton;
mod trtexec;

use lateframe_analysis::{AnswerFormat, Error, Options, ReportFormat, Selection, Trace};
use serde_json::Value;

fn open(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Trace, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Trace::open(&file, options)
}

fn report_with(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Value, Error> {
    let mut json = Vec::new();
    open(bytes, options)?.report()?.write(ReportFormat::Json, &mut json)?;
    Ok(serde_json::from_slice(&json).unwrap())
}

fn report(bytes: impl AsRef<[u8]>) -> Value {
    report_with(bytes, &Options::new()).unwrap()
}

fn answer(bytes: impl AsRef<[u8]>, options: &Options, format: AnswerFormat) -> String {
    let mut out = Vec::new();
    open(bytes, options)
        .unwrap()
        .explain(&Selection::all())
        .unwrap()
        .write(format, &mut out)
        .unwrap();
    String::from_utf8(out).unwrap()
}

/// The late frames.
fn explain(bytes: impl AsRef<[u8]>, options: &Options) -> Vec<Value> {
    let all: Value = serde_json::from_str(&answer(bytes, options, AnswerFormat::Json)).unwrap();
    all["late_frames"].as_array().unwrap().clone()
}

/// On one line.
fn explain_text(bytes: impl AsRef<[u8]>, options: &Options) -> String {
    answer(bytes, options, AnswerFormat::Text).replace('\n', " ")
}

/// An array from one event a line: `PH NAME TS [DUR]`, then any further JSON fields. `-` is no name.
fn trace(lines: &str) -> String {
    let events = lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| {
        let (words, rest) = line.split_at(line.find('"').unwrap_or(line.len()));
        let fields = ["ph", "name", "ts", "dur"].into_iter().zip(words.split_whitespace());
        let fields = fields.filter(|&(_, word)| word != "-").map(|(key, word)| match key {
            "ph" | "name" => format!(r#""{key}":"{word}""#),
            _ => format!(r#""{key}":{word}"#),
        });
        let fields: Vec<_> = fields.chain((!rest.is_empty()).then(|| rest.into())).collect();
        format!("{{{}}}", fields.join(","))
    });
    format!("[{}]", events.collect::<Vec<_>>().join(",\n"))
}

/// `NAME@DOMAIN COUNT TOTAL SELF` for each row, in microseconds, with the domain `cpu` left out.
fn spans(report: &Value) -> Vec<String> {
    let rows = report["spans"].as_array().unwrap().iter().map(|row| {
        let (name, domain) = (row["name"].as_str().unwrap(), row["domain"].as_str().unwrap());
        let [total, own] = ["total_ns", "self_ns"].map(|key| row[key].as_f64().unwrap() / 1000.0);
        format!("{name}@{domain} {} {total} {own}", row["count"]).replace("@cpu ", " ")
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    rows
}

#[track_caller]
fn assert_warns(report: &Value, words: &str) {
    let warnings = report["health"]["warnings"].to_string();
    assert!(warnings.contains(words), "{warnings}");
}
