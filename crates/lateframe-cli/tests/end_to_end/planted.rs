//! `explain` and `diff` against outside truth: the shared simulator and traces, and the real example.
//! `cargo xtask test-slow` runs these, as it does the judges.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Sandbox, given, run, tests};

tests![
    the_simulators_causes_are_found,
    two_simulations_of_one_workload_are_seldom_called_different,
    onnx_runtimes_slow_run_is_blamed_on_no_layer,
    faults_in_the_example_are_found,
    the_first_layouts_streams_from_freertos_have_their_reasons,
];

fn simulate(sandbox: &Sandbox, shape: &str, seed: u32, folder: &str) -> Value {
    let mut python = sandbox.inside(Command::new("python3"));
    run(python.arg(given("SIMULATOR")).args([shape, folder, "--seed", &seed.to_string()]))
        .expect(0);
    serde_json::from_slice(&fs::read(sandbox.path(folder).join("truth.json")).unwrap()).unwrap()
}

fn the_simulators_causes_are_found(sandbox: &Sandbox) {
    for (shape, seed) in
        ["linear", "fork_join"].into_iter().flat_map(|it| (1..=5).map(move |seed| (it, seed)))
    {
        let truth = simulate(sandbox, shape, seed, "out");
        let found =
            sandbox.explain(&format!("out/trace.json --deadline {}ns", truth["deadline_ns"]));
        let (planted, found) =
            (truth["late_frames"].as_array().unwrap(), found.list("/late_frames"));
        assert_eq!(planted.len(), found.len());
        let is_right = |(planted, found): &(&Value, &Value)| {
            assert_eq!(
                (&planted["id"], &planted["latency_ns"]),
                (&found["id"], &found["latency_ns"])
            );
            planted["cause"]
                .as_object()
                .unwrap()
                .iter()
                .all(|(key, value)| found["cause"][key] == *value)
        };
        let right = planted.iter().zip(found).filter(is_right).count();
        println!("{shape}, seed {seed}: {right} of {}", planted.len());
        assert!(right == planted.len(), "{shape} {seed}: {right} of {}", planted.len());
    }
}

fn two_simulations_of_one_workload_are_seldom_called_different(sandbox: &Sandbox) {
    let is_different = |trial: &u32| {
        let shape = ["linear", "fork_join"][*trial as usize % 2];
        let truth = simulate(sandbox, shape, 2 * trial, "a");
        simulate(sandbox, shape, 2 * trial + 1, "b");
        let arguments = format!(
            "diff a/trace.json b/trace.json --format json --deadline {}ns",
            truth["deadline_ns"]
        );
        let found: Value =
            serde_json::from_str(&run(&mut sandbox.lateframe(&arguments)).expect(0).stdout)
                .unwrap();
        found["different"].as_bool().unwrap()
    };
    let different = (0..40).filter(is_different).count();
    assert!(different <= 2, "{different} of 40");
}

fn onnx_runtimes_slow_run_is_blamed_on_no_layer(sandbox: &Sandbox) {
    let trace = PathBuf::from(given("SHARED_TRACES")).join("ort_generated_200runs.json");
    let found = sandbox.explain(&format!("{} --id 76", trace.display()));
    let cause = &found.list("/late_frames")[0]["cause"];
    assert_eq!([&cause["name"], &cause["extent"]], ["SequentialExecutor::Execute", "outside"]);
    run(sandbox.lateframe("explain").arg(trace)).expect(0).prints("between its layers");
}

/// A fault strikes frame 8 of each 12, for as long as `struck` frames take to come. The deadline is
/// 1.5 times the median of the same recording, since the machine's speed changes from one to the next.
fn faults_in_the_example_are_found(sandbox: &Sandbox) {
    // The timer serves where perf events are refused.
    let record = |arguments: String| {
        run(sandbox
            .lateframe("record --stack-timer --")
            .arg(given("PERSON_DETECT"))
            .args(arguments.split(' ')))
        .expect(0);
        sandbox.report("trace.lft").at("/frames/latency/p50_ns")
    };
    let assert_found = |name: &str, late: Vec<&Value>, least, expected: [(&str, &str); 2]| {
        let is_right = |it: &&&Value| {
            expected
                .iter()
                .all(|(key, value)| it["cause"].pointer(key).is_some_and(|found| found == value))
        };
        let right = late.iter().filter(is_right).count();
        println!("{name:14} {right} of {}", late.len());
        assert!(late.len() >= least && right * 100 >= late.len() * 95, "{name}");
    };
    let usual_ns = record("--frames 20 --fps 10".into());
    for (fault, struck, expected) in [
        ("slow-stage", 1, [("/reason/kind", "repeats"), ("/stage", "preprocess")]),
        (
            "slow-code",
            1,
            [("/reason/function", "recalibrate_threshold"), ("/stage", "postprocess")],
        ),
        ("busy-process", 2, [("/kind", "off_cpu"), ("/reason/kind", "preempted")]),
        ("held-lock", 2, [("/reason/kind", "lock"), ("/name", "postprocess")]),
    ] {
        let median_ns =
            record(format!("--frames 480 --fps {} --fault {fault}", 300_000_000 / usual_ns));
        let found = sandbox.explain(&format!("trace.lft --deadline {}ns", median_ns * 3 / 2));
        let is_struck = |it: &&Value| (8..8 + struck).contains(&(it["id"].as_u64().unwrap() % 12));
        assert_found(
            fault,
            found.list("/late_frames").iter().filter(is_struck).collect(),
            30,
            expected,
        );
    }
    record(format!("--frames 480 --fps {}", 2_000_000_000 / usual_ns));
    let found = sandbox.explain(&format!("trace.lft --deadline {}ns", usual_ns * 3 / 2));
    let expected = [("/kind", "overload"), ("/name", "inference")];
    assert_found("overload", found.list("/late_frames").iter().collect(), 100, expected);
}

fn the_first_layouts_streams_from_freertos_have_their_reasons(sandbox: &Sandbox) {
    let folder = PathBuf::from(given("SHARED_TRACES")).join("../cases/freertos");
    for (stream, kind, other) in [
        ("preempting_task", "preempted", Some("radio")),
        ("task_between_stages", "preempted", Some("radio")),
        ("interrupt", "preempted", Some("usb irq")),
        ("sleep", "sleep", None),
    ] {
        let found = sandbox.explain(&format!("{}/{stream}.bin", folder.display()));
        let reasons = found.list("/late_frames").iter().map(|it| &it["cause"]["reason"]);
        let reasons = reasons.map(|it| (it["kind"].as_str(), it["other"]["thread"].as_str()));
        assert_eq!(reasons.collect::<Vec<_>>(), [(Some(kind), other); 4], "{stream}");
    }
    let cut = sandbox.report(&format!("{}/flush_sent_nothing.bin", folder.display()));
    assert!(cut.0["health"]["lost_events"].is_null());
}
