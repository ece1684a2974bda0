//! What each known writer means.

use serde_json::json;

use crate::frames::frames;
use crate::{assert_warns, report, spans, trace};

#[test]
fn onnx_runtime_has_runs_layers_operators_and_providers() {
    let found = report(trace(
        r#"X a_kernel_time 2 4 "cat":"Node","args":{"op_name":"Conv","provider":"QNNExecutionProvider"}
           X b_kernel_time 6 3 "cat":"Node","args":{"op_name":"Conv","provider":"QNNExecutionProvider"}
           X c_kernel_time 9 1 "cat":"Node","args":{"op_name":"Relu","provider":"CPUExecutionProvider"}
           X model_run 0 12 "cat":"Session""#,
    ));
    assert_eq!(frames(&found), ["model_run 0 12"]);
    assert_eq!(
        spans(&found)[2..],
        ["c_kernel_time@CPUExecutionProvider 1 1 1", "model_run 1 12 4"]
    );
    let conv = json!({"name": "Conv", "domain": "QNNExecutionProvider", "layers": 2, "count": 2, "total_ns": 7000});
    assert_eq!((&found["operators"][0], &found["domains"][0]["busy_ns"]), (&conv, &json!(7000)));
}

pub(crate) const KINETO: &str = r#"
    X ProfilerStep#101 0 100 "cat":"user_annotation","pid":9,"tid":9
    X forward 5 40 "cat":"user_annotation","pid":9,"tid":9
    X launch 10 2 "cat":"cuda_runtime","pid":9,"tid":9,"args":{"correlation":1}
    X launch 90 2 "cat":"cuda_runtime","pid":9,"tid":10,"args":{"correlation":2}
    X ProfilerStep#102 100 50 "cat":"user_annotation","pid":9,"tid":9
    X launch 140 2 "cat":"cuda_runtime","pid":9,"tid":9,"args":{"correlation":3}
    X gemm 20 10 "cat":"kernel","pid":0,"tid":7,"args":{"correlation":1,"grid":[1,2]}
    X gemm 95 30 "cat":"kernel","pid":0,"tid":7,"args":{"correlation":2}
    X gemm 139 2 "cat":"kernel","pid":0,"tid":7,"args":{"correlation":3}
    X forward 19 12 "cat":"gpu_user_annotation","pid":0,"tid":7
    X ProfilerStep#101 18 108 "cat":"gpu_user_annotation","pid":0,"tid":7
    X Profiler 0 200 "cat":"Trace","pid":"Spans","tid":"Profiler"
    s ac2g 10 "cat":"ac2g","id":1,"pid":9,"tid":9
    f ac2g 20 "cat":"ac2g","id":1,"pid":0,"tid":7,"bp":"e"
    f ac2g 95 "cat":"ac2g","id":2,"pid":0,"tid":7,"bp":"e"
    M process_labels 0 "pid":0,"args":{"labels":"GPU 0"}
    M thread_name 0 "pid":0,"tid":7,"args":{"name":"stream 7 "}"#;

#[test]
fn kineto_has_steps_devices_launches_and_mirrors() {
    let found = report(trace(KINETO));
    assert_eq!(frames(&found), ["ProfilerStep 0 100", "ProfilerStep 1 50"]);
    // The second kernel was launched from another thread, and ran into the next step.
    assert_eq!([0, 1].map(|at| &found["worst_frames"][at]["overhang_ns"]), [25_000, 0]);
    assert_eq!(found["frames"]["overhang"]["count"], 1);
    assert!(spans(&found).contains(&"forward@GPU 0 1 12 0".into()));
    let domains = found["domains"].as_array().unwrap();
    assert_eq!((domains.len(), &domains[1]["busy_ns"]), (2, &json!(42_000)));
    assert_eq!(domains[1]["tracks"][0]["name"], "stream 7");
    assert_warns(&found, "1 kernel stamped before launch");
}

#[test]
fn zephelin_has_inferences_layers_and_counters_in_metadata() {
    let found = report(trace(
        r#"M MODEL 0 "cat":"zephyr","args":{"ops":3}
           M MEMORY::STATICALLY_ASSIGNED_MEM 0 "cat":"zephyr","args":58195
           B zpl_inference 5000000 "cat":"zephyr"
           B MODEL::CONV_2D_0_0 5000001 "cat":"zephyr","args":{"tag":"CONV_2D"}
           E MODEL::CONV_2D_0_0 5000008.000000001 "cat":"zephyr"
           E zpl_inference 5000010 "cat":"zephyr"
           M CPU_LOAD 7 "cat":"zephyr","args":{"cpu_load":286}
           M DIE_TEMP 8 "cat":"zephyr","args":{"die_temp":[35.5,null]}
           M MEMORY 9 "cat":"zephyr","args":{"memory_region":"STACK","memory_addr":32,"used":112}"#,
    ));
    assert_eq!(frames(&found), ["zpl_inference 0 10"]);
    assert_eq!(
        (&found["operators"][0]["name"], &found["operators"][0]["total_ns"]),
        (&json!("CONV_2D"), &json!(7000))
    );
    let counters =
        found["counters"].as_array().unwrap().iter().map(|it| json!([it["name"], it["max"]]));
    let expected =
        json!([["CPU_LOAD", 286.0], ["DIE_TEMP[0]", 35.5], ["MEMORY STACK 0x20 used", 112.0]]);
    assert_eq!(counters.collect::<serde_json::Value>(), expected);
}

#[test]
fn neat_has_overlapping_kernels_by_backend_and_totals_that_are_not_work() {
    let found = report(trace(
        r#"X detect 100 30 "cat":"MLA","args":{"frame_id":0,"physical_input_index":-1}
           X detect 110 10 "cat":"MLA","args":{"frame_id":1,"physical_input_index":0}
           X decode 130 5 "cat":"EV74","args":{"frame_id":0,"physical_input_index":0}
           X load 90 5 "cat":"MLA","args":{"frame_id":-1,"physical_input_index":-1}
           X - 0 5000 "name":"copy_in (aggregate)","cat":"Memcpy","args":{"calls":3}"#,
    ));
    assert_eq!(frames(&found), [" 0 35", " 1 10"]);
    assert_eq!(spans(&found), ["decode@EV74 1 5 5", "detect@MLA 2 40 40", "load@MLA 1 5 5"]);
    assert_eq!([&found["duration_ns"], &found["domains"][0]["busy_ns"]], [45_000, 35_000]);
}

#[test]
fn onnx_runtimes_gpu_kernels_belong_to_the_run_in_which_they_start() {
    let found = report(trace(
        r#"X model_run 0 10
        X gemm 8 5 "cat":"Kernel","tid":-1,"args":{"op_name":"Conv"}"#,
    ));
    assert_eq!(found["worst_frames"][0]["overhang_ns"], 3000);
}

#[test]
fn a_repeated_correlation_id_goes_to_the_last_launch_before_it() {
    let found = report(trace(
        r#"X model_run 0 10 "pid":1
        X launch 1 1 "pid":1,"args":{"correlation":1}
        X gemm 5 7 "cat":"kernel","args":{"correlation":1}
        X model_run 20 9 "pid":2
        X launch 21 1 "pid":2,"args":{"correlation":1}
        X gemm 25 7 "cat":"kernel","args":{"correlation":1}"#,
    ));
    assert_eq!([0, 1].map(|at| &found["worst_frames"][at]["overhang_ns"]), [2000, 3000]);
}
