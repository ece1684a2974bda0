//! Keeping the worst frames.

use lateframe_analysis::{AnswerFormat, Options, Selection};
use lateframe_core::firmware::{self, Mode, Name, Run};
use lateframe_core::{name, stage};
use serde_json::Value;

use crate::board::{Board, config, flushed, wait};
use crate::{assert_warns, attempted, explain, figures, report};

static CAMERA: Run = Run::new("camera").with_deadline_us(4000);

/// 3,000 frames of a stage with 9 layers. Frame 1,234 has a slow one, and each 500th is dropped.
fn play() {
    let (mut random, layers) =
        (fastrand::Rng::with_seed(5), ["a", "b", "c", "d", "e", "f", "g", "h", "i"].map(Name::new));
    for id in 0..3000 {
        let frame = CAMERA.frame(id).begin();
        let stage = stage!("infer", frame);
        for (at, layer) in layers.iter().enumerate() {
            wait(3);
            drop((
                firmware::span(layer),
                wait(if (id, at) == (1234, 4) { 25_000 } else { random.u32(100..400) }),
            ));
        }
        drop(stage);
        if id % 500 == 499 {
            frame.discard(name!("stale"))
        } else {
            frame.finish()
        }
        wait(1000);
    }
}

#[test]
fn the_figures_are_those_of_a_whole_recording_and_the_slow_frame_is_explained() {
    let board = Board::started(1 << 20, &config());
    play();
    let whole = report(&board.dump());
    drop(board);
    let board = Board::started(4096, &config().names(16).mode(Mode::worst_frames(3)));
    play();
    for bytes in [board.dump(), flushed()] {
        let kept = report(&bytes);
        for name in ["infer", "a", "e", "i"] {
            let keys = ["count", "total_ns", "self_ns", "min_ns", "max_ns"];
            assert_eq!(figures(&kept, name, keys), figures(&whole, name, keys), "{name}");
        }
        for at in [
            "count",
            "late",
            "dropped",
            "unfinished",
            "unmeasured",
            "throughput_hz",
            "latency/min_ns",
            "latency/mean_ns",
            "latency/max_ns",
        ] {
            assert_eq!(
                kept["frames"].pointer(&format!("/{at}")),
                whole["frames"].pointer(&format!("/{at}")),
                "{at}"
            );
        }
        assert_warns(&kept, "latency percentiles are within 6.65%");
        for key in ["p50_ns", "p99_ns"] {
            let [kept, whole] =
                [&kept, &whole].map(|it| it["frames"]["latency"][key].as_f64().unwrap());
            assert!((kept / whole - 1.0).abs() < 0.0665, "{key}");
        }
        assert!(kept["spans"][0]["p50_ns"].is_null());
        assert_eq!(attempted(&kept), attempted(&whole));
        assert_eq!(
            kept["worst_frames"].as_array().unwrap()[..3]
                .iter()
                .map(|it| &it["id"])
                .collect::<Vec<_>>(),
            whole["worst_frames"].as_array().unwrap()[..3]
                .iter()
                .map(|it| &it["id"])
                .collect::<Vec<_>>()
        );
        let late = &explain(&bytes)["late_frames"][0];
        assert!(
            late["id"] == 1234 && late["cause"]["name"] == "e" && late["doubts"].is_null(),
            "{late:#}"
        );
    }
}

#[test]
fn a_frame_that_is_finished_inside_its_stage_or_outgrows_its_room_is_still_counted() {
    let board = Board::started(2600, &config().names(4).mode(Mode::worst_frames(2)));
    for id in 0..50 {
        let frame = CAMERA.frame(id).begin();
        let _stage = stage!("infer", frame);
        crate::board::work(if id == 7 { 500 } else { 1 });
        drop((lateframe_core::span!("nms"), wait(if id == 20 { 9000 } else { 50 })));
        frame.finish();
    }
    let found = report(&board.dump());
    assert_eq!(
        ["infer", "work", "nms"].map(|name| figures(&found, name, ["count"])[0]),
        [50, 549, 50]
    );
    assert_warns(&found, "1 frame filled the room");
    let late = &explain(&board.dump())["late_frames"];
    assert!(late[0]["doubts"].is_array() && late[1]["cause"]["name"] == "nms", "{late:#}");
}

/// What a ring that holds all of `play` reports, and the worst frames as a dump and as a stream.
fn whole_and_kept(play: impl Fn()) -> (Value, [Vec<u8>; 2]) {
    let board = Board::started(1 << 20, &config());
    play();
    let whole = report(&board.dump());
    drop(board);
    let board = Board::started(4096, &config().mode(Mode::worst_frames(3)));
    play();
    (whole, [board.dump(), flushed()])
}

#[test]
fn a_slow_frame_that_began_during_the_one_before_is_kept() {
    let (whole, kept) = whole_and_kept(|| {
        CAMERA.frame(0).begin();
        for id in 0..200 {
            let stage = stage!("infer", CAMERA.frame(id));
            wait(if id == 100 { 20_000 } else { 1000 });
            CAMERA.frame(id + 1).begin();
            wait(100);
            drop(stage);
            CAMERA.frame(id).finish();
        }
    });
    for bytes in kept {
        let kept = report(&bytes);
        for at in ["count", "late", "unfinished", "unmeasured", "latency/mean_ns"] {
            let [kept, whole] = [&kept, &whole].map(|it| it["frames"].pointer(&format!("/{at}")));
            assert_eq!(kept.unwrap(), whole.unwrap(), "{at}");
        }
        let worst = &kept["worst_frames"][0];
        assert!(worst["id"] == 100 && worst["latency_ns"] == 20_200_000, "{worst:#}");
        assert!(!kept["health"]["warnings"].to_string().contains("no room"));
        let late = &explain(&bytes)["late_frames"][0];
        assert!(late["id"] == 100 && late["cause"]["name"] == "infer", "{late:#}");
    }
}

#[test]
fn a_thirteenth_open_span_costs_no_other_tasks_spans_their_times() {
    let tasks =
        [&["a1", "a2", "a3", "a4", "a5"][..], &["b1", "b2", "b3", "b4"], &["c1", "c2", "c3", "c4"]];
    let (whole, [dump, _]) = whole_and_kept(|| {
        for id in 0..10 {
            let frame = CAMERA.frame(id).begin();
            for spans in tasks {
                firmware::switch_task(&Name::new(&spans[0][..1]));
                spans.iter().for_each(|name| firmware::begin(&Name::new(name)));
            }
            for spans in tasks {
                firmware::switch_task(&Name::new(&spans[0][..1]));
                spans.iter().for_each(|_| (wait(100), firmware::end()).1);
            }
            frame.finish();
        }
    });
    let (kept, keys) = (report(&dump), ["count", "total_ns", "min_ns", "max_ns"]);
    for name in &tasks.concat()[..12] {
        assert_eq!(figures(&kept, name, keys), figures(&whole, name, keys), "{name}");
    }
    assert_warns(&kept, "10 spans not timed, since 12 were open across all tasks");
}

#[test]
fn frames_are_not_timed_once_the_clock_has_stopped() {
    let board = Board::started(4096, &config().mode(Mode::worst_frames(3)));
    for id in 0..1000 {
        let frame = CAMERA.frame(id).begin();
        drop((stage!("infer", frame), wait(if id < 100 { 1000 } else { 0 })));
        frame.finish();
    }
    let found = report(&board.dump());
    let (frames, latency) = (&found["frames"], &found["frames"]["latency"]);
    assert!(frames["count"] == 100 && frames["unfinished"] == 0, "{frames:#}");
    assert!(latency["min_ns"] == 1_000_000 && latency["p50_ns"] == 1_000_000, "{latency:#}");
    assert_warns(&found, "900 frames not timed");
    assert_warns(&found, "the clock stood still");
    assert_warns(&found, "spans' statistics include");
}

#[test]
fn typical_times_are_of_all_frames_and_late_ones_that_were_not_kept_are_counted_apart() {
    let board = Board::started(4096, &config().mode(Mode::worst_frames(3)));
    // The last two of each 50 are late, so the latest frames are no more typical than the worst.
    for id in 0..1000 {
        let frame = CAMERA.frame(id).begin();
        drop((stage!("capture", frame), wait(500)));
        drop((stage!("infer", frame), wait(if id % 50 < 48 { 2000 } else { 10_000 - id })));
        frame.finish();
        wait(1000);
    }
    let bytes = board.dump();
    crate::page_traces::offer("worst_frames.bin", &bytes);
    let (found, told) = (report(&bytes), explain(&bytes));
    let cause = &told["late_frames"][0]["cause"];
    // The mean is 2.3 ms. The estimate rests on the median latency, whose bucket is 80 µs wide.
    let error_ns = cause["typical_ns"].as_u64().unwrap().abs_diff(2_000_000);
    assert!(cause["name"] == "infer" && error_ns < 80_000, "{cause:#}");
    assert!(!found["health"]["warnings"].to_string().contains("on time"), "{:#}", found["health"]);
    assert_eq!(found["frames"]["late"], 40);
    let (trace, mut text) = (crate::open(&[&bytes], &Options::new()).unwrap(), Vec::new());
    trace.explain(&Selection::all()).unwrap().write(AnswerFormat::Text, &mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains("unknown: their detail was not kept    35\n"), "{text}");
    assert!(text.contains("all 5 late frames whose cause is known"), "{text}");
    for answer in [found, told] {
        assert_eq!([&answer["causes"][0]["late"], &answer["causes_not_kept"]["late"]], [5, 35]);
    }
}
