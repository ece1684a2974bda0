//! `liblateframe_preload.so`, in programs that know nothing of it.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Cmd, cmd};

use super::installed::{Installed, Linkage, STRICT, TESTS, memcheck};
use super::native::manuals_example;
use crate::firmware::rig::Rig;
use crate::firmware::tests::reading::{named, number};

const SETUP: &str = "D:CPU\nLS:1048576\nPE:1000\nITRACE_CPU_EVENT_PAGE_FAULTS\n";
const DEFAULT_FILE: &str = "itrace_instrumentation_config.txt";
/// As in `unmodified.c`.
const STATUS: i32 = 7;
const PAGES: f64 = 5000.0;
/// Those of the program's start, and of the sampler's own threads.
const OTHER_FAULTS: f64 = 500.0;

pub(crate) fn test(rig: &Rig) -> Result<()> {
    let (shell, library) = (rig.shell, &Installed::new(rig)?);
    let program = &rig.new_folder("program")?.join("unmodified");
    cmd!(shell, "cc {STRICT...} {TESTS}/unmodified.c -o {program}").quiet().run()?;
    let plain = || shell.cmd(program);

    let ran = run(library, plain(), &[(DEFAULT_FILE, SETUP)], STATUS)?;
    assert_eq!((&*ran.printed, &*ran.errors), ("done\n", ""));
    assert_eq!(ran.files("json")?, ["itrace_output.json"]);
    assert_eq!(ran.files("csv")?, ["itrace_output.csv"]);
    ran.sampled_its_pages(library, "itrace_output.lft")?;

    let named_file = plain().arg("children").env("LATEFRAME_ITRACE_SETUP", "other.txt");
    let ran = run(library, named_file, &[("other.txt", &format!("RF:mine\n{SETUP}"))], STATUS)?;
    let traces = ran.files("lft")?;
    assert!(traces.len() == 3 && traces[2] == "mine.lft" && ran.errors.is_empty(), "{traces:?}");
    assert_eq!(ran.files("json")?.len(), 3);
    traces[..2].iter().try_for_each(|child| ran.sampled_its_pages(library, child))?;

    // The daemon keeps its streams, so the run lasts until it has exited.
    let ran = run(library, plain().arg("daemon"), &[(DEFAULT_FILE, SETUP)], 0)?;
    let traces = ran.files("lft")?;
    assert_eq!((&*ran.printed, &*ran.errors), ("done\n", ""));
    assert!(traces.len() == 2 && traces[1] == "itrace_output.lft", "{traces:?}");
    ran.sampled_its_pages(library, &traces[0])?;

    let mistaken = [(DEFAULT_FILE, "D:CPU\nLS:many\n")];
    for (files, words) in [(&[][..], DEFAULT_FILE), (&mistaken, "many")] {
        let ran = run(library, plain().arg("children"), files, STATUS)?;
        assert_eq!(ran.printed, "done\n".repeat(3));
        assert!(ran.errors.lines().count() == 1 && ran.errors.contains(words), "{}", ran.errors);
        assert!(!ran.folder.join("itrace_results").exists());
    }

    let ran = run(library, cmd!(shell, "sh -c 'exit 3'"), &[(DEFAULT_FILE, SETUP)], 3)?;
    assert_eq!(ran.files("lft")?, ["itrace_output.lft"]);

    let marked = library.build_file(&manuals_example(rig, "c", "c")?, Linkage::Shared)?;
    let ran = run(library, shell.cmd(marked), &[(DEFAULT_FILE, SETUP)], 0)?;
    let report = library.report(&ran.folder.join("itrace_results/lft/itrace_output.lft"))?;
    assert_eq!(report["frames"]["count"], 100);

    run(library, memcheck(rig, program)?, &[(DEFAULT_FILE, SETUP)], STATUS).map(drop)
}

struct Ran {
    folder: PathBuf,
    printed: String,
    errors: String,
}

/// In a new folder with these files. It must leave no pool behind.
fn run(library: &Installed, command: Cmd, files: &[(&str, &str)], status: i32) -> Result<Ran> {
    let (rig, preload) = (library.rig, library.prefix.join("lib/liblateframe_preload.so"));
    let (folder, pools) = (rig.new_folder("run")?, rig.new_folder("pools")?);
    files.iter().try_for_each(|(name, text)| rig.shell.write_file(folder.join(name), text))?;
    let command = command.env("LD_PRELOAD", preload).env("LATEFRAME_POOL_DIR", &pools);
    let output = std::process::Command::from(command).current_dir(&folder).output()?;
    let [printed, errors] = [output.stdout, output.stderr].map(String::from_utf8);
    assert_eq!(output.status.code(), Some(status), "{errors:?}");
    assert_eq!(rig.shell.read_dir(pools)?, Vec::<PathBuf>::new());
    Ok(Ran { folder, printed: printed?, errors: errors? })
}

impl Ran {
    fn files(&self, kind: &str) -> Result<Vec<String>> {
        let entries = self.folder.join("itrace_results").join(kind).read_dir()?;
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    fn sampled_its_pages(&self, library: &Installed, trace: &str) -> Result<()> {
        let report = library.report(&self.folder.join("itrace_results/lft").join(trace))?;
        let faults = named(&report["counters"], "page-faults");
        let total = faults["total"].as_f64().unwrap_or_default();
        assert!((PAGES..PAGES + OTHER_FAULTS).contains(&total), "{faults}");
        assert!(number(&faults["count"]) >= 5, "{faults}");
        Ok(())
    }
}
