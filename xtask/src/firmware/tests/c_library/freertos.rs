//! `firmware/c/freertos`: the real kernel, built with CMake as a user would build it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xshell::cmd;

use super::linking::{cannot_panic, flash};
use super::{install, report};
use crate::firmware::board::Board;
use crate::firmware::image::Image;
use crate::firmware::rig::Rig;
use crate::firmware::run::Run;
use crate::firmware::tests::reading::{entries, number};
use crate::firmware::tools;

const SOURCE: &str = "firmware/c/freertos";
const MOST_FLASH: u64 = 5120;
const MOST_FLASH_FOR_SLEEP: u64 = 1024;
/// With the loop that times it. The port adds a call and a table to the recorder's own switch.
const MOST_FOR_A_SWITCH: u32 = 52;
const STRUCK: [u64; 3] = [3, 9, 15];

/// For each fault, what each struck frame's cause has at these places.
fn causes() -> Vec<(&'static str, Value)> {
    let (kind, other, span) = ("/reason/kind", "/reason/other/thread", "/reason/other/span");
    let (call, inversion, handler) = ("/reason/call", "/reason/inversion", "TIMER1_IRQHandler");
    let sleep = json!({kind: "sleep", call: "delay", "/name": "conv"});
    let device = json!({kind: "device", call: "semaphore", "/name": "conv"});
    vec![
        ("rival", json!({kind: "preempted", other: "radio", span: "transmit", "/name": "conv"})),
        ("rival-between", json!({kind: "preempted", other: "radio", "/kind": "gap"})),
        ("long-interrupt", json!({kind: "preempted", other: handler, "/reason/interrupt": true})),
        ("storm", json!({kind: "preempted", other: handler, "/reason/count": 40})),
        ("deferred-storm", json!({kind: "preempted", other: "radio"})),
        ("inversion", json!({kind: "lock", call: "mutex", other: "logger", inversion: true})),
        (
            "unbounded-inversion",
            json!({kind: "lock", other: "logger", inversion: true, "/reason/holder_preempted/by": "display"}),
        ),
        ("sleep", sleep.clone()),
        ("device", device.clone()),
        ("slow-layer", json!({kind: "code", "/name": "conv"})),
        ("clock-stops", sleep),
        ("clock-stops-to-interrupt", device),
        ("suspended-scheduler", json!({kind: "lock", other: "logger", inversion: true})),
        ("relayed-device", json!({kind: "device", "/reason/through": "radio"})),
        ("handed-on", json!({kind: "lock", call: "mutex", other: "radio", inversion: null})),
        ("twin", json!({kind: "preempted", other: "radio #06", span: "scan"})),
        ("no-track", json!({kind: "preempted", other: null})),
    ]
}

pub(crate) fn test(rig: &Rig) -> Result<()> {
    let kernel = kernel(rig)?;
    for board in [Board::An386, Board::Microbit] {
        let prefix = install(rig, Some(board.target()))?;
        let image = |target, definitions| -> Result<Image> {
            let elf = build(rig, board, (&kernel, &prefix), target, definitions)?;
            Ok(Image::new(rig, board, elf, rig.shell.current_dir().join(SOURCE)))
        };
        let size = |definitions| flash(rig, &image("size.elf", definitions)?);
        let awake = size("-DSLEEPS=0")? - size("-DSLEEPS=0 -DUNRECORDED")?;
        let sleeping = size("")? - size("-DUNRECORDED")?;
        eprintln!(
            "{}: recording under FreeRTOS takes {awake} bytes of flash, and {sleeping} with time asleep",
            board.name()
        );

        let faults = image("faults.elf", "")?;
        cannot_panic(rig, &faults)?;
        let run = faults.run()?;
        if board == Board::An386 {
            let instructions: u32 = run.console.trim().parse()?;
            eprintln!("a switch through the port takes {instructions} instructions");
            ensure!(instructions <= MOST_FOR_A_SWITCH, "a switch takes too many instructions");
        }
        for mode in ["", "-worst"] {
            judge(&run, mode).with_context(|| format!("on {}", board.name()))?;
        }
        ensure!(awake <= MOST_FLASH, "the recorder and the port are too large");
        ensure!(sleeping - awake <= MOST_FLASH_FOR_SLEEP, "adding time asleep takes too much");
    }
    Ok(())
}

fn judge(run: &Run, mode: &str) -> Result<()> {
    let latency = |fault: &str| -> Result<Value> {
        let found = report(run, &[&format!("{fault}{mode}.bin")])?;
        assert_eq!(
            json!([found["frames"]["count"], found["health"]["lost_events"]]),
            json!([20, 0]),
            "{fault}{mode}"
        );
        Ok(found["frames"]["latency"].clone())
    };
    ensure!(number(&latency("none")?["max_ns"]) < 13_000_000, "a frame with no fault is late");
    // Time asleep can be out by one of the kernel's ticks and its own drift: in the first sleep, and
    // in one that an interrupt ends.
    for (stopped, running) in [("clock-stops", "sleep"), ("clock-stops-to-interrupt", "device")] {
        let (stopped, running) = (latency(stopped)?, latency(running)?);
        for (figure, most_ns) in [("min_ns", 1_100_000), ("p50_ns", 200_000), ("max_ns", 1_100_000)]
        {
            let apart_ns = number(&stopped[figure]).abs_diff(number(&running[figure]));
            ensure!(apart_ns < most_ns, "{mode}: {stopped} against {running}");
        }
    }
    for (fault, expected) in causes() {
        let file = format!("{fault}{mode}.bin");
        let explanation = run.lateframe(&["explain", "--format", "json", &file])?.json()?;
        for id in STRUCK {
            let late = entries(&explanation["late_frames"]).iter().find(|it| it["id"] == id);
            let cause =
                &late.with_context(|| format!("in {file}, frame {id} is not late"))?["cause"];
            for (place, value) in expected.as_object().into_iter().flatten() {
                let found = cause.pointer(place).unwrap_or(&Value::Null);
                ensure!(found == value, "in {file}, frame {id} lacks {place} {value}: {cause:#}");
            }
        }
    }
    Ok(())
}

/// Has cargo fetch the source.
fn kernel(rig: &Rig) -> Result<PathBuf> {
    let metadata = cmd!(
        rig.shell,
        "cargo metadata --locked --format-version 1 --manifest-path {SOURCE}/kernel/Cargo.toml"
    );
    let metadata: Value = serde_json::from_str(&metadata.read()?)?;
    let package = entries(&metadata["packages"]).iter().find(|it| it["name"] == "freertos-next");
    let manifest = package.and_then(|it| it["manifest_path"].as_str()).context("no kernel")?;
    Ok(Path::new(manifest).with_file_name("FreeRTOS-Kernel"))
}

fn build(
    rig: &Rig,
    board: Board,
    (kernel, prefix): (&Path, &Path),
    target: &str,
    definitions: &str,
) -> Result<PathBuf> {
    let (shell, name, build) = (rig.shell, board.name(), rig.new_folder("build")?);
    tools::CMAKE.provide(shell)?;
    tools::GCC.provide(shell)?;
    let (core, port) = if board == Board::Microbit { ("m0", "CM0") } else { ("m4", "CM4F") };
    cmd!(
        shell,
        "cmake -S {SOURCE} -B {build} -DCMAKE_TOOLCHAIN_FILE=../cortex-{core}.cmake
        -DCMAKE_PREFIX_PATH={prefix} -DKERNEL={kernel} -DFREERTOS_PORT=GCC_ARM_{port} -DBOARD={name}"
    )
    .env("CFLAGS", definitions)
    .quiet()
    .ignore_stdout()
    .run()?;
    cmd!(shell, "cmake --build {build} --parallel 2 --target {target}")
        .quiet()
        .ignore_stdout()
        .run()?;
    Ok(build.join(target))
}
