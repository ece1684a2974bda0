//! Whether the cause that was planted is the one that is found, in pipelines of many shapes.

use lateframe_analysis::{Options, Selection};
use serde_json::Value;

use crate::pipeline::{Pipeline, Stage, stage};
use crate::scores::has_fields;
use crate::simulator::Played;
use crate::{deadline, explain};

#[track_caller]
fn assert_finds_faults(pipeline: &Pipeline, options: &Options) {
    let Played { events, faults, .. } = pipeline.play(7);
    let (found, _) = explain(&events, options, &Selection::all());
    let late = found["late_frames"].as_array().unwrap();
    let is_wrong = |frame: &&Value| {
        let end =
            ["start_ns", "latency_ns"].map(|key| frame[key].as_f64().unwrap() / 1e3).iter().sum();
        !has_fields(&frame["cause"], &faults.iter().rfind(|it| it.time < end).unwrap().cause)
    };
    let wrong: Vec<_> = late.iter().filter(is_wrong).collect();
    assert!(late.len() >= faults.len(), "only {} are late", late.len());
    assert!(
        wrong.len() * 100 <= late.len(),
        "{} of {}, such as {:#}",
        wrong.len(),
        late.len(),
        wrong[0]
    );
    assert_eq!(found["health"]["warnings"].to_string().matches("effect").count(), 0);
}

#[test]
fn in_a_line() {
    assert_finds_faults(&Pipeline::linear(), &deadline(33_000));
}

#[test]
fn among_outliers_where_there_is_no_deadline() {
    assert_finds_faults(&Pipeline::linear(), &Options::new());
}

#[test]
fn where_runs_share_a_busy_device() {
    let network = Stage { layers: 3, ..stage("infer", 1, 5800.0, &[0]) };
    let stages = [stage("pre", 0, 2000.0, &[]), network, stage("post", 2, 2000.0, &[1])];
    assert_finds_faults(
        &Pipeline { runs: &["a", "b", "c"], ..Pipeline::of(&stages) },
        &deadline(20_000),
    );
}

#[test]
fn where_one_thread_serves_two_stages() {
    let stages = [
        stage("pre", 0, 6000.0, &[]),
        stage("infer", 1, 12_000.0, &[0]),
        stage("post", 0, 6000.0, &[1]),
    ];
    assert_finds_faults(&Pipeline::of(&stages), &deadline(38_000));
}

#[test]
fn where_two_networks_share_a_device_between_the_stages_of_one_thread() {
    let stages = [
        stage("pre", 0, 6000.0, &[]),
        stage("detect", 1, 8000.0, &[0]),
        stage("classify", 1, 4000.0, &[1]),
        stage("post", 0, 4000.0, &[2]),
    ];
    for fault in [33_000.0, 40_000.0, 50_000.0] {
        let pipeline = Pipeline { frames: 2000, fault, ..Pipeline::of(&stages) };
        assert_finds_faults(&pipeline, &deadline(33_000));
    }
}

#[test]
fn where_frames_come_in_bursts() {
    for fault in [28_000.0, 34_000.0, 40_000.0, 46_000.0] {
        let pipeline = Pipeline { burst: 3, fault, ..Pipeline::linear() };
        assert_finds_faults(&pipeline, &deadline(53_000));
    }
}

#[test]
fn in_deep_branches() {
    let stages = [
        stage("pre", 0, 2000.0, &[]),
        stage("a1", 1, 2000.0, &[0]),
        Stage { layers: 2, ..stage("a2", 2, 9000.0, &[1]) },
        stage("b1", 3, 8000.0, &[0]),
        stage("b2", 4, 2800.0, &[3]),
        stage("c", 5, 1000.0, &[0]),
        stage("join", 6, 3000.0, &[2, 4, 5]),
    ];
    assert_finds_faults(&Pipeline { frames: 1050, ..Pipeline::of(&stages) }, &deadline(26_000));
}

#[test]
fn a_backlog_that_never_drains_is_overload_and_keeps_few_parts() {
    for (period, micros) in [(12_000.0, 33_000), (13_700.0, 33_000), (12_000.0, 15_000)] {
        let pipeline = Pipeline { period, fault: 0.0, ..Pipeline::linear() };
        let (found, text) = explain(&pipeline.play(1).events, &deadline(micros), &Selection::all());
        let late = found["late_frames"].as_array().unwrap();
        let overloaded = late
            .iter()
            .filter(|it| it["cause"]["kind"] == "overload" && it["cause"]["name"] == "infer");
        assert!(late.len() > 500 && overloaded.count() * 100 >= late.len() * 99, "{text}");
        assert!(late.iter().all(|frame| frame["parts"].as_array().unwrap().len() < 20));
        let last = late.last().unwrap();
        let queue =
            last["parts"].as_array().unwrap().iter().find(|it| it["kind"] == "queue").unwrap();
        assert_eq!((&last["id"], &queue["behind"]["id"]), (&599.into(), &598.into()));
        assert!(text.contains("infer could serve"), "{text}");
    }
}

#[test]
fn a_stall_on_a_track_with_little_to_spare_is_blamed_until_it_has_drained() {
    let stages = [stage("infer", 0, 14_000.0, &[])];
    let pipeline =
        Pipeline { period: 14_250.0, frames: 70, fault: 300_000.0, ..Pipeline::of(&stages) };
    assert_finds_faults(&pipeline, &deadline(33_000));
}

#[test]
fn an_old_fault_is_not_blamed_for_overload() {
    let pipeline = Pipeline { period: 13_000.0, ..Pipeline::linear() };
    let (found, text) = explain(&pipeline.play(1).events, &deadline(33_000), &Selection::all());
    assert_eq!(found["causes"][0]["kind"], "overload", "{text}");
    assert!(found["causes"][0]["late"].as_u64().unwrap() > 450, "{text}");
}

#[test]
fn any_times_at_all_give_parts_that_sum() {
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let event = |_| {
            let frame =
                (random.u8(..5) > 0).then(|| (["a", "b"][random.usize(..2)], random.u64(..6)));
            let (name, track) = (["p", "q", "r"][random.usize(..3)], random.usize(..3));
            let length = if random.bool() { random.u32(..4) } else { random.u32(..40) };
            let mut event = crate::span(
                name,
                track,
                f64::from(random.u32(..60) * 100),
                f64::from(length * 100),
                frame,
            );
            if random.u8(..4) == 0 {
                (event["cat"], event["args"]["correlation"]) =
                    ("kernel".into(), random.u8(..4).into());
            } else if random.u8(..4) == 0 {
                event["args"]["correlation"] = random.u8(..4).into();
            }
            event
        };
        let mut events: Vec<_> = (0..60).map(event).collect();
        events.push(crate::capture(0.0, ("a", 0)));
        let (found, _) = explain(&events, &deadline(2000), &Selection::all().frames(0..=9));
        assert!(
            found["late_frames"].as_array().unwrap().iter().all(|frame| frame["cause"].is_object())
        );
    }
}
