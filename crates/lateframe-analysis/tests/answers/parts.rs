//! Single frames whose parts can be worked out on paper.

use lateframe_analysis::{Options, Selection};
use serde_json::{Value, json};

use crate::{capture, deadline, explain, open, span};

const PERIOD: f64 = 20_000.0;

/// Twelve frames, each made by `frame` from its id as (name, track, start, length) from its capture.
fn frames(frame: impl Fn(u64) -> Vec<(&'static str, usize, f64, f64)>) -> Vec<Value> {
    let events = (0..12).flat_map(|id| {
        let (begin, tag) = (id as f64 * PERIOD, ("cam", id));
        let spans = frame(id).into_iter().map(move |(name, track, start, length)| {
            span(name, track, begin + start, length, (!name.starts_with('!')).then_some(tag))
        });
        spans.chain([capture(begin, tag)])
    });
    events.collect()
}

/// `KIND NAME MICROSECONDS/TYPICAL` for each part.
fn parts(frame: &Value) -> Vec<String> {
    let part = |part: &Value| {
        let [kind, name] = ["kind", "name"].map(|key| part[key].as_str().unwrap());
        let [ns, typical] =
            ["ns", "typical_ns"].map(|key| part[key].as_u64().map_or(-1, |ns| ns as i64 / 1000));
        format!("{kind} {name} {ns}/{typical}")
    };
    frame["parts"].as_array().unwrap().iter().map(part).collect()
}

fn slow_layer() -> Vec<Value> {
    frames(|id| match id {
        5 => vec![
            ("pre", 0, 0.0, 2000.0),
            ("infer", 1, 2000.0, 44_000.0),
            ("conv", 1, 3000.0, 42_000.0),
        ],
        6 => vec![
            ("pre", 0, 0.0, 2000.0),
            ("infer", 1, 26_000.0, 10_000.0),
            ("conv", 1, 27_000.0, 8000.0),
        ],
        7 => vec![
            ("pre", 0, 0.0, 2000.0),
            ("infer", 1, 16_000.0, 10_000.0),
            ("conv", 1, 17_000.0, 8000.0),
        ],
        8 => vec![
            ("pre", 0, 0.0, 2000.0),
            ("infer", 1, 6000.0, 10_000.0),
            ("conv", 1, 7000.0, 8000.0),
        ],
        _ => vec![
            ("pre", 0, 0.0, 2000.0),
            ("infer", 1, 2000.0, 10_000.0),
            ("conv", 1, 3000.0, 8000.0),
        ],
    })
}

#[test]
fn a_wait_is_followed_to_the_layer_of_the_frame_ahead() {
    let (found, text) = explain(&slow_layer(), &deadline(20_000), &Selection::all().frames(6..=7));
    let [six, seven] = [0, 1].map(|at| &found["late_frames"][at]);
    assert_eq!(
        parts(six),
        ["run pre 2000/2000", "queue infer 24000/0", "run infer 2000/2000", "run conv 8000/8000"]
    );
    assert_eq!(six["parts"][1]["behind"], json!({"run": "cam", "id": 5}));
    assert_eq!(parts(seven)[1..3], ["queue infer 4000/0", "queue infer 10000/0"]);
    for cause in [&six["cause"], &seven["cause"]] {
        assert_eq!(
            [&cause["kind"], &cause["name"], &cause["frame"]["id"]],
            [&json!("run"), &json!("conv"), &json!(5)]
        );
    }
    let story = "Frame 6 took 36.0 ms, 16.0 ms over its deadline. It waited 24.0 ms for thread 1, \
        behind frame 5. The delay began earlier: in frame 5, the span conv in infer took 42.0 ms \
        instead of 8.00 ms. The trace has no stacks to say more; lateframe record takes them on Linux. \
        With infer at its typical time in that frame, frame 6 would have taken 12.0 ms.";
    assert!(text.starts_with(story), "{text}");
}

#[test]
fn a_frame_on_time_can_be_asked_for_and_has_no_cause() {
    let (found, text) = explain(&slow_layer(), &deadline(20_000), &Selection::all().frames(2..=2));
    assert_eq!(
        (&found["late_frames"], &found["other_frames"][0]["cause"]),
        (&json!([]), &Value::Null)
    );
    assert!(text.starts_with("Frame 2 took 12.0 ms, with 8.00 ms to spare."), "{text}");
    let missing = open(&slow_layer(), &Options::new())
        .explain(&Selection::all().frames(50..=50))
        .unwrap_err();
    assert!(missing.to_string().contains("no frame matches"));
}

#[test]
fn a_stall_before_one_branch_is_its_gap_although_another_ends_meanwhile() {
    let events = frames(|id| {
        let stall = if id == 5 { 9500.0 } else { 0.0 };
        let joined = f64::max(11_000.0, 5000.0 + stall);
        vec![
            ("pre", 0, 0.0, 2000.0),
            ("detect", 1, 2000.0, 9000.0),
            ("flow", 2, 2000.0 + stall, 3000.0),
            ("join", 3, joined, 1000.0),
        ]
    });
    let (found, text) = explain(&events, &deadline(14_000), &Selection::all());
    let frame = &found["late_frames"][0];
    assert_eq!(
        parts(frame),
        ["run pre 2000/2000", "gap  9500/0", "run flow 3000/3000", "run join 1000/1000"]
    );
    assert!(text.contains("It spent 9.50 ms outside any span, before flow"), "{text}");
}

#[test]
fn a_frame_handed_over_inside_its_stage_still_blames_that_stage() {
    let events = frames(|id| {
        let pre = if id == 5 { 12_000.0 } else { 4000.0 };
        vec![("pre", 0, 0.0, pre), ("post", 1, pre - 100.0, 2000.0)]
    });
    let (found, _) = explain(&events, &deadline(10_000), &Selection::all());
    assert_eq!(parts(&found["late_frames"][0]), ["run pre 11900/3900", "run post 2000/2000"]);
}

#[test]
fn other_work_is_named_by_its_outermost_span_but_not_by_the_loop_around_it() {
    let mut events = frames(|id| match id {
        5 => vec![
            ("!flush", 0, 0.0, 9000.0),
            ("!write", 0, 100.0, 8000.0),
            ("work", 0, 9500.0, 3000.0),
        ],
        _ => vec![("work", 0, 500.0, 3000.0)],
    });
    events.push(span("worker loop", 0, 0.0, 12.0 * PERIOD, None));
    let (found, _) = explain(&events, &deadline(10_000), &Selection::all());
    assert_eq!(
        parts(&found["late_frames"][0]),
        ["other_work !flush 9000/0", "gap  500/500", "run work 3000/3000"]
    );
}

#[test]
fn a_slowdown_over_all_layers_blames_their_stage() {
    let events = frames(|id| {
        let each = if id == 5 { 3000.0 } else { 1000.0 };
        let layers = ["a", "b", "c", "d"]
            .into_iter()
            .zip(0..)
            .map(|(name, at)| (name, 0, f64::from(at) * each, each));
        [("net", 0, 0.0, 4.0 * each + 1.0)].into_iter().chain(layers).collect()
    });
    let (found, _) = explain(&events, &deadline(10_000), &Selection::all());
    let cause = &found["late_frames"][0]["cause"];
    assert_eq!(
        [&cause["name"], &cause["extent"], &cause["typical_ns"]],
        [&json!("net"), &json!("spread"), &json!(4_001_000)]
    );
}

#[test]
fn time_between_operators_blames_no_layer() {
    let events = (0..12).flat_map(|id| {
        let (begin, pause) = (f64::from(id) * PERIOD, if id == 5 { 8000.0 } else { 10.0 });
        let node = |name, start| json!({"cat": "Node", "name": name, "ph": "X", "ts": start, "dur": 500, "pid": 1, "tid": 0, "args": {"op_name": "Conv"}});
        [span("model_run", 0, begin, 1020.0 + pause, None), node("a", begin + 10.0), node("b", begin + 510.0 + pause)]
    });
    let (found, text) = explain(&events.collect::<Vec<_>>(), &Options::new(), &Selection::all());
    let cause = &found["late_frames"][0]["cause"];
    assert_eq!([&cause["name"], &cause["extent"]], [&json!("model_run"), &json!("outside")]);
    assert!(
        text.contains("8.02 ms instead of 30.0 µs between its layers, and not in any of them"),
        "{text}"
    );
}

#[test]
fn a_kernel_that_the_host_waited_for_is_blamed_and_one_that_it_did_not_is_not() {
    let events = (0..12).flat_map(|id| {
        let (begin, long) = (f64::from(id) * PERIOD, if id == 5 { 9000.0 } else { 3000.0 });
        let linked = |mut event: Value, category: &str, link: i32| {
            (event["cat"], event["args"]["correlation"]) = (category.into(), link.into());
            event
        };
        [
            span("step", 0, begin, long + 1300.0, None),
            linked(span("launch", 0, begin + 100.0, 50.0, None), "cuda_runtime", 2 * id),
            linked(span("gemm", 7, begin + 200.0, long, None), "kernel", 2 * id),
            span("sync", 0, begin + 500.0, long - 290.0, None),
            linked(span("launch", 0, begin + long + 300.0, 50.0, None), "cuda_runtime", 2 * id + 1),
            linked(span("prefetch", 7, begin + long + 400.0, long, None), "kernel", 2 * id + 1),
        ]
    });
    let (found, _) =
        explain(&events.collect::<Vec<_>>(), &deadline(8000).frame_span("step"), &Selection::all());
    let frame = &found["late_frames"][0];
    assert_eq!(frame["cause"]["name"], "gemm");
    assert!(
        parts(frame).contains(&"run gemm 9000/3000".into())
            && !frame.to_string().contains("prefetch"),
        "{frame:#}"
    );
}

#[test]
fn a_deadline_that_no_frame_meets_is_said_to_be_too_short() {
    let events = frames(|_| vec![("pre", 0, 0.0, 2000.0), ("infer", 1, 2000.0, 9000.0)]);
    let (found, text) = explain(&events, &deadline(5000), &Selection::all());
    assert_eq!(parts(&found["late_frames"][0]), ["run pre 2000/-1", "run infer 9000/-1"]);
    assert!(
        text.contains("the deadline is too short") && text.contains("longest part is infer"),
        "{text}"
    );
    assert!(found["health"]["warnings"].to_string().contains("no typical times"));
}

#[test]
fn a_stage_stamped_before_the_one_that_it_follows_is_reported() {
    let events = frames(|id| {
        let post = if id == 5 { 500.0 } else { 3000.0 };
        vec![("pre", 0, 1000.0, if id == 5 { 9000.0 } else { 2000.0 }), ("post", 1, post, 400.0)]
    });
    let (found, text) = explain(&events, &deadline(5000), &Selection::all());
    assert!(text.contains("post is stamped before the end of pre"), "{text}");
    assert!(
        found["health"]["warnings"]
            .to_string()
            .contains("an effect comes before its cause in 1 frame")
    );
}

#[test]
fn a_trace_with_no_frames_is_refused_with_a_span_to_try() {
    let trace = open(&[span("step", 0, 0.0, 5.0, None)], &Options::new());
    let message = trace.explain(&Selection::all()).unwrap_err().to_string();
    assert!(
        message.contains("no frames")
            && message.contains("--frame NAME")
            && message.contains("'step'"),
        "{message}"
    );
}

#[test]
fn the_longest_stage_is_named_although_each_of_its_layers_is_short() {
    let events = frames(|_| {
        vec![
            ("pre", 0, 0.0, 3000.0),
            ("net", 1, 3000.0, 4001.0),
            ("a", 1, 3000.0, 2000.0),
            ("b", 1, 5000.0, 2000.0),
        ]
    });
    assert!(
        explain(&events, &deadline(5000), &Selection::all())
            .1
            .contains("longest part is net, at 4.00 ms")
    );
}

#[test]
fn a_burst_is_blamed_on_the_slowest_stage() {
    let events = (0..60).flat_map(|id| {
        let (begin, place, tag) = ((id / 3) as f64 * 60_000.0, (id % 3) as f64, ("cam", id));
        let pre = span("pre", 0, begin + place * 4000.0, 4000.0, Some(tag));
        [
            capture(begin, tag),
            pre,
            span("infer", 1, begin + 4000.0 + place * 14_000.0, 14_000.0, Some(tag)),
        ]
    });
    let (found, text) = explain(&events.collect::<Vec<_>>(), &deadline(40_000), &Selection::all());
    assert_eq!(
        [&found["causes"][0]["name"], &found["causes"][0]["late"]],
        [&json!("infer"), &json!(20)],
        "{text}"
    );
}

/// The kind, the name and the frame of each late frame's cause.
fn causes(events: &[Value], deadline_micros: u64) -> Vec<String> {
    let (found, _) = explain(events, &deadline(deadline_micros), &Selection::all());
    let each = |frame: &Value| {
        let [kind, name] = ["kind", "name"].map(|key| frame["cause"][key].as_str().unwrap());
        format!("{kind} {name} {}", frame["cause"]["frame"]["id"])
    };
    found["late_frames"].as_array().unwrap().iter().map(each).collect()
}

#[test]
fn parallel_stages_of_one_name_are_not_added_up() {
    let events = frames(|id| {
        let (slowest, merge) = if id == 5 { (12_000.0, 1500.0) } else { (4000.0, 1000.0) };
        let tiles = (1..8).map(|track| ("tile", track, 0.0, 3900.0));
        tiles.chain([("tile", 0, 0.0, slowest), ("merge", 8, slowest, merge)]).collect()
    });
    assert_eq!(causes(&events, 10_000), ["run tile 5"]);
}

/// Each third frame has a detector, which takes this long.
fn with_detector(pre: impl Fn(u64) -> f64, detect: impl Fn(u64) -> f64) -> Vec<Value> {
    frames(|id| {
        let detector = (id % 3 == 0).then(|| ("detect", 1, pre(id), detect(id)));
        [("pre", 0, 0.0, pre(id))].into_iter().chain(detector).collect()
    })
}

#[test]
fn a_stage_that_most_frames_skip_is_blamed_only_where_nothing_was_slow() {
    let slow_start = with_detector(|id| if id == 6 { 7000.0 } else { 1000.0 }, |_| 10_000.0);
    assert_eq!(causes(&slow_start, 15_000), ["run pre 6"]);
    let jitter = |id| if id == 6 { 1080.0 } else { 1000.0 };
    assert_eq!(causes(&with_detector(jitter, |_| 10_000.0), 11_050), ["run detect 6"]);
    let short_stall = with_detector(|id| if id == 6 { 900.0 } else { 200.0 }, |_| 10_000.0);
    assert_eq!(causes(&short_stall, 10_500), ["run pre 6"]);
}

#[test]
fn the_same_span_for_each_of_several_frames_is_a_batch() {
    let events = frames(|id| {
        let slow = |it| if it == 5 { 9000.0 } else { 1000.0 };
        let start = slow(id | 1) + if id % 2 == 0 { PERIOD } else { 0.0 };
        vec![("pre", 0, 0.0, slow(id)), ("infer", 1, start, 5000.0)]
    });
    assert_eq!(causes(&events, 30_000), ["run pre 5"]);
}

#[test]
fn a_frame_that_a_stage_keeps_until_the_next_comes_is_held_back() {
    let events =
        frames(|_| vec![("encode", 0, 0.0, 1000.0), ("send", 0, 2.0 * PERIOD + 1000.0, 100.0)]);
    let (found, text) = explain(&events, &deadline(30_000), &Selection::all().frames(5..=5));
    assert_eq!(
        parts(&found["late_frames"][0])[..3],
        ["run encode 1000/-1", "queue send 100/-1", "gap encode 37800/-1"]
    );
    assert!(text.contains("It was held back by encode for 37.8 ms"), "{text}");
}

#[test]
fn a_delay_while_a_frame_is_held_back_is_still_the_cause() {
    let encode = |id| if id == 6 { 9000.0 } else { 1000.0 };
    let events = frames(|id| {
        vec![("encode", 0, 0.0, encode(id)), ("send", 0, PERIOD + encode(id + 1), 100.0)]
    });
    assert_eq!(causes(&events, 25_000), ["run encode 6"]);
}

/// Another run's frames wait for a stage of each fourth frame, which takes this long.
fn behind_a_rare_stage(rare: impl Fn(u64) -> f64) -> Vec<Value> {
    let mut events = frames(|id| {
        (id % 4 == 0)
            .then_some(("rare", 1, 1000.0, rare(id)))
            .into_iter()
            .chain([("pre", 0, 0.0, 1000.0)])
            .collect()
    });
    for id in 0..12 {
        let (begin, tag) = (id as f64 * PERIOD + 2000.0, ("other", id));
        let start = begin + if id % 4 == 0 { rare(id) - 1000.0 } else { 0.0 };
        events.extend([capture(begin, tag), span("segment", 1, start, 5000.0, Some(tag))]);
    }
    events
}

#[test]
fn a_wait_behind_a_stage_that_most_frames_skip_is_not_overload() {
    let events = behind_a_rare_stage(|_| 8000.0);
    assert_eq!(causes(&events, 10_000), ["run rare 0", "run rare 4", "run rare 8"]);
}

#[test]
fn a_wait_behind_a_slow_stage_that_most_frames_skip_says_that_it_was_slow() {
    let events = behind_a_rare_stage(|id| if id == 4 { 13_000.0 } else { 8000.0 });
    let (found, _) = explain(&events, &deadline(10_000), &Selection::all().frames(4..=4));
    let late = found["late_frames"].as_array().unwrap();
    assert_eq!(late.iter().map(|it| &it["cause"]["extent"]).collect::<Vec<_>>(), ["whole"; 2]);
}

#[test]
fn a_flow_that_ends_before_it_starts_is_named() {
    let mut events = slow_layer();
    for (phase, time) in [("s", 1900.0), ("f", 1800.0)] {
        events.push(json!({"name": "hand", "ph": phase, "id": 1, "ts": time, "pid": 1, "tid": 0}));
    }
    let trace = open(&events, &deadline(20_000).skip_arguments());
    let warnings = trace.explain(&Selection::all()).unwrap().warnings().join("\n");
    assert!(warnings.contains("1 flow") && warnings.contains("before starting"), "{warnings}");
}
