//! What the host's two libraries bring into a program.

use std::collections::BTreeSet;

use anyhow::Result;
use xshell::cmd;

use super::installed::{Installed, Linkage, STRICT, TESTS, succeed};
use super::native::manuals_example;
use super::rows;
use crate::firmware::rig::Rig;

/// The analysis, which is in the library for itrace's outputs, would take several times this.
const MOST_RECORDER_BYTES: u64 = 1 << 20;

pub(crate) fn test(rig: &Rig) -> Result<()> {
    let library = &Installed::new(rig)?;
    exports_only_what_headers_declare(library)?;
    a_program_that_only_records_is_small(library)?;
    succeed(rig.shell.cmd(library.build("keeps_its_libm", Linkage::Static)?))?;
    can_be_loaded_and_unloaded(library)
}

fn exports_only_what_headers_declare(Installed { rig, prefix }: &Installed) -> Result<()> {
    assert!(!prefix.join("include/lateframe_firmware.h").exists());
    let headers = cmd!(rig.shell, "grep -rho -E '\\w+' {prefix}/include").read()?;
    let declared: BTreeSet<_> = headers.lines().collect();
    let exported =
        cmd!(rig.shell, "nm -D --defined-only -j {prefix}/lib/liblateframe.so").read()?;
    let strays: Vec<_> = exported.lines().filter(|name| !declared.contains(name)).collect();
    assert!(strays.is_empty() && exported.contains("lateframe_begin"), "{strays:?}");
    Ok(())
}

fn a_program_that_only_records_is_small(library: &Installed) -> Result<()> {
    let shell = library.rig.shell;
    let program = library.build_file(&manuals_example(library.rig, "c", "c")?, Linkage::Static)?;
    cmd!(shell, "strip {program}").quiet().run()?;
    let bytes = program.metadata()?.len();
    eprintln!("linked statically and stripped, the manual's example takes {bytes} bytes");
    assert!(bytes <= MOST_RECORDER_BYTES, "{bytes} bytes");
    let report = library.record(&program, shell.cmd(&program))?;
    assert_eq!(
        rows(&report, "spans", &["name", "count"]),
        ["detect 100", "preprocess 100", "resize 100"]
    );
    Ok(())
}

fn can_be_loaded_and_unloaded(library: &Installed) -> Result<()> {
    let (shell, program) = (library.rig.shell, library.rig.new_folder("loader")?.join("loader"));
    cmd!(shell, "cc {STRICT...} {TESTS}/loads_the_library.c -ldl -o {program}").quiet().run()?;
    let command = || shell.cmd(&program).env("LD_LIBRARY_PATH", library.prefix.join("lib"));
    succeed(command())?;
    let report = library.record(&program, command())?;
    assert_eq!(rows(&report, "spans", &["name", "count"]), ["loaded 2"]);
    Ok(())
}
