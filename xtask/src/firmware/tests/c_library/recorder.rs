//! `firmware/c/recorder`, whose clock moves by known steps.

use anyhow::Result;

use super::linking::{cannot_panic, symbols};
use super::{flags, install, report, rows};
use crate::firmware::board::Board;
use crate::firmware::rig::Rig;

const SPAN: &[&str] = &["name", "count", "total_ns"];

pub(crate) fn every_function(rig: &Rig) -> Result<()> {
    let prefix = install(rig, Some(Board::An386.target()))?;
    let image = rig.build_c("recorder", &flags(rig, &prefix, &[])?)?;
    cannot_panic(rig, &image)?;
    let (mut unused, linked) =
        (symbols(rig, &prefix.join("lib/liblateframe.a"))?, symbols(rig, &image.elf)?);
    unused.retain(|name| name.starts_with("lateframe_fw_") && !linked.contains(name));
    let elsewhere =
        ["clock_ticked", "drain_lines", "on_start", "start_systick", "task_event", "watch_clock"];
    assert_eq!(
        unused,
        elsewhere.map(|it| format!("lateframe_fw_{it}")),
        "as syn-prof's and the ports'"
    );

    let run = image.run()?;
    image.expect(&run.console)?;

    let events = report(&run, &["events.bin"])?;
    assert_eq!(rows(&events, "runs", &["name", "count", "late", "dropped"]), ["camera 200 1 1"]);
    let spans = ["convolve 200 61700000", "copy 200 4000000", "detect 200 65700000"];
    assert_eq!(rows(&events, "spans", SPAN), spans);
    assert_eq!(events["stages"][0]["wait"]["total_ns"], 200 * 50_000);
    assert_eq!(
        rows(&events["domains"][0], "tracks", &["name", "spans"]),
        ["dma 200", "worker 400"]
    );
    assert_eq!(rows(&events, "counters", &["name", "count", "min"]), ["depth 200 -199.0"]);
    assert_eq!(rows(&events, "markers", &["name", "count"]), ["overrun 1"]);
    assert_eq!(rows(&events["frames"], "drop_reasons", &["reason"]), ["queue full"]);
    assert_eq!(events["health"]["lost_events"], 0);

    let spans =
        ["kept 1 300000000", "slept 1 2000000000", "slowed 1 4000000", "wrapped 1 196608000"];
    assert_eq!(rows(&report(&run, &["clock.bin"])?, "spans", SPAN), spans);

    for file in ["worst.bin", "worst.log"] {
        let worst = report(&run, &[file])?;
        assert_eq!(rows(&worst, "spans", SPAN), ["detect 1000 504500000"]);
        assert_eq!(worst["worst_frames"][0]["latency_ns"], 5_000_000);
    }

    let cores = report(&run, &["cores.log"])?;
    assert_eq!(rows(&cores, "spans", &["name", "count"]), ["mailbox 20"]);
    let clocks = rows(&cores["health"], "clocks", &["domain", "reference"]);
    assert_eq!(clocks, ["host host", "npu host"]);
    Ok(())
}
