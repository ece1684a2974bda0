//! Reasons from evidence that is written out by the test.

use lateframe_analysis::{AnswerFormat, Options};
use lateframe_core::format::{Activity, Block, NameId, Obstacle, Record, RecorderId};
use lateframe_pool::EvidenceChunk;
use serde_json::{Value, json};

use crate::script::{MS, Recorded, Script, frame, served};

const STRUCK: u64 = 12;
const WATCHER: RecorderId = RecorderId(4);
const USUAL: &str = "main track match_boxes";

/// What the thread was seen doing for 2 ms. It was runnable unless `activity` says otherwise.
#[derive(Clone, Copy, Default)]
struct Seen {
    stack: &'static str,
    activity: Option<Activity>,
    obstacle: Obstacle,
    has_no_core: bool,
    helper_has_no_core: bool,
    rival: &'static str,
    is_throttled: bool,
}

fn doing(stack: &'static str) -> Seen {
    Seen { stack, ..Seen::default() }
}

fn add(chunk: &mut EvidenceChunk, at_ms: u64, is_slow: bool, seen: Seen) {
    let (at_ns, ns, recorder, thread) = (at_ms * MS, 2 * MS, RecorderId(1), 1);
    let stack = chunk.stack(seen.stack.split_whitespace().map(|it| (it, "app.c", 7, false)));
    let [stage, rival] = ["a", seen.rival].map(|it| chunk.name(it));
    chunk.push(&Record::Sample {
        at_ns,
        ns,
        cpu_ns: if seen.has_no_core || seen.activity.is_some() { 0 } else { ns },
        recorder,
        thread,
        stage,
        is_slow,
        is_routine: !is_slow,
        activity: seen.activity.unwrap_or(Activity::RUNNABLE),
        call: NameId::NONE,
        stack,
        obstacle: seen.obstacle,
        other_thread: rival,
        other_process: rival,
        other_span: NameId::NONE,
        other_stack: 0,
        other_runnable: 1,
        helper_ns: if seen.helper_has_no_core { ns } else { 0 },
    });
    if seen.is_throttled {
        chunk.push(&Record::Throttled {
            at_ns,
            ns,
            recorder,
            thread,
            quota_us: 50_000,
            period_us: 100_000,
        });
    }
}

/// Each frame does what `script` says, with a deadline of 30 ms.
fn recorded(frames: u64, script: impl Fn(u64) -> Vec<Seen>) -> Recorded {
    let (mut trace, mut chunk) = (Script::new(30), EvidenceChunk::new(0));
    for id in 0..frames {
        let (at, all) = (200 * id + 1, script(id));
        trace.on(1, served(frame(id), at, 2 * all.len() as u64));
        (1..)
            .zip(&all)
            .for_each(|(step, &seen)| add(&mut chunk, at + 2 * step, all.len() > 15, seen));
    }
    trace.trace.recorder(WATCHER, 99).block(Block::Evidence { recorder: WATCHER });
    trace.trace.events(WATCHER.0, 0, 0, &chunk.bytes);
    trace.finish()
}

/// One frame first spends 40 ms on `fault`.
fn struck(fault: Seen) -> Recorded {
    recorded(20, |id| {
        [vec![fault; if id == STRUCK { 20 } else { 0 }], vec![doing(USUAL); 5]].concat()
    })
}

fn reason(fault: Seen) -> Value {
    struck(fault).explain()["late_frames"][0]["cause"]["reason"].clone()
}

#[test]
fn the_function_is_the_one_that_on_time_frames_lack_and_not_the_helper_that_both_call() {
    let found = reason(doing("main track rebuild_index match_boxes"));
    assert_eq!(
        json!([found["kind"], found["function"], found["ns"]]),
        json!(["code", "rebuild_index", 40 * MS])
    );
    assert_eq!(found["stack"], json!(["main", "track", "rebuild_index", "match_boxes"]));
    assert_eq!((&found["files"][2], &found["lines"][2]), (&json!("app.c"), &json!(7)));
}

#[test]
fn a_thread_with_no_core_was_throttled_if_its_quota_ran_out_and_otherwise_preempted() {
    let fault = Seen { has_no_core: true, rival: "xz", ..doing(USUAL) };
    let found = reason(fault);
    assert_eq!(json!([found["kind"], found["other"]["process"]]), json!(["preempted", "xz"]));
    let found = reason(Seen { is_throttled: true, ..fault });
    assert_eq!(
        json!([found["kind"], found["quota_us"], found["other"]]),
        json!(["throttled", 50_000, null])
    );
}

#[test]
fn spinning_for_a_helper_that_has_no_core_is_not_extra_work() {
    let trace =
        struck(Seen { helper_has_no_core: true, rival: "xz", ..doing("main track barrier") });
    let text = trace.explain_as(AnswerFormat::Text);
    assert!(
        text.contains("preemption by xz") && text.contains("For 40.0 ms it spun while"),
        "{text}"
    );
}

#[test]
fn a_python_that_cannot_be_read_gives_the_kind_of_wait_and_says_so() {
    let found = reason(Seen {
        activity: Some(Activity::IO),
        obstacle: Obstacle::UNKNOWN_PYTHON,
        ..doing("")
    });
    assert_eq!(json!([found["kind"], found["stack"]]), json!(["io", null]));
    assert!(found["hint"].to_string().contains("CPython 3.10 to 3.14"), "{found}");
}

#[test]
fn the_page_has_each_calls_time_when_late_and_when_on_time() {
    let (trace, mut page) =
        (struck(doing("main track rebuild_index")).open(&Options::new()), Vec::new());
    trace.write_html(&mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    for (name, late_ms, on_time_ms) in [("track", 50, 10), ("rebuild_index", 40, 0)] {
        let flame = page.split(&format!(r#"{{"name":"{name}","depth""#)).nth(1).unwrap();
        let times = format!(r#""late_ns":{},"on_time_ns":{}"#, late_ms * MS, on_time_ms * MS);
        assert!(flame.split('}').next().unwrap().ends_with(&times), "{name}: {flame:.99}");
    }
}

#[test]
fn a_comparison_names_the_function_that_came_or_went() {
    let with = |count| {
        recorded(40, |_| {
            [vec![doing(USUAL); 5], vec![doing("main track log_boxes"); count]].concat()
        })
    };
    let [fast, slow] = [0, 4].map(|count| with(count).open(&Options::new()));
    for (before, after, grew) in [(&fast, &slow, true), (&slow, &fast, false)] {
        let mut text = Vec::new();
        before.diff(after).unwrap().write(AnswerFormat::Json, &mut text).unwrap();
        let found = &serde_json::from_slice::<Value>(&text).unwrap()["functions"][0];
        assert_eq!(
            json!([found["stage"], found["function"], found["grew"]]),
            json!(["a", "log_boxes", grew])
        );
    }
}

#[test]
fn a_stage_that_is_slower_all_through_is_not_put_down_to_one_of_its_calls() {
    let work = |counts: [usize; 2]| {
        [vec![doing("main track pool"); counts[0]], vec![doing("main track relu"); counts[1]]]
            .concat()
    };
    let found = recorded(20, |id| work(if id == STRUCK { [13, 7] } else { [5, 5] })).explain();
    assert_eq!(found["late_frames"][0]["cause"]["reason"]["stack"], json!(["main", "track"]));
    assert_eq!(found["causes"][0]["subject"], Value::Null);
}
