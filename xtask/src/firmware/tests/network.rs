//! A real network's inferences, from a ring in a dump of RAM.

use anyhow::Result;

use super::reading::{assert_took, entries, named, number, stories};
use crate::firmware::board::Board;
use crate::firmware::rig::Rig;

const LAYERS: [&str; 4] = ["reshape", "depthwise_conv_2d", "fully_connected", "softmax"];

pub(super) fn test(rig: &Rig) -> Result<()> {
    let image = rig.build("network", Board::An386, &[])?;
    let run = image.run()?;
    // As in microflow's own test of this model.
    assert!(run.console.contains("[0.15625, 0.2734375, 0.2734375, 0.296875]"), "{}", run.console);

    // Each of 24 frames has a begin, an end and 7 spans, and one has a span more.
    let report = run.lateframe(&["report", "--format", "json", "ram.bin"])?.json()?;
    let [read, overwritten] =
        ["events", "overwritten_events"].map(|it| number(&report["health"][it]));
    assert_eq!(read + overwritten, 24 * 16 + 2);
    assert!(overwritten > 0, "the ring has not gone round");
    assert!(number(&report["frames"]["count"]) >= read / 16 - 1);

    // It has 4,000 outputs of 80 products, and none takes less than an instruction of 64 ns.
    assert!(number(&named(&report["spans"], "depthwise_conv_2d")["min_ns"]) > 320_000 * 64);

    let explanation = run.lateframe(&["explain", "--format", "json", "ram.bin"])?.json()?;
    let [late] = entries(&explanation["late_frames"]) else { panic!("{explanation}") };
    assert_eq!(late["id"], 20);
    assert_eq!(late["cause"]["name"], "calibrate");
    assert_eq!(late["cause"]["stage"], "listen");
    assert_took(&late["cause"]["ns"], 2_000_000);
    let parts = entries(&late["parts"]).iter().filter(|part| part["stage"] == "inference");
    let parts = parts.filter_map(|part| part["name"].as_str());
    assert_eq!(parts.filter(|name| LAYERS.contains(name)).collect::<Vec<_>>(), LAYERS);

    let stories = stories(&run.lateframe(&["explain", "ram.bin"])?.stdout);
    // How many frames the ring holds depends on the length of their records.
    let (_count, story) = stories.split_once('\n').unwrap_or_default();
    image.expect(&(run.console + story))
}
