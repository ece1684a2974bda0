//! OpenTelemetry's spans.

use lateframe_analysis::Options;
use serde_json::{Value, json};

use crate::frames::frames;
use crate::{assert_warns, explain, report, spans};

/// A request to export the spans of one service. Each line is `TRACE ID PARENT NAME START END`, in
/// microseconds, and then any further JSON fields.
fn export(service: &str, lines: &str) -> String {
    let span = |line: &str| {
        let (words, rest) = line.split_at(line.find('"').unwrap_or(line.len()));
        let [trace, id, parent, name, start, end] =
            words.split_whitespace().collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        format!(
            r#"{{"traceId":"{trace:0>32}","spanId":"{id:0>16}","parentSpanId":"{parent:0>16}","name":"{name}","startTimeUnixNano":"{start}000","endTimeUnixNano":{end}000{}{rest}}}"#,
            if rest.is_empty() { "" } else { "," }
        )
    };
    let spans = lines.lines().map(span).collect::<Vec<_>>().join(",");
    format!(
        r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{spans}]}}],"resource":{{"attributes":[{{"key":"service.name","value":{{"stringValue":"{service}"}}}}]}}}}]}}"#
    ) + "\n"
}

pub(crate) fn example() -> String {
    let tokens = r#""attributes":[{"key":"tokens","value":{"intValue":"12"}}]"#;
    export("api", "a 2 1 decode 110 130\nb 1 0 chat 120 150\na 3 1 call 130 190")
        + &export("model", "a 4 3 infer 140 180")
        + "{\"resourceMetrics\":[]}\n"
        + &export("api", &format!("a 1 0 chat 100 200 {tokens}"))
}

#[test]
fn each_root_is_a_frame_with_its_attributes_wherever_its_spans_are_in_the_file() {
    let found = report(example());
    assert_eq!(frames(&found), ["chat 0 100", "chat 1 30"]);
    assert_eq!(
        found["worst_frames"][0]["attributes"],
        json!({"trace_id": format!("{:0>32}", "a"), "tokens": 12})
    );
    assert_eq!(spans(&found), ["call 1 60 60", "chat 2 130 50", "decode 1 20 20", "infer 1 40 40"]);
}

#[test]
fn what_protobuf_and_tempo_print_reads_the_same() {
    let renamed = |pairs: &[(&str, &str)]| {
        pairs.iter().fold(example(), |text, (old, new)| text.replace(old, new))
    };
    let snake = [
        ("resourceSpans", "resource_spans"),
        ("scopeSpans", "scope_spans"),
        ("traceId", "trace_id"),
        ("parentSpanId", "parent_span_id"),
        ("spanId", "span_id"),
        ("TimeUnixNano", "_time_unix_nano"),
        ("0000000000000000\"", "AAAAAAAAAAA=\""),
    ];
    let tempo = [("resourceSpans", "batches"), ("scopeSpans", "instrumentationLibrarySpans")];
    let wrapped = example().lines().map(|it| format!("{{\"trace\":{it}}}\n")).collect();
    let after_logs = "{\"resourceLogs\":[]}\n".to_owned() + &example();
    for text in [renamed(&snake), renamed(&tempo), wrapped, after_logs] {
        assert_eq!(spans(&report(text)), spans(&report(example())));
    }
}

#[test]
fn of_two_children_side_by_side_the_one_that_was_waited_for_is_blamed() {
    let request = |at: u64| {
        let (start, slow) = (at * 50_000 + 1000, |late| if at == late { 20_000 } else { 0 });
        let ends = [start + 3000 + at % 2 * 2000 + slow(7), start + 4000 + slow(12)];
        // Rounding may leave a child outside its parent.
        let end = ends[0].max(ends[1]) - 5;
        let (id, begin) = (at + 1, start + 100);
        format!(
            "{id} 1 0 get {start} {end}\n{id} 2 1 cache {begin} {}\n{id} 3 1 infer {begin} {}\n",
            ends[0], ends[1]
        )
    };
    let text = export("api", &(0..20).map(request).collect::<String>());
    let causes =
        explain(text, &Options::new()).into_iter().map(|it| json!([it["id"], it["cause"]["name"]]));
    assert_eq!(causes.collect::<Vec<_>>(), [json!([7, "cache"]), json!([12, "infer"])]);
}

#[test]
fn a_server_whose_caller_is_in_no_file_is_a_root_and_other_strays_are_counted() {
    let lines = "a 1 9 llm_request 1 8 \"kind\":2.0\nb 2 9 stray 1 2\nc 1 2 loop 1 2\nc 2 1 loop 1 2\nd 1 0 back 5 4";
    let found = report(export("api", lines).repeat(2));
    assert_eq!(frames(&found), ["llm_request 0 7"]);
    for words in [
        "3 spans in no frame",
        "4 spans left out, being in the file twice",
        "2 spans left out, having",
    ] {
        assert_warns(&found, words);
    }
}

/// Each request asks three shards at once through clients of one name, and leaves an audit running.
/// It gives up on a shard after 20 ms. `slow` gives a request's extra microseconds in its second shard.
fn causes_with_shards(slow: impl Fn(u64) -> u64) -> Vec<Value> {
    let request = |at: u64| {
        let (id, start) = (at + 1, at * 100_000 + 1000);
        let ends = [0, 1, 2].map(|it| start + 3000 + it * 100 + if it == 1 { slow(at) } else { 0 });
        let end = ends.into_iter().max().unwrap().min(start + 20_000) + 200;
        let status = format!(
            r#""attributes":[{{"key":"status_code","value":{{"intValue":{}}}}}]"#,
            200 + slow(at)
        );
        let mut api = format!(
            "{id} 1 0 get {start} {end} {status}\n{id} 9 1 audit {} {}\n",
            start + 9,
            start + 9100
        );
        let mut shards = String::new();
        for (it, end) in (0..).zip(ends) {
            let begin = start + 50 + it * 10;
            api += &format!("{id} 2{it} 1 POST {begin} {end}\n");
            shards += &format!("{id} 3{it} 2{it} search {} {}\n", begin + 100, end - 100);
        }
        export("api", &api) + &export("shard", &shards)
    };
    let late = explain((0..30).map(request).collect::<String>(), &Options::new());
    late.iter()
        .map(|it| {
            json!([it["id"], it["cause"]["name"], it["cause"]["reason"]["kind"], it["doubts"]])
        })
        .collect()
}

#[test]
fn a_slow_server_is_blamed_through_its_client_whether_the_caller_waits_for_it_or_gives_up() {
    for extra_us in [6000, 60_000] {
        let found = causes_with_shards(|at| if at == 11 { extra_us } else { 0 });
        assert_eq!(found, [json!([11, "search", "unknown", null])], "{extra_us}");
    }
}
