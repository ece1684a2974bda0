//! Names with numbers in them, patterns for frames, and suggestions.

use lateframe_analysis::Options;
use serde_json::json;

use crate::frames::frames;
use crate::{explain, report, report_with, spans, trace};

/// One span after another, each with its name and microseconds, and `forward` inside it.
fn steps(steps: impl IntoIterator<Item = (String, u64)>) -> String {
    let lines = steps.into_iter().scan(0, |start, (name, us)| {
        let at = std::mem::replace(start, *start + us + 10);
        Some(format!("X - {at} {us} \"name\":\"{name}\"\nX forward {} {}\n", at + 1, us - 2))
    });
    trace(&lines.collect::<String>())
}

#[test]
fn numbers_that_change_leave_the_name_and_one_that_never_does_stays() {
    let found = report(trace(
        r#"X - 0 2 "name":"queueInput batch_num=1"
           X - 3 2 "name":"queueInput batch_num=2"
           B - 6 "name":"aten::add_, op_id = 7"
           E - 7
           X - 8 1 "name":"aten::add_, op_id = 8"
           X - 10 1 "name":"resize w=640"
           X - 12 1 "name":"resize w=640"
           X Conv_1 14 1
           X Conv_2 16 1"#,
    ));
    let expected = [
        "Conv_1 1 1 1",
        "Conv_2 1 1 1",
        "aten::add_ 2 2 2",
        "queueInput 2 4 4",
        "resize w=640 2 2 2",
    ];
    assert_eq!(spans(&found), expected);
}

#[test]
fn the_steps_of_vllm_and_sglang_are_frames_and_a_long_prompt_is_their_reason() {
    type Naming = fn(u64) -> String;
    let writers: [(Naming, &str, &str, &str); 4] = [
        (
            |n| format!("execute_context_0(0)_generation_{n}({n})"),
            "execute_context_1(4000)_generation_8(8)",
            "execute",
            "context_tokens",
        ),
        (
            |n| {
                format!(
                    "execute_{n}_context_0(sq0sk0sqsq0sqsk0)_generation_{n}(sq{n}sk90sqsq{n}sqsk90)"
                )
            },
            "execute_4008_context_1(sq4000sk4000sqsq16sqsk16)_generation_8(sq8sk90sqsq8sqsk90)",
            "execute",
            "context_tokens",
        ),
        (
            |n| format!("execute_new_0_cached_{n}"),
            "execute_new_9_cached_8",
            "execute_new",
            "new_requests",
        ),
        (|n| format!("step[DECODE bs={n}]"), "step[EXTEND bs=1 toks=4000]", "step", "tokens"),
    ];
    for (decode, prefill, run, size) in writers {
        let step =
            |at: u64| if at == 20 { (prefill.into(), 90_000) } else { (decode(8 + at % 5), 9000) };
        let text = steps((0..40).map(step));
        let found = report(&text);
        assert_eq!(
            (&found["frames"]["count"], &frames(&found)[0]),
            (&json!(40), &format!("{run} 20 90000"))
        );
        let reason = &explain(&text, &Options::new())[0]["cause"]["reason"];
        assert_eq!([&reason["kind"], &reason["name"]], ["input", size], "{prefill}: {reason}");
    }
}

#[test]
fn a_number_that_only_counts_the_steps_is_no_reason() {
    let number = |at| if at == 20 { 1000 } else { at % 3 };
    let text = steps(
        (0..40).map(|at| (format!("ProfilerStep#{}", number(at)), if at == 20 { 900 } else { 90 })),
    );
    let late = &explain(&text, &Options::new())[0];
    assert_eq!(late["attributes"], json!({"number": 1000}));
    assert_eq!(late["cause"]["reason"]["kind"], "unknown");
}

#[test]
fn a_pattern_takes_the_outermost_spans_that_it_matches() {
    let text =
        trace("X step_a 0 10\nX step_inner 1 3\nX step_b 20 30\nX step_inner 21 3\nX other 60 1");
    let found = report_with(&text, &Options::new().frame_span("st?p*")).unwrap();
    assert_eq!(frames(&found), ["st 1 30", "st 0 10"]);
    assert_eq!(found["worst_frames"][0]["attributes"], json!({"span": "step_b"}));
    assert_eq!(found["stages"][0]["name"], "step_inner");
}

#[test]
fn a_whole_name_is_still_found_and_one_with_a_star_is_no_pattern() {
    let text = steps(
        [("run n=1", 10), ("run n=2", 20), ("f(*)", 30), ("f(int)", 40)]
            .map(|(name, us)| (name.into(), us)),
    );
    let found = |name| frames(&report_with(&text, &Options::new().frame_span(name)).unwrap());
    assert_eq!(found("run n=2"), ["run n=2 0 20"]);
    assert_eq!(found("run"), ["run 1 20", "run 0 10"]);
    assert_eq!(found("f(*)"), ["f(*) 0 30"]);
}

#[test]
fn the_steps_that_xprof_marks_are_frames() {
    for names in [["train", "train"], ["train 0", "train 9"]] {
        let step = |name, at| {
            format!(r#"X - {at} {} "name":"{name}","args":{{"step_num":"{at}"}}"#, at + 5)
        };
        let found = report(trace(&[step(names[0], 0), step(names[1], 9)].join("\n")));
        assert_eq!(frames(&found), ["train 1 14", "train 0 5"]);
        assert_eq!(found["worst_frames"][0]["attributes"], json!({"step_num": 9}));
    }
}

#[test]
fn what_the_program_named_is_suggested_before_functions_and_library_calls() {
    let frame = |at: u64| {
        let names = [
            "<built-in function next>",
            "serve.py(12): loop",
            &format!("image_{at}"),
            "aten::conv2d",
        ];
        let line = |(name, depth)| {
            format!("X - {} {} \"name\":\"{name}\"\n", at * 100 + depth, 99 - 2 * depth)
        };
        names.into_iter().zip(0..).map(line).collect::<String>()
    };
    let found = report(trace(&(0..5).map(frame).collect::<String>()));
    assert_eq!(
        found["frame_candidates"].as_array().unwrap()[..2],
        ["image_*", "serve.py(12): loop"]
    );
}

#[test]
fn a_step_in_brackets_that_is_not_sglangs_takes_no_frames() {
    assert_eq!(
        frames(&report(trace("X ProfilerStep#1 0 9\nX step[0] 1 2\nX step[1] 4 2"))),
        ["ProfilerStep 0 9"]
    );
}

#[test]
fn the_stages_of_a_step_are_found_through_the_python_functions_around_them() {
    let found = report(trace(
        r#"X ProfilerStep#1 0 20
           X - 1 1 "name":"<built-in function isinstance>"
           X - 3 15 "name":"serve.py(6): step"
           X forward 4 9
           X aten::mm 5 2"#,
    ));
    let stages = found["stages"].as_array().unwrap().iter().map(|it| &it["name"]);
    assert_eq!(stages.collect::<Vec<_>>(), ["forward"]);
}
