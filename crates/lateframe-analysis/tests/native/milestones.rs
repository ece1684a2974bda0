//! Streams of tokens from an engine that batches continuously.

use lateframe_analysis::{AnswerFormat, Changes, Options, ReportFormat};
use lateframe_core::format::{FrameRef, Record, RunKey, Value};
use serde_json::json;

use crate::builder::{END, name};
use crate::script::{
    MS, Recorded, Script, Steps, attribute, begin_frame, cancel, end_frame, json, stage,
};

const CHAT: RunKey = RunKey(9);
const LONG: u64 = 30;

fn request(id: u64) -> FrameRef {
    FrameRef { run: CHAT, id }
}

fn token(id: u64) -> Record<'static> {
    Record::Milestone { frame: request(id), name: name('c') }
}

/// The first `c` is due after 200 ms, and each next one after 60.
fn chat() -> Script {
    let mut script = Script::new(0);
    script.run_of(CHAT, "chat", 0, ("200000000 60000000 c\0", 0));
    script
}

/// A request comes every 100 ms. The engine reads its prompt in `a`, and then gives it `b` in a batch
/// for each of 7 more tokens. The attribute `d` is the prompt's length, and each takes 1 ms to read.
fn serve(step_ms: u64, long_prompt: u64) -> Recorded {
    let prompt = |id| if id == LONG { long_prompt } else { 9 + id % 3 };
    let (mut script, mut engine) = (chat(), Steps::new());
    let arrivals = (0..60).flat_map(|id| {
        let length = attribute(request(id), 'd', Value::Unsigned(prompt(id)));
        [(100 * id, begin_frame(request(id))), (100 * id, length)]
    });
    script.on(2, arrivals.collect());
    let (mut now, mut next, mut running) = (0, 0, Vec::<(u64, u32)>::new());
    while next < 60 || !running.is_empty() {
        now = if running.is_empty() { now.max(100 * next) } else { now };
        let batch: Vec<_> = running.iter().map(|it| it.0).collect();
        if next < 60 && 100 * next <= now {
            engine.push((now, stage('a', request(next))));
            now += prompt(next);
            engine.extend([(now, END), (now, token(next))]);
            running.push((next, 7));
            next += 1;
        }
        let Some((&first, others)) = batch.split_first() else { continue };
        engine.push((now, stage('b', request(first))));
        engine.extend(others.iter().map(|&id| (now, Record::Serves { frame: request(id) })));
        now += step_ms;
        engine.push((now, END));
        for (id, left) in running.iter_mut().take(batch.len()) {
            *left -= 1;
            engine.push((now, token(*id)));
            engine.extend((*left == 0).then_some((now, end_frame(request(*id), false))));
        }
        running.retain(|it| it.1 > 0);
    }
    script.on(1, engine).finish()
}

/// One request with tokens at these times, which then has `end` if that is given.
fn stream(tokens: &[u64], end: Option<(u64, Record<'static>)>) -> Recorded {
    let steps = tokens.iter().map(|&ms| (ms, token(0))).chain(end);
    let mut steps: Steps = [(0, begin_frame(request(0)))].into_iter().chain(steps).collect();
    steps.sort_by_key(|it| it.0);
    chat().on(1, steps).observed_until(1, 1000).finish()
}

#[test]
fn the_first_and_the_gaps_are_figures_of_their_own() {
    let recorded = stream(&[150, 170, 260, 270], Some((275, end_frame(request(0), false))));
    let row = &recorded.report()["milestones"][0];
    let of = |kind: &str| {
        ["count", "late", "p50_ns", "max_ns"].map(|it| row[kind][it].as_u64().unwrap())
    };
    assert_eq!((&row["run"], &row["name"]), (&json!("chat"), &json!("c")));
    assert_eq!([of("first"), of("gap")], [[1, 0, 150 * MS, 150 * MS], [3, 1, 20 * MS, 90 * MS]]);
    assert_eq!(recorded.counts(["count", "late", "with_deadline"]), [1, 1, 1]);
    let text = recorded.explain_as(AnswerFormat::Text);
    assert!(text.contains("Its c 3 came 90.0 ms after c 2, 30.0 ms over the deadline"), "{text}");
    let times = [150, 170, 260, 270].map(|ms| (ms * MS).to_string()).join(",");
    let table =
        recorded.export(lateframe_analysis::ExportFormat::Csv(lateframe_analysis::Table::Frames));
    assert!(String::from_utf8(table.0).unwrap().contains(&format!("[{times}]")));
}

#[test]
fn a_milestone_after_the_end_is_counted_and_changes_no_figure() {
    let end = Some((120, end_frame(request(0), false)));
    let [mut clean, mut stray] =
        [&[100, 110][..], &[100, 110, 900]].map(|it| stream(it, end).report());
    assert_eq!(std::mem::take(&mut stray["milestones"][0]["after_end"]), 1);
    assert_eq!(std::mem::take(&mut clean["milestones"][0]["after_end"]), 0);
    for key in ["milestones", "frames", "duration_ns"] {
        assert_eq!(clean[key], stray[key]);
    }
    assert!(
        stray["health"]["warnings"].to_string().contains("1 milestone left out, for coming after")
    );
}

#[test]
fn a_stream_that_is_given_up_or_hangs_is_late_only_if_a_token_was_overdue() {
    let keys = ["late", "cancelled", "late_cancelled", "late_unfinished", "dropped"];
    let counts = |tokens: &[u64], ms| stream(tokens, Some((ms, cancel(request(0))))).counts(keys);
    assert_eq!(counts(&[], 199), [0, 1, 0, 0, 0]);
    assert_eq!(counts(&[], 201), [1, 1, 1, 0, 0]);
    assert_eq!(counts(&[100, 150], 200), [0, 1, 0, 0, 0]);
    assert_eq!(counts(&[100, 150], 250), [1, 1, 1, 0, 0]);
    let hung = stream(&[100, 150], None);
    assert_eq!(hung.counts(keys), [1, 0, 0, 1, 0]);
    let milestone = &hung.explain()["late_frames"][0]["milestone"];
    assert_eq!((&milestone["reached"], &milestone["ns"]), (&json!(false), &json!(850 * MS)));
    // One that needs no token misses none.
    assert_eq!(stream(&[], Some((500, end_frame(request(0), false)))).counts(keys), [0; 5]);
}

#[test]
fn a_long_prompt_is_named_for_its_own_first_token_and_for_the_others_gaps() {
    assert_eq!(serve(20, 10).counts(["count", "late"]), [60, 0]);
    let recorded = serve(20, 500);
    let explained = recorded.explain();
    let late = explained["late_frames"].as_array().unwrap();
    let told =
        |it: &serde_json::Value| (it["id"].as_u64().unwrap(), it["milestone"]["kind"].to_string());
    let expected =
        [(29, "gap"), (30, "first"), (31, "first"), (32, "first"), (33, "first"), (34, "first")];
    assert_eq!(
        late.iter().map(told).collect::<Vec<_>>(),
        expected.map(|it| (it.0, json!(it.1).to_string()))
    );
    for frame in late {
        let (cause, sum) = (&frame["cause"], |parts: &serde_json::Value| {
            json!(parts.as_array().unwrap().iter().flat_map(|it| it["ns"].as_u64()).sum::<u64>())
        });
        assert_eq!(
            [&cause["name"], &cause["frame"]["id"], &cause["attributes"]],
            [&json!("a"), &json!(LONG), &json!({"d": 500})]
        );
        assert_eq!([&cause["reason"]["kind"], &cause["reason"]["name"]], ["input", "d"]);
        assert_eq!(sum(&frame["parts"]), frame["latency_ns"]);
        assert_eq!(sum(&frame["milestone"]["parts"]), frame["milestone"]["ns"]);
    }
    assert_eq!(explained["remedies"][0]["cured"], 6);

    let sifted = recorded.sifted(24_000);
    let [whole, kept] = [recorded.report(), sifted.report()];
    for key in [
        "/frames/late",
        "/frames/with_deadline",
        "/milestones/0/gap/count",
        "/milestones/0/gap/late",
        "/milestones/0/first/max_ns",
        "/stages/1/batches/count",
        "/causes/0/late",
    ] {
        assert_eq!(whole.pointer(key).unwrap(), kept.pointer(key).unwrap(), "{key}");
    }
    assert_eq!(sifted.explain()["late_frames"][0]["cause"]["attributes"], json!({"d": 500}));
}

#[test]
fn a_budget_holds_milestones_to_limits_and_sets_their_deadlines() {
    let limit = |text: &str| format!("[runs.chat.milestones.c]\n{text}");
    serve(20, 500).assert_checks(&[
        (&limit("first.p50 = '50ms'\ngap.p90 = '40ms'"), 0, "met: 2 limits"),
        (&limit("gap.max = '400ms'"), 1, "gaps in c of chat max 520 ms 400 ms BROKEN"),
        (&limit("first.miss_rate = '5%'"), 1, "8.33% 5.00% BROKEN"),
        (&limit("first = { deadline = '1s', miss_rate = 0 }"), 0, "met: 1 limit"),
        (&limit("first.min_count = 61"), 1, "60 61 BROKEN"),
        ("[runs.chat.milestones.token]\nfirst.max = '1s'", 2, "no milestone named \"token\""),
        ("[runs.chat]\nmax = '9s'\nmilestones.token.gap.deadline = '1s'", 2, "no milestone named"),
    ]);
}

#[test]
fn sifting_hides_no_miss_from_a_budget() {
    let quick = (1..300).flat_map(|id| {
        [
            (10 * id, begin_frame(request(id))),
            (10 * id + 1, token(id)),
            (10 * id + 1, end_frame(request(id), false)),
        ]
    });
    let given_up = vec![(0, begin_frame(request(0))), (150, cancel(request(0)))];
    let recorded = chat().on(1, given_up).on(2, quick.collect()).finish();
    let sifted = recorded.sifted(4000);
    assert!(sifted.refuses_a_new_deadline());
    for trace in [sifted, recorded] {
        trace.assert_checks(&[("[runs.chat.milestones.c]\nfirst.max = '100ms'", 1, "150 ms")]);
    }
}

#[test]
fn predict_and_diff_give_the_gaps_of_a_faster_engine() {
    let [slow, fast] = [20, 10].map(|step_ms| serve(step_ms, 10));
    let [before, after] = [&slow, &fast].map(|it| it.open(&Options::new()));
    let prediction = before.predict(&Changes::new().scale("b", 0.5)).unwrap();
    let predicted = &json(|out| prediction.write(AnswerFormat::Json, out))["milestones"][0];
    let real = &json(|out| after.report()?.write(ReportFormat::Json, out))["milestones"][0];
    assert_eq!(predicted["before"]["gap"]["p50_ns"], 20 * MS);
    for kind in ["first", "gap"] {
        assert_eq!(predicted["after"][kind]["p50_ns"], real[kind]["p50_ns"], "{kind}");
    }
    let diff = json(|out| before.diff(&after)?.write(AnswerFormat::Json, out));
    let gap = diff["milestones"].as_array().unwrap().iter().find(|it| it["figure"] == "gap_p50_ns");
    assert_eq!(
        (&gap.unwrap()["verdict"], &gap.unwrap()["after"]),
        (&json!("better"), &json!(10 * MS))
    );
    let stalled = serve(20, 500).open(&Options::new());
    let diff = json(|out| stalled.diff(&before)?.write(AnswerFormat::Json, out));
    let row =
        diff["milestones"].as_array().unwrap().iter().find(|it| it["figure"] == "first_miss_rate");
    assert_eq!(json!([row.unwrap()["before"], row.unwrap()["after"]]), json!([5.0 / 60.0, 0.0]));
}
