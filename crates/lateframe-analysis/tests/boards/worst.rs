//! Keeping the worst frames.

use lateframe_core::firmware::{self, Mode, Name, Run};
use lateframe_core::{name, stage};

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
