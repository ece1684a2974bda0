//! Perfetto and DuckDB judge the exports, of our own traces and of other tools'.
//! `cargo xtask test-slow` runs these, and gives them what they need through the environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Report, Sandbox, given, run, tests};

tests![
    a_tangled_trace_loads_whole,
    spans_that_start_together_keep_their_names,
    the_example_runs_its_network_and_loads_whole,
    other_tools_traces_give_the_expected_figures_and_load_whole,
    other_tools_formats_get_their_messages,
    nvidia_and_vllm_files_give_their_known_figures,
];

/// `PERFETTO_SQL` names a program that takes a trace and queries, and prints tab-separated rows.
fn perfetto(sandbox: &Sandbox, file: &str, queries: &[&str]) -> Vec<String> {
    let ran =
        run(sandbox.inside(Command::new(given("PERFETTO_SQL"))).arg(file).args(queries)).expect(0);
    sorted(ran.stdout.lines().map(String::from))
}

fn duckdb(sandbox: &Sandbox, sql: &str) -> Value {
    let script = "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
    let ran = run(sandbox.inside(Command::new("python3")).args(["-c", script, sql])).expect(0);
    serde_json::from_str(&ran.stdout).unwrap()
}

fn sorted(rows: impl Iterator<Item = String>) -> Vec<String> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort();
    rows
}

/// The count, total and maximum of each name, over its domains.
fn by_name(report: &Report) -> BTreeMap<&str, [u64; 3]> {
    let mut names = BTreeMap::<_, [u64; 3]>::new();
    for row in report.list("/spans") {
        let [count, total, max] =
            ["count", "total_ns", "max_ns"].map(|key| row[key].as_u64().unwrap());
        let sum = names.entry(row["name"].as_str().unwrap()).or_default();
        *sum = [sum[0] + count, sum[1] + total, sum[2].max(max)];
    }
    names
}

/// Returns how many arrows each timeline has.
fn assert_judges_agree(sandbox: &Sandbox, trace: &str, report: &Report) -> [u64; 2] {
    let export = |format| {
        run(&mut sandbox.lateframe(&format!("export {trace} --format {format} -o {format}")))
            .expect(0);
    };
    let frames = ["count", "latency/min_ns", "latency/max_ns"]
        .map(|key| report.0.pointer(&format!("/frames/{key}")).unwrap());
    let spans = by_name(report)
        .into_iter()
        .map(|(name, [count, total, max])| format!("{name}\t{count}\t{total}\t{max}"));
    let expected =
        sorted(spans.chain([frames.map(Value::to_string).join("\t").replace("null", "NULL")]));
    let arrows = ["chrome", "perfetto"].map(|format| {
        export(format);
        let arg = |key| format!("coalesce(extract_arg(arg_set_id, 'args.{key}'), extract_arg(arg_set_id, 'debug.{key}'))");
        let queries = [
            "select 'error', name, value from stats where severity != 'info' and value > 0",
            &format!(
                "select name, count(*), sum(dur), max(dur) from slice where dur >= 0 and {} is null
                 and category is not null and category not like 'lateframe.%' group by name",
                arg("end_lost")
            ),
            &format!(
                "select count(*), min(dur), max(dur) from slice where {} = 'finished' and {} is null",
                arg("outcome"),
                arg("warmup")
            ),
            "select '~', count(*) from flow",
        ];
        let mut found = perfetto(sandbox, format, &queries);
        let arrows = found.remove(found.iter().position(|row| row.starts_with("~\t")).unwrap());
        let differing: Vec<_> = found.iter().filter(|row| !expected.contains(row)).take(5).collect();
        assert!(found == expected, "{trace} as {format}: {differing:?}, {} rows for {}", found.len(), expected.len());
        arrows[2..].parse().unwrap()
    });
    let [json, protobuf] =
        ["chrome", "perfetto"].map(|name| fs::metadata(sandbox.path(name)).unwrap().len());
    println!(
        "{trace}: Perfetto's format is {:.2} of the JSON's {json} bytes",
        protobuf as f64 / json as f64
    );
    assert!(json < 1000 || protobuf * 2 <= json);

    export("parquet");
    let sql = "select name, domain, count(*), sum(duration_ns), sum(self_ns), min(duration_ns), max(duration_ns)
        from 'parquet/spans.parquet' group by all";
    let columns = ["name", "domain", "count", "total_ns", "self_ns", "min_ns", "max_ns"];
    let rows =
        |list, columns: &[&str]| {
            sorted(report.list(list).iter().map(|row| {
                columns.iter().map(|key| row[key].clone()).collect::<Value>().to_string()
            }))
        };
    let answer =
        |sql| sorted(duckdb(sandbox, sql).as_array().unwrap().iter().map(Value::to_string));
    assert!(answer(sql) == rows("/spans", &columns), "{trace}");
    let sql = "select name, count(*), min(value), max(value) from 'parquet/counters.parquet' group by all";
    assert_eq!(answer(sql), rows("/counters", &["name", "count", "min", "max"]));
    let sql = "select count(latency_ns), min(latency_ns), max(latency_ns), quantile_cont(latency_ns, 0.99)
        from 'parquet/frames.parquet' where not warmup";
    let found = &duckdb(sandbox, sql)[0];
    assert_eq!([&found[0], &found[1], &found[2]], frames);
    let p99 =
        [&found[3], &report.0["frames"]["latency"]["p99_ns"]].map(|ns| ns.as_f64().unwrap_or(0.0));
    assert!((p99[0] - p99[1]).abs() <= 1.0, "{p99:?}");
    arrows
}

fn a_tangled_trace_loads_whole(sandbox: &Sandbox) {
    let report = sandbox.record("", crate::export::tangle);
    assert_eq!(assert_judges_agree(sandbox, "trace.lft", &report), [40 * 3; 2]);
}

fn spans_that_start_together_keep_their_names(sandbox: &Sandbox) {
    // On a grid this coarse, most spans start or end with another, and many cross.
    let mut random = fastrand::Rng::with_seed(5);
    let events = (0..3000).map(|at| {
        let (name, ts, dur) = (format!("span {}", at % 97), random.u32(..40), random.u32(..8));
        serde_json::json!({"ph": "X", "name": name, "tid": at % 50, "ts": ts, "dur": dur})
    });
    let never_ended = (0..50)
        .map(|tid| serde_json::json!({"ph": "B", "name": "open", "tid": tid, "ts": tid % 3}));
    fs::write(sandbox.path("ties.json"), events.chain(never_ended).collect::<Value>().to_string())
        .unwrap();
    assert_judges_agree(sandbox, "ties.json", &sandbox.report("ties.json"));
}

fn the_example_runs_its_network_and_loads_whole(sandbox: &Sandbox) {
    run(sandbox
        .lateframe("record --")
        .arg(given("PERSON_DETECT"))
        .args(["--frames", "40", "--fps", "10"]))
    .expect(0);
    let report = sandbox.report("trace.lft");
    report.assert_whole();
    let outcomes = ["count", "dropped", "warmup/count", "warmup/dropped"];
    assert_eq!(outcomes.map(|key| report.at(&format!("/frames/{key}"))).iter().sum::<u64>(), 40);
    let stages: Vec<_> = report.list("/stages").iter().map(|stage| &stage["name"]).collect();
    assert_eq!(stages, ["capture", "preprocess", "inference", "postprocess"]);
    let layers = report.list("/spans").iter().filter(|span| span["stage"] == "inference");
    assert_eq!(layers.filter(|span| span["name"] != "inference").count(), 31);

    let arrows: u64 = stages.iter().map(|stage| report.count(stage.as_str().unwrap())).sum();
    assert_eq!(assert_judges_agree(sandbox, "trace.lft", &report), [arrows; 2]);
}

/// Links the file from the folder `SHARED_TRACES` into the sandbox.
fn shared<'a>(sandbox: &Sandbox, name: &'a str) -> &'a str {
    std::os::unix::fs::symlink(
        PathBuf::from(given("SHARED_TRACES")).join(name),
        sandbox.path(name),
    )
    .unwrap();
    name
}

fn other_tools_traces_give_the_expected_figures_and_load_whole(sandbox: &Sandbox) {
    let expected = fs::read(sandbox.path(shared(sandbox, "expected.json"))).unwrap();
    let expected: BTreeMap<String, Value> = serde_json::from_slice(&expected).unwrap();
    assert!(expected.len() >= 16);
    for (file, figures) in &expected {
        let report = sandbox.report(shared(sandbox, file));
        let found = by_name(&report);
        for (name, row) in figures["spans"].as_object().unwrap() {
            let row = ["count", "total_ns", "max_ns"].map(|key| row[key].as_u64().unwrap());
            assert_eq!(found.get(&**name), Some(&row), "{file}: {name}");
        }
        let pointers = [
            ("/frames/count", "/frames/count"),
            ("/frames/min_ns", "/frames/latency/min_ns"),
            ("/frames/max_ns", "/frames/latency/max_ns"),
            ("/unfinished_spans", "/health/unfinished_spans"),
        ];
        for (theirs, ours) in pointers {
            figures
                .pointer(theirs)
                .inspect(|&value| assert_eq!(report.at(ours), *value, "{file}: {ours}"));
        }
        assert_judges_agree(sandbox, file, &report);
    }
    sandbox.report("speedscope_partial_trailing_comma.json").assert_warns("cut off");
    assert_eq!(sandbox.report("clang19_win_main.json").count("Source"), 107);
    assert_eq!(sandbox.report("catapult_instance_counters.json").list("/counters").len(), 2);
}

fn other_tools_formats_get_their_messages(sandbox: &Sandbox) {
    let report = |name| run(&mut sandbox.lateframe(&format!("report {}", shared(sandbox, name))));
    report("executorch_tutorial.etdp").expect(2).says("ETDump").says("convert");
    report("qnn_optrace_resnet50.csv").expect(2).says("no timeline");
    report("catapult_chromeos_system.json").expect(0).says("no spans");
    report("catapult_nestable_async.json").expect(0).says("having no end").says("having no begin");
    for file in ["catapult_chromeos_system.json", "catapult_nestable_async.json"] {
        assert_judges_agree(sandbox, file, &sandbox.report(file));
    }
}

/// The figures are those that the files' notes give, which were worked out apart from lateframe.
fn nvidia_and_vllm_files_give_their_known_figures(sandbox: &Sandbox) {
    let sum = |report: &Report, is_wanted: fn(&Value) -> bool| {
        let rows = || report.list("/spans").iter().filter(|it| is_wanted(it));
        ["count", "total_ns"].map(|key| rows().map(|it| it[key].as_u64().unwrap()).sum::<u64>())
    };
    fn is_named(row: &Value, start: &str) -> bool {
        row["name"].as_str().unwrap().starts_with(start)
    }
    let nsight = sandbox.report(shared(sandbox, "nsys_h100.sqlite.gz"));
    assert_eq!(
        sum(&nsight, |it| it["domain"] != "cpu" && !is_named(it, "Mem")),
        [3442, 44_829_522]
    );
    assert_eq!(sum(&nsight, |it| is_named(it, "Memcpy")), [904, 1_880_842_214]);
    assert_eq!(sum(&nsight, |it| it["domain"] == "cpu" && !is_named(it, "cu"))[0], 16_782);
    assert_judges_agree(sandbox, "nsys_h100.sqlite.gz", &nsight);

    let times = sandbox.report(shared(sandbox, "trtexec_times.json.gz"));
    let figures =
        ["count", "latency/p50_ns", "latency/max_ns"].map(|it| times.at(&format!("/frames/{it}")));
    assert_eq!(figures, [3698, 862_183, 873_472]);
    let layers = sandbox.report(shared(sandbox, "trtexec_profile.json"));
    assert_eq!(sum(&layers, |_| true), [36, 1_016_832]);

    let vllm = sandbox.report(shared(sandbox, "vllm_decode.json.gz"));
    assert_eq!(vllm.at("/frames/count"), 1);
    assert_eq!(vllm.at("/worst_frames/0/attributes/generation_requests"), 32);
}
