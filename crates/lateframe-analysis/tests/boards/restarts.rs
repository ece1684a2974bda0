//! A board that restarts with its buffer cleared, so that nothing counts its starts.

use lateframe_core::firmware::{Mode, Run};
use lateframe_core::stage;

use crate::board::{Board, config, flushed, wait};
use crate::{attempted, report};

/// A flush after each of `batches` of frames, which take 1 ms but for the `slow` one.
fn boot<const N: usize>(mode: Mode, batches: [u32; N], slow: Option<u32>) -> [Vec<u8>; N] {
    static CAMERA: Run = Run::new("camera");
    let (_board, mut ids) = (Board::started(4096, &config().mode(mode)), 0..);
    batches.map(|count| {
        for id in ids.by_ref().take(count as usize) {
            let frame = CAMERA.frame(id).begin();
            drop((stage!("infer", frame), wait(if Some(id) == slow { 90_000 } else { 1000 })));
            frame.finish();
        }
        flushed()
    })
}

#[test]
fn the_worst_frames_of_an_earlier_start_are_not_replaced() {
    let mode = Mode::worst_frames(3);
    let ([before], [first, second]) = (boot(mode, [100], Some(50)), boot(mode, [300, 50], None));
    // The listener may miss the flush that would have shown the restart by its number.
    for after in [[&first[..], &second].concat(), second] {
        let found = report(&[&before[..], &after].concat());
        let frames = &found["frames"];
        assert!(frames["count"] == 450 && frames["latency"]["max_ns"] == 90_000_000, "{frames:#}");
        assert!(attempted(&found) == 4 * 450 && found["health"]["intact"] == true);
        assert!(!found["health"]["warnings"].to_string().contains("not received"));
    }
}

#[test]
fn the_rings_of_two_starts_are_not_merged() {
    let ([before], [after]) = (boot(Mode::RING, [300], None), boot(Mode::RING, [900], None));
    let found = report(&[before, after].concat());
    assert!(attempted(&found) == 4 * 1200 && found["health"]["intact"] == true);

    // With the first flush missed, only its earlier times tell.
    let ([before], [_, after]) =
        (boot(Mode::RING, [300], Some(0)), boot(Mode::RING, [1, 330], None));
    let found = report(&[before, after].concat());
    assert_eq!(attempted(&found), 4 * 631);
}
