//! Stacks, tables, and cutting an export.

use std::time::Duration;

use lateframe_analysis::{ExportFormat, Options, Selection, Table};
use serde_json::{Value, json};

use crate::emitters::KINETO;
use crate::frames::frames;
use crate::{open, report, spans, trace};

const STEPS: &str = r#"
    X model_run 100 10
    X - 101 4 "name":"conv 5","args":{"shape":[1,2]}
    X =a;b 106 2
    C depth 103 "args":{"value":-1.5}
    X between 115 1
    C depth 116 "args":{"value":2}
    X model_run 120 30
    X - 121 6 "name":"conv 5""#;

fn export(lines: &str, format: ExportFormat, selection: &Selection) -> String {
    let mut out = Vec::new();
    open(trace(lines), &Options::new()).unwrap().export(format, selection, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Without the first column, which is the file's name.
fn table(table: Table, selection: &Selection) -> Vec<String> {
    let text = export(STEPS, ExportFormat::Csv(table), selection);
    text.lines().skip(1).map(|line| line.split_once(',').unwrap().1.into()).collect()
}

#[test]
fn folded_stacks_have_self_time_and_survive_any_name() {
    let expected = "cpu;thread_0;between 1000\ncpu;thread_0;model_run 28000\n\
        cpu;thread_0;model_run;=a:b 2000\ncpu;thread_0;model_run;conv_5 10000\n";
    assert_eq!(export(STEPS, ExportFormat::Folded, &Selection::all()), expected);
}

#[test]
fn a_flame_graph_has_each_stack_and_keeps_names_as_text() {
    let svg = export("X <script>& 0 4\nX inner 1 1", ExportFormat::FlameGraph, &Selection::all());
    assert!(svg.contains("<title>&lt;script&gt;&amp; (4,000 ns, 100.00%)</title>"), "{svg}");
    assert!(svg.contains("<title>inner (1,000 ns, 25.00%)</title>"));
}

#[test]
fn tables_have_the_documented_columns_and_no_formula() {
    let page = std::fs::read_to_string("../../docs/export.md").unwrap();
    for (table, title) in
        [(Table::Frames, "frames"), (Table::Spans, "spans"), (Table::Counters, "counters")]
    {
        let section =
            page.split(&format!("### {title}\n")).nth(1).unwrap().split("\n#").next().unwrap();
        let cells = section.lines().filter_map(|line| line.strip_prefix("| `")?.split(" |").next());
        let documented = cells.collect::<Vec<_>>().join(",").replace(['`', ' '], "");
        let text = export(STEPS, ExportFormat::Csv(table), &Selection::all());
        assert_eq!(text.lines().next(), Some(&*documented));
    }
    let all = Selection::all();
    assert_eq!(
        table(Table::Frames, &all)[1],
        "model_run,1,1,20000,30000,,,,false,finished,,,false,false,,,,"
    );
    assert_eq!(table(Table::Counters, &all)[0], "process 0,0,thread 0,depth,3000,-1.5,cpu,,1.0");
    let expected = [
        r#"process 0,0,thread 0,cpu,conv 5,1000,4000,4000,1,model_run,1,0,1,conv 5,true,true,,"{""shape"":[1,2]}",,"#,
        "process 0,0,thread 0,cpu,'=a;b,6000,2000,2000,1,model_run,1,0,1,'=a;b,true,true,,,,",
    ];
    assert_eq!(table(Table::Spans, &all)[..2], expected);
}

#[test]
fn an_export_is_cut_to_a_window_or_to_frames() {
    let sizes = |selection| {
        [Table::Frames, Table::Spans, Table::Counters].map(|it| table(it, &selection).len())
    };
    let micros = Duration::from_micros;
    assert_eq!(sizes(Selection::all()), [2, 6, 2]);
    assert_eq!(sizes(Selection::all().start(micros(9)).end(micros(17))), [1, 2, 1]);
    assert_eq!(sizes(Selection::all().frames(0..=0)), [1, 3, 1]);
    assert_eq!(sizes(Selection::all().frames(1..=9).run("model_run")), [1, 2, 0]);
    let trace = open(trace(STEPS), &Options::new()).unwrap();
    let none = trace.export(ExportFormat::Folded, &Selection::all().run("other"), std::io::sink());
    assert!(none.unwrap_err().to_string().contains("no frame matches"));
}

#[test]
fn a_cut_does_not_move_the_warmup() {
    let (trace, mut out) =
        (open(trace(STEPS), &Options::new().warmup_frames(1)).unwrap(), Vec::new());
    trace
        .export(ExportFormat::Csv(Table::Frames), &Selection::all().frames(1..=1), &mut out)
        .unwrap();
    assert!(
        String::from_utf8(out)
            .unwrap()
            .ends_with(",1,20000,30000,,,,false,finished,,,false,false,,,,\n")
    );
}

#[test]
fn a_files_own_flows_are_kept_where_both_ends_lie_in_slices() {
    let exported: Value =
        serde_json::from_str(&export(KINETO, ExportFormat::Chrome, &Selection::all())).unwrap();
    let flows =
        exported["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == "flow");
    let stops: Value = flows.map(|event| json!([event["ph"], event["ts"]])).collect();
    assert_eq!(stops, json!([["s", 10.0], ["f", 20.0]]));
}

#[test]
fn the_chrome_export_reads_back_the_same() {
    let (before, after) =
        (report(trace(KINETO)), report(export(KINETO, ExportFormat::Chrome, &Selection::all())));
    assert_eq!((spans(&after), frames(&after)), (spans(&before), frames(&before)));
}
