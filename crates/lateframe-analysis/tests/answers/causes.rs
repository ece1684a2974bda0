//! Causes in the shapes that ordinary programs have: repeated calls, batches, bursts and several runs.

use lateframe_analysis::Selection;
use serde_json::{Value, json};

use crate::pipeline::{Pipeline, stage};
use crate::{capture, deadline, explain, span};

/// The events of one frame, from its begin and each span's name, track, start and length.
fn frame(tag: (&str, u64), begin: f64, spans: &[(&str, usize, f64, f64)]) -> Vec<Value> {
    let own = spans.iter().map(|&(name, track, at, ns)| span(name, track, at, ns, Some(tag)));
    own.chain([capture(begin, tag)]).collect()
}

/// The first late frame's cause, and the text.
fn first_cause(events: impl Iterator<Item = Vec<Value>>, micros: u64) -> (Value, String) {
    let events: Vec<_> = events.flatten().collect();
    let (found, text) = explain(&events, &deadline(micros), &Selection::all());
    (found["late_frames"][0]["cause"].clone(), text)
}

/// Frame 5 calls `convert` this often, for this long each time. The others call it once, for 700 µs.
fn converting(calls: u32, micros: f64) -> (Value, String) {
    let events = (0..20).map(|id| {
        let (begin, (calls, each)) =
            (id as f64 * 1e5, if id == 5 { (calls, micros) } else { (1, 700.0) });
        let inner = (0..calls).map(|at| ("convert", 0, begin + 1.0 + f64::from(at) * each, each));
        let stage = ("pre", 0, begin, f64::from(calls) * each + 2.0);
        frame(("cam", id), begin, &inner.chain([stage]).collect::<Vec<_>>())
    });
    first_cause(events, 20_000)
}

#[test]
fn a_span_that_ran_many_times_at_its_usual_speed_is_not_said_to_be_slow() {
    let (cause, text) = converting(42, 700.0);
    let reason = json!({"kind": "repeats", "ns": 28_700_000, "span": "convert", "count": 42, "typical_count": 1});
    assert_eq!(cause["reason"], reason);
    assert!(text.contains("convert in pre ran 42 times instead of once"), "{text}");
    assert!(
        text.ends_with(
            "Without the extra runs of convert, the late frame would have been on time."
        ),
        "{text}"
    );
}

#[test]
fn one_more_call_does_not_explain_calls_that_are_each_much_slower() {
    let (cause, text) = converting(2, 15_000.0);
    assert!(cause["name"] == "convert" && cause["reason"]["kind"] == "unknown", "{cause}");
    assert!(text.contains("took 30.0 ms instead of 700 µs, in 2 calls"), "{text}");
}

#[test]
fn frames_that_come_at_once_are_a_burst_and_not_a_rate() {
    let events = (0..80).map(|id| {
        let place = (id as f64 - 30.0).clamp(0.0, 19.0);
        let begin = (id as f64 - place) * 100_000.0 + place;
        let start = if (30..50).contains(&id) { 3e6 + place * 4000.0 } else { begin };
        frame(("api", id), begin, &[("infer", 0, start, 4000.0)])
    });
    let (cause, text) = first_cause(events, 22_000);
    assert_eq!([&cause["kind"], &cause["burst"]], [&json!("overload"), &json!(20)]);
    assert!(
        text.contains("20 frames came at once, and infer serves 250 frames a second"),
        "{text}"
    );
}

#[test]
fn time_that_a_worker_spends_outside_its_spans_after_every_frame_is_named() {
    let events = (0..100).map(|id| {
        frame(("cam", id), id as f64 * 7000.0, &[("track", 0, id as f64 * 11_000.0, 1000.0)])
    });
    let (cause, text) = first_cause(events, 30_000);
    assert_eq!([&cause["extent"], &cause["ns"]], [&json!("between"), &json!(10_000_000)]);
    assert!(
        text.contains("143 frames came a second, and thread 0 could serve only 90.9"),
        "{text}"
    );
}

#[test]
fn a_batch_that_timed_out_says_how_many_frames_it_lacked() {
    let events = (0..40).flat_map(|id| {
        let (begin, is_alone) = (id as f64 * 1e5, (25..30).contains(&id));
        let infer = ("infer", 0, begin + if is_alone { 41_000.0 } else { 1000.0 }, 3000.0);
        let runs = ["a", "b"].into_iter().zip([0.0, 500.0]).take(if is_alone { 1 } else { 2 });
        runs.map(move |(run, at)| {
            frame((run, id), begin, &[("decode", 0, begin + at, 500.0), infer])
        })
    });
    let (cause, text) = first_cause(events, 20_000);
    assert_eq!(
        [&cause["extent"], &cause["batch"]],
        [&json!("batch"), &json!({"size": 1, "most": 2})]
    );
    assert!(text.contains("for more frames, and then ran with 1 of 2"), "{text}");
}

#[test]
fn a_request_is_explained_by_the_frames_of_its_tokens() {
    let events = (0..12).flat_map(|id| {
        let (begin, tokens) = (id as f64 * 1e6, if id == 8 { 40 } else { 5 });
        let at = move |token: u64| begin + 15_000.0 + token as f64 * 4000.0;
        let ends = [("prefill", 0, begin, 15_000.0), ("send", 0, at(tokens), 100.0)];
        let inner = (0..tokens).map(move |it| {
            frame(("token", 100 * id + it), at(it), &[("decode", 0, at(it), 4000.0)])
        });
        inner.chain([frame(("request", id), begin, &ends)])
    });
    let (cause, _) = first_cause(events, 100_000);
    assert_eq!([&cause["name"], &cause["reason"]["count"]], [&json!("decode"), &json!(40)]);
}

#[test]
fn a_backlog_that_is_longer_than_a_window_is_still_put_down_to_the_stall_that_began_it() {
    // Each frame works off 10 µs of the stall, so 19,900 are late.
    let events = (0..21_000).map(|id| {
        let (begin, length) = (id as f64 * 100.0, if id == 500 { 200_090.0 } else { 90.0 });
        let start = if id > 500 { begin.max(250_000.0 + (id - 500) as f64 * 90.0) } else { begin };
        frame(("cam", id), begin, &[("infer", 0, start, length)])
    });
    let (found, _) =
        explain(&events.flatten().collect::<Vec<_>>(), &deadline(1090), &Selection::all());
    let rows = ["name", "late", "occurrences"].map(|key| &found["causes"][0][key]);
    assert_eq!(json!([rows, found["remedies"][0]["cured"]]), json!([["infer", 19_900, 1], 19_900]));
    let waits = found["late_frames"][15_000]["parts"][0].clone();
    assert_eq!([&waits["behind"]["id"], &waits["ahead"]], [15_499, 556]);
}

#[test]
fn a_thread_that_serves_the_frames_of_other_windows_is_not_idle() {
    let events = (0..20_000).map(|id| {
        let [pre, infer] = [id as f64 * 2.0, 40_000.0 + id as f64 * 10.0];
        frame(("cam", id), pre, &[("pre", 0, pre, 2.0), ("infer", 0, infer, 10.0)])
    });
    let (found, text) =
        explain(&events.flatten().collect::<Vec<_>>(), &deadline(1000), &Selection::all());
    let causes = found["causes"].as_array().unwrap();
    assert!(
        causes.len() == 1 && causes[0]["kind"] == "overload" && causes[0]["name"] == "infer",
        "{text}"
    );
}

#[test]
fn stages_that_wait_for_each_other_in_a_circle_still_get_an_answer() {
    let events = (0..20).map(|id| {
        let (begin, own, other) = ((id / 2) as f64 * 1e5, id as usize % 2, (id as usize + 1) % 2);
        let length = if id / 2 == 5 { 30_000.0 } else { 1000.0 };
        // Each holds its own track while its inner stage runs on the other's.
        frame(
            ("cam", id),
            begin,
            &[("hold", own, begin, length), ("call", other, begin + 10.0, length - 20.0)],
        )
    });
    let (cause, text) = first_cause(events, 20_000);
    assert!(["hold", "call"].contains(&cause["name"].as_str().unwrap()), "{text}");
    assert!([10, 11].contains(&cause["frame"]["id"].as_u64().unwrap()), "{text}");
}

#[test]
fn many_small_delays_that_add_up_are_not_credited_to_one_of_them() {
    let mut free = 0.0f64;
    let events = (0..1000).map(|id| {
        let (begin, length) = (id as f64 * 1e4, if id < 200 { 5e3 } else { 12e3 });
        free = free.max(begin) + length;
        frame(("cam", id), begin, &[("net", 0, free - length, length)])
    });
    let (found, text) =
        explain(&events.flatten().collect::<Vec<_>>(), &deadline(30_000), &Selection::all());
    let causes = found["late_frames"].as_array().unwrap().iter().map(|it| &it["cause"]);
    assert!(
        causes
            .clone()
            .all(|it| it["name"] == "net" && it["recovered_ns"].as_u64() <= Some(21_000_000))
    );
    assert!(text.contains("The same happened in many frames"), "{text}");
}

#[test]
fn an_overloaded_stage_is_given_the_workers_that_its_highest_rate_needs_and_a_second_one_is_named()
{
    let mut free = [0.0f64; 2];
    let events = (0..1000u64).map(|id| {
        let begin = id.min(100) as f64 * 1e4 + id.saturating_sub(100) as f64 * 3e3;
        free[0] = free[0].max(begin) + 11e3;
        free[1] = free[1].max(free[0]) + 4e3;
        frame(
            ("cam", id),
            begin,
            &[("net", 0, free[0] - 11e3, 11e3), ("draw", 1, free[1] - 4e3, 4e3)],
        )
    });
    let (found, text) =
        explain(&events.flatten().collect::<Vec<_>>(), &deadline(50_000), &Selection::all());
    assert_eq!(found["remedies"][0]["workers"], 4);
    assert!(text.contains("The stage draw could not keep up either."), "{text}");
}

#[test]
fn frames_that_queue_for_a_blocked_thread_are_put_down_to_the_stage_that_blocks_it() {
    let stages = [stage("pre", 0, 9000.0, &[]), stage("post", 1, 16_000.0, &[0])];
    let pipeline = Pipeline { room: [1; 8], is_random: true, fault: 0.0, ..Pipeline::of(&stages) };
    let (found, text) = explain(&pipeline.play(1).events, &deadline(90_000), &Selection::all());
    let names: Vec<_> = found["causes"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["post"], "{text}");
}

#[test]
fn an_imported_id_that_comes_again_much_later_is_doubted() {
    let events = (0..100).map(|at| {
        let id = if at == 80 { 20 } else { at };
        vec![span("net", 0, at as f64 * 1e4, 5e3, Some(("cam", id)))]
    });
    let (_, text) = first_cause(events, 20_000);
    assert!(text.contains("it may be several frames that have one id"), "{text}");
}
