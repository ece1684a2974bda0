//! With the feature `off`, a program runs as before and holds nothing of the recorder.
#![cfg(feature = "off")]

use std::process::Command;

#[test]
fn a_recording_from_code_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let recording = lateframe::Recording::start(folder.path().join("trace.lft")).unwrap();
    let frame = lateframe::Run::new("camera").begin_frame();
    assert!(!lateframe::stage!("stage", frame, size = 1).is_recorded());
    lateframe::snapshot(folder.path().join("snapshot.lft")).unwrap();
    recording.finish().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_environment_starts_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut again = Command::new(std::env::current_exe().unwrap());
    let output =
        again.arg("--list").env("LATEFRAME_OUTPUT", folder.path().join("trace.lft")).output();
    assert!(output.unwrap().status.success());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

/// Only the optimiser removes code, so `cargo xtask test` builds this file for release.
#[test]
#[cfg(not(debug_assertions))]
fn no_name_is_left_in_the_program() {
    let _span = lateframe::span!("compiled_away_span");
    lateframe::marker!("compiled_away_marker");
    lateframe::counter!("compiled_away_counter", 1);
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let holds = |backwards: &str| {
        let text: Vec<u8> = std::hint::black_box(backwards).bytes().rev().collect();
        program.windows(text.len()).any(|window| window == text)
    };
    assert!(holds("TUPTUO_EMARFETAL"), "the search finds what the test above puts there");
    assert_eq!(
        ["naps_yawa_", "rekram_yawa_", "retnuoc_yawa_", "niard-emarfetal"].map(holds),
        [false; 4]
    );
}
