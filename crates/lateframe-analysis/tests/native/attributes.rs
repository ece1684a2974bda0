//! Attributes: in explanations, as conditions, as groups, and as the reason for a slow batch.

use lateframe_analysis::{AnswerFormat, ExportFormat, Options, ReportFormat, Selection, Table};
use lateframe_core::format::{Record, Value};
use serde_json::json;

use crate::builder::{END, name};
use crate::script::{
    MS, Recorded, Script, Steps, attribute, begin_frame, end_frame, frame, json, served, stage,
};

const LONG_ID: u64 = (1 << 60) + 1;

/// Frame `id` takes `1 + id % 10` ms. `b` is its route, `c` its size and `d` an id.
fn requests(count: u64) -> Recorded {
    let steps = (0..count).flat_map(|id| {
        let (mut steps, at) = (served(frame(id), 20 * id, 1 + id % 10), 20 * id);
        let route = Value::Text(if id % 10 < 8 { "/embed" } else { "/chat" });
        let values = [
            ('b', Value::Text("not yet")),
            ('b', route),
            ('c', Value::Signed(id as i64)),
            ('d', Value::Unsigned(LONG_ID + id)),
        ];
        steps.splice(1..1, values.map(|(letter, value)| (at, attribute(frame(id), letter, value))));
        steps
    });
    Script::new(8).on(1, steps.collect()).finish()
}

#[test]
fn a_late_frame_shows_the_last_value_of_each_attribute_whole() {
    let late = &requests(10).explain()["late_frames"][0];
    assert_eq!(late["attributes"], json!({"b": "/chat", "c": 8, "d": LONG_ID + 8}));
}

#[test]
fn text_comes_whole_from_its_pieces_or_not_at_all() {
    let piece = |letter, offset, goes_on, text| {
        (
            1,
            Record::Attribute {
                frame: frame(0),
                name: name(letter),
                offset,
                goes_on,
                value: Value::Text(text),
            },
        )
    };
    let pieces = [
        piece('b', 0, true, "one "),
        piece('b', 4, false, "two"),
        piece('c', 0, true, "one "),
        piece('c', 8, false, "three"),
    ];
    let mut steps = served(frame(0), 0, 9);
    steps.splice(2..2, pieces);
    assert_eq!(
        Script::new(8).on(1, steps).finish().explain()["late_frames"][0]["attributes"],
        json!({"b": "one two"})
    );
}

#[test]
fn conditions_choose_the_frames_of_every_figure() {
    let recorded = requests(100);
    let counts = |conditions: &[&str]| {
        let report =
            json(|out| recorded.only(conditions)?.report()?.write(ReportFormat::Json, out));
        ["/frames/count", "/frames/late", "/stages/0/count", "/spans/0/count"]
            .map(|it| report.pointer(it).unwrap().as_u64().unwrap())
    };
    assert_eq!(counts(&["b=/chat"]), [20, 20, 20, 20]);
    assert_eq!(counts(&[" b != /chat ", "c<50"]), [40, 0, 40, 40]);
    assert_eq!(counts(&["c>=98.5"]), [1, 1, 1, 1]);
    assert_eq!(counts(&["run=camera", &format!("d={}", LONG_ID + 3)]), [1, 0, 1, 1]);

    let error = |condition| recorded.only(&[condition]).err().unwrap().to_string();
    assert_eq!(error("b=not yet"), "no frame has b=not yet");
    assert!(
        error("bb=1").starts_with(
            "no frame has an attribute named \"bb\"; the nearest that they have: \"b\""
        )
    );
    assert!(error("b").starts_with("give a name, a sign and a value"));
    assert!(error("b>/chat").starts_with("only numbers"));

    let (mut csv, chat) = (Vec::new(), recorded.only(&["b=/chat"]).unwrap());
    chat.export(ExportFormat::Csv(Table::Frames), &Selection::all(), &mut csv).unwrap();
    assert_eq!(String::from_utf8(csv).unwrap().matches("/chat").count(), 20);
}

#[test]
fn a_frame_is_found_by_its_id_although_it_was_on_time() {
    let trace = requests(100).only(&[&format!("d={}", LONG_ID + 42)]).unwrap();
    let explained = json(|out| trace.explain(&Selection::all())?.write(AnswerFormat::Json, out));
    assert_eq!(
        (&explained["other_frames"][0]["id"], &explained["late_frames"]),
        (&json!(42), &json!([]))
    );
}

#[test]
fn an_id_that_is_used_again_has_the_attributes_of_each_use() {
    let steps =
        [("/embed", 0), ("/chat", 20), ("/embed", 40)].into_iter().flat_map(|(route, at)| {
            let mut steps = served(frame(7), at, 1 + at / 20);
            steps.insert(1, (at, attribute(frame(7), 'b', Value::Text(route))));
            steps
        });
    let trace = Script::new(8).on(1, steps.collect()).finish().only(&["b=/chat"]).unwrap();
    let frames = &json(|out| trace.report()?.write(ReportFormat::Json, out))["frames"];
    assert_eq!((&frames["count"], &frames["latency"]["max_ns"]), (&json!(1), &json!(2 * MS)));
}

#[test]
fn groups_are_values_or_ranges_or_the_worst_of_many() {
    let trace = requests(100).open(&Options::new());
    let by = |name| json(|out| trace.report_by(name)?.write(ReportFormat::Json, out));
    let rows = |report: &serde_json::Value| {
        let groups = report["groups"].as_array().unwrap().iter();
        json!(
            groups
                .map(|it| [&it["value"], &it["frames"]["count"], &it["frames"]["late"]])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(rows(&by("b")), json!([["/chat", 20, 20], ["/embed", 80, 0]]));
    let ranges = json!([
        ["0 to 1", 1, 0],
        ["1 to 2", 1, 0],
        ["2 to 5", 3, 0],
        ["5 to 10", 5, 2],
        ["10 to 20", 10, 2],
        ["20 to 50", 30, 6],
        ["50 to 100", 50, 10]
    ]);
    assert_eq!(rows(&by("c")), ranges);

    let ids = by("d");
    let late: Vec<_> = rows(&ids).as_array().unwrap().iter().map(|it| it[2].as_u64()).collect();
    assert_eq!(late, [Some(1); 20]);
    assert_eq!(
        (&ids["other_groups"]["values"], &ids["other_groups"]["frames"]["count"]),
        (&json!(80), &json!(80))
    );
    assert!(
        trace.report_by("route").unwrap_err().to_string().contains("no frame has an attribute")
    );
}

/// Four frames come 1 ms apart, and their batch starts 2 ms after the last. It takes as long as their largest `c`.
fn batches() -> Recorded {
    let (size, mut steps) = (|id: u64| if id == 102 { 80 } else { 4 + id % 3 }, Steps::new());
    for (batch, at) in (0..40).map(|it| (4 * it..4 * it + 4, 100 * it)) {
        for id in batch.clone() {
            let value = attribute(frame(id), 'c', Value::Unsigned(size(id)));
            steps.extend([begin_frame(frame(id)), value].map(|it| (at + id % 4, it)));
        }
        steps.push((at + 5, stage('a', frame(batch.start))));
        steps.extend(batch.clone().skip(1).map(|id| (at + 5, Record::Serves { frame: frame(id) })));
        let end = at + 5 + batch.clone().map(size).max().unwrap();
        steps.push((end, END));
        steps.extend(batch.map(|id| (end, end_frame(frame(id), false))));
    }
    Script::new(30).on(1, steps).finish()
}

#[test]
fn the_mate_that_padded_a_batch_is_named() {
    let recorded = batches();
    let explained = recorded.explain();
    let told = explained["late_frames"].as_array().unwrap().iter().map(|it| {
        let reason = &it["cause"]["reason"];
        json!([
            it["id"],
            it["cause"]["frame"]["id"],
            reason["kind"],
            reason["value"],
            reason["batch_mate"]["id"]
        ])
    });
    let expected =
        [100, 101, 102, 103].map(|id| json!([id, 102, "input", 80.0, (id != 102).then_some(102)]));
    assert_eq!(told.collect::<Vec<_>>(), expected);
    let text = recorded.explain_as(AnswerFormat::Text);
    assert!(text.contains("Its batch for a took 80.0 ms instead of 6.00 ms. That batch had frame 102, whose c was 80"), "{text}");
}

#[test]
fn batches_have_their_sizes_their_wait_to_fill_and_every_member() {
    let recorded = batches();
    let row = &recorded.report()["stages"][0]["batches"];
    assert_eq!(
        (&row["count"], &row["size"]),
        (&json!(40), &json!({"min": 4, "mean": 4.0, "p50": 4, "max": 4}))
    );
    assert_eq!([&row["fill"]["min_ns"], &row["fill"]["max_ns"]], [2 * MS, 5 * MS]);
    let spans = String::from_utf8(recorded.export(ExportFormat::Csv(Table::Spans)).0).unwrap();
    assert_eq!(spans.matches(r#"{""run"":""camera"",""id"":"#).count(), 160);
}
