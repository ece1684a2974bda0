//! Two tasks under a preemptive scheduler.

use anyhow::Result;

use super::reading::{assert_took, cell, entries, named, number, rows, stories};
use crate::firmware::board::Board;
use crate::firmware::rig::Rig;

pub(super) fn test(rig: &Rig) -> Result<()> {
    let image = rig.build("tasks", Board::An386, &[])?;
    let run = image.run()?;

    let spans = rows(&run.lateframe(&["export", "--format=csv", "-o-", "ram.bin"])?.stdout);
    let on = |track| spans.iter().filter(move |span| span["track"] == track);
    assert_eq!((on("control").count(), on("radio").count(), spans.len()), (60, 30, 90));
    for span in &spans {
        assert_eq!((cell(span, "depth"), &span["self_ns"]), (0, &span["duration_ns"]), "{span}");
    }
    // Each of the radio's spans falls within a stage in time, and is no part of it.
    let estimates = on("control").filter(|span| span["name"] == "estimate");
    for (radio, estimate) in on("radio").zip(estimates) {
        let into_stage = cell(radio, "start_ns") - cell(estimate, "start_ns");
        assert!((0..cell(estimate, "duration_ns")).contains(&into_stage), "{radio} {estimate}");
        assert_eq!(radio["frame_id"], "");
    }

    let report = run.lateframe(&["report", "--format", "json", "ram.bin"])?.json()?;
    assert_eq!(number(&report["frames"]["count"]), 30);
    assert_took(&named(&report["spans"], "send_log")["total_ns"], 4_000);

    let explanation = run.lateframe(&["explain", "--format", "json", "ram.bin"])?.json()?;
    let [late] = entries(&explanation["late_frames"]) else { panic!("{explanation}") };
    assert_eq!(late["id"], 17);
    assert_eq!(late["cause"]["kind"], "off_cpu");
    assert_eq!(late["cause"]["stage"], "estimate");
    assert_took(&late["cause"]["ns"], 4_000);
    assert_took(&late["cause"]["typical_ns"], 100);
    assert_took(&late["cause"]["cpu_ns"], 4_000);

    image.expect(&stories(&run.lateframe(&["explain", "ram.bin"])?.stdout))
}
