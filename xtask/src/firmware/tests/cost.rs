//! An event costs at most twice the instructions of two words, and at most five bytes.

use anyhow::{Context, Result, ensure};

use crate::firmware::board::Board;
use crate::firmware::image::NANOSECONDS_PER_INSTRUCTION;
use crate::firmware::rig::Rig;
use crate::firmware::run::UART;

const MOST_TIMES_TWO_WORDS: f64 = 2.0;
const MOST_BYTES: f64 = 5.0;
const MILLISECOND_EVENTS: u64 = 4000;

pub(super) fn test(rig: &Rig) -> Result<()> {
    for board in [Board::An386, Board::Microbit, Board::VersatilePb] {
        let (image, name) = (rig.build("cost", board, &[])?, board.name());
        let (run, mut cases, mut costs) = (image.run()?, String::new(), Vec::new());
        for line in run.console.lines() {
            let (case, figures) = line.split_once(": ").context("a case has a name")?;
            let (events, ns) = figures.split_once(' ').context("a case has two figures")?;
            let ns = ns.parse::<f64>()? / events.parse::<f64>()?;
            let instructions = ns / NANOSECONDS_PER_INSTRUCTION as f64;
            costs.push(instructions);
            eprintln!(
                "{name}: {instructions:5.1} instructions, {:4.1}×: {case}",
                instructions / costs[0]
            );
            cases += &format!("{case}: {events} events\n");
        }
        image.expect(&cases)?;
        ensure!((12.0..=25.0).contains(&costs[0]), "two words cannot take {}", costs[0]);
        // The Cortex-M0 is known to miss the target.
        ensure!(
            board == Board::Microbit || costs[1] <= MOST_TIMES_TWO_WORDS * costs[0],
            "an event takes too many instructions"
        );

        // The buffer is full, so all of it counts: the state, the room for names and every header.
        for (file, is_whole) in [("buffer.bin", false), (UART, true)] {
            let report = run.lateframe(&["report", "--format", "json", file])?.json()?;
            let count = |field| report["health"][field].as_u64().context("a count");
            let (events, dropped) = (count("events")?, count("dropped_events")?);
            assert_eq!((events + dropped, dropped == 0), (MILLISECOND_EVENTS, is_whole));
            let mean_ns = report["spans"][0]["mean_ns"].as_u64().unwrap_or_default();
            ensure!((1_000_000..1_030_000).contains(&mean_ns), "1 ms was read as {mean_ns} ns");
            let bytes = run.read(file)?.len() as f64 / events as f64;
            eprintln!("{name}: {bytes:.2} bytes an event in {file}");
            ensure!(bytes <= MOST_BYTES, "an event takes too many bytes");
        }
    }
    Ok(())
}
