//! `--last`, and exporting the late frames alone.

use std::time::Duration;

use lateframe_analysis::{
    AnswerFormat, Budget, ExportFormat, Options, ReportFormat, Selection, Table, Trace,
};
use lateframe_core::format::{FrameRef, RunKey};

use crate::cadence::{frames, script, ticks};
use crate::script::{MS, Recorded, Script, begin_frame, file, frame, ids, json, served};

/// A frame each 20 ms for 2 s, with a deadline of 8 ms. Frame 10 is late, and each other one from 90 on.
fn worsening() -> Script {
    let ms = |id| if id == 10 || id >= 90 && id % 2 == 1 { 10 } else { 2 };
    let mut script = Script::new(8);
    script.on(1, (0..100).flat_map(|id| served(frame(id), 20 * id, ms(id))).collect());
    script
}

fn last(recorded: &Recorded, ms: u64) -> Trace {
    recorded.open(&Options::new().last(Duration::from_millis(ms)))
}

fn exported_ids(trace: &Trace, selection: &Selection) -> Vec<u64> {
    let mut table = Vec::new();
    trace.export(ExportFormat::Csv(Table::Frames), selection, &mut table).unwrap();
    let mut reader = csv::Reader::from_reader(&table[..]);
    let column = reader.headers().unwrap().iter().position(|it| it == "frame_id").unwrap();
    reader.records().map(|row| row.unwrap()[column].parse().unwrap()).collect()
}

#[test]
fn every_figure_is_of_the_last_stretch() {
    let trace = last(&worsening().finish(), 200);
    let report = json(|out| trace.report()?.write(ReportFormat::Json, out));
    let paths = [
        "/frames/count",
        "/frames/late",
        "/stages/0/count",
        "/spans/0/count",
        "/duration_ns",
        "/last_ns",
    ];
    assert_eq!(
        paths.map(|it| report.pointer(it).unwrap().as_u64().unwrap()),
        [10, 5, 10, 10, 200 * MS, 200 * MS]
    );
    let explained = json(|out| trace.explain(&Selection::all())?.write(AnswerFormat::Json, out));
    assert_eq!(ids(&explained["late_frames"]), [91, 93, 95, 97, 99]);
    assert_eq!(exported_ids(&trace, &Selection::all()), Vec::from_iter(90..100));
}

#[test]
fn earlier_frames_still_show_what_is_typical() {
    let trace = last(&worsening().finish(), 5);
    let explained = json(|out| trace.explain(&Selection::all())?.write(AnswerFormat::Json, out));
    assert_eq!(ids(&explained["late_frames"]), [99]);
    assert_eq!(explained["late_frames"][0]["cause"]["typical_ns"], 2 * MS);
}

#[test]
fn a_frame_that_began_long_before_and_is_still_open_is_in() {
    let recorded =
        worsening().on(2, vec![(5, begin_frame(frame(500)))]).observed_until(2, 9000).finish();
    assert_eq!(exported_ids(&last(&recorded, 1000), &Selection::all()), [500]);
}

#[test]
fn a_sifted_trace_gives_no_figures_for_a_time_that_it_lacks() {
    let steps = (0..1000).flat_map(|id| served(frame(id), 400 * id, 2));
    let error = last(&Script::new(8).on(1, steps.collect()).finish().sifted(20_000), 300_000)
        .report()
        .unwrap_err();
    assert!(error.to_string().contains("no figures for the last 300 s"), "{error}");
}

#[test]
fn only_the_late_frames_are_exported_when_asked() {
    let recorded = worsening().finish();
    assert_eq!(
        exported_ids(&recorded.open(&Options::new()), &Selection::all().late()),
        [10, 91, 93, 95, 97, 99]
    );
    assert_eq!(exported_ids(&last(&recorded, 60), &Selection::all().late()), [97, 99]);
}

#[track_caller]
fn assert_checks(recorded: &Recorded, last_ms: u64, cases: &[(&str, u8, &str)]) {
    for &(limits, status, expected) in cases {
        for section in ["[frames]", "[runs.camera]"] {
            let budget = format!("{section}\n{limits}");
            let (found, text) =
                recorded.check_with(&budget, |it| it.last(Duration::from_millis(last_ms)));
            assert!(found == status && text.contains(expected), "{budget}\ngave {found}: {text}");
        }
    }
}

/// A frame each 10 ms for 2 s, and then none while the process goes on for 3 s.
fn frozen() -> Recorded {
    script(ticks(0..200)).observed_until(1, 5000).finish()
}

fn report_of_last(recorded: &Recorded, ms: u64) -> serde_json::Value {
    json(|out| last(recorded, ms).report()?.write(ReportFormat::Json, out))
}

#[test]
fn a_run_that_has_stopped_is_there_with_no_frames() {
    let report = report_of_last(&frozen(), 1000);
    let run = &report["runs"][0];
    assert_eq!(
        serde_json::json!([run["name"], run["count"], run["throughput_hz"], report["duration_ns"]]),
        serde_json::json!(["camera", 0, 0.0, 1000 * MS])
    );
    assert_eq!(
        report["health"]["warnings"][0],
        "no latency, since no frame finished in the last 1.00 s"
    );
    assert_checks(
        &frozen(),
        1000,
        &[
            ("min_count = 1", 1, "min_count 0 1 BROKEN"),
            ("min_throughput = '1/s'", 1, "BROKEN"),
            ("freezes = 0", 2, "no frame followed another in the last 1.00 s"),
            ("p99 = '5ms'", 2, "no frame finished in the last 1.00 s"),
        ],
    );
    let (trace, mut text) = (last(&frozen(), 1000), Vec::new());
    trace.explain(&Selection::all()).unwrap().write(AnswerFormat::Text, &mut text).unwrap();
    assert!(text.starts_with(b"No frame was in the last 1.00 s"));
    trace.write_html(&mut Vec::new()).unwrap();
}

#[test]
fn throughput_is_over_the_stretch_or_from_the_first_finish() {
    let hertz = |ms| report_of_last(&frozen(), ms)["frames"]["throughput_hz"].as_f64().unwrap();
    assert_eq!([hertz(4000), hertz(60_000)], [100.0 / 4.0, 199.0 / 4.998]);
}

#[test]
fn silence_at_the_end_is_in_doubt_in_a_last_stretch_and_a_warning_in_the_whole() {
    let silence = "the run camera began no frame for 3.01 s while its process went on";
    assert_checks(
        &frozen(),
        4000,
        &[
            ("freezes = 0", 2, silence),
            ("skipped_periods = 9", 2, silence),
            ("interval_max = '1s'", 2, silence),
            ("freezes = 1\ninterval_max = '4s'\ninterval_p50 = '10ms'", 0, "met"),
        ],
    );
    let budget = Budget::open(file(b"[frames]\nfreezes = 0\nmin_throughput = '99/s'")).unwrap();
    let check = frozen().open(&budget.options()).check(&budget).unwrap();
    assert!(check.is_met() && check.warnings()[0].contains(silence), "{check:?}");
    // A run that is still going has a short silence too.
    let going = script(ticks(0..200)).observed_until(1, 2050).finish();
    assert_checks(&going, 1000, &[("freezes = 0\ninterval_max = '10ms'", 0, "met")]);
}

#[test]
fn an_instance_that_another_took_over_from_has_not_stopped() {
    let later = (200..400).flat_map(|id| served(FrameRef { run: RunKey(8), id }, 10 * id, 2));
    let mut restarted = script(ticks(0..200));
    let restarted = restarted.run(RunKey(8), "camera", 10).on(1, later.collect()).finish();
    for ms in [1000, 3000] {
        assert_checks(&restarted, ms, &[("freezes = 0\nmin_throughput = '99/s'", 0, "met")]);
    }
}

#[test]
fn only_doubts_within_the_stretch_count() {
    let limits = "freezes = 0\nmissing_ids = 0";
    let slow_start = frames((0..200).map(|id| (id, 10 * id + if id < 2 { 0 } else { 100 })));
    let id_jump = frames((0..200).map(|at| (at + if at < 50 { 0 } else { 1000 }, 10 * at)));
    for steps in [slow_start, id_jump] {
        let recorded = script(steps).finish();
        assert_checks(&recorded, 1000, &[(limits, 0, "met")]);
        assert_checks(&recorded, 9000, &[(limits, 2, "cannot be judged")]);
    }
    // The period was lost before the stretch, and has not come back.
    let uneven = (300..450).map(|id| (id, 3000 + 40 * (id - 300) + id * id % 31));
    let recorded = script([ticks(0..300), frames(uneven)].concat()).finish();
    assert_checks(&recorded, 1000, &[("freezes = 0", 2, "1 long interval")]);
}

#[test]
fn a_loss_that_began_before_the_stretch_is_counted_in_it() {
    let recorded = script(ticks((0..100).chain((100..=500).step_by(10)))).finish();
    assert_checks(&recorded, 950, &[("missing_ids = 0", 1, "missing_ids 90 0 BROKEN")]);
}
