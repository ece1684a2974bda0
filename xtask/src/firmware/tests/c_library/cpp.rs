//! `lateframe.hpp` and `LatencyProfiler.h`: their programs, the example and the manual's.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use xshell::cmd;

use super::installed::{Installed, Linkage, STRICT, TESTS, memcheck, succeed};
use super::native::{arguments_of, has_served, manuals_example};
use super::rows;
use crate::firmware::rig::Rig;
use crate::firmware::tests::reading::named;

const EXAMPLE: &str = "examples/cpp-pipeline/pipeline.cpp";

fn source(name: &str) -> PathBuf {
    Path::new(TESTS).join(name)
}

pub(crate) fn test(rig: &Rig) -> Result<()> {
    let library = &Installed::new(rig)?;
    the_vendors_names_work(library)?;
    guards_leave_their_spans_and_frames(library)?;
    let program = library.build_file(&source("serving.cpp"), Linkage::Shared)?;
    has_served(&library.record(&program, rig.shell.cmd(&program))?);
    the_example_is_profiled_and_recorded_at_once(library)?;
    for page in ["cpp", "latency-profiler"] {
        let program = library.build_file(&manuals_example(rig, page, "cpp")?, Linkage::Shared)?;
        assert_eq!(library.record(&program, rig.shell.cmd(&program))?["frames"]["count"], 100);
    }
    Ok(())
}

/// In each standard, and with nothing of the library left when it is off.
pub(crate) fn compiles_strictly(rig: &Rig) -> Result<()> {
    let (shell, object) = (rig.shell, &rig.new_folder("objects")?.join("object.o"));
    let (guards, profiler) = (source("guards.cpp"), source("latency_profiler.cpp"));
    let compile = |source: &Path, options: &[&str]| {
        cmd!(
            shell,
            "c++ -c {STRICT...} -Wshadow {options...} -Ibindings/c/include {source} -o {object}"
        )
        .quiet()
        .run()
    };
    compile(&guards, &["-std=c++20", "-Wconversion"])?;
    compile(&profiler, &["-std=c++11", "-fno-exceptions", "-fsyntax-only"])?;
    compile(&guards, &["-std=c++11", "-DLATEFRAME_OFF"])?;
    let needed = cmd!(shell, "nm --undefined-only {object}").read()?;
    assert!(!needed.contains("lateframe"), "{needed}");
    for off in [None, Some("-DLATEFRAME_OFF")] {
        let header = "bindings/c/include/lateframe/latency.h";
        cmd!(shell, "cc -fsyntax-only -std=c99 {STRICT...} {off...} {header}").quiet().run()?;
    }
    Ok(())
}

fn the_vendors_names_work(library: &Installed) -> Result<()> {
    let (rig, source) = (library.rig, source("latency_profiler.cpp"));
    let program = library.build_file(&source, Linkage::Shared)?;
    let _inside = rig.shell.push_dir(program.with_file_name(""));
    succeed(memcheck(rig, &program)?)?;
    let drawn = library.report(Path::new("invocations.json"))?;
    assert_eq!(
        rows(&drawn, "spans", &["domain", "name", "total_ns"]),
        [r"EV74 \</script> 2500000"]
    );

    // Its own checks hold beside a recording, which gets the warm-up and what the ring dropped.
    let recorded = library.record(&program, rig.shell.cmd(&program))?;
    assert_eq!(named(&recorded["runs"], "camera")["count"], 9);
    assert!(rows(&recorded, "spans", &["domain", "name", "count"]).contains(&"MLA conv 12".into()));
    Ok(())
}

fn guards_leave_their_spans_and_frames(library: &Installed) -> Result<()> {
    let program = library.build_file(&source("guards.cpp"), Linkage::Static)?;
    let report = library.record(&program, library.rig.shell.cmd(&program))?;
    assert_eq!(
        rows(&report, "spans", &["name", "count"]),
        ["arguments 1", "batch 1", "preprocess 1", "resize 1", "throws 1"]
    );
    let camera = named(&report["runs"], "camera");
    assert_eq!(json!([camera["count"], camera["warmup"]["count"]]), json!([3, 1]));
    assert_eq!(rows(camera, "drop_reasons", &["reason", "count"]), ["exception 1", "queue full 1"]);
    assert_eq!(named(&report["stages"], "batch")["wait"]["resource"], "input queue");
    let health = &report["health"];
    assert_eq!(json!([health["unfinished_spans"], health["surplus_ends"]]), json!([0, 0]));
    assert_eq!(
        arguments_of(library, &program.with_file_name("trace.lft"), "arguments")?,
        json!({"int": -3, "uint": u64::MAX, "double": 0.5, "bool": true, "string": "edge"})
    );
    Ok(())
}

fn the_example_is_profiled_and_recorded_at_once(library: &Installed) -> Result<()> {
    let program = library.build_file(Path::new(EXAMPLE), Linkage::Shared)?;
    let recorded = library.record(&program, library.rig.shell.cmd(&program))?;
    assert_eq!(recorded["frames"]["count"], 120);
    assert_eq!(named(&recorded["spans"], "blur")["count"], 120);
    let own = library.report(&program.with_file_name("kernels.json"))?;
    assert_eq!(rows(&own, "spans", &["name", "count"]), ["blur 115", "sobel 115"]);
    Ok(())
}
