//! `--last`, and exporting the late frames alone.

use std::time::Duration;

use lateframe_analysis::{
    AnswerFormat, ExportFormat, Options, ReportFormat, Selection, Table, Trace,
};

use crate::script::{MS, Recorded, Script, begin_frame, frame, ids, json, served};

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
