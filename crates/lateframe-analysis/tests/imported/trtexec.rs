//! What `trtexec` exports.

use serde_json::{Value, json};

use crate::frames::frames;
use crate::{report, spans};

pub(crate) const TIMES: &str = r#"[
  { "startEnqMs" : 200.5, "endEnqMs" : 200.51, "startH2dMs" : 200.4, "startComputeMs" : 201, "h2dMs" : 0.1, "computeMs" : 0.8, "d2hMs" : 6.1e-02, "latencyMs" : 0.961 }
, { "startEnqMs" : 201, "endEnqMs" : 201.02, "startH2dMs" : 200.6, "startComputeMs" : 201.8, "h2dMs" : 0.1, "computeMs" : 2, "d2hMs" : 0, "latencyMs" : 2.1 }
]"#;

pub(crate) const PROFILE: &str = r#"[
  { "count" : 100 }
, { "name" : "Conv_0 + Relu_1", "timeMs" : 12.5, "averageMs" : 0.125, "percentage" : 100 }
, { "name" : "Reshape", "timeMs" : 0, "averageMs" : 0, "percentage" : -nan }
]"#;

#[test]
fn each_inference_is_a_frame_with_the_latency_that_trtexec_gives_it() {
    let found = report(TIMES);
    assert_eq!(frames(&found), ["inference 1 2100", "inference 0 961"]);
    let expected =
        ["D2H@gpu 1 61 61", "H2D@gpu 2 200 200", "compute@gpu 2 2800 2800", "enqueue 2 30 30"];
    assert_eq!(spans(&found), expected);
    assert_eq!(spans(&report(TIMES.replace("h2dMs", "inMs").replace("d2hMs", "outMs"))), expected);
}

#[test]
fn a_profile_has_totals_and_means_and_claims_no_extremes() {
    let found = report(PROFILE);
    assert_eq!(spans(&found), ["Conv_0 + Relu_1@gpu 100 12500 12500", "Reshape@gpu 100 0 0"]);
    let figures =
        ["mean_ns", "min_ns", "p50_ns", "max_ns"].map(|key| found["spans"][0][key].clone());
    assert_eq!(figures, [json!(125_000), Value::Null, Value::Null, Value::Null]);
    assert_eq!(found["frame_candidates"], json!([]));
}
