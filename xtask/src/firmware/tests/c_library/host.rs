//! The programs of `bindings/c/tests`, each of which checks its own results.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use xshell::cmd;

use super::installed::{TESTS, memcheck, succeed};
use super::{flags, install, rows};
use crate::firmware::rig::Rig;
use crate::firmware::tools;

pub(crate) fn headers(rig: &Rig) -> Result<()> {
    let (strict, include) = (["-Wall", "-Wextra", "-Wpedantic", "-Werror"], "bindings/c/include");
    let (enabled, spin1) = ("-DPROFILER_ENABLED", &format!("-I{TESTS}/spin1"));
    for [compiler, language, standard] in [["cc", "c", "c99"], ["c++", "c++", "c++11"]] {
        for options in [&[][..], &[enabled], &[spin1], &[enabled, spin1]] {
            cmd!(
                rig.shell,
                "{compiler} -fsyntax-only -x {language} -std={standard} {strict...} {options...}
                -I{include} -I{include}/spinnaker {TESTS}/headers.c"
            )
            .quiet()
            .run()?;
        }
    }
    Ok(())
}

pub(crate) fn cmake(rig: &Rig) -> Result<()> {
    let (shell, prefix, build) = (rig.shell, install(rig, None)?, rig.new_folder("build")?);
    tools::CMAKE.provide(shell)?;
    cmd!(shell, "cmake -S {TESTS} -B {build} -DCMAKE_PREFIX_PATH={prefix}")
        .ignore_stdout()
        .run()?;
    cmd!(shell, "cmake --build {build} --parallel 2").ignore_stdout().run()?;
    for linkage in ["static", "shared"] {
        let program = |name| build.join(format!("{name}-{linkage}"));
        for name in
            ["syn_prof_fake_clock", "profiler_disabled", "profiler_spin1", "profiler_threads"]
        {
            shell.cmd(program(name)).quiet().run()?;
        }
        inferences_become_frames(rig, &prefix, &program("syn_prof_default_port"))?;
        a_region_gives_upstreams_columns(rig, &prefix, &program("profiler_own_timer"))?;
    }
    for program in shell.read_dir(&build)? {
        if program.to_string_lossy().ends_with("-shared") {
            succeed(memcheck(rig, &program)?)?;
        }
    }
    Ok(())
}

pub(crate) fn pkg_config(rig: &Rig) -> Result<()> {
    let (shell, prefix) = (rig.shell, install(rig, None)?);
    let (program, source) = (&prefix.join("program"), format!("{TESTS}/syn_prof_default_port.c"));
    let (source, shared) = (&source, flags(rig, &prefix, &[])?);
    cmd!(shell, "cc {source} {shared...} -Wl,-rpath,{prefix}/lib -o {program}").run()?;
    inferences_become_frames(rig, &prefix, program)?;

    shell.remove_path(prefix.join("lib/liblateframe.so"))?;
    let whole = flags(rig, &prefix, &["--static"])?;
    cmd!(shell, "cc {source} {whole...} -Wl,--gc-sections -o {program}").run()?;
    inferences_become_frames(rig, &prefix, program)
}

fn inferences_become_frames(rig: &Rig, prefix: &Path, program: &Path) -> Result<()> {
    let printed = rig.shell.cmd(program).read()?;
    let start = "No profiling data available\nProfiling enabled\n=== Inference Profile ===\n";
    assert!(printed.starts_with(start), "{printed}");
    assert!(printed.contains("Memory peak: unavailable"), "{printed}");

    let trace = &rig.new_folder("trace")?.join("trace.lft");
    cmd!(rig.shell, "{prefix}/bin/lateframe record -o {trace} -- {program}").quiet().output()?;
    let report = report(rig, prefix, trace, &[])?;
    assert_eq!(rows(&report, "runs", &["name", "count", "dropped"]), ["inference 5 1"]);
    assert_eq!(
        rows(&report, "spans", &["stage", "name", "count"]),
        [
            "npu layer_0 5",
            "npu layer_1 5",
            "npu npu 5",
            "postprocess postprocess 5",
            "preprocess preprocess 6"
        ]
    );
    Ok(())
}

fn a_region_gives_upstreams_columns(rig: &Rig, prefix: &Path, program: &Path) -> Result<()> {
    let region = rig.new_folder("region")?.join("region.bin");
    rig.shell.write_file(&region, rig.shell.cmd(program).quiet().output()?.stdout)?;
    let report = report(rig, prefix, &region, &["--from", "spinnaker"])?;
    let columns = ["tag", "n_calls", "mean_ms", "n_calls_per_ts", "mean_ms_per_ts"];
    assert_eq!(rows(&report, "tags", &columns), ["tag 3 1 0.2 0.5 0.1", "tag 4 2 0.3 1.0 0.3"]);
    Ok(())
}

fn report(rig: &Rig, prefix: &Path, file: &Path, options: &[&str]) -> Result<Value> {
    let command =
        cmd!(rig.shell, "{prefix}/bin/lateframe report --format json {options...} {file}");
    Ok(serde_json::from_slice(&command.quiet().output()?.stdout)?)
}
