//! Frames that hang, and those that wait behind them.

use lateframe_analysis::{AnswerFormat, ExportFormat, Options, ReportFormat};
use lateframe_core::format::{Block, Mode, NameId, Record, RecorderId};

use crate::builder::{END, begin, name};
use crate::script::{
    CHILD, MS, Recorded, Script, begin_frame, end_frame, frame, ids, served, stage,
};

const COUNTS: [&str; 4] = ["count", "late", "late_unfinished", "unfinished"];
/// The worker is blocked for nearly all of a frame, which is part of its usual time all the same.
const ASLEEP: Record = Record::Usage {
    kernel_us: 0,
    under: 0,
    cpu_ns: 25_000,
    blocks: 1,
    preemptions: 0,
    minor_faults: 0,
    major_faults: 0,
    switches: 0,
};

/// Frame N begins at 10 N + 10 ms on thread 1. Thread 2 serves each for 2 ms in the stage `a`,
/// inside the span `b`, until it hangs there with frame `hung`.
fn hang(deadline_ms: u64, hung: u64, frames: u64) -> Script {
    let mut script = Script::new(deadline_ms);
    for (id, at) in (0..frames).map(|id| (id, 10 * id + 10)) {
        let ready = Record::Wait { frame: frame(id), stage: name('a'), resource: NameId::NONE };
        script.on(1, vec![(at, begin_frame(frame(id))), (at, ready)]);
        let mut work = vec![(at, stage('a', frame(id))), (at, begin('b'))];
        if id < hung {
            let ends = [END, ASLEEP, END, end_frame(frame(id), false)];
            work.extend(ends.map(|record| (at + 2, record)));
        }
        if id <= hung {
            script.on(2, work);
        }
    }
    script
}

#[track_caller]
fn assert_all_wait_for(trace: &Recorded, hung: u64, late: std::ops::Range<u64>) {
    let found = trace.explain();
    assert_eq!(ids(&found["late_frames"]), Vec::from_iter(late));
    for frame in found["late_frames"].as_array().unwrap() {
        let cause = &frame["cause"];
        assert!(
            frame["outcome"] == "unfinished"
                && (&cause["name"], &cause["extent"]) == (&"b".into(), &"open".into())
                && cause["frame"]["id"] == hung,
            "{frame:#}"
        );
    }
}

#[test]
fn a_hung_frame_and_those_behind_it_are_late_by_its_open_span() {
    // The last frame begins at 4 s, so frames 20 to 395 are older than 33 ms.
    let trace = hang(33, 20, 400).finish();
    assert_eq!(trace.counts(COUNTS), [20, 376, 376, 380]);
    assert_eq!(trace.counts(["latency/max_ns", "latency/min_ns"]), [3790 * MS, 2 * MS]);
    assert_all_wait_for(&trace, 20, 20..396);
    let worst = &trace.report()["worst_frames"][0];
    assert!(
        worst["id"] == 20 && worst["outcome"] == "unfinished" && worst["stages"][0]["open"] == true
    );

    let text = trace.report_as(ReportFormat::Text);
    assert!(
        text.contains("Late: 376 (94.9%), against a deadline of 33.0 ms; 376 never ended"),
        "{text}"
    );
    let text = trace.explain_as(AnswerFormat::Text);
    let story = "Frame 20 never ended: it was still open after 3.79 s, 3.76 s over its deadline. \
                 The span b in a was still open after 3.79 s, and usually takes 2.00 ms.";
    assert!(text.contains(story) && text.contains("b never ended 376"), "{text}");
    let table = trace.table(&["latency_ns", "late", "outcome"]);
    assert_eq!([&table[20], &table[396]], ["3790000000,true,unfinished", ",,unfinished"]);
}

#[test]
fn a_hang_in_the_first_frame_is_found_with_nothing_to_compare() {
    assert_all_wait_for(&hang(33, 0, 10).finish(), 0, 0..6);
}

#[test]
fn a_hang_after_which_nothing_is_recorded_lasts_until_it_was_last_observed() {
    assert_eq!(hang(33, 20, 21).finish().counts(COUNTS), [20, 0, 0, 1]);
    let trace = hang(33, 20, 21).observed_until(1, 5210).finish();
    assert_all_wait_for(&trace, 20, 20..21);
    for trace in [trace.export(ExportFormat::Chrome), trace] {
        assert_eq!(trace.counts(["late", "latency/max_ns"]), [1, 5000 * MS]);
    }
}

#[test]
fn a_frame_in_flight_at_its_processs_exit_is_not_late_although_others_go_on() {
    for (exit_ms, late) in [(43, 0), (44, 1)] {
        let mut script = Script::new(33);
        script.on(CHILD, vec![(10, begin_frame(frame(0))), (10, stage('a', frame(0)))]);
        script
            .on(1, served(frame(1), 900, 2))
            .observed_until(1, 1000)
            .observed_until(CHILD, exit_ms);
        assert_eq!(script.finish().counts(COUNTS), [1, late, late, 1]);
    }
}

#[test]
fn a_frame_whose_worker_died_is_late_by_the_stage_that_it_died_in() {
    let mut script = Script::new(33);
    script.on(1, served(frame(0), 5, 2)).on(1, vec![(10, begin_frame(frame(1)))]);
    script.on(CHILD, vec![(11, stage('a', frame(1))), (11, begin('b'))]);
    let trace = script.observed_until(CHILD, 12).observed_until(1, 1010).finish();
    assert_eq!(trace.counts(["late", "latency/max_ns"]), [1, 1000 * MS]);
    assert_all_wait_for(&trace, 1, 1..2);
}

#[test]
fn where_an_end_may_be_lost_only_an_open_span_makes_a_frame_late() {
    let late =
        |script: &mut Script| ids(&script.observed_until(1, 500).finish().explain()["late_frames"]);
    // Frames 20 to 29 begin at 210 to 300 ms, and only frame 20 has a span.
    assert_eq!(late(hang(33, 20, 30).lose(1, NameId::NONE, 5, [50, 60])), Vec::from_iter(20..30));
    assert_eq!(late(hang(33, 20, 30).lose(1, NameId::NONE, 5, [271, 275])), [20, 27, 28, 29]);
    // The hung thread's own last events are lost, so its span may have ended.
    assert_eq!(late(hang(33, 20, 30).lose(2, NameId::NONE, 5, [211, 400])), [0; 0]);
    let mut paused = hang(33, 20, 30);
    paused.totals.pauses = 1;
    assert_eq!(late(&mut paused), [20]);
}

#[test]
fn a_stage_that_is_open_past_the_deadline_needs_no_begin_of_its_frame() {
    for (until_ms, counts) in [(130, [1, 0, 0, 0]), (1100, [1, 1, 1, 1])] {
        let mut script = Script::new(33);
        script.trace.block(Block::Recording {
            id: 1,
            started_unix_ns: 0,
            mode: Mode::RING,
            pools: b"",
            cores: 0,
        });
        script.on(2, vec![(100, stage('a', frame(0))), (100, begin('b'))]);
        script.on(1, served(frame(9), 120, 2)).totals.committed += 40;
        let (recorder, at_ns) = (RecorderId(1), until_ms * MS);
        script.trace.block(Block::Left {
            recorder,
            at_ns,
            whole_from_ns: 120 * MS,
            paused_until_ns: 0,
            is_end_unseen: false,
        });
        assert_eq!(script.finish().counts(COUNTS), counts);
    }
}

#[test]
fn no_limit_on_time_passes_a_deadlock_with_a_deadline_or_without() {
    for deadline_ms in [33, 0] {
        hang(deadline_ms, 20, 30).observed_until(1, 1210).finish().assert_checks(&[
            ("[frames]\nmax = '999ms'", 1, "frames max 1.00 s"),
            ("[frames]\nmax = '1s'", 0, ""),
            ("[runs.camera]\np90 = '500ms'", 1, ""),
            ("[frames]\np50 = '2ms'", 0, ""),
            ("[stages.a]\nmax = '999ms'", 1, "stage a max 1.00 s"),
            ("[stages.a]\nwait_max = '989ms'", 1, "wait_max 990 ms"),
            ("[spans.b]\nmax = '999ms'", 1, "span b max 1.00 s"),
            ("[spans.b]\nmax = '1s'", 0, ""),
        ]);
    }
    let first = hang(0, 0, 1).observed_until(1, 1010).finish();
    first.assert_checks(&[("[stages.a]\nmax = '9ms'", 1, ""), ("[frames]\nmax = '9ms'", 1, "")]);
}

#[test]
fn a_span_that_is_taken_for_a_frame_may_hang_too() {
    let trace = hang(0, 20, 21).observed_until(1, 1210).finish();
    trace.assert_checks(&[(
        "frame = 'b'\ndeadline = '9ms'\n[frames]\nmiss_rate = '4%'",
        1,
        "4.76%",
    )]);
    assert!(
        trace.open(&Options::new()).report().unwrap().warnings()[1]
            .contains("still open after 1.00 s")
    );
}

#[test]
fn sifting_changes_no_count_and_keeps_the_hung_frame_of_any_backlog() {
    let whole = hang(33, 2000, 2030).finish();
    let sifted = whole.sifted(40_000).sifted(20_000);
    assert_eq!(sifted.counts(COUNTS), [2000, 26, 26, 30]);
    assert_eq!(sifted.counts(["latency/mean_ns"]), whole.counts(["latency/mean_ns"]));
    assert_all_wait_for(&sifted, 2000, 2000..2026);

    let crowded = hang(33, 20, 5000).finish().sifted(20_000);
    assert_eq!(crowded.counts(["unfinished", "latency/max_ns"]), [4980, 49_790 * MS]);
    assert_eq!(crowded.explain()["causes"][0]["worst"]["id"], 20);
    crowded.assert_checks(&[("[frames]\np50 = '1h'", 2, "no room to follow")]);
}

const MISSES: &str = "[frames]\nmiss_rate = '10%'";

fn left(at_ms: u64, paused_until_ms: u64, is_end_unseen: bool) -> Block<'static> {
    let (at_ns, paused_until_ns) = (at_ms * MS, paused_until_ms * MS);
    Block::Left { recorder: RecorderId(1), at_ns, whole_from_ns: 0, paused_until_ns, is_end_unseen }
}

#[test]
fn a_pause_hides_only_the_ends_of_frames_that_began_before_it_was_over() {
    let mut script = hang(33, 20, 30);
    script.trace.block(left(500, 275, false));
    assert_eq!(ids(&script.finish().explain()["late_frames"]), [20, 27, 28, 29]);
}

#[test]
fn a_frame_that_was_open_when_its_process_died_unwatched_may_have_lasted_any_time() {
    for (is_end_unseen, status, text) in [(false, 0, ""), (true, 2, "nothing was watching")] {
        let mut script = hang(33, 20, 21);
        script.trace.block(left(215, 0, is_end_unseen));
        let budgets = ["[frames]\nmax = '33ms'", "[spans.b]\nmax = '33ms'"];
        script.finish().assert_checks(&budgets.map(|budget| (budget, status, text)));
    }
}

#[test]
fn a_loop_that_ends_stuck_does_not_pass_on_its_one_late_frame() {
    hang(33, 20, 21).observed_until(1, 5000).finish().assert_checks(&[(MISSES, 2, "ends stuck")]);
    hang(33, 20, 21).observed_until(1, 400).finish().assert_checks(&[(MISSES, 0, "")]);
    // The run goes on without that frame.
    let mut script = hang(33, 20, 21);
    script.on(1, served(frame(21), 4900, 2)).observed_until(1, 5000);
    script.finish().assert_checks(&[(MISSES, 0, "")]);
}

#[test]
fn a_frame_that_waits_for_another_process_ages_after_its_own_has_gone() {
    for (server, late) in [(CHILD, 1), (1, 0)] {
        let ready = Record::Wait { frame: frame(1), stage: name('a'), resource: NameId::NONE };
        let work = |at| vec![(at, stage('a', frame(0))), (at + 1, END)];
        let mut script = Script::new(33);
        script.on(1, vec![(10, begin_frame(frame(0)))]);
        script
            .on(CHILD, work(10))
            .on(server, work(12))
            .on(1, vec![(15, end_frame(frame(0), false))]);
        script.on(1, vec![(20, begin_frame(frame(1))), (20, ready)]);
        script.observed_until(1, 21).observed_until(CHILD, 500);
        assert_eq!(script.finish().counts(["late_unfinished"]), [late]);
    }
}
