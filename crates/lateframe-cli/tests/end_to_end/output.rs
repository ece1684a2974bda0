//! The report as text and CSV, and where it is written.

use std::fs;

use lateframe::{Run, stage};
use unicode_width::UnicodeWidthStr;

use crate::harness::{Sandbox, run, spans, tests};

tests![
    text_fits_100_columns_and_names_cannot_steer_the_terminal,
    csv_agrees_with_json_and_holds_no_formula,
    a_files_name_gives_its_format_unless_one_is_asked_for,
    an_output_file_is_replaced_only_by_a_whole_one,
    an_output_never_replaces_a_database,
    standard_output_may_be_a_log_or_a_closed_pipe,
];

const AWKWARD: [&str; 6] =
    ["=cmd|' /C calc'!A0", "a,\"b\"\nc", "\x1b[2Jclear\u{202e}", "推論", "</script>", ""];

fn awkward_names() {
    let long = "検出".repeat(80) + "end";
    lateframe::set_thread_name(AWKWARD[2]);
    let camera = Run::new(&long).with_deadline(std::time::Duration::from_nanos(1));
    for name in AWKWARD.into_iter().chain([&*long]) {
        let frame = camera.begin_frame();
        frame.ready_for(name, &long);
        drop(stage!(name, frame));
        spans(name, 2);
        lateframe::counter!(name, -1e300);
        let now_ns = lateframe::now_ns();
        lateframe::DeviceTrack::new(&long, name).kernel("kernel", now_ns - 4, now_ns).record();
        frame.finish();
        camera.begin_frame().discard(name);
    }
}

fn text_fits_100_columns_and_names_cannot_steer_the_terminal(sandbox: &Sandbox) {
    sandbox.record("", awkward_names);
    let text = run(&mut sandbox.lateframe("report trace.lft")).expect(0).stdout;
    for line in text.lines() {
        assert!(line.width() <= 100 && !line.contains(['\x1b', '\u{202e}']), "{line}");
    }
    let leading: Vec<_> = text.lines().skip(1).take(2).collect();
    assert!(
        leading[0].starts_with("Frames: 7 finished") && leading[1].starts_with("Late: 14"),
        "{text}"
    );
    assert!(text.contains("推論") && text.contains("end") && text.contains("Health"), "{text}");
}

fn csv_agrees_with_json_and_holds_no_formula(sandbox: &Sandbox) {
    let report = sandbox.record("", awkward_names);
    let text = run(&mut sandbox.lateframe("report trace.lft --format CSV")).expect(0).stdout;
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert!(rows.iter().all(|row| !row["name"].starts_with('=')));
    for name in AWKWARD {
        let is_it = |row: &&std::collections::HashMap<String, String>| {
            row["kind"] == "span" && row["name"].trim_start_matches('\'') == name
        };
        let row = rows.iter().find(is_it).unwrap();
        assert_eq!(row["count"], "3");
        assert_eq!(row["total_ns"], report.span(name).at("/total_ns").to_string());
    }
    assert_eq!([&rows[0]["kind"], &rows[0]["count"], &rows[0]["dropped"]], ["frames", "7", "7"]);
}

fn a_files_name_gives_its_format_unless_one_is_asked_for(sandbox: &Sandbox) {
    sandbox.record("", awkward_names);
    for (command, file, format) in [
        ("report", "page.HTML", "html"),
        ("report", "figures.json", "json"),
        ("report", "figures.csv", "csv"),
        ("report", "figures.txt", "text"),
        ("report --format text", "figures.json", "text"),
        ("explain", "causes.json", "json"),
        ("explain", "causes.csv", "text"),
    ] {
        run(&mut sandbox.lateframe(&format!("{command} trace.lft -o {file}"))).expect(0);
        let asked = format!("{} trace.lft --format {format}", command.split(' ').next().unwrap());
        let printed = run(&mut sandbox.lateframe(&asked)).expect(0).stdout;
        assert!(fs::read_to_string(sandbox.path(file)).unwrap() == printed, "{command} -o {file}");
    }
}

fn an_output_never_replaces_a_database(sandbox: &Sandbox) {
    let database = b"SQLite format 3\0 and so on";
    fs::write(sandbox.path("report.sqlite"), database).unwrap();
    fs::write(sandbox.path("in.json"), r#"[{"ph":"X","name":"a","ts":0,"dur":1}]"#).unwrap();
    run(&mut sandbox.lateframe("report in.json -o report.sqlite")).expect(2).says("is a trace");
    assert_eq!(fs::read(sandbox.path("report.sqlite")).unwrap(), database);
}

fn an_output_file_is_replaced_only_by_a_whole_one(sandbox: &Sandbox) {
    sandbox.record("", || spans("work", 3));
    let read = || fs::read_to_string(sandbox.path("out.txt")).unwrap();
    assert_eq!(run(&mut sandbox.lateframe("report trace.lft -o out.txt")).expect(0).stdout, "");
    let good = read();
    assert!(good.contains("3 spans"));
    run(&mut sandbox.lateframe("report trace.lft --frame none -o out.txt")).expect(2);
    run(&mut sandbox.lateframe("export trace.lft --format csv --id 3 -o out.txt")).expect(2);
    let mut limited = sandbox.inside(std::process::Command::new("sh"));
    let script =
        r#"trap "" XFSZ; ulimit -f 1; "$0" export trace.lft --format flamegraph -o out.txt"#;
    run(limited.args(["-c", script, crate::harness::LATEFRAME])).expect(2).says("too large");
    run(&mut sandbox.lateframe("report trace.lft -o ./trace.lft")).expect(2).says("being read");
    run(&mut sandbox.lateframe("report trace.lft -o no/folder"))
        .expect(2)
        .says("cannot write no/folder");
    assert_eq!((read(), sandbox.files().len()), (good, 2));
    assert_eq!(sandbox.report("trace.lft").count("work"), 3);
}

fn standard_output_may_be_a_log_or_a_closed_pipe(sandbox: &Sandbox) {
    sandbox.record("", || spans("work", 3));
    fs::write(sandbox.path("log"), "earlier\n").unwrap();
    let log = fs::File::options().append(true).open(sandbox.path("log")).unwrap();
    run(sandbox.lateframe("report trace.lft -o /dev/stdout").stdout(log)).expect(0);
    let text = fs::read_to_string(sandbox.path("log")).unwrap();
    assert!(text.starts_with("earlier\n") && text.contains("3 spans"), "{text}");
    for command in ["counters", "completions bash", "export trace.lft --format parquet -o -"] {
        let (_, closed) = std::io::pipe().unwrap();
        run(sandbox.lateframe(command).stdout(closed)).expect(0);
    }
    run(&mut sandbox.lateframe("capture /dev/null -o -")).expect(2).says("needs a file");
}
