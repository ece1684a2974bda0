//! What is kept and what is said when a log fills, or either side stops.

use anyhow::Result;
use serde_json::Value;

use super::{Pair, count};
use crate::firmware::tests::reading::{entries, number};

/// A section without events is a begin, its cycles and an end.
const FLOOD_EVENTS: i64 = 3;

pub(super) fn test(pair: &Pair) -> Result<()> {
    let played = pair.play("full-log")?;
    let report = played.report()?;
    assert_warns(&report, "cdsp: ", "dropped because its log was full");
    assert_accounts_for(&report, 1000);
    assert!((1..1000).contains(&count(&report, "section 1")) && count(&report, "filter") == 1);
    for output in ["json/itrace_output.json", "csv/itrace_output.csv"] {
        let text = pair.rig.shell.read_file(played.folder.join("itrace_results").join(output))?;
        assert!(text.contains("filter") && text.contains("its log was full"), "{output}");
    }

    for (played, why) in [
        (pair.play("dsp-dies")?, "it ended, or closed its link"),
        (pair.play("dsp-hangs")?, "it did not answer within 1000 ms"),
        (pair.record(&[], "host-dies", 128 + 9)?, "its profiler had not been closed"),
    ] {
        let report = played.report()?;
        assert_warns(&report, "cdsp: ", why);
        assert!(count(&report, "filter") == 1 && report["health"]["lost_events"].is_null());
    }
    let report = pair.play("dsp-stalls")?.report()?;
    assert!(count(&report, "filter") == 2 && report["health"]["lost_events"] == 0);

    // Each flush is larger than the pool.
    let played = pair.record(&["--pool-size=256KiB"], "long-run", 0)?;
    for report in
        [played.report()?, super::Played { trace: super::LOGGERS_TRACE, ..played }.report()?]
    {
        assert!(count(&report, "section 1") == 60_000 && report["health"]["lost_events"] == 0);
    }
    for options in [&["--keep-late=1MB"][..], &["--ring", "--pool-size=512KiB"]] {
        let report = pair.record(options, "long-run", 0)?.report()?;
        assert_warns(&report, "cdsp: ", "lost from the start of its log");
        assert!((1000..60_000).contains(&count(&report, "section 1")), "{options:?}");
        assert!(count(&report, "filter") == 1, "{options:?}");
        if options.len() == 1 {
            assert_accounts_for(&report, 60_000);
        }
    }
    Ok(())
}

#[track_caller]
fn assert_warns(report: &Value, start: &str, words: &str) {
    let warnings = &report["health"]["warnings"];
    let mut texts = entries(warnings).iter().filter_map(Value::as_str);
    assert!(texts.any(|text| text.starts_with(start) && text.contains(words)), "{warnings}");
}

/// Every section of a flood is read or lost, but for parts of one at each edge of the loss.
#[track_caller]
fn assert_accounts_for(report: &Value, sections: i64) {
    let read = count(report, "section 1") as i64 * FLOOD_EVENTS;
    let unexplained = sections * FLOOD_EVENTS - read - number(&report["health"]["lost_events"]);
    assert!(unexplained.abs() < FLOOD_EVENTS, "{unexplained}: {}", report["health"]);
}
