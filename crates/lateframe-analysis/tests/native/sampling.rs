//! Frames that a profiler slowed, against the same pipeline simulated with no profiler.

use std::io::Write;

use lateframe_analysis::{AnswerFormat, ExportFormat, Options, ReportFormat, Selection, Trace};
use lateframe_core::format::{Block, FrameRef, NameId, Outcome, Record, RunKey, SUMMARY_LEN};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::builder::{END, chunk, name};
use crate::layers::{layer, layered};

const FRAMES: u64 = 2000;
/// Times here are microseconds.
const PERIOD: u64 = 1500;
const DEADLINE: u64 = 2050;
const PROFILER: u64 = 4000;

fn is_sampled(id: u64) -> bool {
    id % 100 == 50
}

/// A fault in `b` strikes a sampled frame, one that waits behind such a frame, and one far from any.
fn fault(id: u64) -> u64 {
    if [250, 452, 600].contains(&id) { 2600 } else { 0 }
}

/// One thread runs `a` and then `b`. For each frame, when `a` starts and ends and `b` ends.
fn play(profiler: u64) -> Vec<[u64; 3]> {
    let mut free = 0;
    let serve = |id: u64| {
        let start = arrival(id).max(free + 20);
        let middle = start + 800 + if is_sampled(id) { profiler } else { 0 };
        free = middle + 200 + fault(id);
        [start, middle, free]
    };
    (0..FRAMES).map(serve).collect()
}

fn arrival(id: u64) -> u64 {
    (id + 1) * PERIOD
}

fn over_deadline(profiler: u64) -> Vec<u64> {
    let frames = (0..).zip(play(profiler));
    frames.filter(|&(id, [.., end])| end - arrival(id) > DEADLINE).map(|it| it.0).collect()
}

/// The frames that are late with no profiler, and the unsampled others that are with it.
fn truth() -> (Vec<u64>, Vec<u64>) {
    let late = over_deadline(0);
    let held_up = over_deadline(PROFILER)
        .into_iter()
        .filter(|&id| !late.contains(&id) && !is_sampled(id))
        .collect();
    (late, held_up)
}

fn recording() -> Vec<u8> {
    let (mut trace, run, mut events) = (layered(), RunKey(7), 0);
    let deadline_ns = DEADLINE * 1000;
    trace.block(Block::Run {
        key: run,
        started_ns: 0,
        deadline_ns,
        joins: false,
        name: "cam",
        milestones: "",
        pid: 0,
    });
    for (id, times) in (0..).zip(play(PROFILER)) {
        let (frame, [start, middle, end]) = (FrameRef { run, id }, times.map(|it| it * 1000));
        let sampled = |records: &[_]| if is_sampled(id) { records.to_vec() } else { Vec::new() };
        let records = [
            vec![
                (start, Record::FrameBegin { frame, at_ns: arrival(id) * 1000 }),
                (start, Record::Stage { name: name('a'), frame }),
            ],
            sampled(&[
                (start + 1, Record::Sampled { frame, is_held_up: false }),
                (start + 2, Record::LayersFollow { ticket: id }),
            ]),
            vec![
                (middle, END),
                (middle, Record::Stage { name: name('b'), frame }),
                (end, END),
                (end, Record::FrameEnd { frame, outcome: Outcome::FINISHED, reason: NameId::NONE }),
            ],
            sampled(&[(end, layer((id, frame), 'c', 0, 3_000_000))]),
        ]
        .concat();
        events += records.len() as u64;
        trace.events(1, id as u32, 0, &chunk(start, &records));
    }
    trace.close(events)
}

fn open(bytes: &[u8]) -> Trace {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    Trace::open(&file, &Options::new()).unwrap()
}

fn report(trace: &Trace) -> Value {
    let mut json = Vec::new();
    trace.report().unwrap().write(ReportFormat::Json, &mut json).unwrap();
    serde_json::from_slice(&json).unwrap()
}

fn explain(trace: &Trace, format: AnswerFormat) -> String {
    let mut text = Vec::new();
    trace.explain(&Selection::all()).unwrap().write(format, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn export(trace: &Trace, format: ExportFormat) -> String {
    let mut text = Vec::new();
    trace.export(format, &Selection::all(), &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[track_caller]
fn assert_has_the_figures(report: &Value) {
    let (late, held_up) = truth();
    let (frames, held_up) = (&report["frames"], held_up.len() as u64);
    assert_eq!(
        [&frames["count"], &frames["sampled"]["count"], &frames["held_up"]["count"]],
        [FRAMES - 19 - held_up, 19, held_up]
    );
    assert_eq!(frames["late"], late.len());
    assert_eq!(frames["sampled"]["latency"]["min_ns"], 5_000_000);
    assert!((frames["throughput_hz"].as_f64().unwrap() - 1e6 / PERIOD as f64).abs() < 0.01);
    let row = |table: &str, name: &str| {
        report[table].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap().clone()
    };
    // Of the sampled frames, only the late one counts towards the stage.
    assert_eq!(row("stages", "a")["total_ns"], ((FRAMES - 19 - held_up) * 800 + PROFILER) * 1000);
    assert_eq!(row("spans", "a")["self_ns"], (FRAMES * 800 + 20 * (PROFILER - 3000)) * 1000);
    assert_eq!(
        (&row("spans", "c")["stage"], &row("spans", "c")["count"]),
        (&"a".into(), &20.into())
    );
    assert_eq!(row("operators", "f")["total_ns"], 60_000_000);
    assert_eq!(row("domains", "npu")["busy_ns"], 60_000_000);
}

#[test]
fn the_late_frames_are_those_that_would_be_late_with_no_profiler() {
    let ((late, held_up), trace) = (truth(), open(&recording()));
    assert!(
        late.contains(&250) && late.contains(&251) && late.contains(&452) && held_up.contains(&51)
    );
    assert_has_the_figures(&report(&trace));

    let found: Value = serde_json::from_str(&explain(&trace, AnswerFormat::Json)).unwrap();
    let list = |key: &str| found[key].as_array().unwrap();
    let ids = |key| list(key).iter().map(|it| it["id"].as_u64().unwrap()).collect::<Vec<_>>();
    assert_eq!((ids("late_frames"), ids("held_up_frames")), (late, held_up));
    for frame in list("late_frames") {
        assert_eq!(frame["cause"]["name"], "b", "{frame}");
    }
    for frame in list("held_up_frames") {
        let culprit = frame["id"].as_u64().unwrap() / 100 * 100 + 50;
        assert_eq!(frame["cause"]["kind"], "sampling");
        assert_eq!(frame["cause"]["frame"]["id"], culprit);
    }
    let text = explain(&trace, AnswerFormat::Text).replace('\n', " ");
    assert!(text.contains("held up by the sampling"), "{text}");
}

#[test]
fn exports_mark_them_and_read_back_the_same() {
    let chrome = export(&open(&recording()), ExportFormat::Chrome);
    let counts = ["(late)", "(late, sampled)", "(held up)", "(sampled)"]
        .map(|mark| chrome.matches(mark).count());
    assert_eq!(counts, [truth().0.len() - 1, 1, truth().1.len(), 19]);
    assert_has_the_figures(&report(&open(chrome.as_bytes())));
    assert!(export(&open(&recording()), ExportFormat::Folded).contains("main;a;c 60000000"));
}

#[test]
fn sifting_changes_none_of_it() {
    let mut bytes = recording();
    let summary = bytes.split_off(bytes.len() - SUMMARY_LEN);
    for max_len in [100_000, 30_000, 5000] {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&bytes).unwrap();
        bytes = lateframe_analysis::sift(&lateframe_pool::Sifting {
            trace: &file,
            trace_len: bytes.len() as u64,
            pending: &summary,
            live: &[],
            surroundings: &Default::default(),
            max_len,
            is_last: true,
        })
        .unwrap();
        let sifted = open(&[&bytes[..], &summary].concat());
        let found = report(&sifted);
        assert!(found["health"]["discarded_events"].as_u64().unwrap() > 5000);
        assert_has_the_figures(&found);
        if max_len == 100_000 {
            assert!(export(&sifted, ExportFormat::Folded).contains("main;a;c "));
            assert!(explain(&sifted, AnswerFormat::Json).contains(r#""kind":"sampling""#));
        }
    }
}
