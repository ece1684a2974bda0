//! `check` on traces that lack something.

use lateframe_core::format::{Block, FrameRef, Mode, NameId, RecorderId, RunKey, Totals};

use crate::builder::{END, begin, name};
use crate::script::{MS, Recorded, Script, end_frame, frame, served};

const MAX: &str = "[frames]\nmax = '9ms'";
const P50: &str = "[frames]\np50 = '9ms'";

/// 100 frames of 2 ms, with a deadline of 9.
fn steady() -> Script {
    let mut script = Script::new(9);
    (0..100).for_each(|id| _ = script.on(1, served(frame(id), 10 * id + 10, 2)));
    script
}

fn with(totals: Totals) -> Recorded {
    let mut script = steady();
    script.totals.add(&totals);
    script.finish()
}

#[test]
fn a_few_lost_events_leave_unjudged_only_what_they_could_break() {
    let lost = "cannot be judged, since events were lost (3 dropped)";
    steady().lose(1, NameId::NONE, 3, [15, 16]).finish().assert_checks(&[
        (MAX, 2, &format!("line 2: max {lost}")),
        ("[frames]\nmean = '1h'", 2, lost),
        ("[frames]\np99 = '1h'\np999 = '1h'", 2, &format!("{lost}. line 3: p999 {lost}")),
        ("[frames]\np95 = '2ms'\nmin_count = 100\nunfinished = 3", 0, ""),
        ("[frames]\nunfinished = 2", 2, lost),
        // 3 of 103 are 2.913%.
        ("[frames]\nmiss_rate = '2.92%'\ndrop_rate = '2.92%'", 0, ""),
        ("[frames]\nmiss_rate = '2.91%'", 2, lost),
        ("[frames]\nmin_count = 103", 2, lost),
        ("[frames]\nmin_count = 104", 1, ""),
        ("[runs.camera]\nmax = '9ms'", 2, lost),
        ("[stages.a]\np95 = '2ms'\nwait_p95 = '1ms'", 0, ""),
        ("[stages.a]\nmax = '9ms'", 2, lost),
        ("[spans.a]\np99 = '9ms'", 2, lost),
        ("[health]\nlost_events = 3", 0, ""),
        ("[health]\nunfinished_spans = 0", 2, lost),
        ("[frames]\nmax = '9ms'\np50 = '1ms'", 1, &format!("Not judged line 2: max {lost}")),
    ]);
}

#[test]
fn a_median_is_judged_until_half_of_the_frames_may_be_lost() {
    for (dropped, status) in [(99, 0), (100, 2)] {
        with(Totals { dropped, ..Totals::default() }).assert_checks(&[(P50, status, "")]);
    }
}

#[test]
fn each_kind_of_loss_is_named() {
    let none = Totals::default();
    let mut ring = steady();
    ring.trace.block(Block::Recording {
        id: 1,
        started_unix_ns: 0,
        mode: Mode::RING,
        pools: b"",
        cores: 0,
    });
    ring.totals.committed += 900;
    let mut cut_short = steady();
    let ended = Block::Ended {
        has_failed: false,
        is_cut_short: true,
        is_snapshot: false,
        pool_error: 0,
        recorders: 1,
        family: 0,
        is_partial: false,
    };
    cut_short.trace.block(ended);
    let cases = [
        (with(Totals { committed: 900, unwritten: 900, ..none }), "900 never written"),
        (with(Totals { committed: 900, over_cap: 900, ..none }), "900 never written"),
        (with(Totals { committed: 900, ..none }), "900 missing"),
        (ring.finish(), "900 overwritten in the ring"),
        (with(Totals { unrecorded_processes: 2, ..none }), "2 processes could not be recorded"),
        (cut_short.finish(), "cut short"),
        (Recorded(steady().trace.0), "cut off"),
    ];
    for (trace, words) in cases {
        trace.assert_checks(&[
            (P50, 2, words),
            ("[spans.a]\np50 = '9ms'", 2, words),
            ("[frames]\nmin_count = 100", 0, ""),
            ("[frames]\nmax = '1ms'", 1, ""),
        ]);
    }
}

#[test]
fn lost_spans_and_kernels_hide_no_frame() {
    let (mut device, id) = (steady(), NameId(20));
    device.trace.block(Block::Track { recorder: RecorderId(1), id, domain: "gpu", name: "queue" });
    let too_deep = with(Totals { dropped: 500, too_deep: 500, ..Totals::default() });
    for trace in [device.lose(1, id, 500, [15, 16]).finish(), too_deep] {
        trace.assert_checks(&[(MAX, 0, ""), ("[spans.a]\nmax = '9ms'", 2, "500 dropped")]);
    }
}

#[test]
fn a_frame_that_is_only_partly_there_may_be_the_worst() {
    let trace = steady().on(1, vec![(2000, end_frame(frame(500), false))]).finish();
    trace.assert_checks(&[(MAX, 2, "has only part of 1 frame"), (P50, 0, "")]);
}

#[test]
fn frames_under_another_runs_name_count_against_each_run_that_they_could_break() {
    for pool in ["(earlier runs)", "(too many names)", "(unknown run)"] {
        let (mut script, run) = (steady(), RunKey(8));
        if pool != "(unknown run)" {
            script.run(run, pool, 9);
        }
        script.on(1, served(FrameRef { run, id: 0 }, 2000, 20)).finish().assert_checks(&[
            ("[runs.camera]\np50 = '19ms'", 2, pool),
            ("[runs.camera]\nmiss_rate = '50%'", 2, pool),
            ("[runs.camera]\nmax = '20ms'\ndrop_rate = '0%'\nunfinished = 0", 0, ""),
            (MAX, 1, ""),
        ]);
    }
}

#[test]
fn a_frame_of_an_unknown_run_may_have_been_late() {
    let stray = FrameRef { run: RunKey(8), id: 0 };
    steady().on(1, served(stray, 2000, 2)).finish().assert_checks(&[
        (MAX, 2, "(unknown run)"),
        ("[frames]\nmiss_rate = '0%'", 2, "(unknown run)"),
        ("[frames]\nmiss_rate = '1%'\np50 = '2ms'", 0, ""),
    ]);
}

#[test]
fn spans_under_a_shared_name_count_against_each_name_that_they_could_break() {
    for pool in ["(other names)", "(too many names)"] {
        let mut script = steady();
        script.trace.block(Block::Name { recorder: RecorderId(1), id: name('g'), text: pool });
        script.on(1, vec![(2000, begin('g')), (2020, END)]).finish().assert_checks(&[
            ("[spans.a]\nmax = '19ms'", 2, pool),
            ("[spans.a]\nmax = '20ms'\np95 = '2ms'\nmean = '2.2ms'\nmin_count = 100", 0, ""),
            ("[spans.a]\nmean = '2.1ms'", 2, pool),
            ("[stages.a]\nmax = '2ms'", 0, ""),
        ]);
    }
}

#[test]
fn the_text_has_only_the_worst_of_many_instances() {
    let mut script = Script::new(0);
    for (number, run) in (1..=300).map(|it| (it, RunKey(100 + it))) {
        script.run(run, "call", 0).on(1, served(FrameRef { run, id: 0 }, 1000 * number, number));
    }
    let (status, text) = script.finish().check(&format!("[runs.call]\nmax = '{}ns'", 290 * MS));
    assert!(
        status == 1
            && text.contains("10 of 300 limits")
            && text.contains("run call #300 max 300 ms")
            && text.contains(
                "run call #296 max 296 ms 290 ms BROKEN 295 more, in JSON max 290 ms 5 BROKEN"
            ),
        "{text}"
    );
}
