//! Where and when events were lost, and the time that the recorder itself took.

use std::io::Read;

use lateframe_analysis::{AnswerFormat, ExportFormat, ReportFormat};
use lateframe_core::format::{Block, Mode, NameId, RecorderId};
use serde_json::{Value, json};

use crate::builder::END;
use crate::script::{CHILD, MS, Recorded, Script, begin_frame, end_frame, frame, served, stage};

const GPU: NameId = NameId(20);

/// Its events are from 100 to 1,100 ms.
fn recording() -> Script {
    let mut script = Script::new(0);
    let queue = Block::Track { recorder: RecorderId(1), id: GPU, domain: "gpu", name: "queue 0" };
    script.trace.block(queue);
    script.on(1, served(frame(0), 100, 2)).on(1, served(frame(1), 1098, 2));
    script
}

/// The kind, track, count, and times in milliseconds of each.
fn rows(trace: &Recorded) -> Value {
    let row = |it: &Value| {
        let [from, to] = ["from_ns", "to_ns"].map(|key| it[key].as_u64().map(|ns| ns / MS));
        json!([it["kind"], it["track"], it["events"], from, to])
    };
    trace.report()["health"]["losses"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn each_track_has_its_own_losses_in_the_report_and_on_both_timelines() {
    let mut script = recording();
    script.lose(1, NameId::NONE, 13_000_000, [300, 900]).lose(1, GPU, 150, [400, 450]);
    script.totals.dropped += 7;
    let trace = script.finish();
    let expected = json!([
        ["dropped", "queue 0", 150, 300, 350],
        ["dropped", "main", 13_000_000, 200, 800],
        ["dropped", null, 7, null, null],
    ]);
    assert_eq!(rows(&trace), expected);
    let text = trace.report_as(ReportFormat::Text);
    let lines = [
        "queue 0 on gpu 150 dropped 300 ms to 350 ms",
        "no known track 7 dropped at an unknown time",
    ];
    assert!(lines.iter().all(|line| text.contains(line)), "{text}");
    let csv = trace.report_as(ReportFormat::Csv);
    assert!(
        csv.contains("loss,queue 0,gpu,,,150,") && csv.contains(",dropped,300000000,350000000")
    );

    let chrome = trace.export(ExportFormat::Chrome);
    let events = serde_json::from_slice::<Value>(&chrome.0).unwrap()["traceEvents"].take();
    let find =
        |is_it: &dyn Fn(&&Value) -> bool| events.as_array().unwrap().iter().find(is_it).unwrap();
    let slice = find(&|it| it["name"] == "150 events dropped");
    assert_eq!([&slice["ts"], &slice["dur"]], [300_000.0, 50_000.0]);
    assert_eq!(find(&|it| it["ph"] == "M" && it["tid"] == slice["tid"])["args"]["name"], "queue 0");
    assert_eq!(find(&|it| it["name"] == "7 events dropped, at an unknown time")["dur"], 1e6);
    assert_eq!(chrome.report()["spans"].as_array().unwrap().len(), 1);
    chrome.assert_checks(&[("[frames]\nmax = '9ms'", 2, "")]);

    // The export is one packet, which holds the others compressed after a zlib header.
    let (perfetto, mut packets) = (trace.export(ExportFormat::Perfetto).0, Vec::new());
    let start = perfetto.iter().position(|&byte| byte == 0x78).unwrap();
    flate2::read::ZlibDecoder::new(&perfetto[start..]).read_to_end(&mut packets).unwrap();
    assert!(String::from_utf8_lossy(&packets).contains("150 events dropped"));
}

#[test]
fn many_losses_are_joined_across_their_shortest_breaks_and_none_is_left_out() {
    let mut script = recording();
    for at in [200, 300, 400, 500].into_iter().flat_map(|at| (at..at + 40).step_by(2)) {
        script.lose(1, GPU, 1, [at, at + 1]);
    }
    (10..310).for_each(|thread| _ = script.lose(thread, NameId::NONE, 1000, [600, 700]));
    let found = rows(&script.finish());
    let found = found.as_array().unwrap();
    assert_eq!(
        found[..4],
        [100, 200, 300, 400].map(|at| json!(["dropped", "queue 0", 20, at, at + 39]))
    );
    assert_eq!(found[4 + 99..], [json!(["dropped", "(other tracks)", 201_000, 500, 600])]);
}

#[test]
fn a_ring_loses_its_start_and_a_full_disk_or_a_cut_its_end() {
    let mut ring = recording();
    ring.trace.block(Block::Recording {
        id: 1,
        started_unix_ns: 0,
        mode: Mode::RING,
        pools: b"",
        cores: 0,
    });
    ring.trace.block(Block::Left {
        recorder: RecorderId(1),
        at_ns: 0,
        whole_from_ns: 500 * MS,
        paused_until_ns: 0,
        is_end_unseen: false,
    });
    ring.totals.committed += 40;
    assert_eq!(rows(&ring.finish()), json!([["overwritten", null, 40, null, 400]]));
    let mut full = recording();
    (full.totals.committed, full.totals.unwritten) = (48, 40);
    assert_eq!(rows(&full.finish()), json!([["unwritten", null, 40, 1000, null]]));
    assert_eq!(
        rows(&Recorded(recording().trace.0)),
        json!([["truncated", null, null, 1000, null]])
    );
    assert_eq!(rows(&recording().finish()), json!([]));
}

#[test]
fn the_recorders_set_up_in_a_child_is_named_as_its_own() {
    let mut script = Script::new(9);
    (0..9).for_each(|id| _ = script.on(1, served(frame(id), 10 * id + 10, 2)));
    script.on(1, vec![(100, begin_frame(frame(9))), (123, end_frame(frame(9), false))]);
    script.on(CHILD, vec![(121, stage('a', frame(9))), (123, END)]);
    let (recorder, thread) = (RecorderId(CHILD), CHILD.into());
    script.trace.block(Block::SetUp { recorder, thread, from_ns: 101 * MS, to_ns: 121 * MS });
    let trace = script.finish();
    let cause = &trace.explain()["late_frames"][0]["cause"];
    assert!(cause["name"] == "lateframe set-up" && cause["ns"] == 20 * MS, "{cause:#}");
    let text = trace.explain_as(AnswerFormat::Text);
    assert!(text.contains("waited 20.0 ms while lateframe set up its recording"), "{text}");
}
