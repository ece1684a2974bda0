//! Why a frame was late, from a scheduler that the test plays.

use lateframe_core::firmware::{self, Mode, Name, Run, TaskEvent, switch_task, task_event};
use lateframe_core::{span, stage};
use serde_json::{Value, json};

use crate::board::{Board, config, flushed, wait};
use crate::{assert_warns, explain, figures, report};

static RUN: Run = Run::new("camera").with_deadline_us(15_000);
static INFER: Name = Name::new("infer");
static RADIO: Name = Name::new("radio");
static LOGGER: Name = Name::new("logger");
static IDLE: Name = Name::new("IDLE");

/// Twelve frames of 8 ms. `between` is called before frame 7, and `inside` in its stage.
fn frames(has_waits: bool, between: impl Fn(), inside: impl Fn()) {
    for id in 0..12 {
        switch_task(&IDLE);
        wait(9_000);
        (id == 7).then(&between);
        has_waits.then(|| task_event(TaskEvent::ReadyByTimer, Some(&INFER)));
        switch_task(&INFER);
        let frame = RUN.frame(id).begin();
        drop((stage!("detect", frame), wait(3_000), (id == 7).then(&inside), wait(5_000)));
        frame.finish();
        has_waits.then(|| task_event(TaskEvent::WaitsForDelay, None));
    }
}

/// The reason is the same in a stream, in a ring, and with the worst frames in 4 KB.
#[track_caller]
fn assert_reason(record: impl Fn(), expected: Value) {
    for (mode, len) in
        [(Mode::STREAM, 1 << 16), (Mode::RING, 1 << 16), (Mode::worst_frames(3), 4096)]
    {
        let _board = Board::started(len, &config().mode(mode));
        record();
        let found = explain(&flushed());
        let reason = &found["late_frames"][0]["cause"]["reason"];
        for (place, value) in expected.as_object().unwrap() {
            assert_eq!(
                reason.pointer(place).unwrap_or(&Value::Null),
                value,
                "{mode:?} {place}: {found:#}"
            );
        }
    }
}

fn run(task: &Name, us: u32) {
    switch_task(task);
    wait(us);
    switch_task(&INFER);
}

#[test]
fn switches_alone_name_a_rival_and_tell_a_sleep() {
    let rival = json!({"/kind": "preempted", "/other/thread": "radio", "/ns": 12_000_000});
    assert_reason(|| frames(false, || {}, || run(&RADIO, 12_000)), rival);
    let sleep = json!({"/kind": "sleep", "/idle_ns": 12_000_000});
    assert_reason(|| frames(false, || {}, || run(&IDLE, 12_000)), sleep);
}

#[test]
fn switches_alone_do_not_blame_a_task_that_may_only_have_filled_a_wait() {
    let _board = Board::started(1 << 16, &config());
    let begin = || (switch_task(&LOGGER), firmware::begin(&LOGGER), wait(100)).0;
    frames(false, begin, || run(&LOGGER, 12_000));
    let reason = &explain(&flushed())["late_frames"][0]["cause"]["reason"];
    assert_eq!([&reason["kind"], &reason["other"]["thread"]], ["unknown", "logger"]);
}

#[test]
fn a_task_that_runs_during_a_delay_is_no_rival() {
    let delay = || {
        task_event(TaskEvent::WaitsForDelay, None);
        switch_task(&LOGGER);
        wait(12_000);
        task_event(TaskEvent::ReadyByTimer, Some(&INFER));
        switch_task(&INFER);
    };
    assert_reason(
        || frames(true, || {}, delay),
        json!({"/kind": "sleep", "/idle_ns": 0, "/other": null}),
    );
}

#[test]
fn a_mutex_is_an_inversion_only_if_its_holder_has_a_lower_priority() {
    for is_lower in [true, false] {
        let contend = || {
            task_event(TaskEvent::WaitsForMutex, Some(&LOGGER));
            switch_task(&LOGGER);
            wait(12_000);
            task_event(TaskEvent::ReadyByTask, Some(&INFER));
            is_lower.then(|| task_event(TaskEvent::Outranks, None));
            switch_task(&INFER);
        };
        let expected = json!({"/kind": "lock", "/other/thread": "logger", "/inversion": is_lower.then_some(true)});
        assert_reason(|| frames(true, || {}, contend), expected);
    }
}

#[test]
fn a_storm_of_two_handlers_with_spans_fits_the_room_for_a_frame() {
    let storm = || {
        for at in 0..1000 {
            wait(1);
            let _track = firmware::interrupt(&RADIO);
            drop((span!("receive"), wait(10 + at % 3)));
            (at % 4 == 0).then(|| drop((firmware::interrupt(&LOGGER), wait(2))));
        }
    };
    let expected =
        json!({"/kind": "preempted", "/other/thread": "radio", "/ns": 10_999_000, "/count": 1000});
    assert_reason(|| frames(true, || {}, storm), expected);
}

#[test]
fn a_switch_takes_four_bytes_however_long_the_turn() {
    let len = |switches| {
        let _board = Board::started(1 << 16, &config());
        (0..switches).for_each(|at| (wait(10 << at), switch_task([&RADIO, &INFER][at % 2])).0);
        flushed().len()
    };
    assert_eq!(len(20) - len(2), 18 * 4);
}

#[test]
fn tasks_without_room_for_their_names_give_no_mixed_spans_and_are_not_named() {
    let _board = Board::started(1 << 16, &config().names(3));
    let tasks = ["a task with a long name", "another with a long name"].map(Name::new);
    let share = || {
        for task in [0, 1, 0, 1].map(|at| &tasks[at]) {
            switch_task(task);
            firmware::begin(&INFER);
            wait(3_000);
        }
        firmware::end();
        switch_task(&INFER);
    };
    frames(true, || {}, share);
    let found = explain(&flushed());
    let reason = &found["late_frames"][0]["cause"]["reason"];
    assert_eq!(json!([reason["kind"], reason["other"]]), json!(["preempted", null]));
    let found = report(&flushed());
    assert_eq!(figures(&found, "infer", ["count", "total_ns"]), [1, 3_000_000]);
    assert_warns(&found, "share a track");
}

#[test]
fn the_last_handler_before_a_frames_room_ran_out_is_not_blamed_for_the_rest() {
    for markers in [10, 25, 40] {
        let _board = Board::started(4096, &config().mode(Mode::worst_frames(3)));
        let crowd = || {
            (0..markers).for_each(|_| firmware::marker(&LOGGER));
            drop((firmware::interrupt(&RADIO), (0..60).for_each(|_| firmware::marker(&LOGGER))));
            wait(12_000);
        };
        frames(true, || {}, crowd);
        let found = explain(&flushed());
        assert_ne!(found["late_frames"][0]["cause"]["reason"]["kind"], "preempted", "{found:#}");
        assert_eq!(found["late_frames"][0]["id"], 7);
    }
}
