//! A ring outlives a watchdog's reset, and shows what was running.

use anyhow::{Result, ensure};

use crate::firmware::board::Board;
use crate::firmware::rig::Rig;
use crate::firmware::run::CONSOLE;

/// 200 frames of six events, and then the three begins of the one that hangs.
const EVENTS: u64 = 200 * 6 + 3;

pub(super) fn test(rig: &Rig) -> Result<()> {
    let image = rig.build("watchdog", Board::An386, &[])?;
    let run = image.run()?;
    let boots = run.console.split_inclusive('\n').filter(|line| !line.starts_with('['));
    image.expect(&boots.collect::<String>())?;

    let read = |file| run.lateframe(&["report", "--format", "json", file])?.json();
    let (dump, log) = (read("ram.bin")?, read(CONSOLE)?);
    assert_eq!((&dump["spans"], &dump["frames"]), (&log["spans"], &log["frames"]));
    for report in [&dump, &log] {
        let health = &report["health"];
        let count = |field| health[field].as_u64().unwrap_or_default();
        assert_eq!(count("events") + count("overwritten_events"), EVENTS);
        assert_eq!((count("unfinished_spans"), &health["intact"]), (2, &true.into()));
        assert_eq!(report["frames"]["unfinished"], 1);
        let mut warnings = health["warnings"].as_array().into_iter().flatten();
        let names_both = |text: &str| text.contains("sense") && text.contains("read_i2c");
        ensure!(
            warnings.any(|warning| warning.as_str().is_some_and(names_both)),
            "nothing names the spans that were running: {}",
            health["warnings"]
        );
    }
    Ok(())
}
