//! Two cores whose clocks differ in a known way.

use lateframe_analysis::{ExportFormat, Options, ReportFormat, Selection, Table};
use lateframe_core::firmware::{self, Run};
use lateframe_core::{name, stage};

use crate::board::{Board, config, flushed, wait};
use crate::{assert_warns, explain, figures, open, report, report_with};

const SECOND: f64 = 1e6;

/// For each of `count` frames `period` microseconds apart: when core 0 sends it, core 1 has it,
/// core 1 answers, and core 0 has that.
fn exchanges(count: u32, period: f64) -> Vec<[f64; 4]> {
    let mut random = fastrand::Rng::with_seed(2);
    let mut exchange = |id| {
        let (sent, there, back) = (
            SECOND + f64::from(id) * period,
            5.0 + random.f64() * 200.0,
            5.0 + random.f64() * 200.0,
        );
        [sent, sent + there, sent + there + 1000.0, sent + there + 1000.0 + back]
    };
    (0..count).map(&mut exchange).collect()
}

/// `clock` gives the core's own microseconds at a true time.
fn play(core: u8, exchanges: &[[f64; 4]], answers: bool, clock: impl Fn(f64) -> f64) -> Board {
    static CAMERA: Run = Run::new("camera").with_deadline_us(1405);
    let (board, mut now) =
        (Board::started(1 << 20, &config().core(core, ["app", "dsp"][usize::from(core)])), 0);
    let mut until = |time: f64| {
        wait((clock(time) as u64 - std::mem::replace(&mut now, clock(time) as u64)) as u32)
    };
    for (id, &[sent, there, done, back]) in (0..).zip(exchanges) {
        let frame = CAMERA.frame(id);
        if core == 0 {
            until(sent);
            drop(stage!("prepare", frame.begin()));
            firmware::sent(name!("mailbox"), id);
            until(back);
            firmware::received(name!("mailbox"), id);
            frame.finish();
        } else {
            until(there);
            firmware::received(name!("mailbox"), id);
            drop((stage!("filter", frame), until(done)));
            answers.then(|| firmware::sent(name!("mailbox"), id));
        }
    }
    board
}

fn record(core: u8, exchanges: &[[f64; 4]], answers: bool, clock: impl Fn(f64) -> f64) -> Vec<u8> {
    play(core, exchanges, answers, clock).dump()
}

/// The stated bound and drift, and the furthest that a stage of core 1 is from its true time.
fn align(exchanges: &[[f64; 4]], clock: impl Fn(f64) -> f64) -> (f64, f64, f64) {
    let dumps = [record(1, exchanges, true, clock), record(0, exchanges, true, |time| time)];
    let (trace, mut table) = (open(&[&dumps[0], &dumps[1]], &Options::new()).unwrap(), Vec::new());
    trace.export(ExportFormat::Csv(Table::Spans), &Selection::all(), &mut table).unwrap();
    let table = String::from_utf8(table).unwrap();
    let column = table.lines().next().unwrap().split(',').position(|it| it == "start_ns").unwrap();
    let starts = table
        .lines()
        .filter(|line| line.contains("filter"))
        .map(|line| line.split(',').nth(column).unwrap().parse::<f64>().unwrap());
    let errors: Vec<_> = starts
        .zip(exchanges)
        .map(|(ns, times)| (ns - (times[1] - exchanges[0][0]) * 1e3).abs())
        .collect();
    assert_eq!(errors.len(), exchanges.len());

    let found = report(&dumps.concat());
    assert_eq!(
        (&found["frames"]["count"], figures(&found, "filter", ["count"])[0]),
        (&exchanges.len().into(), exchanges.len() as u64)
    );
    let clock = &found["health"]["clocks"][1];
    assert_eq!([&clock["domain"], &clock["reference"]], ["dsp", "app"]);
    (
        clock["error_ns"].as_f64().unwrap(),
        clock["drift_ppm"].as_f64().unwrap_or(0.0),
        errors.into_iter().fold(0.0, f64::max),
    )
}

#[test]
fn a_clock_50_ppm_off_for_an_hour_is_within_its_bound() {
    let (bound, drift, error) =
        align(&exchanges(3600, SECOND), |time| (time - 0.7 * SECOND) * 1.000_05);
    println!("bound {bound} ns, error {error} ns, drift {drift} ppm");
    // The recorded time is up to a tick short of the true one.
    assert!(
        error <= bound + 1000.0 && bound < 10_000.0 && (drift - 50.0).abs() < 0.01,
        "{bound} {drift} {error}"
    );
}

#[test]
fn a_drift_that_wanders_and_a_single_exchange_are_within_theirs() {
    let warming = |time: f64| time + 3.0 * SECOND + (time / SECOND).powi(2) * 0.003;
    let (bound, _, error) = align(&exchanges(3600, SECOND), warming);
    assert!(error <= bound + 1000.0 && bound < 100_000.0, "{bound} {error}");
    let (bound, _, error) = align(&exchanges(1, SECOND), |time| time * 0.999);
    assert!(error <= bound + 1000.0 && bound < 300_000.0, "{bound} {error}");
}

#[test]
fn messages_one_way_do_not_align() {
    let all = exchanges(20, SECOND);
    let found = report(
        &[record(0, &all, false, |time| time), record(1, &all, false, |time| time + 5e5)].concat(),
    );
    assert!(found["health"]["clocks"][1]["error_ns"].is_null());
    assert_warns(&found, "dsp: its clock is not aligned with that of app");
}

#[test]
fn a_gap_that_the_clocks_could_account_for_is_doubted() {
    let all = exchanges(12, SECOND).into_iter().zip(0..).map(|([sent, ..], id)| {
        let there = sent + if id == 5 { 260.0 } else { 200.0 };
        [sent, there, there + 1000.0, there + 1200.0]
    });
    let all: Vec<_> = all.collect();
    let dump =
        [record(0, &all, true, |time| time), record(1, &all, true, |time| time + 77.0)].concat();
    assert_eq!(figures(&report(&dump), "mailbox", ["count"]), [24]);
    let late = &explain(&dump)["late_frames"][0];
    assert!(
        late["cause"]["kind"] == "gap" && late["doubts"].to_string().contains("much of the gap"),
        "{late:#}"
    );
}

#[test]
fn each_start_of_a_core_is_aligned_with_the_same_start_of_the_other() {
    let [app, dsp] = [0, 1].map(|core| {
        [(30, SECOND), (20, 5000.0)].map(|(count, period)| {
            let offset = 700.0 * f64::from(core);
            let _board = play(core, &exchanges(count, period), true, |time| time + offset);
            flushed()
        })
    });
    let read = |files: &[&[u8]]| report_with(files, &Options::new()).unwrap();
    let shared = [&app[0][..], &dsp[0], &app[1], &dsp[1]].concat();
    for found in [read(&[&app.concat(), &dsp.concat()]), read(&[&shared])] {
        let [count, max_ns] = figures(&found, "mailbox", ["count", "max_ns"]);
        assert!(count == 100 && max_ns < 400_000, "{count} {max_ns}");
        assert!(!found["health"]["warnings"].to_string().contains("numbers of starts"));
    }
    let uneven = read(&[&app.concat(), &dsp[0]]);
    assert_eq!(figures(&uneven, "mailbox", ["count"]), [60]);
    assert_warns(&uneven, "different numbers of starts");
    let alone_at_first = read(&[&[&app[0][..], &app[1], &dsp[1]].concat()]);
    assert_eq!(figures(&alone_at_first, "mailbox", ["count"]), [40]);
}

#[test]
fn the_csv_names_each_cores_clock() {
    let dumps = [0, 1].map(|core| record(core, &exchanges(3, SECOND), true, |time| time));
    let (trace, mut csv) = (open(&[&dumps.concat()], &Options::new()).unwrap(), Vec::new());
    trace.report().unwrap().write(ReportFormat::Csv, &mut csv).unwrap();
    let csv = String::from_utf8(csv).unwrap();
    assert!(csv.contains("\nclock,app,") && csv.contains("\nclock,dsp,"), "{csv}");
}
