//! `firmware/c/syn-prof`, built with CMake as a user would build it.

use anyhow::{Context, Result};
use xshell::cmd;

use super::linking::{cannot_panic, defines_only_its_own_symbols};
use super::{install, report, rows};
use crate::firmware::board::Board;
use crate::firmware::image::Image;
use crate::firmware::rig::Rig;
use crate::firmware::run::CONSOLE;
use crate::firmware::tools;

const SLOW_INFERENCE: usize = 5;
/// The trace is stamped a little after the profile, and a name's first use takes longer.
const MOST_APART_US: u64 = 100;

pub(crate) fn test(rig: &Rig) -> Result<()> {
    let image = build(rig)?;
    cannot_panic(rig, &image)?;
    let run = image.run()?;
    let report = report(&run, &[CONSOLE])?;
    assert_eq!(rows(&report, "runs", &["name", "count", "dropped"]), ["inference 8 0"]);
    assert_eq!(report["health"]["lost_events"], 0);

    let totals: Vec<u64> = (run.console.lines())
        .filter_map(|line| line.strip_prefix("total ")?.split(' ').next()?.parse().ok())
        .collect();
    let worst = &report["worst_frames"][0];
    assert_eq!(worst["id"], SLOW_INFERENCE);
    let traced_us = worst["latency_ns"].as_u64().context("no latency")? / 1000;
    assert!(traced_us.abs_diff(totals[SLOW_INFERENCE]) < MOST_APART_US, "{traced_us} {totals:?}");
    assert_eq!(report["causes"][0]["name"], "layer_1");

    let lines = run.console.lines().filter(|line| !line.contains("#LF:")).map(without_times);
    let spans = rows(&report, "spans", &["stage", "name", "count"]);
    image.expect(&lines.chain(spans).map(|line| line + "\n").collect::<String>())
}

/// They change with the compiler.
fn without_times(line: &str) -> String {
    let after = |word| ["total", "(pre", "npu", "post"].contains(&word) || word.ends_with(':');
    let mut is_time = false;
    let words = line.split(' ').map(|word| {
        let rest = word.trim_start_matches(|it: char| it.is_ascii_digit());
        let shown = if is_time && rest != word { format!("N{rest}") } else { word.into() };
        is_time = (after(word) || is_time && word.is_empty()) && word != "peak:";
        shown
    });
    words.collect::<Vec<_>>().join(" ")
}

fn build<'a>(rig: &'a Rig) -> Result<Image<'a>> {
    let (shell, board) = (rig.shell, Board::An386);
    tools::CMAKE.provide(shell)?;
    tools::GCC.provide(shell)?;
    let (prefix, build) = (install(rig, Some(board.target()))?, rig.new_folder("build")?);
    defines_only_its_own_symbols(rig, &prefix)?;
    let source = shell.current_dir().join("firmware/c/syn-prof");
    cmd!(
        shell,
        "cmake -S {source} -B {build} -DCMAKE_TOOLCHAIN_FILE={source}/../cortex-m4.cmake
        -DCMAKE_PREFIX_PATH={prefix}"
    )
    .ignore_stdout()
    .run()?;
    cmd!(shell, "cmake --build {build}").ignore_stdout().run()?;
    Ok(Image::new(rig, board, build.join("syn-prof.elf"), source))
}
