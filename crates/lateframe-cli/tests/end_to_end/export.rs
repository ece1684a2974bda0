//! The Chrome export.

use std::collections::BTreeMap;
use std::ops::Range;

use lateframe::{DeviceTrack, Run, now_ns, span, stage};
use serde_json::{Value, json};

use crate::harness::{Sandbox, run, spans, spin, tests};

tests![
    durations_are_exact_and_rows_only_nest,
    tracks_are_named_and_arguments_kept,
    the_export_reads_back_with_its_frames,
    an_arrow_follows_each_frame_through_its_stages,
];

pub(crate) fn events(sandbox: &Sandbox) -> Vec<Value> {
    let ran = run(&mut sandbox.lateframe("export trace.lft --format chrome -o -")).expect(0);
    let mut file: Value = serde_json::from_str(&ran.stdout).unwrap();
    serde_json::from_value(file["traceEvents"].take()).unwrap()
}

fn interval(event: &Value) -> Range<u64> {
    let ns = |key: &str| (event[key].as_f64().unwrap_or(0.0) * 1000.0).round() as u64;
    ns("ts")..ns("ts") + ns("dur")
}

pub(crate) fn slices(events: &[Value], name: &str) -> Vec<Range<u64>> {
    events
        .iter()
        .filter(|event| event["ph"] == "X" && event["name"] == name)
        .map(interval)
        .collect()
}

/// Overlapping frames, overlapping kernels, crossing guards, batches, and spans that never end.
pub(crate) fn tangle() {
    let (camera, npu) = (Run::new("camera"), DeviceTrack::new("npu", "queue 0"));
    lateframe::set_thread_name("main \"thread\"");
    let frames: Vec<_> = (0..40).map(|_| camera.begin_frame()).collect();
    for &frame in &frames {
        let _stage =
            stage!("capture", frame, frame_id = "own", gain = 1.5, big = u64::MAX, ok = true);
        spans("tiny", 20);
    }
    let work = || {
        for batch in frames.chunks(4) {
            let _stage = lateframe::batch_stage("inference", batch);
            let start = now_ns();
            spin(20);
            let (first, second) = (span!("first"), span!("second"));
            spin(1);
            first.argument("late", -7);
            drop((first, second));
            for (from, to) in [(0, 9000), (3000, 12_001), (3000, 3000), (9000, 9500)] {
                npu.kernel("conv", start + from, start + to)
                    .bytes(64)
                    .phase("Run")
                    .output_slot(0)
                    .record();
            }
        }
    };
    std::thread::scope(|scope| _ = scope.spawn(work));
    for &frame in &frames {
        frame.ready_for("publish", "socket");
        let _stage = stage!("publish", frame);
        spin(1);
        lateframe::counter!("published", frame.id());
        lateframe::marker!("out");
        if frame.id() == 7 { frame.discard("stale") } else { frame.finish() }
    }
    std::mem::forget(span!("never ends"));
    spans("tiny", 1);
}

fn durations_are_exact_and_rows_only_nest(sandbox: &Sandbox) {
    let report = sandbox.record("", tangle);
    let events = events(sandbox);
    for row in report.list("/spans") {
        let found = slices(&events, row["name"].as_str().unwrap());
        let total: u64 = found.iter().map(|slice| slice.end - slice.start).sum();
        assert_eq!(
            [json!(found.len()), json!(total)],
            [row["count"].clone(), row["total_ns"].clone()]
        );
    }
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for event in events.iter().filter(|event| event["ph"] == "X") {
        rows.entry((event["pid"].as_u64(), event["tid"].as_u64()))
            .or_default()
            .push(interval(event));
    }
    for row in rows.values() {
        let crosses = |a: &Range<u64>| {
            row.iter().any(|b| a.start < b.start && b.start < a.end && a.end < b.end)
        };
        assert!(!row.iter().any(crosses));
    }
}

fn tracks_are_named_and_arguments_kept(sandbox: &Sandbox) {
    sandbox.record("", tangle);
    let events = events(sandbox);
    let named = |name: &str| events.iter().find(|event| event["name"] == name).unwrap();
    let row_name = |event: &Value| {
        let is_it = |it: &&Value| it["name"] == "thread_name" && it["tid"] == event["tid"];
        &events.iter().find(is_it).unwrap()["args"]["name"]
    };
    let rows = ["capture", "conv", "frame 0"].map(|name| row_name(named(name)));
    assert_eq!(rows, ["main \"thread\"", "queue 0", "camera"]);

    let expected = json!({"run": "camera", "frame_id": 0, "_frame_id": "own", "gain": 1.5, "big": u64::MAX, "ok": true});
    assert_eq!(named("capture")["args"], expected);
    assert_eq!(named("first")["args"], json!({"late": -7}));
    let kernel = &named("conv")["args"];
    assert_eq!([&kernel["bytes"], &kernel["output_slot"], &kernel["frame_id"]], [64, 0, 0]);
    assert_eq!(kernel["phase"], "Run");
    assert_eq!(named("frame 7 (dropped)")["args"]["reason"], "stale");
    assert_eq!(named("never ends")["ph"], "B");
}

fn the_export_reads_back_with_its_frames(sandbox: &Sandbox) {
    let before = sandbox.record("", tangle);
    run(&mut sandbox.lateframe("export trace.lft --format chrome -o trace.json")).expect(0);
    let after = sandbox.report("trace.json");
    for pointer in ["/frames/count", "/frames/dropped", "/frames/latency/p50_ns", "/stages/1/count"]
    {
        assert_eq!(after.at(pointer), before.at(pointer), "{pointer}");
    }
    assert_eq!(after.span("conv").0["domain"], "npu");
}

fn an_arrow_follows_each_frame_through_its_stages(sandbox: &Sandbox) {
    sandbox.record("", tangle);
    let events = events(sandbox);
    let arrow: Vec<_> = events.iter().filter(|event| event["id"] == 6).collect();
    assert_eq!(arrow.iter().map(|event| &event["ph"]).collect::<Vec<_>>(), ["s", "t", "t", "f"]);
    for (stop, (name, id)) in
        arrow.iter().zip([("frame 5", 5), ("capture", 5), ("inference", 4), ("publish", 5)])
    {
        let is_it = |it: &&Value| it["name"] == name && it["args"]["frame_id"] == id;
        let slice = events.iter().find(is_it).unwrap();
        assert_eq!((&slice["ts"], &slice["tid"]), (&stop["ts"], &stop["tid"]));
    }
}
