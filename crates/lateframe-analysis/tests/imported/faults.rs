//! Files that are cut, wrong, foreign or past a limit.

use std::io::Write;

use lateframe_analysis::Options;

use crate::{assert_warns, report, report_with, spans, trace};

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    report_with(bytes, &Options::new()).unwrap_err().to_string()
}

#[test]
fn a_cut_at_any_byte_keeps_every_complete_event() {
    let events = trace(r#"X é\n 1.5e1 0 "args":{"ok":true,"n":-1,"u":"\u00e9"}"#);
    let event = &events[1..events.len() - 1];
    let text =
        format!(r#"{{"traceEvents": [{event},{event} , {event}], "unit": 10}}"#).into_bytes();
    for len in 1..text.len() {
        let whole = text[..len].windows(2).filter(|pair| pair == b"}}").count();
        for zeros in [0, 100] {
            match report_with([&text[..len], &vec![0; zeros]].concat(), &Options::new()) {
                Ok(found) => {
                    assert_eq!(found["spans"][0]["count"], whole, "{len}");
                    assert_warns(&found, "cut off at line 1");
                }
                Err(error) => {
                    assert!(whole == 0 && error.to_string().contains("cut off"), "{len} {error}")
                }
            }
        }
    }
}

#[test]
fn a_cut_in_compressed_data_is_a_cut() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let lines: String = (0..20_000).map(|at| format!("X work {at} 1\n")).collect();
    gzip.write_all(trace(&lines).as_bytes()).unwrap();
    let bytes = gzip.finish().unwrap();
    let found = report(&bytes[..bytes.len() / 2]);
    assert!((8000..12_000).contains(&found["spans"][0]["count"].as_u64().unwrap()));
    assert_warns(&found, "cut off");
}

#[test]
fn unfinished_spans_and_surplus_ends_stay_out_of_the_statistics() {
    let found = report(trace(
        "E early 0\nB alpha 1\nB beta 2\nE beta 13\nE alpha 15\nE gamma 5\nX endless 7\nX backward 8 -3
         B open 20\nX inside 21 2\nB renamed 30\nE otherwise 34\nB anonymous 40\nE - 41",
    ));
    assert_eq!(
        spans(&found),
        ["alpha 1 14 3", "anonymous 1 1 1", "beta 1 11 11", "inside 1 2 2", "renamed 1 4 4"]
    );
    assert_eq!([&found["health"]["unfinished_spans"], &found["health"]["surplus_ends"]], [2, 2]);
    assert_warns(&found, "1 span left out, for ending before starting");
}

#[test]
fn a_bad_byte_in_a_name_is_replaced() {
    assert_eq!(
        spans(&report(b"[{\"ph\":\"X\",\"name\":\"a\xffb\",\"ts\":0,\"dur\":1}]")),
        ["a\u{fffd}b 1 1 1"]
    );
}

#[test]
fn what_c_prints_for_a_number_that_is_not_finite_is_read() {
    let found = report(trace(
        r#"X - 1 2 "name":"nan inf","args":{"a":nan,"b":-nan,"c":[inf,-INF]}
           C load 3 "args":{"value":nan}"#,
    ));
    assert_eq!(spans(&found), ["nan inf 1 2 2"]);
    assert_warns(&found, "1 counter value left out");
}

#[test]
fn what_is_unreadable_is_named_with_its_place_and_cause() {
    let cases = [
        ("X a 1,5 2", "decimal comma"),
        (r#"X a 1 "dur":"2,5""#, "decimal comma"),
        (r"X C:\Users 1 2", "backslash"),
        (r#"X - 1 2 "name":"say "hi"""#, "quote"),
        (r#"X a 1 "dur":"soon""#, "not a number"),
        ("X a 1712195495894849001 2", "too large"),
    ];
    for (line, cause) in cases {
        let message = refusal(trace(&format!("X good 0 1\n{line}\nX good 9 1")));
        assert!(message.contains("at line 2 (byte ") && message.contains(cause), "{message}");
    }
}

#[test]
fn other_formats_are_recognised() {
    let cases: [(&[u8], &str); 15] = [
        (b"\x10\0\0\0\x08\0\0\0ED00\xf8\xff", "executorch.devtools.Inspector"),
        (b"Msg Timestamp,Message,Time\r\n0,BACKEND,14\r\n", "no timeline"),
        (b"\n\x04\x50\x01\x68\x01", "traceconv"),
        (b"\n\r\x08\x01\x12\t/host:CPU", "XProf"),
        (b"\n\x20\n\x1e\n\x1c\n\x0cservice.name", "OTLP in protobuf"),
        (b"NVIDIA Tegra Profiler Report 2026", "nsys export --type sqlite"),
        (br#"{"rocprofiler-sdk-tool":[]}"#, "rocprofv3 --output-format pftrace"),
        (b"\"Kind\",\"Agent_Id\",\"Queue_Id\"\n", "rocprofv3 --output-format pftrace"),
        (b"\xfd7zXZ\0\0", "xz -dc"),
        (b"BZh91AY&SY", "bzip2 -dc"),
        (b"PK\x03\x04", "unzip"),
        (br#"{"name": "package"}"#, "no traceEvents"),
        (br#"[1, {"a": 2}]"#, "nothing with a `ph`"),
        (b"hello", "not a trace"),
        (b" \r\n", "is empty"),
    ];
    for (bytes, words) in cases {
        assert!(refusal(bytes).contains(words), "{}", refusal(bytes));
    }
}

#[test]
fn a_trace_with_no_spans_says_so() {
    let found = report(trace("M thread_name\nO snapshot 5\nX timeless"));
    for words in ["no spans", "1 event skipped", "having no ts"] {
        assert_warns(&found, words);
    }
}

#[test]
fn input_up_to_a_limit_is_read_and_past_it_refused() {
    let complete = |depth: u32| {
        trace(&(0..depth).map(|at| format!("X a {at} {}\n", 2 * (depth - at))).collect::<String>())
    };
    assert_eq!(report(complete(16_384))["spans"][0]["count"], 16_384);
    let named = |len| trace(&format!("X {} 0 1", "n".repeat(len)));
    assert_eq!(report(named(1 << 20))["spans"][0]["count"], 1);
    let cases = [
        (complete(16_385), "limit of 16,384"),
        (trace(&"B a 0\n".repeat(16_385)), "limit of 16,384"),
        (named((1 << 20) + 1), "limit of 1,048,576 bytes in a name"),
        (format!(r#"[{{"ph":"X","args":{}"#, "[".repeat(100_000)), "limit of 200"),
        (
            trace(&(0..250_001).map(|tid| format!("i a 0 \"tid\":{tid}\n")).collect::<String>()),
            "250,000 threads",
        ),
    ];
    for (text, words) in cases {
        assert!(refusal(&text).contains(words), "{}", refusal(&text));
    }
}

#[test]
fn a_lost_end_does_not_swallow_what_follows() {
    let runs: String = (0..17_000)
        .map(|at| format!("B run {0}\nB lost {0}.5\nE run {1}\n", 2 * at, 2 * at + 1))
        .collect();
    let found = report(trace(&runs));
    assert_eq!(
        (spans(&found), &found["health"]["unfinished_spans"]),
        (vec!["run 17000 17000 17000".into()], &17_000.into())
    );
}

#[test]
fn text_after_the_end_is_refused_even_behind_zeros() {
    assert!(refusal(trace("X a 0 1") + "\0[]").contains("the end of the file"));
}
