//! Clocks that wrap or change their rate keep time, and a recording that cannot start says why.

use anyhow::{Context, Result, ensure};

use crate::firmware::board::Board;
use crate::firmware::rig::Rig;

/// A file, a span, the milliseconds for which it waits on another timer, and in how many waits.
const SPANS: [(&str, &str, u64, u64); 6] = [
    ("wraps.bin", "quiet", 3000, 1),
    ("wraps.bin", "busy", 2000, 20),
    ("wraps.bin", "step", 2000, 20),
    ("changed.bin", "changed", 200, 200),
    ("sparse.bin", "sparse", 50 * 416, 1),
    ("sparse.bin", "all", 100 * 416, 1),
];
/// What a wait overshoots by, with the recording around it.
const SLACK_NS: u64 = 50_000;

pub(super) fn test(rig: &Rig) -> Result<()> {
    let image = rig.build("clocks", Board::An386, &[])?;
    let run = image.run()?;
    for (file, name, milliseconds, waits) in SPANS {
        let report = run.lateframe(&["report", "--format", "json", file])?.json()?;
        let span = report["spans"].as_array().into_iter().flatten().find(|it| it["name"] == name);
        let ns = span.and_then(|span| span["total_ns"].as_u64()).context(name)?;
        let least = milliseconds * 1_000_000;
        ensure!((least..least + waits * SLACK_NS).contains(&ns), "{name} took {ns} ns");
    }

    let mut text = run.console.clone();
    for file in ["stuck.bin", "small.bin"] {
        let answer = run.lateframe_to_any_status(&["report", file])?;
        assert_ne!(answer.status, 0);
        text += &answer.stderr;
    }
    image.expect(&text)
}
