//! Triton Inference Server's trace files.

use std::time::Duration;

use lateframe_analysis::Options;
use serde_json::json;

use crate::frames::frames;
use crate::{assert_warns, explain, report, spans};

/// The fragments of a request. `stamps` has names and microseconds in turn.
fn request(id: u64, model: &str, parent: Option<u64>, stamps: &str) -> String {
    let parent = parent.map(|id| format!(r#","parent_id":{id}"#)).unwrap_or_default();
    let words: Vec<_> = stamps.split_whitespace().collect();
    let stamp = |it: &[&str]| {
        format!(r#"{{"id":{id},"timestamps":[{{"name":"{}","ns":{}000}}]}},"#, it[0], it[1])
    };
    let stamps: String = words.chunks(2).map(stamp).collect();
    format!(r#"{stamps}{{"id":{id},"model_name":"{model}","model_version":1{parent}}}"#)
}

/// One that is queued at `queued`, and computed from `start` to `end`.
fn served(queued: u64, start: u64, end: u64) -> String {
    format!(
        "REQUEST_START {queued} QUEUE_START {queued} COMPUTE_START {start} COMPUTE_INPUT_END {} \
         COMPUTE_OUTPUT_START {} COMPUTE_END {end} REQUEST_END {}",
        start + 10,
        end - 20,
        end + 1
    )
}

fn file(requests: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", requests.into_iter().collect::<Vec<_>>().join(","))
}

pub(crate) fn example() -> String {
    let http = "HTTP_RECV_START 100 HTTP_RECV_END 104 HTTP_SEND_START 290 HTTP_SEND_END 295 ";
    let grpc = "GRPC_WAITREAD_START 1 GRPC_WAITREAD_END 150 GRPC_SEND_START 401 GRPC_SEND_END 409 ";
    file([
        request(2, "net", None, &(grpc.to_owned() + &served(152, 300, 400))),
        request(1, "net", None, &(http.to_owned() + &served(105, 110, 300))),
    ])
}

#[test]
fn a_request_is_a_frame_from_its_arrival_to_its_last_stamp_and_its_queue_a_wait() {
    let found = report(example());
    assert_eq!(frames(&found), ["net 2 259", "net 1 201"]);
    let expected = [
        "HTTP receive 1 4 4",
        "HTTP send 1 5 0",
        "gRPC send 1 8 0",
        "net compute 2 290 0",
        "net infer 2 230 230",
        "net input 2 20 20",
        "net output 2 40 40",
        "net queue 2 153 0",
        "net request 2 445 0",
        "reply 2 10 10",
    ];
    assert_eq!(spans(&found), expected);
    let compute = found["stages"].as_array().unwrap().iter().find(|it| it["name"] == "net compute");
    assert_eq!(compute.unwrap()["wait"]["max_ns"], 148_000);
}

#[test]
fn a_request_that_queued_behind_a_slow_one_is_put_down_to_that() {
    let mut free = 0;
    let requests = (1..=30).map(|id| {
        let (queued, start) = (id * 2000, free.max(id * 2000 + 5));
        free = start + if id == 10 { 9000 } else { 1000 };
        request(id, "net", None, &served(queued, start, free))
    });
    let late = explain(file(requests), &Options::new().deadline(Duration::from_millis(3)));
    let behind = late.iter().find(|it| it["id"] == 11).unwrap();
    assert_eq!(
        (&behind["cause"]["name"], &behind["cause"]["frame"]["id"]),
        (&json!("net infer"), &json!(10))
    );
}

#[test]
fn requests_with_the_same_stamps_are_one_batch() {
    let found = report(file([1, 2].map(|id| request(id, "net", None, &served(id, 50, 150)))));
    assert_eq!(spans(&found)[..2], ["net compute 1 100 0", "net infer 1 70 70"]);
    assert_eq!(found["stages"][0]["count"], 2);
}

#[test]
fn the_steps_of_an_ensemble_are_its_stages_although_each_hands_on_before_it_ends() {
    let requests = (0..20).flat_map(|at| {
        let (id, start) = (3 * at + 1, at * 20_000 + 1000);
        let end = start + if at == 7 { 9000 } else { 1000 };
        [
            request(id + 2, "post", Some(id), &served(end - 5, end + 50, end + 500)),
            request(id + 1, "net", Some(id), &served(start, start + 5, end)),
            request(
                id,
                "both",
                None,
                &format!("REQUEST_START {start} QUEUE_START {start} REQUEST_END {}", end + 510),
            ),
        ]
    });
    let late = &explain(file(requests), &Options::new())[0];
    assert_eq!([&late["run"], &late["cause"]["name"]], ["both", "net infer"]);
}

#[test]
fn joined_files_may_repeat_ids_and_what_is_missing_is_counted() {
    let one = |start| file([request(1, "net", None, &served(start, start + 1, start + 50))]);
    assert_eq!(report(one(100) + "\n" + &one(900))["frames"]["count"], 2);
    let found = report(file([
        request(5, "net", Some(4), &served(1, 2, 50)),
        request(6, "net", None, "REQUEST_START 60 QUEUE_START 61"),
    ]));
    assert_eq!((&found["frames"]["count"], &found["frames"]["unfinished"]), (&json!(0), &json!(1)));
    assert_warns(&found, "1 request in no frame");
}
