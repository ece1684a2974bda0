//! Times that the program gave, for kernels and sensors, and that cannot be.

use lateframe_core::format::{Block, FrameRef, Mode, NameId, Record, RecorderId, Ticks};
use serde_json::Value;

use crate::builder::name;
use crate::script::{MS, Recorded, Script, Steps, begin_frame, end_frame, frame, served};

/// The machine has been up for an hour when the recording begins.
const BEGAN_MS: u64 = 3_600_000;
const UNIX_NS: u64 = 1_700_000_000_000 * MS;

/// Ten frames that are 10 ms apart and on time. `steps` has each one's id and millisecond.
fn record(steps: impl Fn(FrameRef, u64) -> Steps) -> Recorded {
    let (mut script, began_ns) = (Script::new(30), BEGAN_MS * MS);
    let mode = Mode::STREAM;
    script
        .trace
        .block(Block::Recording { id: 1, started_unix_ns: UNIX_NS, mode, pools: &[], cores: 0 })
        .block(Block::Pair {
            clock: 0,
            before: Ticks(began_ns),
            width_ticks: 0,
            reference_ns: began_ns,
        })
        .block(Block::Track {
            recorder: RecorderId(1),
            id: name('f'),
            domain: "npu",
            name: "queue",
        });
    script.on(1, (0..10).flat_map(|id| steps(frame(id), BEGAN_MS + 10 * id)).collect()).finish()
}

fn kernel(frame: FrameRef, start_ns: u64, end_ns: u64) -> Record<'static> {
    Record::Kernel {
        track: name('f'),
        name: name('b'),
        start_ns,
        duration_ns: (end_ns - start_ns) as i64,
        frame,
        bytes: 0,
        request: 0,
        input: 0,
        output: 0,
        phase: NameId::NONE,
        stage: NameId::NONE,
        in_segment: NameId::NONE,
        out_segment: NameId::NONE,
    }
}

/// Each frame takes 6 ms, and at the last of those records a kernel that ran for the first 5 by `clock`.
fn with_kernels(clock: fn(u64) -> u64) -> Value {
    let steps = |frame, at: u64| {
        let mut steps = served(frame, at, 6);
        steps.insert(2, (at + 6, kernel(FrameRef::NONE, clock(at * MS), clock((at + 5) * MS))));
        steps
    };
    record(steps).report()
}

fn warnings(answer: &Value) -> String {
    answer["health"]["warnings"].to_string()
}

#[test]
fn kernels_in_another_unit_or_on_another_clock_are_left_out() {
    let right = with_kernels(|ns| ns);
    assert_eq!(right["frames"]["device"]["p50_ns"], 5 * MS);
    assert!(!warnings(&right).contains("stamped"), "{}", warnings(&right));
    let (early, future) = ("before the recording began", "in the future");
    let clocks = [
        ((|ns| ns / 1000) as fn(u64) -> u64, early),
        (|ns| ns - BEGAN_MS * MS, early),
        (|ns| ns - 200 * MS, early),
        (|ns| ns * 1000, future),
        (|ns| ns + UNIX_NS, future),
        (|ns| ns + 20 * MS, future),
    ];
    for (clock, words) in clocks {
        let found = with_kernels(clock);
        let expected = format!("10 kernel invocations left out, for being stamped {words}");
        assert!(warnings(&found).contains(&expected), "{}", warnings(&found));
        assert_eq!(found["duration_ns"], 96 * MS);
        assert!(found["frames"]["device"]["p50_ns"].is_null());
    }
}

#[test]
fn a_frame_whose_sensor_time_cannot_be_has_no_latency() {
    let with_sensor = |clock: fn(u64) -> u64| {
        record(|frame, at| {
            let at_ns = if frame.id == 4 { clock(at * MS) } else { 0 };
            vec![(at, Record::FrameBegin { frame, at_ns }), (at + 6, end_frame(frame, false))]
        })
    };
    assert_eq!(with_sensor(|ns| ns - 40_000 * MS).counts(["late", "unmeasured"]), [1, 0]);
    for clock in [|ns| ns / 1000, |ns| ns / MS, |ns| ns * 1000, |ns| ns + UNIX_NS] {
        let recorded = with_sensor(clock);
        assert_eq!(recorded.counts(["count", "late", "unmeasured"]), [9, 0, 1]);
        let found = recorded.report();
        assert!(warnings(&found).contains("a sensor time that cannot be"), "{}", warnings(&found));
        assert_eq!(found["duration_ns"], 96 * MS);
    }
}

#[test]
fn report_and_explain_warn_alike_of_effects_before_their_causes_in_frames_that_are_on_time() {
    for (from_ms, to_ms, words) in
        [(1, 5, "the frame was ready for it"), (-1, 5, "its frame began"), (3, 8, "its launch")]
    {
        let recorded = record(|frame, at| {
            let [start, end] = [from_ms, to_ms].map(|ms| at.saturating_add_signed(ms) * MS);
            vec![
                (at, begin_frame(frame)),
                (at + 3, Record::Wait { frame, stage: name('b'), resource: NameId::NONE }),
                (at + 6, kernel(frame, start, end)),
                (at + 6, end_frame(frame, false)),
            ]
        });
        let expected = format!("in 10 frames, from frame 0: b is stamped before {words}");
        for found in [recorded.report(), recorded.explain()].map(|it| warnings(&it)) {
            assert_eq!(found.matches(&expected).count(), 1, "{found}");
        }
    }
}
