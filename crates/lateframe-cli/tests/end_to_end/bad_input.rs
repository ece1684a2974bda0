//! Files that are not whole traces.

use std::fs;

use lateframe_core::format::file_header;

use crate::harness::{Sandbox, run, spans, tests};

tests![
    what_cannot_be_read_gets_one_sentence,
    a_cut_trace_gives_what_came_before_the_cut,
    a_damaged_trace_gives_the_rest_and_counts_the_loss,
    a_trace_may_come_through_a_pipe,
    file_names_in_messages_are_quoted_and_inert,
];

fn what_cannot_be_read_gets_one_sentence(sandbox: &Sandbox) {
    let files: [(&str, &[u8]); 4] = [
        ("empty", b""),
        ("foreign", b"\x89PNG\r\n\x1a\n and so on"),
        ("newer", &file_header(2)),
        ("stub", &file_header(1)[..11]),
    ];
    files.iter().for_each(|(name, bytes)| fs::write(sandbox.path(name), bytes).unwrap());
    let cases = [
        ("missing", "No such file"),
        (".", "directory"),
        ("empty", "is empty"),
        ("foreign", "is not a"),
        ("newer", "version 2"),
        ("stub", "cut off"),
    ];
    for (name, words) in cases {
        for command in ["report", "export --format chrome -o out.json", "recover"] {
            let ran =
                run(&mut sandbox.lateframe(&format!("{command} {name}"))).expect(2).says(words);
            assert!(ran.stdout.is_empty() && ran.stderr.lines().count() == 1, "{ran:?}");
        }
    }
    assert_eq!(sandbox.files().len(), files.len());
}

fn dense_trace(sandbox: &Sandbox) -> Vec<u8> {
    sandbox.record("", || spans("work", 100_000));
    fs::read(sandbox.path("trace.lft")).unwrap()
}

fn a_cut_trace_gives_what_came_before_the_cut(sandbox: &Sandbox) {
    let bytes = dense_trace(sandbox);
    fs::write(sandbox.path("half.lft"), &bytes[..bytes.len() / 2]).unwrap();
    let half = sandbox.report("half.lft");
    assert!((43_000..=50_000).contains(&half.count("work")), "{}", half.count("work"));
    assert!(half.0["health"]["lost_events"].is_null() && half.0["health"]["intact"] == false);
    run(&mut sandbox.lateframe("report half.lft")).expect(0).says("cut off");

    fs::write(sandbox.path("nearly.lft"), &bytes[..bytes.len() - 1]).unwrap();
    let nearly = sandbox.report("nearly.lft");
    assert_eq!(nearly.count("work"), 100_000);
    nearly.assert_warns("cut off");
}

fn a_damaged_trace_gives_the_rest_and_counts_the_loss(sandbox: &Sandbox) {
    let mut bytes = dense_trace(sandbox);
    bytes[200_000] ^= 1;
    bytes.drain(400_000..400_100);
    fs::write(sandbox.path("damaged.lft"), bytes).unwrap();
    let report = sandbox.report("damaged.lft");
    assert!((80_000..95_000).contains(&report.count("work")), "{}", report.count("work"));
    assert_eq!(report.attempted(), 200_000);
    assert_eq!(report.at("/health/lost_events"), report.at("/health/missing_events"));
    report.assert_warns("2 places");
}

fn a_trace_may_come_through_a_pipe(sandbox: &Sandbox) {
    dense_trace(sandbox);
    let mut shell = sandbox.inside(std::process::Command::new("sh"));
    shell.args(["-c", r#"cat trace.lft | "$0" report /dev/stdin"#, crate::harness::LATEFRAME]);
    assert!(run(&mut shell).expect(0).stdout.contains("100,000 spans"));
}

fn file_names_in_messages_are_quoted_and_inert(sandbox: &Sandbox) {
    let cut = r#"[{"ph":"X","name":"work","ts":1,"dur":1,"args":{"frame_id":1}},{"ph""#;
    fs::write(sandbox.path("other.json"), cut).unwrap();
    let names = [("a b", "'a b'"), ("it's", "\"it's\""), ("a\x1b[2Jb", r"$'a\x1B[2Jb'")];
    for (name, quoted) in names {
        let given = |command: &str| run(sandbox.lateframe(command).arg(name));
        given("report").expect(2).says(&format!("cannot read {quoted}: No such file"));
        fs::write(sandbox.path(name), "").unwrap();
        given("report").expect(2).says(&format!("{quoted} is empty"));

        fs::write(sandbox.path(name), cut).unwrap();
        given("report --frame work").expect(0).says(&format!("{quoted} gives its frames"));
        given("report other.json").expect(0).says(&format!("warning: {quoted}: "));
        for command in ["report", "report other.json", "explain other.json", "diff other.json"] {
            let ran = given(command).expect(0);
            assert!(!(ran.stdout.clone() + &ran.stderr).contains('\x1b'), "{ran:?}");
        }
        let json = given("report --format json").expect(0).stdout;
        assert!(json.contains(&serde_json::to_string(name).unwrap()), "{json}");
    }
}
