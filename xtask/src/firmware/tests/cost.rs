//! What an event costs in instructions beside two words, in bytes, and in stack.

use anyhow::{Context, Result, bail, ensure};

use crate::firmware::board::Board;
use crate::firmware::image::NANOSECONDS_PER_INSTRUCTION;
use crate::firmware::rig::Rig;
use crate::firmware::run::UART;

const MOST_STACK: u32 = 512;
const MOST_BYTES: f64 = 5.0;
const MILLISECOND_EVENTS: u64 = 4000;

pub(super) fn test(rig: &Rig) -> Result<()> {
    for board in [Board::An386, Board::Microbit, Board::VersatilePb] {
        let (image, name) = (rig.build("cost", board, &[])?, board.name());
        let (run, mut cases, mut costs) = (image.run()?, String::new(), Vec::new());
        let (lines, flush) = run.console.trim_end().rsplit_once('\n').context("several lines")?;
        for line in lines.lines() {
            let (case, figures) = line.split_once(": ").context("a case has a name")?;
            let figures = figures.split(' ').map(str::parse).collect::<Result<Vec<u32>, _>>()?;
            let [events, ns, stack] = figures[..] else { bail!("a case has three figures") };
            let instructions =
                f64::from(ns) / f64::from(events) / NANOSECONDS_PER_INSTRUCTION as f64;
            costs.push(instructions);
            let times = instructions / costs[0];
            eprintln!(
                "{name}: {instructions:5.1} instructions, {times:5.2}×, {stack:3} bytes of stack: {case}"
            );
            ensure!(stack <= MOST_STACK, "an event takes too much stack");
            cases += &format!("{case}: {events} events\n");
        }
        eprintln!("{name}: {flush} bytes of stack to flush");
        image.expect(&cases)?;
        let [two_words, event, switch, begin, ..] = costs[..] else { bail!("cases are missing") };
        ensure!((12.0..=25.0).contains(&two_words), "two words cannot take {two_words}");
        let most = two_words * if board == Board::An386 { 1.6 } else { 2.0 };
        ensure!(event <= most, "an event takes too many instructions");
        // Only a Cortex-M has a hot path for a switch.
        ensure!(
            board == Board::VersatilePb || switch <= most.min(begin + 3.0),
            "a switch takes too many"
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
