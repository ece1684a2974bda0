//! `firmware/c/spinnaker`: `profiler.h` on an ARM9, with an IRQ and an FIQ that write too.

use std::ffi::OsString;

use anyhow::Result;
use xshell::cmd;

use super::linking::cannot_panic;
use super::{flags, install, report, rows};
use crate::firmware::board::Board;
use crate::firmware::image::Image;
use crate::firmware::rig::Rig;
use crate::firmware::run::Run;
use crate::firmware::tools;

const READ: [&str; 6] =
    ["--from", "spinnaker", "--clock", "1MHz", "--labels", "0=timer,1=dma,2=packet"];

pub(crate) fn test(rig: &Rig) -> Result<()> {
    let flags = flags(rig, &install(rig, Some(Board::VersatilePb.target()))?, &[])?;
    let image = build(rig, &flags)?;
    cannot_panic(rig, &image)?;
    let run = image.run()?;
    // It is over half full, so its room could be a count.
    let doubted = report(&run, &[&READ[..], &["unfinalised.bin"]].concat())?;
    assert!(doubted["health"]["warnings"].to_string().contains("give --unfinalised"));
    let files = [(&["region.bin"][..], true), (&["--unfinalised", "unfinalised.bin"], false)];
    for (file, is_intact) in files {
        let report = report(&run, &[&READ[..], file].concat())?;
        assert_eq!(rows(&report, "tags", &["tag", "n_calls"]), calls(&run), "{file:?}");
        assert_eq!(report["health"]["intact"], is_intact);
        // A sample out of order would look like a wrap of the timer, which takes 71 minutes.
        assert!(report["duration_ns"].as_u64().is_some_and(|ns| ns < 1_000_000_000));
    }
    let text = run.lateframe(&[&["report", "region.bin"][..], &READ].concat())?.stdout;
    let tags = text.split("\n\n").find(|table| table.starts_with("tag")).unwrap_or_default();
    image.expect(&format!("{}{tags}\n", run.console))?;

    let unmasked = build(rig, &[flags, vec!["-DUNMASKED".into()]].concat())?.run()?;
    let report = report(&unmasked, &[&READ[..], &["region.bin"]].concat())?;
    assert_ne!(rows(&report, "tags", &["tag", "n_calls"]), calls(&unmasked));
    Ok(())
}

/// As the program counted them.
fn calls<'a>(run: &'a Run) -> Vec<&'a str> {
    run.console.lines().collect()
}

fn build<'a>(rig: &'a Rig, flags: &[OsString]) -> Result<Image<'a>> {
    let (shell, link) = (rig.shell, "firmware/boards/link");
    tools::GCC.provide(shell)?;
    let source = shell.current_dir().join("firmware/c/spinnaker");
    let elf = rig.new_folder("build")?.join("spinnaker.elf");
    cmd!(
        shell,
        "arm-none-eabi-gcc -mcpu=arm968e-s -marm -Os -Wall -Wextra -Werror --specs=rdimon.specs
        -nostartfiles -Tsections.x -L{link} -L{link}/versatilepb
        -I{source} {source}/start.s {source}/main.c {flags...} -o {elf}"
    )
    .run()?;
    Ok(Image::new(rig, Board::VersatilePb, elf, source))
}
