//! Frames handed between two cores whose clocks started at different times.

use anyhow::{Context, Result};
use serde_json::Value;

use super::reading::{cell, entries, named, number, rounded, rows, stories};
use crate::firmware::board::Board;
use crate::firmware::rig::Rig;
use crate::firmware::run::Run;

const FRAMES: usize = 12;
const NS_A_TICK: i64 = 50;

pub(super) fn test(rig: &Rig) -> Result<()> {
    let image = rig.build("two-cores", Board::An521, &[])?;
    let run = image.run()?;
    let report = run.lateframe(&["report", "--format", "json", "ram.bin"])?.json()?;
    assert_eq!(report["frames"]["count"], FRAMES);
    assert_eq!(named(&report["spans"], "request")["domain"], "ipc");
    assert_eq!(named(&report["spans"], "reply")["domain"], "ipc");

    let dsp = entries(&report["health"]["clocks"]).iter().find(|clock| clock["domain"] == "dsp");
    let dsp = dsp.context("core 1 has no clock")?;
    let (bound, error) = (number(&dsp["error_ns"]), true_error_ns(&run)?);
    eprintln!("the clocks are aligned to {error} ns, within a stated {bound} ns");
    assert_eq!(dsp["reference"], "app");
    assert!(error <= bound && bound < 50_000);

    let spans = table(&run, "spans")?;
    assert_eq!(run.console.lines().count(), FRAMES);
    for (id, line) in run.console.lines().enumerate() {
        let [preprocess, request, network, reply, postprocess] = [
            ("app", "preprocess"),
            ("ipc", "request"),
            ("dsp", "network"),
            ("ipc", "reply"),
            ("app", "postprocess"),
        ]
        .map(|(domain, name)| {
            let mut all = spans.iter().filter(|it| it["domain"] == domain && it["name"] == name);
            let span = all.nth(id).expect("each frame has one");
            assert!(domain == "ipc" || cell(span, "frame_id") == id as i64, "{span}");
            [cell(span, "start_ns"), cell(span, "start_ns") + cell(span, "duration_ns")]
        });
        let order = [preprocess, request, network, reply, postprocess];
        assert!(order.as_flattened().is_sorted(), "frame {id}: {order:?}");

        // The profiler's figure also holds the recording of the messages.
        let links_us = (request[1] - request[0] + reply[1] - reply[0]) / 1000;
        let profiler_us: i64 = line.rsplit(' ').nth(1).context("no overhead")?.parse()?;
        let waited_us = if id == 7 { 1_000 } else { 0 };
        assert!((waited_us..waited_us + 100).contains(&links_us), "frame {id}: {links_us} us");
        assert!((links_us..links_us + 100).contains(&profiler_us), "{line}, against {links_us}");
    }

    let explanation = run.lateframe(&["explain", "--deadline", "4.7ms", "ram.bin"])?;
    image.expect(&(rounded(&run.console) + &stories(&explanation.stdout)))
}

/// How far from its place any event of core 1 lies, by the timer that the cores share.
fn true_error_ns(run: &Run) -> Result<i64> {
    let counters = table(run, "counters")?;
    // Where each sample puts the timer's start. A name's first use takes longer to record.
    let [app, dsp] = ["timer_on_app", "timer_on_dsp"].map(|name| {
        let samples = counters.iter().filter(|it| it["name"] == name).skip(1);
        samples.map(|it| cell(it, "time_ns") - cell(it, "value") * NS_A_TICK).collect::<Vec<_>>()
    });
    let errors = app.iter().zip(dsp).map(|(app, dsp)| (dsp - app).abs());
    errors.max().context("the timer was not recorded")
}

fn table(run: &Run, name: &str) -> Result<Vec<Value>> {
    let export = run.lateframe(&["export", "--format=csv", "--table", name, "-o-", "ram.bin"])?;
    Ok(rows(&export.stdout))
}
