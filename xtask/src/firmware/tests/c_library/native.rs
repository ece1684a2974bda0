//! `lateframe.h`: the programs `native_*.c`, and the traces that they leave.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use xshell::cmd;

use super::installed::{Installed, Linkage, STRICT, TESTS, memcheck, succeed};
use super::rows;
use crate::firmware::rig::Rig;
use crate::firmware::tests::reading::{entries, named, number};

/// As in `native_counters.c`.
const PAGES: f64 = 1000.0;
const OWN_FAULTS: f64 = 20.0;

pub(crate) fn records(rig: &Rig) -> Result<()> {
    let library = &Installed::new(rig)?;
    for linkage in [Linkage::Static, Linkage::Shared] {
        let record = |name| -> Result<_> {
            let program = library.build(name, linkage)?;
            // With no recording on, too.
            succeed(rig.shell.cmd(&program))?;
            Ok((library.record(&program, rig.shell.cmd(&program))?, program))
        };
        let (report, program) = record("native_pipeline")?;
        has_one_of_everything(&report);
        keeps_arguments_and_routing(library, &program.with_file_name("trace.lft"))?;
        has_served(&record("native_serving")?.0);
        survives_bad_input(&record("native_bad_input")?.0);
        counts(&record("native_counters")?.0);
        assert_eq!(named(&record("native_no_allocation")?.0["spans"], "literal")["count"], 1000);
        starts_its_own_recordings(library, &library.build("native_recording", linkage)?)?;
    }
    Ok(())
}

pub(crate) fn is_clean_under_valgrind(rig: &Rig) -> Result<()> {
    let library = Installed::new(rig)?;
    for name in ["native_pipeline", "native_bad_input", "native_counters"] {
        let program = library.build(name, Linkage::Shared)?;
        assert_eq!(library.record(&program, memcheck(rig, &program)?)?["health"]["intact"], true);
    }
    let program = library.build("native_recording", Linkage::Shared)?;
    let _inside = rig.shell.push_dir(program.with_file_name(""));
    succeed(memcheck(rig, &program)?).map(drop)
}

/// As strict C and C++, on and off. When off, nothing of it is left in the object.
pub(crate) fn compiles_strictly(rig: &Rig) -> Result<()> {
    let (shell, folder) = (rig.shell, rig.new_folder("objects")?);
    let (example, object) = (&manuals_example(rig, "c", "c")?, &folder.join("object.o"));
    let [pipeline, serving] =
        ["native_pipeline.c", "native_serving.c"].map(|it| Path::new(TESTS).join(it));
    for [compiler, language, standard] in [["cc", "c", "c99"], ["c++", "c++", "c++11"]] {
        for (source, is_off) in
            [&pipeline, &serving, example].into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let off = is_off.then_some("-DLATEFRAME_OFF");
            cmd!(
                shell,
                "{compiler} -c -x {language} -std={standard} {STRICT...} -Wshadow {off...}
                -Ibindings/c/include {source} -o {object}"
            )
            .quiet()
            .run()?;
            let symbols = cmd!(shell, "nm {object}").read()?;
            assert_eq!(symbols.contains("lateframe"), !is_off, "{symbols}");
        }
    }
    Ok(())
}

/// The first example in `language` on a page of the manual, as a file.
pub(super) fn manuals_example(rig: &Rig, page: &str, language: &str) -> Result<std::path::PathBuf> {
    let file = rig.new_folder("manual")?.join(format!("camera.{language}"));
    rig.shell.write_file(
        &file,
        crate::manual::example(rig.shell, &format!("docs/{page}.md"), language)?,
    )?;
    Ok(file)
}

pub(crate) fn has_one_of_everything(report: &Value) {
    assert_eq!(
        rows(report, "spans", &["domain", "name", "count"]),
        [
            "cpu arguments 1",
            "cpu batch 2",
            "cpu joined 1",
            "cpu kept 1",
            "cpu preprocess 6",
            "cpu raced 4000",
            "cpu reused 1",
            "cpu temporary 1",
            "npu bare 1",
            "npu routed 1"
        ]
    );
    assert_eq!(named(&report["spans"], "routed")["total_ns"], 2000);
    assert_eq!(
        rows(report, "runs", &["name", "count", "late", "dropped", "deadline_ns"]),
        ["camera 5 0 1 20000000000", "sensor 1 1 0 40000000"]
    );
    let camera = named(&report["runs"], "camera");
    assert_eq!(camera["warmup"]["count"], 1);
    assert_eq!(camera["drop_reasons"], json!([{"reason": "queue full", "count": 1}]));
    assert_eq!(named(&report["stages"], "batch")["wait"]["resource"], "input queue");
    assert_eq!(named(&report["stages"], "joined")["count"], 1);
    assert!(entries(&report["worst_frames"]).iter().any(|frame| frame["id"] == 412));
    assert_eq!(rows(report, "markers", &["name", "count"]), ["tick 4"]);
    assert_eq!(
        rows(report, "counters", &["name", "count", "min", "max"]),
        ["depth 4 -2.0 3.0", "score 4 0.25 1.0"]
    );
    let tracks = entries(&named(&report["domains"], "cpu")["tracks"]);
    assert_eq!(tracks.iter().filter(|track| track["name"] == "worker").count(), 4);
    let health = &report["health"];
    let faults =
        ["lost_events", "unfinished_spans", "surplus_ends"].map(|key| number(&health[key]));
    assert_eq!(faults, [0; 3], "{health}");
}

pub(super) fn has_served(report: &Value) {
    assert_eq!(
        rows(report, "runs", &["name", "count", "late", "cancelled"]),
        ["chat 2 2 0", "patient 0 0 1"]
    );
    let token = named(&report["milestones"], "token");
    assert_eq!(
        json!([token["first"]["late"], token["gap"]["count"], token["gap"]["late"]]),
        json!([1, 1, 0])
    );
    assert_eq!(
        report["worst_frames"][0]["attributes"],
        json!({"int": -3, "uint": u64::MAX, "double": 0.5, "bool": true, "string": "edge"})
    );
}

/// Those of the span with this name, as the Chrome export has them.
pub(super) fn arguments_of(library: &Installed, trace: &Path, name: &str) -> Result<Value> {
    let file = &trace.with_extension("json");
    succeed(library.lateframe().args(["export", "--format", "chrome", "-o"]).args([file, trace]))?;
    let chrome: Value = serde_json::from_str(&library.rig.shell.read_file(file)?)?;
    Ok(named(&chrome["traceEvents"], name)["args"].clone())
}

fn keeps_arguments_and_routing(library: &Installed, trace: &Path) -> Result<()> {
    let arguments = |name| arguments_of(library, trace, name);
    assert_eq!(
        arguments("arguments")?,
        json!({"int": -3, "uint": u64::MAX, "double": 0.5, "bool": true, "string": "edge"})
    );
    let routing = json!({
        "bytes": 27648, "request_id": 77, "physical_input_index": 0, "output_slot": 2,
        "phase": "run", "stage": "detect", "in_segment": "ddr", "out_segment": "sram", "frame_id": 1
    });
    let (routed, bare) = (arguments("routed")?, arguments("bare")?);
    for (field, value) in routing.as_object().into_iter().flatten() {
        assert_eq!(&routed[field], value, "{field} in {routed}");
        assert!(bare[field].is_null(), "{field} in {bare}");
    }
    Ok(())
}

fn survives_bad_input(report: &Value) {
    assert_eq!(rows(report, "spans", &["name", "count"]), ["(null) 6", r"caf\\xe9 2", "plain 3"]);
    assert_eq!(named(&report["markers"], &r"\xff".repeat(56))["count"], 1);
    assert_eq!(report["frames"]["count"], 0);
    assert_eq!(report["health"]["surplus_ends"], 1);
    assert_eq!(report["health"]["lost_events"], 0);
}

fn counts(report: &Value) {
    let faults = named(&named(&report["spans"], "touch")["counters"], "minor-faults");
    for figure in ["min", "max"] {
        let found = faults[figure].as_f64().unwrap_or_default();
        assert!((PAGES..PAGES + OWN_FAULTS).contains(&found), "{faults}");
    }
    assert_eq!(named(&report["counters"], "sent")["max"], 42.0);
    let reads = named(&report["counters"], "reads");
    assert!(number(&reads["count"]) >= 19 && reads["max"] == 1.0, "{reads}");
}

fn starts_its_own_recordings(library: &Installed, program: &Path) -> Result<()> {
    let _inside = library.rig.shell.push_dir(program.with_file_name(""));
    succeed(library.rig.shell.cmd(program))?;
    let report = |file| library.report(Path::new(file));
    assert_eq!(rows(&report("first.lft")?, "spans", &["name", "count"]), ["work 12"]);
    assert_eq!(rows(&report("snapshot.lft")?, "spans", &["name", "count"]), ["work 4"]);
    let ring = &report("unfinished.lft")?["health"];
    let overwritten = number(&ring["overwritten_events"]);
    assert!(overwritten > 0 && ring["intact"] == true, "{ring}");
    assert_eq!(number(&ring["events"]) + overwritten, 200_000);
    Ok(())
}
