//! `record --otlp`, against a receiver that decodes the protocol's own messages.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use lateframe::{Run, now_ns};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use prost::Message;

use crate::harness::{Sandbox, await_uptime, rendezvous, run, tests};
use crate::live::{LATE_IDS, Running, TRACEPARENT, service};

tests![
    each_late_frame_is_a_trace_under_its_parent,
    a_receiver_that_is_down_is_counted,
    a_receiver_that_never_answers_costs_a_bounded_queue,
    what_is_no_http_url_is_refused,
];

/// Its URL, and the head and the message of each request.
fn receiver() -> (String, Receiver<(String, ExportTraceServiceRequest)>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
            while stream.read_line(&mut head).unwrap() > 2 {}
            let len = head.lines().find_map(|it| it.strip_prefix("content-length: ")).unwrap();
            let (mut zipped, mut body) = (vec![0; len.parse().unwrap()], Vec::new());
            stream.read_exact(&mut zipped).unwrap();
            flate2::read::GzDecoder::new(&zipped[..]).read_to_end(&mut body).unwrap();
            sender.send((head, ExportTraceServiceRequest::decode(&body[..]).unwrap())).unwrap();
            stream
                .get_mut()
                .write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
                .unwrap();
        }
    });
    (url, requests)
}

fn value(attributes: &[KeyValue], key: &str) -> Option<String> {
    Some(match attributes.iter().find(|it| it.key == key)?.value.clone()?.value? {
        any_value::Value::StringValue(text) => text,
        any_value::Value::IntValue(number) => number.to_string(),
        other => format!("{other:?}"),
    })
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn each_late_frame_is_a_trace_under_its_parent(sandbox: &Sandbox) {
    let (url, requests) = receiver();
    let settings = [
        ("OTEL_SERVICE_NAME", "detector"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=1"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
    ];
    std::fs::write(sandbox.path("go"), "").unwrap();
    let ran = run(sandbox.recorder(&format!("--otlp {url}"), service).envs(settings)).expect(0);
    assert!(!ran.stderr.contains("OTLP"), "{ran:?}");
    let mut spans = Vec::new();
    for (head, request) in requests.try_iter() {
        assert!(head.starts_with("POST /v1/traces ") && head.contains("x-key: 1"), "{head}");
        let resource = &request.resource_spans[0];
        assert_eq!(
            value(&resource.resource.as_ref().unwrap().attributes, "service.name").unwrap(),
            "detector"
        );
        spans.extend(resource.scope_spans[0].spans.clone());
    }
    let explained = sandbox.explain("trace.lft");
    assert_eq!(
        spans.iter().filter(|it| it.name == "camera").count(),
        explained.list("/late_frames").len()
    );
    for id in LATE_IDS {
        let root = spans
            .iter()
            .find(|it| value(&it.attributes, "lateframe.id") == Some(id.to_string()))
            .unwrap();
        let cause = ["stage", "name", "reason.kind"]
            .map(|it| value(&root.attributes, &format!("lateframe.cause.{it}")).unwrap());
        assert_eq!(cause, ["infer", "retry", "repeats"]);
        let frame = explained.list("/late_frames").iter().find(|it| it["id"] == id).unwrap();
        // The two passes have different clock pairs.
        assert!(
            (root.end_time_unix_nano - root.start_time_unix_nano)
                .abs_diff(frame["latency_ns"].as_u64().unwrap())
                < 1_000_000
        );
        let stages = spans
            .iter()
            .filter(|it| it.parent_span_id == root.span_id && it.trace_id == root.trace_id);
        let stages: Vec<_> = stages
            .map(|it| (&*it.name, value(&it.attributes, "lateframe.is_cause").is_some()))
            .collect();
        assert_eq!(stages, [("prepare", false), ("infer", true)]);
        let parent = format!("00-{}-{}-01", hex(&root.trace_id), hex(&root.parent_span_id));
        assert_eq!(
            (parent == TRACEPARENT, root.parent_span_id.is_empty()),
            (id == LATE_IDS[0], id != LATE_IDS[0])
        );
    }
}

fn late_frames<const COUNT: u64>() {
    await_uptime(60);
    let camera = Run::new("camera").with_deadline(Duration::from_secs(1));
    (0..COUNT).for_each(|_| camera.begin_frame_at(now_ns() - 2_000_000_000).finish());
    rendezvous();
}

fn a_receiver_that_is_down_is_counted(sandbox: &Sandbox) {
    // Nothing listens at a client's port, and no other test can get it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let running = Running::start(
        sandbox,
        &format!("--otlp http://{}", client.local_addr().unwrap()),
        late_frames::<3>,
    );
    running.await_sum("otlp_frames_total", &[r#"result="failed""#], 3);
    let said = running.finish();
    assert!(
        said.contains("refused") && said.contains("3 of 3 late frames did not reach"),
        "{said}"
    );
}

fn a_receiver_that_never_answers_costs_a_bounded_queue(sandbox: &Sandbox) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = sandbox.recorder(
        &format!("--metrics 127.0.0.1:0 --otlp http://{}", listener.local_addr().unwrap()),
        late_frames::<3000>,
    );
    command.env("OTEL_EXPORTER_OTLP_TIMEOUT", "600000");
    let running = Running::of(sandbox, command);
    let dropped = running
        .await_sum("late_frames_total", &[], 3000)
        .sum("otlp_frames_total", &[r#"result="dropped""#]);
    // One request is on its way, and the queue is behind that.
    assert!(dropped >= 3000 - 512 - 1024, "{dropped}");
    assert!(running.finish().contains("3,000 of 3,000 late frames did not reach"));
    assert_eq!(sandbox.report("trace.lft").at("/frames/late"), 3000);
}

fn what_is_no_http_url_is_refused(sandbox: &Sandbox) {
    for url in ["localhost:4318", "grpc://localhost:4317", "http://"] {
        run(&mut sandbox.lateframe(&format!("record --otlp {url} -- touch started")))
            .expect(2)
            .says("OTLP/HTTP");
    }
    assert!(sandbox.files().is_empty());
}
