//! Devices that only the names of processes show, operations on two rows, and who waits for whom.

use std::time::Duration;

use lateframe_analysis::Options;
use serde_json::{Value, json};

use crate::{explain, explain_text, report, report_with, spans, trace};

/// With these names for the processes from 1 on, which come last.
fn with_processes(lines: &str, names: &[&str]) -> String {
    let name =
        |(name, pid)| format!("\nM process_name 0 \"pid\":{pid},\"args\":{{\"name\":\"{name}\"}}");
    trace(&(lines.to_owned() + &names.iter().zip(1..).map(name).collect::<String>()))
}

fn device_time_us(text: &str) -> Value {
    let found = report_with(text, &Options::new().frame_span("frame")).unwrap();
    json!(found["frames"]["device"]["max_ns"].as_u64().unwrap() / 1000)
}

#[test]
fn tensorflow_has_each_kernel_once_and_its_executor_on_the_host() {
    let text = with_processes(
        r#"X Conv2D 0 3 "pid":1
           X Conv2D 2 10 "pid":2
           X Conv2D 2 10 "pid":3
           X MEMCPYHtoD 0 1 "pid":4
           X cuStreamSynchronize 4 9 "pid":5"#,
        &[
            "/job:localhost/replica:0/task:0/device:GPU:0 Compute",
            "/device:GPU:0/stream:7 Compute",
            "/device:GPU:0/stream:all Compute",
            "/device:GPU:0/memcpy Compute",
            "/device:GPU:0/sync Compute",
        ],
    );
    let expected = [
        "Conv2D 1 3 3",
        "Conv2D@GPU 0 1 10 10",
        "MEMCPYHtoD@GPU 0 1 1 1",
        "cuStreamSynchronize 1 9 9",
    ];
    assert_eq!(spans(&report(text)), expected);
}

#[test]
fn xprof_has_work_on_its_streams_and_launches_by_correlation() {
    let text = with_processes(
        r#"X frame 0 30 "pid":1
           X cuLaunchKernel 1 1 "pid":1,"args":{"correlation_id":"4"}
           X fusion 5 10 "pid":2,"tid":1,"args":{"correlation_id":"4"}
           X fusion 5 10 "pid":2,"tid":2
           X jit_step 5 11 "pid":2,"tid":3
           M thread_name 0 "pid":2,"tid":1,"args":{"name":"Stream #13(Compute)"}
           M thread_name 0 "pid":2,"tid":2,"args":{"name":"XLA Ops"}
           M thread_name 0 "pid":2,"tid":3,"args":{"name":"XLA Modules"}"#,
        &["/host:CPU", "/device:GPU:0"],
    );
    assert_eq!(spans(&report(&text))[2..], ["fusion@GPU 0 1 10 10", "jit_step@GPU 0 1 11 0"]);
    assert_eq!(device_time_us(&text), 10);
}

#[test]
fn mxnet_has_each_operator_once_although_it_is_timed_twice() {
    let operator = |start: u64, late: u64| {
        let (end, tags) = (start + 1000, r#""cat":"operator","tid":5"#);
        format!(
            "B dot {start} \"pid\":1,{tags}\nE dot {end} \"pid\":1,{tags}\n\
             b dot {} \"pid\":2,\"id\":5,{tags}\ne dot {end} \"pid\":2,\"id\":5,{tags}\n",
            start + late
        )
    };
    let lines = [operator(0, 3), operator(2000, 20), operator(4000, 400)].concat();
    assert_eq!(
        spans(&report(with_processes(&lines, &["gpu/1", "operator"]))),
        ["dot@GPU 1 3 3000 3000"]
    );
}

#[test]
fn an_async_span_that_only_begins_in_its_namesake_is_kept() {
    let found = report(trace("X load 0 10\nb load 1 \"id\":1\ne load 900 \"id\":1"));
    assert_eq!(spans(&found), ["load 2 909 909"]);
}

#[test]
fn rocprof_has_calls_inside_ranges_and_launches_by_flow() {
    let text = with_processes(
        r#"X frame 0 30 "pid":1,"tid":77
           X hipLaunchKernel 2 2 "pid":2,"tid":77
           X gemm 6 10 "pid":3
           X CopyHostToDevice 1 3 "pid":4
           s dep 3 "cat":"DataFlow","id":0,"pid":2,"tid":77
           t dep 6 "cat":"DataFlow","id":0,"pid":3"#,
        &["Markers and Ranges", "CPU HIP API", "GPU2", "COPY"],
    );
    let expected = [
        "CopyHostToDevice@GPU copies 1 3 3",
        "frame 1 30 28",
        "gemm@GPU 2 1 10 10",
        "hipLaunchKernel 1 2 2",
    ];
    assert_eq!(spans(&report(&text)), expected);
    assert_eq!(device_time_us(&text), 10);
}

#[test]
fn ascend_has_tasks_as_work_but_not_its_waits_or_its_summaries() {
    let text = with_processes(
        r#"X frame 0 50 "pid":1,"tid":9
           X Node@launch 2 2 "pid":2,"tid":9,"args":{"connection_id":8}
           X MatMul 6 10 "pid":3,"args":{"connection_id":8}
           X EVENT_WAIT 16 9 "pid":3
           X hcom_allReduce 25 5 "pid":3
           X hcom_allReduce 25 5 "pid":4
           X Computing 6 10 "pid":5"#,
        &["Python", "CANN", "Ascend Hardware", "Communication", "Overlap Analysis"],
    );
    let expected = [
        "Computing@NPU 1 10 0",
        "EVENT_WAIT@NPU 1 9 0",
        "MatMul@NPU 1 10 10",
        "Node@launch 1 2 2",
        "frame 1 50 48",
        "hcom_allReduce@NPU 1 5 5",
    ];
    assert_eq!(spans(&report(&text)), expected);
    assert_eq!(device_time_us(&text), 10);
}

#[test]
fn a_plain_name_alone_makes_no_device() {
    let text = with_processes("X a 0 1 \"pid\":1\nX b 0 1 \"pid\":2", &["GPU0", "Communication"]);
    assert_eq!(spans(&report(text)), ["a 1 1 1", "b 1 1 1"]);
}

/// Steps that each do 1 ms of work and launch two kernels. `shape` gives a step's further work on
/// the host, and how long each kernel runs. With `waits` a step lasts until they are done.
fn pytorch(waits: bool, shape: impl Fn(u64) -> (u64, u64)) -> String {
    let (mut lines, mut start, mut free) = (String::new(), 0, 0);
    for step in 0..20 {
        let (host_us, kernel_us) = shape(step);
        for (kernel, name) in [(0, "conv"), (1, "gemm")] {
            let (id, at) = (2 * step + kernel + 1, start + 10 + 100 * kernel);
            let tag = format!(r#""args":{{"correlation":{id}}}"#);
            free = free.max(at + 5) + kernel_us;
            lines += &format!("X launch {at} 4 \"cat\":\"cuda_runtime\",{tag}\n");
            lines += &format!(
                "X {name} {} {kernel_us} \"cat\":\"kernel\",\"pid\":7,{tag}\n",
                free - kernel_us
            );
        }
        let worked = start + 1000 + host_us;
        let end = if waits { worked.max(free) + 5 } else { worked };
        lines += &format!(
            "X post {} {}\nX sync {worked} {}\n",
            start + 200,
            800 + host_us,
            end - worked
        );
        lines += &format!("X ProfilerStep#{step} {start} {}\n", end - start);
        start = end + 1;
    }
    trace(&(lines + r#"M process_labels 0 "pid":7,"args":{"labels":"GPU 0"}"#))
}

#[test]
fn where_the_host_never_waits_it_is_the_limit_even_beside_a_slow_kernel() {
    let text = pytorch(false, |step| if step == 9 { (9000, 1000) } else { (0, 50) });
    let late = &explain(&text, &Options::new())[0];
    assert_eq!(late["cause"]["name"], "post");
    assert_eq!(late["host_limit"], json!({"device": "GPU 0", "idle_share": 0.8, "waited_ns": 0}));
    let words =
        "The host is the limit: it never waited for GPU 0, which was idle for 80.0% of the frame.";
    assert!(explain_text(&text, &Options::new()).contains(words));
}

#[test]
fn a_host_that_waits_or_runs_ahead_of_a_busy_device_is_not_the_limit() {
    let waiting =
        &explain(pytorch(true, |step| (0, if step == 9 { 5000 } else { 600 })), &Options::new())[0];
    assert_eq!(
        (&waiting["cause"]["reason"]["kind"], &waiting["host_limit"]),
        (&json!("device"), &Value::Null)
    );
    let ahead =
        &explain(pytorch(false, |step| (if step == 9 { 900 } else { 0 }, 900)), &Options::new())[0];
    assert_eq!((&ahead["cause"]["name"], &ahead["host_limit"]), (&json!("post"), &Value::Null));
}

#[test]
fn frames_that_queue_for_a_stream_queue_for_its_device_and_not_for_one_kernel() {
    let kernel = |frame: u64, at: u64, name: &str| {
        let (start, tag) =
            (frame * 1200 + at * 600 + 20, format!(r#""correlation":{}"#, 2 * frame + at + 1));
        format!(
            "X launch {} 2 \"tid\":{frame},\"args\":{{{tag}}}\n\
             X {name} {start} 600 \"cat\":\"kernel\",\"pid\":7,\"args\":{{{tag}}}\n",
            frame * 1000 + at * 5 + 1
        )
    };
    let frame = |id: u64| {
        let (start, us) = (id * 1000, id * 200 + 1222);
        format!(
            "X frame {start} {us} \"tid\":{id}\nX sync {} {} \"tid\":{id}\n",
            start + 10,
            us - 11
        ) + &kernel(id, 0, "conv")
            + &kernel(id, 1, "gemm")
    };
    let options = Options::new().frame_span("frame").deadline(Duration::from_millis(2));
    let cause = &explain(trace(&(0..30).map(frame).collect::<String>()), &options)[0]["cause"];
    assert_eq!([&cause["kind"], &cause["name"]], ["overload", "device 7"]);
}

/// Steps that run `script`, given the step's number and when the last kernel ends. It gives each call
/// with its microseconds, and a launch is followed by a kernel of `kernel_us`.
fn scripted(
    kernel_us: impl Fn(u64) -> u64,
    script: impl Fn(u64, u64) -> Vec<(&'static str, u64)>,
) -> Value {
    let (mut lines, mut time, mut free) = (String::new(), 0u64, 0u64);
    for step in 0..30 {
        let (start, tag) = (time, format!(r#""args":{{"correlation":{}}}"#, step + 1));
        for (name, us) in script(step, free.saturating_sub(time)) {
            let is_launch = name == "cudaLaunchKernel";
            lines += &format!("X {name} {time} {us} {}\n", if is_launch { &tag } else { "" });
            time += us;
            if is_launch {
                free = free.max(time) + kernel_us(step);
                lines += &format!(
                    "X gemm {} {} \"cat\":\"kernel\",\"pid\":7,{tag}\n",
                    free - kernel_us(step),
                    kernel_us(step)
                );
            }
        }
        lines += &format!("X ProfilerStep#{step} {start} {}\n", time - start);
    }
    explain(trace(&lines), &Options::new()).swap_remove(0)
}

#[test]
fn a_frame_that_waits_for_the_kernel_of_the_one_before_is_put_down_to_that_kernel() {
    let late = scripted(
        |step| if step == 9 { 9000 } else { 1000 },
        |_, left_us| {
            vec![("cudaStreamSynchronize", left_us + 5), ("prepare", 3000), ("cudaLaunchKernel", 5)]
        },
    );
    let found =
        [&late["id"], &late["cause"]["name"], &late["cause"]["frame"]["id"], &late["host_limit"]];
    assert_eq!(json!(found), json!([10, "gemm", 9, null]));
}

#[test]
fn work_that_only_happens_to_end_with_a_kernel_did_not_wait_for_it() {
    let length = |step| if step == 9 { 9000 } else { 1000 };
    let late =
        scripted(length, |step, _| vec![("cudaLaunchKernel", 5), ("python", length(step) + 20)]);
    assert_eq!(late["cause"]["name"], "python");
}
