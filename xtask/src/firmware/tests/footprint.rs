//! The recorder fits a small board, and cannot panic.

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::firmware::board::Board;
use crate::firmware::rig::Rig;
use crate::firmware::{WORKSPACE, toolchain, tools};

const MOST_FLASH: u32 = 4096;
const MOST_RAM: u32 = 128;
const BUFFER: u32 = 4096;
/// Two spans' names of three words each, and a run of five.
const NAMES: u32 = 2 * 12 + 20;

pub(super) fn fits(rig: &Rig) -> Result<()> {
    tools::GCC.provide(rig.shell)?;
    for board in [Board::An386, Board::Microbit] {
        let size = |features: &[&str]| -> Result<(u32, u32)> {
            let elf = rig.build("footprint", board, features)?.elf;
            let table = cmd!(rig.shell, "arm-none-eabi-size {elf}").quiet().read()?;
            let mut numbers = table.split_whitespace().filter_map(|word| word.parse::<u32>().ok());
            let mut next = || numbers.next().context("three sizes");
            let (text, data, bss) = (next()?, next()?, next()?);
            Ok((text + data, data + bss))
        };
        let (empty, spans) = (size(&[])?, size(&["spans"])?);
        let (flash, ram) = (spans.0 - empty.0, spans.1 - empty.1 - BUFFER - NAMES);
        let (stream, worst) = (size(&["stream"])?.0 - spans.0, size(&["worst"])?.0 - spans.0);
        eprintln!(
            "{}: {flash} bytes of flash and {ram} of RAM; streaming adds {stream} of flash, and \
             worst frames {worst}",
            board.name()
        );
        ensure!(flash <= MOST_FLASH && ram <= MOST_RAM, "the recorder is too large");
    }
    Ok(())
}

/// Links the program, and returns it or else the linker's complaint.
fn link(rig: &Rig, target: &str, feature: &str) -> Result<Result<Vec<u8>, String>> {
    let _inside = rig.shell.push_dir(WORKSPACE);
    let output = toolchain::cargo(rig.shell, "build", target)?
        .args(["--quiet", "--release", "--package", "footprint", "--features", feature])
        .ignore_status()
        .output()?;
    if !output.status.success() {
        return Ok(Err(String::from_utf8(output.stderr)?));
    }
    let folder = toolchain::output_folder(rig.shell, target, "release");
    Ok(Ok(rig.shell.read_binary_file(folder.join("footprint"))?))
}

pub(super) fn cannot_panic(rig: &Rig) -> Result<()> {
    let mut text = String::new();
    for target in [Board::An386, Board::Microbit, Board::VersatilePb].map(Board::target) {
        link(rig, target, "everything")?.map_err(anyhow::Error::msg)?;
        let complaint = link(rig, target, "panics")?.err().context("a panic was linked")?;
        let line = complaint.lines().find_map(|line| line.split_once("rust-lld: error: "));
        text += &format!("{target}, with a panic: {}\n", line.context(complaint.clone())?.1);
    }
    rig.build("footprint", Board::An386, &[])?.expect(&text)
}

pub(super) fn builds_for_risc_v(rig: &Rig) -> Result<()> {
    // `csrrci ANY, mstatus, 8` and `csrs mstatus, ANY`, with the bits of each one's register.
    const MASKING: [(u32, u32); 2] = [(0x3004_7073, 0x1f << 7), (0x3000_2073, 0x1f << 15)];
    let program = link(rig, toolchain::RISC_V, "everything")?.map_err(anyhow::Error::msg)?;
    for (instruction, register) in MASKING {
        let mut words = program.windows(4).filter_map(|bytes| bytes.try_into().ok());
        let is_there = words.any(|word| u32::from_le_bytes(word) & !register == instruction);
        ensure!(is_there, "the program lacks the instruction {instruction:#x}");
    }
    Ok(())
}
