//! One slow frame among 10,000, and statistics for all, in a buffer of 4 KB.

use anyhow::{Context, Result};
use serde_json::Value;

use super::reading::{assert_took, entries, named, number, stories};
use crate::firmware::board::Board;
use crate::firmware::rig::Rig;
use crate::firmware::run::UART;

const FRAMES: usize = 10_000;
const EVENTS_A_FRAME: usize = 42;
const NS_A_TICK: i64 = 40;
const LAYERS: &str = "conv_1 relu_1 pool_1 conv_2 relu_2 pool_2 conv_3 relu_3 pool_3 \
    conv_4 relu_4 pool_4 conv_5 relu_5 pool_5 dense softmax";

/// The time of each event of a frame.
type Times = [i64; EVENTS_A_FRAME];

pub(super) fn keeps_the_slow_frame(rig: &Rig) -> Result<()> {
    let image = rig.build("worst-frames", Board::An386, &[])?;
    let run = image.run()?;
    for file in ["ram.bin", UART] {
        let explanation = run.lateframe(&["explain", "--format", "json", file])?.json()?;
        let [late] = entries(&explanation["late_frames"]) else { panic!("{explanation}") };
        assert_eq!(late["id"], 6_180);
        assert_eq!(late["cause"]["name"], "conv_4");
        assert_took(&late["cause"]["ns"], 20_050);
        let spans = entries(&late["parts"]).iter().filter(|part| part["kind"] == "run");
        assert_eq!(spans.count(), 20);
        image.expect(&stories(&run.lateframe(&["explain", file])?.stdout))?;
    }
    Ok(())
}

/// Works the statistics out afresh from each reading of the clock.
pub(super) fn counts_exactly(rig: &Rig) -> Result<()> {
    let run = rig.build("worst-frames", Board::An386, &["audit"])?.run()?;
    let readings = run.read("readings.bin")?;
    let readings = readings.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let times: Vec<_> = readings.map(|ticks| i64::from(ticks) * NS_A_TICK).collect();
    let (at_start, frames) = times.as_rchunks::<EVENTS_A_FRAME>();
    assert!(at_start.len() < 10 && frames.len() == FRAMES, "{} readings", times.len());

    for file in ["ram.bin", UART] {
        let report = run.lateframe(&["report", "--format", "json", file])?.json()?;
        let [kept, discarded] =
            ["events", "discarded_events"].map(|it| number(&report["health"][it]));
        assert_eq!((kept + discarded) as usize, FRAMES * EVENTS_A_FRAME);
        check_spans(&report, frames);
        check_frames(&report, frames)?;
    }
    Ok(())
}

fn durations(frames: &[Times], begin: usize, end: usize) -> Vec<i64> {
    let mut all: Vec<_> = frames.iter().map(|times| times[end] - times[begin]).collect();
    all.sort_unstable();
    all
}

fn check_spans(report: &Value, frames: &[Times]) {
    let check = |list: &str, name: &str, begin, end| {
        let (found, all) = (named(&report[list], name), durations(frames, begin, end));
        let total: i64 = all.iter().sum();
        let figures = ["count", "total_ns", "min_ns", "max_ns"].map(|it| number(&found[it]));
        assert_eq!(figures, [FRAMES as i64, total, all[0], all[FRAMES - 1]], "{name}");
        total
    };
    let layers = LAYERS.split(' ').zip((4..).step_by(2));
    let in_layers: i64 = layers.map(|(name, at)| check("spans", name, at, at + 1)).sum();
    for (name, begin, end, inner) in
        [("preprocess", 1, 2, 0), ("inference", 3, 38, in_layers), ("postprocess", 39, 40, 0)]
    {
        check("stages", name, begin, end);
        let total = check("spans", name, begin, end);
        assert_eq!(named(&report["spans"], name)["self_ns"], total - inner, "{name}");
    }
    assert_eq!(entries(&report["spans"]).len(), 20);
}

fn check_frames(report: &Value, frames: &[Times]) -> Result<()> {
    let (found, all) = (&report["frames"], durations(frames, 0, EVENTS_A_FRAME - 1));
    let latency = |figure: &str| number(&found["latency"][figure]);
    assert_eq!([number(&found["count"]), number(&found["late"])], [FRAMES as i64, 1]);
    assert_eq!([latency("min_ns"), latency("max_ns")], [all[0], all[FRAMES - 1]]);
    assert!((latency("mean_ns") - all.iter().sum::<i64>() / FRAMES as i64).abs() <= 1);
    let worst = entries(&report["worst_frames"]).iter().map(|it| number(&it["latency_ns"]));
    assert!(worst.take(3).eq(all.iter().rev().take(3).copied()));

    let health = report["health"].to_string();
    let stated = health.split("percentiles are within ").nth(1).and_then(|it| it.split('%').next());
    let stated: f64 = stated.context("no error is stated")?.parse()?;
    let ranks = [("p50_ns", 5_000), ("p90_ns", 9_000), ("p99_ns", 9_900), ("p999_ns", 9_990)];
    let errors = ranks.map(|(figure, rank)| latency(figure) as f64 / all[rank - 1] as f64 - 1.0);
    let error = errors.iter().fold(0.0, |most, error| (100.0 * error.abs()).max(most));
    eprintln!("percentiles are off by at most {error:.2}%, within a stated {stated}%");
    assert!(error <= stated && stated < 4.0);
    Ok(())
}
