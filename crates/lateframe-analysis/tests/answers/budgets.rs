//! Budgets, as people type them.

use lateframe_analysis::{AnswerFormat, Budget};
use serde_json::Value;

use crate::{capture, open, span};

/// On 100 frames of `work`, which take 1 to 100 ms, with a `layer` of half that inside.
fn check(budget: impl AsRef<[u8]>) -> Result<Value, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, budget).unwrap();
    let budget = Budget::open(&file).map_err(|error| error.to_string())?;
    let events = (0..100).flat_map(|id| {
        let (begin, length, tag) = (id as f64 * 2e5, (id + 1) as f64 * 1e3, ("cam", id));
        [
            capture(begin, tag),
            span("work", 0, begin, length, Some(tag)),
            span("layer.1", 0, begin, length / 2.0, None),
        ]
    });
    let trace = open(&events.collect::<Vec<_>>(), &budget.options());
    let (check, mut json) = (trace.check(&budget).map_err(|error| error.to_string())?, Vec::new());
    check.write(AnswerFormat::Json, &mut json).unwrap();
    let json: Value = serde_json::from_slice(&json).unwrap();
    assert_eq!(json["met"], check.is_met());
    Ok(json)
}

#[test]
fn each_limit_is_met_at_its_figure_and_broken_just_below() {
    let cases = [
        ("[frames]\nmax", "'100ms'", "'99.999ms'"),
        ("[frames]\np50", "'50.5ms'", "'50.4ms'"),
        ("[frames]\nmin_count", "100", "101"),
        ("deadline = '93ms'\n[frames]\nmiss_rate", "'7%'", "'6.99%'"),
        ("warmup = 50\n[runs.cam]\nmean", "'75.5ms'", "'75.4ms'"),
        ("[stages.work]\np99", "'99.01ms'", "'99ms'"),
        ("[spans.'layer.1']\nmax", "'50ms'", "'49ms'"),
    ];
    for (key, met, broken) in cases {
        assert_eq!(check(format!("{key} = {met}")).unwrap()["met"], true, "{key}");
        assert_eq!(check(format!("{key} = {broken}")).unwrap()["met"], false, "{key}");
    }
}

#[test]
fn a_file_from_another_editor_means_the_same() {
    let clean =
        check("deadline = \"93ms\"\n[frames]\np999 = \"90ms\"\nmiss_rate = \"1%\"\n").unwrap();
    let typed = "\u{feff}Deadline=\" 93 MS\"\r\n\r\n[ Frames ]\r\n'P99.9' = \"90 ms\" # tail\r\nMiss-Rate = \"1 %\"";
    let wide: Vec<_> = typed.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [typed.as_bytes(), &wide] {
        assert_eq!(check(bytes).unwrap()["limits"], clean["limits"]);
    }
}

#[test]
fn what_cannot_be_judged_is_never_a_pass() {
    let cases = [
        (
            "[stages.Work]\np99 = '1s'",
            "line 2: the trace has no stage named \"Work\"; the nearest that it has: \"work\"",
        ),
        ("[stages.'layer.1']\np99 = '1s'", "put it under [spans]"),
        ("[stages.work]", "at least one limit"),
        ("[spans.layer.1]\nmax = '1s'", "with dots in quotes"),
        ("[runs.other]\nmax = '1s'", "no run named \"other\""),
        ("[frames]\n\np99 = 30", "line 3 (p99 = 30): a duration needs its unit"),
        ("[frames]\np99 = '30'", "give a number and its unit"),
        ("[frames]\np99 = 30ms", "in quotes"),
        ("[frames]\np98 = '1s'", "the limits here are mean, p50"),
        ("[frames]\nmiss_rate = 0.5", "give a percentage"),
        ("[frames]\nmiss_rate = '1%'", "no deadline"),
        ("[health]\nlost_events = 0", "does not say what its writer lost"),
        ("[stage.work]\np99 = '1s'", "a budget has only"),
        ("# nothing", "sets no limit"),
    ];
    for (budget, words) in cases {
        let message = check(budget).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
}
