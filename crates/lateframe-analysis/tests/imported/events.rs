//! Each kind of event, and the forms that files come in.

use std::io::Write;

use serde_json::json;

use crate::{assert_warns, report, spans, trace};

const MIXED: &str = r#"
    B outer 0
    X inner 1 3
    B step 5
    E step 7
    B step 7
    B nil 8
    E nil 8
    E step 9
    b load 2 "id":"0x1","cat":"io"
    e load 12 "id":"0x1","cat":"io"
    E outer 10"#;

#[test]
fn events_may_come_in_any_order() {
    let expected = ["inner 1 3 3", "load 1 10 10", "nil 1 0 0", "outer 1 10 3", "step 2 4 4"];
    let (mut lines, mut random): (Vec<_>, _) =
        (MIXED.lines().collect(), fastrand::Rng::with_seed(3));
    for _ in 0..200 {
        let found = report(trace(&lines.join("\n")));
        assert_eq!(spans(&found), expected, "{lines:?}");
        assert_eq!(found["domains"][0]["busy_ns"], 10_000);
        random.shuffle(&mut lines);
    }
}

#[test]
fn every_container_and_encoding_gives_the_same() {
    let plain = trace(MIXED);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(plain.as_bytes()).unwrap();
    let padding = "x".repeat(700_000);
    let forms = [
        format!(r#"{{"before":{{"a":[1]}},"long":"{padding}","traceEvents":{plain},"after":12}}"#)
            .into_bytes(),
        format!("\u{feff}\r\n\r\n{}\r\n", plain.replace('\n', "\r\n\r\n").replace("\":", "\" : "))
            .into_bytes(),
        plain.replace("}]", "},\n]").into_bytes(),
        plain.replace("}]", "},{}]").into_bytes(),
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        gzip.finish().unwrap(),
    ];
    let expected = report(&plain);
    for form in forms {
        let found = report(form);
        assert_eq!((spans(&found), &found["health"]), (spans(&expected), &expected["health"]));
    }
}

#[test]
fn events_are_whole_wherever_the_window_ends() {
    let line = r#"X é\u00e9\\ 123456.789 1e0 "args":{"ok":true,"none":null,"n":-Infinity}"#;
    let text = trace(&format!("{line}\n").repeat(3500).replace("123456.789 1e0", "123456.789 0e0"));
    for shift in 0..110 {
        assert_eq!(spans(&report(" ".repeat(shift) + &text)), ["éé\\ 3500 0 0"]);
    }
}

#[test]
fn times_since_1970_keep_every_nanosecond_whatever_the_display_unit() {
    let events = trace(
        "B a 1712195495894849.001\nE a 1712195495894849.126\nX b 5470583.7870000005 \"dur\":\"0.011\"",
    );
    let found = report(format!(r#"{{"displayTimeUnit":"ns","traceEvents":{events}}}"#));
    assert_eq!(spans(&found), ["a 1 0.125 0.125", "b 1 0.011 0.011"]);
}

#[test]
fn spans_that_cross_or_coincide_all_survive() {
    let found = report(trace("X alpha 0 10\nX beta 5 10\nB same 20\nE same 22\nX twin 20 2"));
    assert_eq!(spans(&found)[..2], ["alpha 1 10 5", "beta 1 10 10"]);
    assert_eq!(
        (found["spans"].as_array().unwrap().len(), &found["domains"][0]["busy_ns"]),
        (4, &json!(17_000))
    );
}

#[test]
fn a_thread_may_have_any_number_of_overlapping_spans() {
    let lines: String = (0..40_000).map(|at| format!("X request {at} 50000\n")).collect();
    assert_eq!(report(trace(&lines))["spans"][0]["total_ns"], 40_000u64 * 50_000_000);
}

#[test]
fn async_spans_pair_by_category_id_and_name() {
    let found = report(trace(
        r#"b source 0 "id":0,"tid":1
           b source 1 "id":0,"tid":1
           e source 3 "id":0,"tid":2
           b other 2 "id":0,"cat":"net"
           e stray 4 "id":0
           e source 10 "id":0
           e other 20 "id":0,"cat":"net"
           S legacy 1 "id2":{"local":"7"},"pid":1
           F legacy 2 "id2":{"local":"7"},"pid":2
           F legacy 6 "id2":{"local":"7"},"pid":1"#,
    ));
    assert_eq!(spans(&found), ["legacy 1 5 5", "other 1 18 18", "source 2 12 10"]);
    assert_eq!(found["health"]["surplus_ends"], 2);
}

#[test]
fn a_counters_id_and_series_are_part_of_its_name() {
    let found = report(trace(
        r#"C heap 1 "id":"a","args":{"value":2}
           C heap 2 "id":"a","args":{"value":"4"}
           C heap 1 "id":"b","args":{"used":0.5,"free":NaN}"#,
    ));
    let expected = json!([
        {"name": "heap[a]", "count": 2, "min": 2.0, "mean": 3.0, "max": 4.0,
         "domain": "cpu", "mode": "raw", "unit": "", "total": null, "status": "exact", "coverage": 1.0},
        {"name": "heap[b] used", "count": 1, "min": 0.5, "mean": 0.5, "max": 0.5,
         "domain": "cpu", "mode": "raw", "unit": "", "total": null, "status": "exact", "coverage": 1.0},
    ]);
    assert_eq!(found["counters"], expected);
    assert_warns(&found, "1 counter value");
}

#[test]
fn threads_are_named_by_metadata_or_by_their_text_ids() {
    let found = report(trace(
        r#"X a 0 3 "pid":7,"tid":"8"
           X a 4 3 "pid":"7","tid":8
           X b 0 1 "pid":"Spans","tid":"stream 7"
           M thread_name "pid":7,"tid":8,"args":{"name":"old"}
           M thread_name "pid":7,"tid":8,"args":{"name":"worker"}
           M process_name "pid":7,"args":{"name":"app"}"#,
    ));
    let tracks = found["domains"][0]["tracks"].as_array().unwrap();
    let names: Vec<_> = tracks.iter().map(|it| [&it["process"], &it["name"]]).collect();
    assert_eq!(names, [["app", "worker"], ["Spans", "stream 7"]]);
}

#[test]
fn unnamed_ends_pair_out_of_order_too() {
    for lines in ["B b 10\nE - 20\nB a 0\nE - 10", "E - 20\nB b 10\nE - 10\nB a 0"] {
        assert_eq!(spans(&report(trace(lines))), ["a 1 10 10", "b 1 10 10"]);
    }
    let empty_inside = report(trace("B b 10\nB nil 15\nE - 15\nE - 20\nB a 0\nE - 5"));
    assert_eq!(spans(&empty_inside), ["a 1 5 5", "b 1 10 10", "nil 1 0 0"]);
}

#[test]
fn of_spans_that_coincide_the_files_order_says_which_is_outer() {
    let expected = ["inner 2 6 6", "outer 2 10 4"];
    assert_eq!(
        spans(&report(trace("X outer 0 5\nX inner 0 5\nX outer 10 5\nX inner 11 1"))),
        expected
    );
    assert_eq!(
        spans(&report(trace("X inner 0 5\nX outer 0 5\nX inner 11 1\nX outer 10 5"))),
        expected
    );
}

#[test]
fn a_global_async_id_pairs_across_processes() {
    let found = report(trace(
        r#"b call 0 "id2":{"global":"1"},"pid":1
                                e call 4 "id2":{"global":"1"},"pid":2"#,
    ));
    assert_eq!(spans(&found), ["call 1 4 4"]);
}
