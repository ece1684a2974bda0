//! Intervals, and the counts of freezes, late wake-ups, skipped periods and missing ids.

use std::time::Duration;

use lateframe_analysis::{Options, ReportFormat};
use lateframe_core::format::{Block, FrameRef, NameId, Record, RecorderId, RunKey, SUMMARY_LEN};
use serde_json::{Value, json};

use crate::builder::{Builder, END};
use crate::script::{self, CHILD, MS, Recorded, Script, Steps, end_frame, frame, served, stage};

/// Each is an id and a begin in milliseconds, and takes 2 ms.
pub(crate) fn frames(all: impl IntoIterator<Item = (u64, u64)>) -> Steps {
    all.into_iter().flat_map(|(id, at)| served(frame(id), at, 2)).collect()
}

/// One each 10 ms.
pub(crate) fn ticks(ids: impl IntoIterator<Item = u64>) -> Steps {
    frames(ids.into_iter().map(|id| (id, 10 * id)))
}

pub(crate) fn script(steps: Steps) -> Script {
    let mut script = Script::new(10);
    steps.chunks(400).for_each(|part| _ = script.on(1, part.to_vec()));
    script
}

/// The freezes, late wake-ups, skipped periods and missing ids.
fn counts(trace: &Recorded) -> Value {
    let cadence = &trace.report()["frames"]["cadence"];
    ["freezes", "late_wake_ups", "skipped_periods", "missing_ids"]
        .map(|it| cadence[it].clone())
        .into()
}

fn counts_of(steps: Steps) -> Value {
    counts(&script(steps).finish())
}

fn unknown() -> Value {
    json!([null, null, null, null])
}

/// A hundred frames 10 ms apart, of which those from the 50th on come `ms` later.
pub(crate) fn stalled(ms: u64, id: impl Fn(u64) -> u64) -> Steps {
    frames((0..100).map(|at| (id(at), 10 * at + if at < 50 { 0 } else { ms })))
}

#[test]
fn a_camera_that_leaves_frames_out_has_a_freeze_and_missing_ids() {
    let trace = script(ticks((0..45).chain(60..90).chain(91..120))).finish();
    assert_eq!(counts(&trace), json!([1, 0, 16, 16]));
    let keys = [
        "interval/count",
        "interval/min_ns",
        "interval/p50_ns",
        "interval/max_ns",
        "cadence/period_ns",
        "late",
    ];
    assert_eq!(trace.counts(keys), [103, 10 * MS, 10 * MS, 160 * MS, 10 * MS, 0]);
    let holes = &trace.report()["holes"];
    let of =
        |at: usize| ["last_id", "id", "start_ns", "ns", "kind"].map(|key| holes[at][key].clone());
    assert_eq!(
        json!([of(0), of(1)]),
        json!([[44, 60, 440 * MS, 160 * MS, "source"], [89, 91, 890 * MS, 20 * MS, "source"]])
    );

    let brief = trace.report_as(ReportFormat::Brief);
    let expected = "Cadence: 1 freeze, 16 skipped periods and 16 missing ids, at a period of 10.0 ms Longest hole: 160 ms before frame 60;";
    assert!(brief.contains(expected), "{brief}");
    let text = trace.report_as(ReportFormat::Text);
    assert!(text.contains("camera 103 10.0 ms 10.0 ms 19.8 ms 160 ms 1 0 16 16"), "{text}");
    let csv = trace.report_as(ReportFormat::Csv);
    assert!(csv.contains(" interval,camera,,1,,103,") && csv.contains(",1,0,16,16 hole,"), "{csv}");
    trace.assert_checks(&[
        ("[frames]\nfreezes = 0", 1, "frames freezes 1 0 BROKEN Longest holes"),
        ("[runs.camera]\nmissing_ids = 15", 1, "missing_ids 16 15 BROKEN"),
        ("[frames]\ninterval_max = '100ms'", 1, "interval_max 160 ms 100 ms BROKEN"),
        (
            "[frames]\ninterval_p50 = '10ms'\nlate_wake_ups = 0\nskipped_periods = 16",
            0,
            "met: 3 limits",
        ),
    ]);
}

#[test]
fn a_loop_skips_the_periods_that_it_does_not_make_up_for() {
    assert_eq!(counts_of(stalled(0, |id| id)), json!([0, 0, 0, 0]));
    assert_eq!(counts_of(stalled(7, |id| id)), json!([0, 0, 0, 0]));
    assert_eq!(counts_of(stalled(120, |id| id)), json!([1, 1, 12, 0]));
    // It wakes at 535 ms for the period of 500 ms, and goes on with that of 540 ms.
    let skips = (0..50).map(|id| 10 * id).chain([535]).chain((54..100).map(|id| 10 * id));
    assert_eq!(counts_of(frames((0..).zip(skips))), json!([0, 1, 3, 0]));
    // It wakes 300 ms late, and then serves every period without a pause until it is on time.
    let begin = |id: u64| (10 * id).max(if id < 50 { 0 } else { 800 + 2 * (id - 50) });
    assert_eq!(counts_of(frames((0..150).map(|id| (id, begin(id))))), json!([1, 1, 0, 0]));
}

#[test]
fn a_frame_that_is_given_its_due_time_shows_one_late_wake_up() {
    let periods = (1..50).chain([50]).chain(54..100);
    let steps = (0..).zip(periods).flat_map(|(id, period)| {
        let (frame, at) = (frame(id), 10 * period + if period == 50 { 35 } else { 1 });
        let begin = Record::FrameBegin { frame, at_ns: 10 * period * MS };
        [(at, begin), (at, stage('a', frame)), (at + 2, END), (at + 2, end_frame(frame, false))]
    });
    assert_eq!(counts_of(steps.collect()), json!([0, 1, 3, 0]));
}

#[test]
fn a_change_of_rate_is_no_hole() {
    let begins = (0..50)
        .map(|at| 10 * at)
        .chain((0..50).map(|at| 500 + 30 * at))
        .chain((0..50).map(|at| 2000 + 10 * at));
    let trace = script(frames((0..).zip(begins))).finish();
    assert_eq!((counts(&trace), trace.counts(["cadence/unjudged"])), (json!([0, 0, 0, 0]), [0]));
}

#[test]
fn ids_that_keep_being_lost_are_no_change_of_rate() {
    let losing = |is_kept: fn(u64) -> bool| {
        script(ticks((0..=400).filter(|&id| !(100..340).contains(&id) || is_kept(id)))).finish()
    };
    assert_eq!(counts(&losing(|id| id % 2 == 0)), json!([0, 0, 120, 120]));
    assert_eq!(counts(&losing(|id| id % 5 % 2 == 0)), json!([0, 0, 96, 96]));
    // The loss lasts to the end, and for most of the run.
    let to_the_end = script(ticks((0..50).chain((50..=650).step_by(3)))).finish();
    assert_eq!(counts(&to_the_end), json!([0, 0, 400, 400]));
    assert_eq!(to_the_end.counts(["cadence/period_ns"]), [10 * MS]);
}

#[test]
fn a_loop_that_keeps_overrunning_skips_a_period_each_time() {
    let periods = (0..100).chain((100..240).step_by(2)).chain(240..300);
    let steps = (0..).zip(periods).flat_map(|(id, period)| {
        served(frame(id), 10 * period, if (100..240).contains(&period) { 13 } else { 2 })
    });
    assert_eq!(counts_of(steps.collect()), json!([0, 0, 70, 0]));
}

#[test]
fn a_slower_pace_that_may_be_a_loss_is_unjudged() {
    let begins = || (0..100).map(|at| 10 * at).chain((0..60).map(|at| 1000 + 50 * at));
    let timestamps_as_ids = frames(begins().map(|at| (at * MS, at)));
    let longer_frames = (0..).zip(begins());
    let longer_frames =
        longer_frames.flat_map(|(id, at)| served(frame(id), at, if at < 1000 { 2 } else { 30 }));
    for steps in [timestamps_as_ids, longer_frames.collect()] {
        script(steps).finish().assert_checks(&[("[frames]\nskipped_periods = 0", 2, "may be")]);
    }
}

#[test]
fn an_http_route_has_no_period_however_evenly_its_requests_come() {
    let named = |name| {
        let steps = (0..50).chain(70..120);
        let steps = steps.flat_map(|id| served(FrameRef { run: RunKey(8), id }, 10 * id, 2));
        counts(&Script::new(0).run(RunKey(8), name, 10).on(1, steps.collect()).finish())
    };
    assert_eq!(["GET /price", "POST items/<id>"].map(named), [unknown(), unknown()]);
    assert_eq!(named("GETTER /price"), json!([1, 0, 20, 20]));
}

#[test]
fn random_arrivals_have_intervals_and_no_holes() {
    for seed in 0..20 {
        let (mut random, mut at) = (fastrand::Rng::with_seed(seed), 0);
        let trace = script(frames((0..500).map(|id| {
            at += 2 + (-40.0 * (1.0 - random.f64()).ln()) as u64;
            (id, at)
        })))
        .finish();
        let report = trace.report();
        assert_eq!((counts(&trace), &report["holes"]), (unknown(), &json!([])), "{seed}");
        assert_eq!(report["frames"]["interval"]["count"], 499);
        if seed == 0 {
            trace.assert_checks(&[
                ("[frames]\nfreezes = 0", 2, "the frames do not keep a period"),
                ("[frames]\ninterval_max = '9s'", 0, "met"),
            ]);
        }
    }
}

#[test]
fn a_service_that_is_idle_after_even_requests_has_no_freeze() {
    let idle = script(stalled(2000, |id| id)).finish();
    assert_eq!((counts(&idle), idle.counts(["cadence/unjudged"])), (json!([0, 0, 0, 0]), [1]));
    idle.assert_checks(&[
        ("[frames]\nfreezes = 0", 2, "1 long interval may be"),
        ("[frames]\nfreezes = 1", 0, "met"),
    ]);
    // Its deadline is far longer than the time between requests.
    assert_eq!(counts(&Script::new(200).on(1, stalled(200, |id| id)).finish()), unknown());
    // Each request comes as the last one ends.
    let back_to_back = (0..200).map(|id| (id, 2 * id + if id < 100 { 0 } else { 100 }));
    assert_eq!(counts_of(frames(back_to_back)), unknown());
    // A pool of threads takes the requests in turn.
    let (mut pool, steps) = (Script::new(10), stalled(200, |id| id));
    for thread in [0, 1] {
        pool.on(
            thread as u32 + 1,
            steps.chunks(4).skip(thread).step_by(2).flatten().copied().collect(),
        );
    }
    assert_eq!(counts(&pool.finish()), unknown());
}

#[test]
fn a_worker_has_no_hole_while_another_gets_the_requests() {
    let (mut script, keys) = (Script::new(0), [RunKey(8), RunKey(9)]);
    script.run_of(keys[0], "api", 10, ("", 9)).run_of(keys[1], "api", 10, ("", CHILD));
    let of = |run, ids: &mut dyn Iterator<Item = u64>| {
        ids.flat_map(|id| served(FrameRef { run, id }, 10 * id, 2)).collect()
    };
    script.on(1, of(keys[0], &mut (0..50).chain(70..100))).on(CHILD, of(keys[1], &mut (50..70)));
    assert_eq!(
        (counts(&script.finish()), script.finish().counts(["interval/count"])),
        (unknown(), [98])
    );
}

#[test]
fn ids_that_are_no_sequence_are_never_missing() {
    let ids: [fn(u64) -> u64; 4] = [
        |at| 2 * at,
        |at| (10 * at + if at < 50 { 0 } else { 200 }) * MS,
        |at| at.wrapping_mul(0x9e37_79b9_7f4a_7c15),
        |at| at % 50 + at / 50 * 1000,
    ];
    for id in ids {
        let trace = script(stalled(200, id)).finish();
        assert_eq!(counts(&trace), json!([1, 1, 20, null]), "{}", id(1));
        trace.assert_checks(&[("[frames]\nmissing_ids = 0", 2, "since the ids ")]);
    }
    // Another run takes an id now and then, and no time is lost.
    assert_eq!(counts_of(stalled(0, |at| at + at / 10)), json!([0, 0, 0, null]));
}

#[test]
fn a_restart_and_warm_up_are_no_holes() {
    assert_eq!(counts_of(stalled(200, |at| at % 50)), json!([0, 0, 0, 0]));
    let mut again = script(ticks(0..50));
    let later = (70..120).flat_map(|id| served(FrameRef { run: RunKey(8), id }, 10 * id, 2));
    let again = again.run(RunKey(8), "camera", 10).on(1, later.collect()).finish();
    assert_eq!(
        (counts(&again), again.counts(["interval/max_ns"])),
        (json!([0, 0, 0, 0]), [10 * MS])
    );

    let slow_start = script(frames((0..100).map(|id| (id, 10 * id + 900 * id.min(1))))).finish();
    slow_start.assert_checks(&[
        ("[frames]\nfreezes = 0", 2, "may be start-up"),
        ("warmup = 1\n[frames]\nfreezes = 0\ninterval_max = '10ms'", 0, "met"),
    ]);
}

#[test]
fn frames_that_were_lost_or_begun_in_a_pause_are_no_hole() {
    let holed = || script(ticks((0..50).chain(70..120)));
    let left = |whole_from_ms: u64, paused_until_ms: u64| Block::Left {
        recorder: RecorderId(1),
        at_ns: 1200 * MS,
        whole_from_ns: whole_from_ms * MS,
        paused_until_ns: paused_until_ms * MS,
        is_end_unseen: false,
    };
    let [mut lost, mut unwritten, mut paused, mut paused_twice, mut ring] =
        [(); 5].map(|()| holed());
    lost.lose(1, NameId::NONE, 80, [500, 692]);
    (unwritten.totals.committed, unwritten.totals.unwritten) =
        (unwritten.totals.committed + 80, 80);
    (paused.totals.pauses, paused_twice.totals.pauses) = (1, 2);
    paused.trace.block(left(0, 695));
    paused_twice.trace.block(left(0, 1195));
    ring.trace.block(left(695, 0));
    for (at, trace) in
        [lost, unwritten, paused, paused_twice, ring].map(|it| it.finish()).iter().enumerate()
    {
        assert_eq!(
            (counts(trace), trace.counts(["interval/max_ns"])),
            (json!([0, 0, 0, 0]), [10 * MS]),
            "{at}"
        );
        if [0, 1, 3].contains(&at) {
            trace.assert_checks(&[("[frames]\nskipped_periods = 50", 2, "cannot be judged")]);
        }
    }
    // A loss at another time hides nothing of this hole.
    assert_eq!(
        counts(&holed().lose(1, NameId::NONE, 1, [100, 101]).finish()),
        json!([1, 0, 20, 20])
    );
}

#[test]
fn a_sifted_trace_has_the_figures_of_the_whole_and_the_longest_holes() {
    let whole =
        script(ticks((0..5000).filter(|id| id % 100 != 50 && !(2000..2030).contains(id)))).finish();
    let sifted = whole.sifted(40_000);
    for trace in [&whole, &sifted, &sifted.sifted(20_000)] {
        assert_eq!(counts(trace), json!([1, 0, 80, 80]));
        assert_eq!(
            trace.counts(["interval/count", "interval/min_ns", "interval/max_ns"]),
            [4919, 10 * MS, 310 * MS]
        );
        let longest = &trace.report()["holes"][0];
        assert_eq!((&longest["id"], &longest["cause"]["kind"]), (&json!(2030), &json!("gap")));
    }
    let report = sifted.open(&Options::new().deadline(Duration::from_secs(9))).report().unwrap();
    assert_eq!(
        script::json(|out| report.write(ReportFormat::Json, out))["frames"]["cadence"]["freezes"],
        1
    );
    // With no sequence of ids, only the times that were kept whole show which frames are neighbours.
    let hashed =
        script(frames((0..5000u64).map(|at| (at.wrapping_mul(0x9e37_79b9_7f4a_7c15), 10 * at))))
            .finish()
            .sifted(40_000);
    assert_eq!(
        (counts(&hashed), hashed.counts(["interval/count", "interval/max_ns"])),
        (json!([0, 0, 0, null]), [4999, 10 * MS])
    );
}

#[test]
fn a_hole_outlasts_siftings_that_each_find_another_period() {
    for seed in 0..6 {
        let (mut random, mut at) = (fastrand::Rng::with_seed(seed), 0);
        let mut trace = script(frames((0..2000).map(|id| {
            at += if id == 1500 { 400 } else { random.u64(38..=42) };
            (id, at)
        })))
        .finish();
        for _ in 0..3 {
            trace = trace.sifted(40_000);
        }
        assert_eq!(trace.report()["holes"][0]["id"], 1500, "{seed}");
    }
}

#[test]
fn an_interval_counts_although_a_sifting_discarded_the_frame_before_it() {
    let sifted = script(ticks(0..5000)).finish().sifted(20_000);
    let mut more = Builder(sifted.0[..sifted.0.len() - SUMMARY_LEN].to_vec());
    let steps: Vec<_> =
        ticks(5030..5060).into_iter().map(|(ms, record)| (ms * MS, record)).collect();
    let records = &crate::builder::chunk_on(2, steps[0].0, &steps);
    more.block(Block::Events {
        recorder: RecorderId(1),
        stream: 2,
        sequence: 0,
        offset: 0,
        records,
    });
    let more = Recorded(more.close(4 * 5030));
    assert_eq!(
        (counts(&more), more.counts(["interval/count", "interval/max_ns"])),
        (json!([1, 0, 30, 30]), [5029, 310 * MS])
    );
}

#[test]
fn a_trace_that_was_sifted_without_its_intervals_says_so() {
    let trace = Recorded(std::fs::read("tests/frozen/format-1/lft/sifted.lft").unwrap());
    let interval = &trace.report()["frames"]["interval"];
    assert_eq!(
        (&interval["count"], &interval["max_ns"], counts(&trace)),
        (&Value::Null, &Value::Null, unknown())
    );
    trace.assert_checks(&[("[frames]\ninterval_max = '9s'", 2, "kept no intervals")]);
}

#[test]
fn holes_that_a_sifting_counted_go_once_the_run_proves_to_be_a_service() {
    let (mut script, keys) = (Script::new(0), [RunKey(8), RunKey(9)]);
    script.run_of(keys[0], "api", 10, ("", 9));
    for id in (0..5000).filter(|id| id % 100 != 50) {
        script.on(1, served(FrameRef { run: keys[0], id }, 10 * id, 2));
    }
    let sifted = script.finish().sifted(40_000);
    assert_eq!(counts(&sifted), json!([0, 0, 50, 50]));
    script.trace = Builder(sifted.0[..sifted.0.len() - SUMMARY_LEN].to_vec());
    script.run_of(keys[1], "api", 10, ("", CHILD));
    script.on(CHILD, served(FrameRef { run: keys[1], id: 0 }, 50_000, 2));
    assert_eq!(counts(&script.finish()), unknown());
}
