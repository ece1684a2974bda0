//! Two cores whose clocks differ in a known way.

use lateframe_analysis::{ExportFormat, Options, ReportFormat, Selection, Table};
use lateframe_core::firmware::{self, Run};
use lateframe_core::format::{
    Block, ClockSource, MAX_RECORD_LEN, Record, RecorderId, VERSION, file_header,
};
use lateframe_core::{name, span, stage};
use serde_json::Value;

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

/// The start and length of each span `filter`, in nanoseconds.
fn filters(files: &[&[u8]]) -> Vec<[f64; 2]> {
    let (trace, mut table) = (open(files, &Options::new()).unwrap(), Vec::new());
    trace.export(ExportFormat::Csv(Table::Spans), &Selection::all(), &mut table).unwrap();
    let table = String::from_utf8(table).unwrap();
    let columns = ["start_ns", "duration_ns"]
        .map(|name| table.lines().next().unwrap().split(',').position(|it| it == name).unwrap());
    let rows = table.lines().filter(|line| line.contains("filter"));
    rows.map(|line| columns.map(|at| line.split(',').nth(at).unwrap().parse().unwrap())).collect()
}

/// The stated bound and drift, and the furthest that a stage of core 1 is from its true time.
fn align(exchanges: &[[f64; 4]], clock: impl Fn(f64) -> f64) -> (f64, f64, f64) {
    let dumps = [record(1, exchanges, true, clock), record(0, exchanges, true, |time| time)];
    let errors: Vec<_> = filters(&[&dumps[0], &dumps[1]])
        .iter()
        .zip(exchanges)
        .map(|([ns, _], times)| (ns - (times[1] - exchanges[0][0]) * 1e3).abs())
        .collect();
    assert_eq!(errors.len(), exchanges.len());

    let found = report(&dumps.concat());
    assert!(!found["health"]["warnings"].to_string().contains("stepped"), "{}", found["health"]);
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

/// The true times of 601 spans of 5 ms on a second core, and its clock at those times, in microseconds.
/// The clock gains `ppm`, and steps by each of `steps` 1 ms after the span with that number.
fn stepping(period: u32, ppm: f64, steps: &[(u32, i32)]) -> Vec<[u32; 2]> {
    let span = |number: u32| {
        let time = 1000 + number * period;
        let stepped: i32 = steps.iter().filter(|it| it.0 < number).map(|it| it.1).sum();
        [time, (f64::from(time) * (1.0 + ppm / 1e6) + f64::from(stepped)) as u32]
    };
    (0..=600).map(span).collect()
}

/// One core's dump. Messages cross in 20 µs around every hundredth span, and core 0 has no others.
fn syncing(core: u8, starts: impl Iterator<Item = u32>) -> Vec<u8> {
    let board = Board::started(1 << 16, &config().core(core, ["app", "dsp"][usize::from(core)]));
    let mut now = 0;
    let mut until = |time: u32| wait(time - std::mem::replace(&mut now, time));
    for (number, start) in (0..).zip(starts) {
        let is_sync = number % 100 == 0;
        if core == 1 {
            until(start);
            is_sync.then(|| firmware::received(name!("mailbox"), number));
            drop((span!("filter"), until(start + 5000)));
            is_sync.then(|| firmware::sent(name!("mailbox"), number));
        } else if is_sync {
            until(start - 20);
            firmware::sent(name!("mailbox"), number);
            until(start + 5020);
            firmware::received(name!("mailbox"), number);
        }
    }
    board.dump()
}

/// Every span is as long as it was, and as near to `starts` as the report says, which it returns.
#[track_caller]
fn assert_covers(bytes: &[u8], starts: &[[u32; 2]], most_us: f64) -> Value {
    let (found, spans) = (report(bytes), filters(&[bytes]));
    let clocks = found["health"]["clocks"].as_array().unwrap();
    let bound = clocks[clocks.len() - 1]["error_ns"].as_f64().unwrap();
    assert!(spans.len() == starts.len() && bound < most_us * 1e3, "{bound}");
    for ([start, ns], [time, _]) in spans.iter().zip(starts) {
        let error = start - spans[0][0] - f64::from(time - starts[0][0]) * 1e3;
        assert!(error.abs() <= bound && (ns - 5e6).abs() < 1000.0, "{time}: {error} {bound} {ns}");
    }
    found
}

fn two_cores(starts: &[[u32; 2]]) -> Vec<u8> {
    [0, 1].map(|core| syncing(core, starts.iter().map(|it| it[usize::from(core)]))).concat()
}

#[test]
fn a_step_either_way_is_told_and_within_the_bound_wherever_it_falls() {
    for (after, ppm) in [(355, 0.0), (3, 80.0), (590, -80.0), (100, 0.0), (499, 30.0)] {
        for (us, words) in
            [(50_000, "ms forwards"), (-50_000, "ms backwards"), (700, "µs forwards")]
        {
            let starts = stepping(100_000, ppm, &[(after, us)]);
            let found = assert_covers(&two_cores(&starts), &starts, f64::from(us.abs()) + 700.0);
            assert_warns(&found, "dsp: its clock stepped against that of app by");
            assert_warns(&found, words);
            let drift = found["health"]["clocks"][1]["drift_ppm"].as_f64().unwrap_or(0.0);
            assert!((drift - ppm).abs() < 5.0, "{drift} for {ppm}");
        }
    }
    let found = report(&two_cores(&stepping(100_000, 0.0, &[(355, 50_000)])));
    assert_warns(&found, "by 50.0 ms forwards, between 30.0 s and 40.1 s after its first event");
}

#[test]
fn several_steps_are_counted() {
    for (steps, words) in [
        (&[(150, 30_000), (450, -60_000)][..], "2 times, at the most by 60.0 ms backwards"),
        (&[(250, 40_000), (350, -40_000)], "2 times, at the most by 40.0 ms"),
        (&[(250, -40_000), (350, 40_000)], "2 times, at the most by 40.0 ms"),
        (&[(50, -9000), (150, 20_000), (550, -60_000)], "3 times, at the most by 60.0 ms"),
    ] {
        let starts = stepping(100_000, 0.0, steps);
        assert_warns(&assert_covers(&two_cores(&starts), &starts, 61_000.0), words);
    }
}

#[test]
fn a_step_longer_than_every_pause_squeezes_no_span() {
    // The reference loses 0.5 ms after each of 40 spans, so the other clock has no pause of 20 ms.
    let steps: Vec<_> = (310..350).map(|after| (after, -500)).collect();
    for period in [6000, 5550] {
        let starts = stepping(period, 0.0, &steps).into_iter().map(|[own, other]| [other, own]);
        let starts: Vec<_> = starts.collect();
        assert_warns(&assert_covers(&two_cores(&starts), &starts, 20_200.0), "20.0 ms forwards");
    }
}

/// A host's trace that holds the log of a remote domain, whose clock it read at every hundredth span.
fn host_of(starts: &[[u32; 2]]) -> Vec<u8> {
    let push = |out: &mut Vec<u8>, block: Block| {
        let mut bytes = vec![0; block.encoded_len()];
        block.encode(&mut bytes).unwrap();
        out.extend(bytes);
    };
    let mut log = {
        let (_board, mut now) = (Board::started(1 << 16, &config()), 0);
        for &[_, own] in starts {
            wait(own - std::mem::replace(&mut now, own + 5000));
            drop((span!("filter"), wait(5000)));
        }
        flushed()
    };
    for &[us, own] in starts.iter().step_by(100) {
        let [before_ns, after_ns] = [us - 20, us + 20].map(|us| u64::from(us) * 1000);
        push(&mut log, Block::Bracket { ticks: own.into(), before_ns, after_ns });
    }
    let start = Record::Start { thread: 1, dropped: 0, thread_name: "", name_is_chosen: false };
    let relayed = (0..).step_by(100).zip(log.chunks(100));
    let relayed = relayed.map(|(offset, bytes)| Record::Relayed { link: 1, offset, bytes });
    let mut records = Vec::new();
    for record in [start].into_iter().chain(relayed) {
        let mut bytes = [0; MAX_RECORD_LEN];
        let len = record.encode(0, &mut bytes).unwrap();
        records.extend(&bytes[..len]);
    }
    let (mut trace, recorder) = (file_header(VERSION).to_vec(), RecorderId(1));
    let (source, hertz) = (ClockSource::MONOTONIC, 1_000_000_000);
    for block in [
        Block::Clock { id: 0, source, hertz, shift: 0, reference: source, boot_id: "" },
        Block::Remote { recorder, link: 1, domain: "dsp" },
        Block::Events { recorder, stream: 0, sequence: 0, offset: 0, records: &records },
    ] {
        push(&mut trace, block);
    }
    trace
}

#[test]
fn a_step_in_a_remote_domains_clock_is_told_too() {
    for (us, words) in [(50_000, "50.0 ms forwards"), (-50_000, "50.0 ms backwards")] {
        let starts = stepping(100_000, 0.0, &[(355, us)]);
        let found = assert_covers(&host_of(&starts), &starts, 50_200.0);
        assert_warns(
            &found,
            &format!("dsp: its clock stepped against that of the host by {words}"),
        );
    }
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
