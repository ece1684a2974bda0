//! When a core's clock is the reason for a late frame, from readings that are written out by the test.

use lateframe_analysis::AnswerFormat;
use lateframe_core::format::{Block, Record, RecorderId, Slowdown};
use lateframe_pool::EvidenceChunk;
use serde_json::{Value, json};

use crate::script::{MS, Recorded, Script, frame, served};

const STRUCK: u64 = 12;
const DEADLINE_MS: u64 = 30;
const WATCHER: RecorderId = RecorderId(4);

/// A frame's one stage. Its clock is read at even steps, once for each of `megahertz`.
#[derive(Clone, Copy)]
struct Stage {
    ms: u64,
    cpu_ms: u64,
    megahertz: &'static [u32],
    top_megahertz: u32,
    slowdown: Slowdown,
}

fn ran(ms: u64, megahertz: &'static [u32], slowdown: Slowdown) -> Stage {
    Stage { ms, cpu_ms: ms, megahertz, top_megahertz: 1800, slowdown }
}

fn cool() -> Stage {
    ran(20, &[1800], Slowdown::NONE)
}

fn recorded(script: impl Fn(u64) -> Stage) -> Recorded {
    let (mut trace, mut chunk) = (Script::new(DEADLINE_MS), EvidenceChunk::new(0));
    for id in 0..20 {
        let (at, Stage { ms, cpu_ms, megahertz, top_megahertz, slowdown }) =
            (300 * id + 1, script(id));
        let usage = Record::Usage {
            under: 0,
            cpu_ns: cpu_ms * MS,
            blocks: (cpu_ms < ms).into(),
            preemptions: 0,
            minor_faults: 0,
            major_faults: 0,
            switches: 0,
            kernel_us: 1,
        };
        let mut steps = served(frame(id), at, ms);
        steps.insert(2, (at + ms, usage));
        trace.on(1, steps);
        let (stage, step_ns) = (chunk.name("a"), ms * MS / (megahertz.len() as u64 + 1));
        for (step, megahertz) in (1..).zip(megahertz) {
            chunk.push(&Record::Clock {
                at_ns: at * MS + step * step_ns,
                on_time_ns: if ms <= DEADLINE_MS { step_ns } else { 0 },
                recorder: RecorderId(1),
                thread: 1,
                stage,
                kilohertz: megahertz * 1000,
                top_kilohertz: top_megahertz * 1000,
                millidegrees: if slowdown == Slowdown::HEAT { 85_500 } else { 50_000 },
                slowdown,
            });
        }
    }
    trace.trace.recorder(WATCHER, 99).block(Block::Evidence { recorder: WATCHER });
    trace.trace.events(WATCHER.0, 0, 0, &chunk.bytes);
    trace.finish()
}

fn struck(usual: Stage, late: Stage) -> Recorded {
    recorded(|id| if id == STRUCK { late } else { usual })
}

/// The first late frame's kind of reason, and what it says held the clock down.
fn verdict(trace: &Recorded) -> Value {
    let reason = &trace.explain()["late_frames"][0]["cause"]["reason"];
    json!([reason["kind"], reason["clock"]["slowed_by"]])
}

fn text(trace: &Recorded) -> String {
    trace.explain_as(AnswerFormat::Text).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_stage_that_took_three_times_as_long_at_a_third_of_the_clock_was_throttled() {
    let trace = struck(cool(), ran(60, &[600; 4], Slowdown::HEAT));
    let clock = json!({"hz": 600_000_000, "typical_hz": 1_800_000_000, "celsius": 85.5, "slowed_by": "heat"});
    assert_eq!(
        trace.explain()["late_frames"][0]["cause"]["reason"],
        json!({"kind": "throttled", "ns": 40 * MS, "clock": clock})
    );
    let text = text(&trace);
    for words in [
        "ran at 600 MHz instead of 1.80 GHz, which cost 40.0 ms: heat held it down, at 85.5 °C.",
        "throttling by heat",
        "Cool the processor",
    ] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn each_thing_that_slows_the_clock_is_a_cause_with_its_own_cure() {
    let slowdowns =
        [Slowdown::NONE, Slowdown::LIMIT, Slowdown::UNDER_VOLTAGE, Slowdown::OVER_CURRENT];
    let late =
        |id: u64| Some(ran(60, &[600; 4], *slowdowns.get(id.checked_sub(STRUCK)? as usize)?));
    let found = recorded(|id| late(id).unwrap_or(cool())).explain();
    for (subject, cure) in [
        ("a slower clock", "governor"),
        ("a lowered clock limit", "scaling_max_freq"),
        ("under-voltage", "power supply"),
        ("over-current", "power mode"),
    ] {
        let row = found["causes"].as_array().unwrap().iter().find(|it| it["subject"] == subject);
        assert!(row.is_some_and(|it| it["cure"].to_string().contains(cure)), "{found:#}");
    }
}

#[test]
fn a_machine_that_is_hot_for_most_of_the_recording_is_compared_with_when_it_was_cool() {
    let trace = recorded(|id| if id < 6 { cool() } else { ran(40, &[900; 3], Slowdown::HEAT) });
    let row = &trace.explain()["causes"][0];
    assert_eq!(json!([row["reason"], row["late"]]), json!(["throttled", 14]));
}

#[test]
fn a_clock_that_accounts_for_little_of_the_excess_is_only_mentioned() {
    let trace = struck(cool(), ran(200, &[1200; 4], Slowdown::HEAT));
    assert_eq!(verdict(&trace), json!(["code", "heat"]));
    assert!(text(&trace).contains("1.20 GHz instead of 1.80 GHz, and met heat, at 85.5 °C, but"));
}

#[test]
fn a_machine_that_is_slow_in_every_frame_is_not_blamed() {
    for (slowdown, mention) in [(Slowdown::HEAT, json!("heat")), (Slowdown::LIMIT, json!(null))] {
        let (quick, slow) = (ran(20, &[600], slowdown), ran(60, &[600; 4], slowdown));
        assert_eq!(verdict(&struck(quick, slow)), json!(["code", mention]));
        assert_eq!(verdict(&recorded(|_| slow)), json!(["code", mention]));
    }
}

#[test]
fn a_governor_that_starts_each_stage_slowly_is_not_blamed() {
    let usual = ran(20, &[600, 1800, 1800], Slowdown::NONE);
    for megahertz in [&[600][..], &[600, 600], &[600, 600, 600, 600, 600, 1800]] {
        let trace = struck(usual, ran(32, megahertz, Slowdown::NONE));
        assert_eq!(verdict(&trace), json!(["code", null]), "{megahertz:?}");
    }
}

#[test]
fn a_wait_is_not_put_down_to_the_clock() {
    let late = Stage { cpu_ms: 22, ..ran(60, &[600; 4], Slowdown::HEAT) };
    assert_eq!(verdict(&struck(cool(), late)), json!(["unknown", "heat"]));
}

#[test]
fn a_shorter_wait_in_the_same_stage_does_not_hide_the_clock() {
    let late = Stage { cpu_ms: 60, ..ran(85, &[600; 4], Slowdown::HEAT) };
    assert_eq!(verdict(&struck(cool(), late)), json!(["throttled", "heat"]));
}

#[test]
fn a_smaller_core_is_not_a_throttled_one() {
    let late = Stage { top_megahertz: 600, ..ran(60, &[600; 4], Slowdown::NONE) };
    assert_eq!(verdict(&struck(cool(), late)), json!(["code", null]));
}

#[test]
fn under_voltage_with_no_true_clock_is_only_mentioned() {
    let trace = struck(ran(20, &[0], Slowdown::NONE), ran(60, &[0; 4], Slowdown::UNDER_VOLTAGE));
    assert_eq!(verdict(&trace), json!(["code", "under_voltage"]));
    assert!(text(&trace).contains("met under-voltage, at 50 °C; its true clock could not be read"));
}
