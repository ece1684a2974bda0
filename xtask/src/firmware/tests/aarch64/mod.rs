//! The recorder on an emulated AArch64 kernel, which has the PMU that build machines lack.

mod cross;
mod guest;

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use self::cross::Cross;
use self::guest::{COUNTING, Guest, PARALLEL};
use super::c_library::native::has_one_of_everything;
use super::reading::{entries, named};
use crate::firmware::rig::Rig;

/// As in `hardware_counters.c`.
const INSTRUCTIONS: f64 = 2e6;
/// The command's tests that are about the recorder, and do not judge times.
const END_TO_END: [&str; 10] = [
    "spans::",
    "frames::",
    "limits::",
    "counters::",
    "threads::",
    "processes::",
    "kills::",
    "kill_sweeps::at_random",
    "snapshots::",
    "starting::",
];

pub(super) fn counters(rig: &Rig) -> Result<()> {
    let cross = Cross::install(rig)?;
    let guest = Guest::new(rig, &cross)?;
    let bin = guest.root.join("bin");
    cross.build_c("tests/aarch64/hardware_counters.c", &["-llateframe"], &bin.join("loops"))?;
    let whole = ["-l:liblateframe.a", "-lm"];
    cross.build_c("bindings/c/tests/native_pipeline.c", &whole, &bin.join("pipeline"))?;
    let commands = [
        "lateframe record -o own.lft -- loops",
        "lateframe record -o asked.lft --counters instructions,r8,LLC-load-misses -- loops stages",
        "lateframe record -o pipeline.lft -- pipeline",
    ];
    let (printed, out) = guest.run(COUNTING, &commands.map(|line| line.split(' ').collect()))?;
    let mut figures: Vec<_> = printed.lines().filter(|it| it.contains("in a loop of")).collect();
    figures.dedup();
    eprintln!("{}", figures.join("\n"));

    for (trace, lacking) in [("own.lft", "L1-dcache-load-misses"), ("asked.lft", "LLC-load-misses")]
    {
        let report = report(rig, &out.join(trace))?;
        for counter in ["instructions", "r8"] {
            let counted = named(&named(&report["spans"], "loop")["counters"], counter);
            eprintln!("in {trace}: {counted}");
            for figure in ["min", "max"] {
                let share = counted[figure].as_f64().unwrap_or_default() / INSTRUCTIONS;
                assert!((1.0..1.01).contains(&share), "{counted}");
            }
        }
        let mut warnings = entries(&report["health"]["warnings"]).iter().filter_map(Value::as_str);
        let says_why = |it: &str| it.contains(lacking) && it.contains("no such event");
        assert!(warnings.any(says_why), "{}", report["health"]);
    }
    let report = report(rig, &out.join("pipeline.lft"))?;
    has_one_of_everything(&report);
    let clock = &report["health"]["clocks"][0];
    assert!(
        clock["source"].as_str().is_some_and(|it| it.to_lowercase().contains("cntvct")),
        "{clock}"
    );
    Ok(())
}

pub(super) fn recorder(rig: &Rig) -> Result<()> {
    let cross = Cross::install(rig)?;
    let guest = Guest::new(rig, &cross)?;
    let (tests, command) = cross.build_tests()?;
    // The tests know the command by the path that it was built at.
    guest.add(&command, &command)?;
    let mut commands = Vec::new();
    for test in &tests {
        guest.add(test, test)?;
        let program = test.to_str().unwrap_or_default();
        let filters = if program.contains("/end_to_end-") { &END_TO_END[..] } else { &[""] };
        commands.extend(filters.iter().map(|filter| vec![program, "--color=never", filter]));
    }
    let (printed, _) = guest.run(PARALLEL, &commands)?;
    let passed =
        printed.lines().filter(|it| it.starts_with("test ") && it.ends_with(" ok")).count();
    for module in END_TO_END {
        ensure!(printed.contains(&format!("test {module}")), "no test of {module} ran:\n{printed}");
    }
    eprintln!("{passed} tests passed on AArch64");
    Ok(())
}

fn report(rig: &Rig, trace: &Path) -> Result<Value> {
    let json = rig.lateframe()?.args(["report", "--format", "json"]).arg(trace).quiet().output()?;
    Ok(serde_json::from_slice(&json.stdout)?)
}
