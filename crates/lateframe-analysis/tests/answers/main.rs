//! `explain`, `diff` and `check`, on pipelines whose truth is known.

mod budgets;
mod causes;
mod changes;
mod parts;
mod pipeline;
mod planted;
mod predictions;
mod reasons;
mod scores;
mod shapes;
mod simulator;

use std::time::Duration;

use lateframe_analysis::{AnswerFormat, Options, Selection, Trace};
use serde_json::{Value, json};

fn open(events: &[Value], options: &Options) -> Trace {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, serde_json::to_vec(events).unwrap()).unwrap();
    Trace::open(&file, options).unwrap()
}

/// Times are microseconds. The track is a thread's id.
fn span(name: &str, track: usize, start: f64, length: f64, frame: Option<(&str, u64)>) -> Value {
    let args = frame.map_or(json!({}), |(run, id)| json!({"run": run, "frame_id": id}));
    json!({"name": name, "ph": "X", "ts": start, "dur": length, "pid": 1, "tid": track, "args": args})
}

fn capture(time: f64, (run, id): (&str, u64)) -> Value {
    json!({"name": "capture", "ph": "i", "ts": time, "pid": 1, "tid": 99, "args": {"run": run, "frame_id": id}})
}

fn deadline(micros: u64) -> Options {
    Options::new().deadline(Duration::from_micros(micros))
}

/// As JSON and as text. Every frame's parts are checked to sum to its latency.
fn explain(events: &[Value], options: &Options, selection: &Selection) -> (Value, String) {
    let (trace, mut json, mut text) = (open(events, options), Vec::new(), Vec::new());
    let explanation = trace.explain(selection).unwrap();
    explanation.write(AnswerFormat::Json, &mut json).unwrap();
    explanation.write(AnswerFormat::Text, &mut text).unwrap();
    let json: Value = serde_json::from_slice(&json).unwrap();
    for list in ["late_frames", "dropped_frames", "other_frames"] {
        for frame in json[list].as_array().unwrap() {
            let parts = frame["parts"].as_array().unwrap().iter();
            assert_eq!(
                frame["latency_ns"],
                parts.map(|part| part["ns"].as_u64().unwrap()).sum::<u64>(),
                "{frame}"
            );
        }
    }
    let text = String::from_utf8(text).unwrap();
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    (json, text.split_whitespace().collect::<Vec<_>>().join(" "))
}
