//! What the library brings into a program.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::cmd;

use super::{flags, install};
use crate::firmware::board::Board;
use crate::firmware::image::Image;
use crate::firmware::rig::Rig;
use crate::firmware::{toolchain, tools};

const MOST_FLASH: u64 = 4096;

pub(crate) fn size(rig: &Rig) -> Result<()> {
    let flags = flags(rig, &install(rig, Some(Board::An386.target()))?, &[])?;
    let with = rig.build_c("size", &flags)?;
    with.run()?;
    let without = rig.build_c("size", &[flags, vec!["-DRECORD=0".into()]].concat())?;
    let cost = flash(rig, &with)? - flash(rig, &without)?;
    eprintln!("from C, the start, spans and frames take {cost} bytes of a Cortex-M4's flash");
    assert!(cost <= MOST_FLASH, "{cost} bytes");
    Ok(())
}

pub(super) fn flash(rig: &Rig, image: &Image) -> Result<u64> {
    let sizes = rig.shell.cmd("arm-none-eabi-size").arg(&image.elf).read()?;
    let text_and_data = sizes.lines().nth(1).context("no sizes")?.split_whitespace().take(2);
    Ok(text_and_data.map(str::parse::<u64>).sum::<Result<_, _>>()?)
}

pub(crate) fn risc_v(rig: &Rig) -> Result<()> {
    let prefix = install(rig, Some(toolchain::RISC_V))?;
    // GNU's nm lists the symbols of any little-endian ELF file.
    tools::GCC.provide(rig.shell)?;
    defines_only_its_own_symbols(rig, &prefix)
}

/// Anything else would take the place of newlib's or libgcc's.
pub(super) fn defines_only_its_own_symbols(rig: &Rig, prefix: &Path) -> Result<()> {
    let symbols = symbols(rig, &prefix.join("lib/liblateframe.a"))?;
    let is_own = |name: &&String| {
        ["lateframe_", "itrace_", "syn_prof_", "profiler_"]
            .iter()
            .any(|start| name.starts_with(start))
    };
    let foreign: Vec<_> = symbols.iter().filter(|name| !is_own(name)).collect();
    assert!(foreign.is_empty(), "{foreign:?}");
    assert!(symbols.iter().any(|name| name == "lateframe_panicked"), "{symbols:?}");
    Ok(())
}

pub(super) fn cannot_panic(rig: &Rig, image: &Image) -> Result<()> {
    assert!(!symbols(rig, &image.elf)?.iter().any(|name| name == "lateframe_panicked"));
    Ok(())
}

/// Those that `file` gives to others.
pub(super) fn symbols(rig: &Rig, file: &Path) -> Result<Vec<String>> {
    let listing = cmd!(rig.shell, "arm-none-eabi-nm --extern-only --defined-only {file}").read()?;
    Ok(listing.lines().filter_map(|line| Some(line.split_whitespace().nth(2)?.into())).collect())
}
