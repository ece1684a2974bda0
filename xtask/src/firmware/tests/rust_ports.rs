//! The ports for Embassy and RTIC, on the real executors, with faults planted.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::cmd;

use super::reading::{entries, number};
use crate::firmware::board::Board;
use crate::firmware::rig::Rig;
use crate::firmware::run::UART;
use crate::firmware::{WORKSPACE, toolchain, tools};

const BOARDS: [Board; 2] = [Board::An386, Board::Microbit];
const STRUCK: [i64; 3] = [7, 13, 19];
/// Each fault adds about 5 ms.
const FAULT_NS: std::ops::Range<i64> = 4_000_000..8_000_000;
/// The target is 5 KB, which both miss with time asleep. This keeps them from growing.
const MOST_FLASH: u32 = 5888;

/// What `explain` is to say of each frame that a fault struck.
#[derive(Clone, Copy)]
enum Expected {
    Preempted(&'static str),
    /// By a task that has no name of its own.
    PreemptedByUnknown,
    Inversion(&'static str),
    /// With this kind of reason, and the core idle.
    Idle(&'static str),
    SlowLayer(&'static str),
}

const IN_BOTH: [(&str, Expected); 7] = [
    ("Rival", Expected::Preempted("radio")),
    ("Storm", Expected::Preempted("uart")),
    ("Inversion", Expected::Inversion("logger")),
    ("Sleep", Expected::Idle("sleep")),
    ("StoppedCounter", Expected::Idle("sleep")),
    ("Device", Expected::Idle("device")),
    ("SlowLayer", Expected::SlowLayer("conv_2")),
];

pub(super) fn embassy(rig: &Rig) -> Result<()> {
    let own = [("Peer", Expected::Preempted("filter#2")), ("Crowd", Expected::PreemptedByUnknown)];
    explains_each_fault(rig, "embassy-faults", own)
}

pub(super) fn rtic(rig: &Rig) -> Result<()> {
    let own = [("Peer", Expected::Preempted("filter")), ("Ceiling", Expected::Inversion("saver"))];
    explains_each_fault(rig, "rtic-faults", own)
}

fn explains_each_fault(rig: &Rig, program: &str, own: [(&str, Expected); 2]) -> Result<()> {
    let faults = [IN_BOTH.as_slice(), &own].concat();
    let mut wrong = Vec::new();
    for board in BOARDS {
        let run = rig.build(program, board, &[])?.run()?;
        let sent = run.read(UART)?;
        let mut rest = sent.as_slice();
        ensure!(run.console.lines().count() == 2 * faults.len(), "it printed:\n{}", run.console);
        for line in run.console.lines() {
            let [fault, mode, len] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let (_, expected) = faults.iter().find(|it| it.0 == fault).context("unknown fault")?;
            let file = format!("{fault}-{mode}.bin");
            let recording = rest.split_off(..len.parse()?).context("the UART's bytes end early")?;
            rig.shell.write_file(run.folder.join(&file), recording)?;

            let explanation = run.lateframe(&["explain", "--format", "json", &file])?.json()?;
            let late = entries(&explanation["late_frames"]);
            let mut ids: Vec<_> = late.iter().map(|frame| number(&frame["id"])).collect();
            ids.sort_unstable();
            if ids != STRUCK {
                wrong.push(format!("{} {file}: the late frames are {ids:?}", board.name()));
            } else if let Some(frame) = late.iter().find(|it| !expected.fits(&it["cause"])) {
                wrong.push(format!("{} {file}: {}", board.name(), frame["cause"]));
            }
        }
    }
    ensure!(wrong.is_empty(), "these were explained wrongly:\n{}", wrong.join("\n"));
    Ok(())
}

impl Expected {
    fn fits(self, cause: &Value) -> bool {
        let reason = &cause["reason"];
        let (kind, other) = (&reason["kind"], &reason["other"]["thread"]);
        let is_the_fault = |ns: &Value| ns.as_i64().is_some_and(|ns| FAULT_NS.contains(&ns));
        is_the_fault(&cause["ns"])
            && match self {
                Self::Preempted(name) => kind == "preempted" && other == name,
                Self::PreemptedByUnknown => kind == "preempted" && other.is_null(),
                Self::Inversion(name) => {
                    kind == "lock" && other == name && reason["inversion"] == true
                }
                Self::Idle(why) => kind == why && is_the_fault(&reason["idle_ns"]),
                Self::SlowLayer(name) => cause["kind"] == "run" && cause["name"] == name,
            }
    }
}

pub(super) fn fit_and_cannot_panic(rig: &Rig) -> Result<()> {
    tools::GCC.provide(rig.shell)?;
    let mut most = 0;
    for board in BOARDS {
        for port in ["embassy", "rtic"] {
            let added = flash(rig, port, board, None)?
                - flash(rig, port, board, Some("--no-default-features"))?;
            eprintln!("{}: the recorder and the port for {port} add {added} bytes", board.name());
            most = most.max(added);
        }
    }
    ensure!(most <= MOST_FLASH, "the recorder with a port takes more than {MOST_FLASH} bytes");
    Ok(())
}

fn flash(rig: &Rig, port: &str, board: Board, option: Option<&str>) -> Result<u32> {
    let (_inside, program) = (rig.shell.push_dir(WORKSPACE), format!("{port}-size"));
    toolchain::cargo(rig.shell, "build", board.target())?
        .args(["--quiet", "--release", "--package", &format!("{port}-faults"), "--bin", &program])
        .args(option)
        .run()?;
    let elf = toolchain::output_folder(rig.shell, board.target(), "release").join(&program);
    // The program holds the name of each file that can panic, as its own `async fn` can.
    let bytes = rig.shell.read_binary_file(&elf)?;
    let names = |file: &str| bytes.windows(file.len()).any(|it| it == file.as_bytes());
    ensure!(names("-size.rs"), "{program} does not say where it can panic");
    ensure!(!names("ports/") && !names("lateframe-core/"), "lateframe can panic in {program}");
    let table = cmd!(rig.shell, "arm-none-eabi-size {elf}").quiet().read()?;
    let text_and_data =
        table.split_whitespace().filter_map(|word| word.parse::<u32>().ok()).take(2);
    Ok(text_and_data.sum())
}
