//! A real Prometheus server, `promtool`, and the OpenTelemetry Collector's receiver inside `otel-tui`.
//! `cargo xtask test-slow` runs these, and `RECEIVERS` names the folder that has the three.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::harness::{Sandbox, await_that, given, run, tests};
use crate::live::{FRAMES, Running, get, service};
use crate::metrics::many_names;
use crate::terminal::Terminal;

tests![
    promtool_accepts_the_metrics_and_the_alerts,
    prometheus_scrapes_them_and_answers_every_panel,
    a_collector_takes_the_late_frames,
];

fn program(sandbox: &Sandbox, name: &str) -> Command {
    sandbox.inside(Command::new(Path::new(&given("RECEIVERS")).join(name)))
}

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/prometheus").join(name)
}

fn free_ports<const COUNT: usize>() -> [u16; COUNT] {
    let listeners = [(); COUNT].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|it| it.local_addr().unwrap().port())
}

fn promtool_accepts_the_metrics_and_the_alerts(sandbox: &Sandbox) {
    let running = Running::start(sandbox, "", many_names);
    fs::write(sandbox.path("metrics"), running.await_sum("frames_total", &[], 1000).0).unwrap();
    running.finish();
    run(program(sandbox, "promtool")
        .args(["check", "metrics"])
        .stdin(fs::File::open(sandbox.path("metrics")).unwrap()))
    .expect(0);
    run(program(sandbox, "promtool").args(["test", "rules"]).arg(example("alerts_test.yml")))
        .expect(0);
}

fn prometheus_scrapes_them_and_answers_every_panel(sandbox: &Sandbox) {
    let (running, [port]) = (Running::start(sandbox, "", service), free_ports());
    let job = serde_json::json!({"job_name": "test", "scrape_interval": "200ms", "static_configs": [{"targets": [running.address]}]});
    let settings =
        serde_json::json!({"rule_files": [example("alerts.yml")], "scrape_configs": [job]});
    fs::write(sandbox.path("prometheus.yml"), settings.to_string()).unwrap();
    let (mut server, address) = (program(sandbox, "prometheus"), format!("127.0.0.1:{port}"));
    server.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={address}"),
    ]);
    let server = Terminal::start(server, [200, 100]);
    server.await_screen(&["Server is ready"]);
    let query = |text: &str| {
        let encoded: String = text.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let answer: Value =
            serde_json::from_str(&get(&address, &format!("/api/v1/query?query={encoded}")))
                .unwrap();
        answer["data"]["result"].as_array().unwrap_or_else(|| panic!("{text}: {answer}")).clone()
    };
    await_that(|| {
        !query(&format!("sum(lateframe_frames_total) == {FRAMES} and min(count_over_time(lateframe_dropped_frames_total[1m])) > 1")).is_empty()
    });
    assert_eq!(
        query(r#"lateframe_late_frames_total{run="camera", stage="infer", reason="repeats"}"#)[0]["value"]
            [1],
        "3"
    );

    let dashboard: Value =
        serde_json::from_slice(&fs::read(example("dashboard.json")).unwrap()).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["targets"].as_array().unwrap());
    for text in targets.map(|it| it["expr"].as_str().unwrap()) {
        let filled =
            text.replace("$instance", ".*").replace("$run", ".*").replace("$__rate_interval", "1m");
        assert!(!query(&filled).is_empty(), "{text} has no series");
    }
    running.finish();
}

fn a_collector_takes_the_late_frames(sandbox: &Sandbox) {
    let (mut viewer, [http, grpc]) =
        (program(sandbox, "otel-tui"), free_ports().map(|port| port.to_string()));
    viewer.args([
        "--host",
        "127.0.0.1",
        "--http",
        &http,
        "--grpc",
        &grpc,
        "--disable-internal-metrics",
    ]);
    let viewer = Terminal::start(viewer, [300, 120]);
    await_that(|| TcpStream::connect(format!("127.0.0.1:{http}")).is_ok());
    let running = Running::start(sandbox, &format!("--otlp http://127.0.0.1:{http}"), service);
    running.await_sum("otlp_frames_total", &[r#"result="sent""#], 3);
    viewer.await_screen(&["end_to_end", "camera", "4bf92f3577b34da6a3ce929d0e0e4736"]);
    running.finish();
}
