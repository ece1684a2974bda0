//! `itrace.h` on the CPU: the programs `itrace_*.c`, and the outputs that they leave.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xshell::{Cmd, cmd};

use super::installed::{Installed, Linkage, STRICT, memcheck, succeed};
use super::rows;
use crate::firmware::rig::Rig;
use crate::firmware::tests::reading::{self, cell, entries, named, number};

const DEFAULT_NAME: &str = "itrace_output";
const SETUP_FILE: &str = "itrace_instrumentation_config.txt";
/// As in `itrace_sections.c`.
const PAGES: i64 = 1000;
const OWN_FAULTS: i64 = 40;

const SENSORS: [(&str, &str); 7] = [
    ("devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", "1800000"),
    ("devices/system/cpu/cpu1/cpufreq/scaling_cur_freq", "2400000"),
    ("class/thermal/thermal_zone0/type", "gpu"),
    ("class/thermal/thermal_zone0/temp", "-5500"),
    ("class/powercap/intel-rapl:0/name", "package-0"),
    ("class/powercap/intel-rapl:0/energy_uj", "1000000"),
    ("class/powercap/intel-rapl:0/max_energy_range_uj", "262143328850"),
];

/// It has every part of the reference's sample.
const SETUP: &str = "# Two domains
D:CDSP
LS:1048576
PE:1000
0x50 # by opcode
ITRACE_DSP_EVENT_PMU_COMMITTED_FPS # by name
D:CPU
LS:1048576
# No periodic reader
ITRACE_CPU_EVENT_CORE_0_CLK_FREQ_HZ
ITRACE_CPU_EVENT_CORE_1_CLK_FREQ_HZ
PF:1000
";

/// What a program printed, and the folder that it ran in.
struct Ran<'a> {
    library: &'a Installed<'a>,
    folder: PathBuf,
    printed: String,
    errors: String,
}

/// Runs `command` in a new folder with `files`, and with `sensors` as all that sysfs has.
fn run<'a>(
    library: &'a Installed<'a>,
    command: Cmd,
    sensors: &[(&str, &str)],
    files: &[(&str, &[u8])],
) -> Result<Ran<'a>> {
    let (shell, folder) = (library.rig.shell, library.rig.new_folder("run")?);
    for (name, text) in sensors {
        shell.write_file(folder.join("sys").join(name), format!("{text}\n"))?;
    }
    files.iter().try_for_each(|(name, bytes)| shell.write_file(folder.join(name), bytes))?;
    let mut command = std::process::Command::from(command.env("LATEFRAME_SYSFS", "sys"));
    let output = command.current_dir(&folder).output()?;
    let (printed, errors) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    ensure!(output.status.success(), "{command:?} failed ({}):\n{errors}", output.status);
    Ok(Ran { library, folder, printed, errors })
}

impl Ran<'_> {
    fn path(&self, kind: &str, name: &str) -> PathBuf {
        let extension = if kind == "flamegraph" { "svg" } else { kind };
        self.folder.join(format!("itrace_results/{kind}/{name}.{extension}"))
    }

    fn output(&self, kind: &str, name: &str) -> Result<String> {
        Ok(self.library.rig.shell.read_file(self.path(kind, name))?)
    }

    fn report(&self, name: &str) -> Result<Value> {
        self.library.report(&self.path("lft", name))
    }

    fn timeline(&self, name: &str) -> Result<Value> {
        Ok(serde_json::from_str::<Value>(&self.output("json", name)?)?["traceEvents"].take())
    }
}

fn values(timeline: &Value, counter: &str) -> Vec<f64> {
    let samples = entries(timeline).iter().filter(|it| it["ph"] == "C" && it["name"] == counter);
    samples.filter_map(|sample| sample["args"]["value"].as_f64()).collect()
}

pub(crate) fn works(rig: &Rig) -> Result<()> {
    let library = &Installed::new(rig)?;
    let alone =
        |name, linkage| run(library, rig.shell.cmd(library.build(name, linkage)?), &SENSORS, &[]);
    has_the_events(&alone("itrace_events", Linkage::Shared)?)?;
    has_the_sections(&alone("itrace_sections", Linkage::Shared)?)?;
    has_the_sections(&alone("itrace_sections", Linkage::Static)?)?;
    has_the_threads(&alone("itrace_threads", Linkage::Shared)?)?;
    has_no_mistake(&alone("itrace_bad_input", Linkage::Shared)?)?;
    states_the_loss(&alone("itrace_full_log", Linkage::Shared)?)?;
    assert_eq!(alone("itrace_logs", Linkage::Shared)?.errors, "");
    has_what_ended_at_exit(&alone("itrace_at_exit", Linkage::Shared)?)?;
    writes_as_a_plug_in_is_unloaded(library)?;
    scales_by_the_turns_taken(library)?;

    let totals = &library.build("itrace_totals", Linkage::Shared)?;
    for other in ["reader", "process"] {
        let report =
            run(library, rig.shell.cmd(totals).arg(other), &[], &[])?.report(DEFAULT_NAME)?;
        let faults = named(&report["counters"], "page-faults");
        assert!(faults["total"].as_f64().is_some_and(|it| (9e3..1e4).contains(&it)), "{faults}");
    }

    let record = library.lateframe().args(["record", "-o", "outer.lft", "--"]);
    let ran =
        run(library, record.arg(library.build("itrace_sections", Linkage::Shared)?), &[], &[])?;
    has_the_sections(&ran)?;
    let spans = |report| rows(&report, "spans", &["name", "count"]);
    assert_eq!(
        spans(library.report(&ran.folder.join("outer.lft"))?),
        spans(ran.report(DEFAULT_NAME)?)
    );

    let setup = &library.build("itrace_setup", Linkage::Shared)?;
    sets_up(library, setup)?;
    refuses_mistakes(library, setup)?;
    runs_the_manuals_example(library)
}

pub(crate) fn is_clean_under_valgrind(rig: &Rig) -> Result<()> {
    let library = &Installed::new(rig)?;
    for name in ["events", "sections", "threads", "bad_input", "full_log", "logs", "setup"] {
        let program = library.build(&format!("itrace_{name}"), Linkage::Shared)?;
        run(library, memcheck(rig, &program)?, &SENSORS, &[(SETUP_FILE, SETUP.as_bytes())])?;
    }
    Ok(())
}

fn has_the_events(ran: &Ran) -> Result<()> {
    let timeline = &ran.timeline("events")?;
    let throttled = &named(timeline, "throttled")["args"];
    let found = ["frequency.1", "temperature.gpu", "energy"].map(|it| throttled[it].as_f64());
    assert_eq!(found, [6e8, -5.5, 2.5].map(Some), "{throttled}");
    assert_eq!(values(timeline, "frequency.1"), [2.4e9, 6e8]);

    // A section's delta is from its start, and the timeline's from the reading before.
    let modes = &named(timeline, "modes")["args"];
    assert_eq!(
        ["custom 0:raw", "custom 0"].map(|it| modes[it].as_f64()),
        [1235.0, 230.0].map(Some)
    );
    assert_eq!(values(timeline, "custom 0:raw")[..4], [1000.0, 1005.0, 1035.0, 1235.0]);
    assert_eq!(values(timeline, "custom 0")[..4], [0.0, 5.0, 30.0, 200.0]);
    let rate = 230e9 / ran.printed.trim().parse::<f64>()?;
    assert!((modes["custom 0:normalised"].as_f64().unwrap_or(0.0) - rate).abs() <= 1.0, "{modes}");

    let sampled = values(timeline, "custom 2:raw");
    assert!((2..=10).all(|call| sampled.contains(&call.into())), "{sampled:?}");
    assert!(named(timeline, "outlives its events")["args"].is_null());
    assert_eq!(named(timeline, "event set second")["ph"], "i");
    for text in [&ran.output("csv", "events")?, &ran.errors] {
        assert!(text.contains("frequency.9 is unavailable"), "{text}");
    }
    Ok(())
}

fn has_the_sections(ran: &Ran) -> Result<()> {
    let (report, timeline) = (&ran.report(DEFAULT_NAME)?, &ran.timeline(DEFAULT_NAME)?);
    assert_eq!(
        rows(report, "spans", &["name", "count"]),
        [
            "ends first 1",
            "ends second 1",
            "event's own 1",
            "layer 0 1",
            "layer 1 1",
            "layer 2 1",
            "native 1",
            "process 1",
            "section 3 1",
            "section 4 1",
            "section 4294967295 3",
            "section 7 3",
            "thread 1",
            "unfiltered 1"
        ]
    );
    let health = &report["health"];
    let faults = ["lost_events", "surplus_ends", "unfinished_spans"].map(|it| number(&health[it]));
    assert_eq!(faults, [0, 0, 1], "{health}");
    assert_eq!(named(&report["markers"], "inside \"all\"")["count"], 3);
    named(&named(&report["domains"], "cpu")["tracks"], "camera");

    let end = |name| ["ts", "dur"].map(|it| named(timeline, name)[it].as_f64().unwrap_or(0.0));
    let ends = |names: [_; 3]| names.map(|name| end(name)[0] + end(name)[1]);
    assert!(ends(["ends first", "ends second", "section 3"]).is_sorted());
    assert!(ends(["section 4294967295", "section 7", "layer 0"]).is_sorted());
    assert!(ends(["native", "section 4", "ends first"]).is_sorted());
    assert!(end("section 4")[0] <= ends(["native"; 3])[0]);
    let is_counted = |name| !named(timeline, name)["args"]["page-faults"].is_null();
    assert_eq!(["section 7", "ends first"].map(is_counted), [true; 2]);
    assert_eq!(["section 3", "ends second"].map(is_counted), [false; 2]);

    let table = reading::rows(&ran.output("csv", DEFAULT_NAME)?);
    let is_it = |row: &&Value| row["kind"] == "span_counter" && row["span"] == "unfiltered";
    let faults = cell(table.iter().find(is_it).context("the CSV has no faults")?, "max");
    assert!((PAGES..PAGES + OWN_FAULTS).contains(&faults), "{faults}");
    assert!(values(timeline, "page-faults").contains(&(faults as f64)));
    assert!(ran.output("flamegraph", DEFAULT_NAME)?.contains("<title>unfiltered ("));
    let traces = ran.library.rig.shell.read_dir(ran.folder.join("itrace_results/lft"))?;
    assert_eq!(traces, [ran.path("lft", DEFAULT_NAME)]);
    Ok(())
}

fn has_what_ended_at_exit(ran: &Ran) -> Result<()> {
    let spans = rows(&ran.report("exit")?, "spans", &["name", "count"]);
    assert_eq!(spans, [r"\\xe8t\\xe8 1", r"\\xe9t\\xe9 1", "whole 1"]);
    assert!(ran.output("flamegraph", "exit")?.contains("<title>whole ("));
    assert_eq!(ran.errors, "");
    Ok(())
}

fn writes_as_a_plug_in_is_unloaded(library: &Installed) -> Result<()> {
    let host = library.rig.shell.cmd(library.build("unloads_a_plug_in", Linkage::Shared)?);
    let plug_in = std::fs::read(library.build_plug_in("itrace_plug_in")?)?;
    let ran = run(library, host, &[], &[("plug_in.so", &plug_in)])?;
    assert!(ran.output("flamegraph", "plug-in")?.contains("<title>loaded ("));
    Ok(())
}

fn scales_by_the_turns_taken(library: &Installed) -> Result<()> {
    let program = &library.build("itrace_turns", Linkage::Shared)?;
    let counters = |period_us: u32, second: &str, ms: [&str; 2]| {
        let sets = format!("D:CPU\nLS:0\nPE:{period_us}\nS\npage-faults\nS\n{second}\n");
        let command = library.rig.shell.cmd(program).args(ms);
        let ran = run(library, command, &[], &[(SETUP_FILE, sets.as_bytes())])?;
        anyhow::Ok(ran.report(DEFAULT_NAME)?["counters"].take())
    };
    let share = |counters: &Value, name| named(counters, name)["coverage"].as_f64().unwrap_or(0.0);
    let first_only = json!({"of": counters(1_000_000, "task-clock", ["20", "0"])?});
    assert_eq!(rows(&first_only, "of", &["name", "status"]), ["page-faults exact"]);

    for paused_ms in ["0", "1000"] {
        let both = counters(1000, "task-clock", ["1000", paused_ms])?;
        let shares = ["page-faults", "task-clock"].map(|it| share(&both, it));
        assert!(shares.iter().all(|&it| it > 0.1), "{both}");
        assert!((shares[0] + shares[1] - 1.0).abs() < 0.01, "{both}");
    }

    // The run has no sensors, so the second set counts nothing.
    let one = counters(1000, "ITRACE_CPU_EVENT_CORE_0_CLK_FREQ_HZ", ["1000", "0"])?;
    assert!((0.1..0.9).contains(&share(&one, "page-faults")), "{one}");
    Ok(())
}

fn has_the_threads(ran: &Ran) -> Result<()> {
    let report = &ran.report("threads")?;
    let count = |name: &str| number(&named(&report["spans"], name)["count"]);
    assert_eq!(["work", "child"].map(count), [2000, 8]);
    assert!((0..100).all(|id| count(&format!("section {id}")) == 20));
    let tracks = entries(&named(&report["domains"], "cpu")["tracks"]);
    assert_eq!(tracks.iter().filter(|track| track["name"] == "worker").count(), 4);
    assert_eq!(report["health"]["lost_events"], 0);
    Ok(())
}

fn has_no_mistake(ran: &Ran) -> Result<()> {
    let (report, timeline) = (&ran.report("bad")?, &ran.timeline("bad")?);
    assert_eq!(rows(report, "spans", &["name", "count"]), ["whole 1"]);
    assert_eq!(entries(&report["markers"]).len(), 1);
    assert_eq!((&*ran.errors, number(&report["health"]["surplus_ends"])), ("", 0));
    let [whole, marker] =
        ["X", "i"].map(|kind| entries(timeline).iter().find(|it| it["ph"] == kind));
    let time =
        |event: Option<&Value>, key| event.and_then(|it| it[key].as_f64()).context("no time");
    assert!(time(marker, "ts")? <= time(whole, "ts")? + time(whole, "dur")?);
    assert!(!ran.path("flamegraph", "earlier").exists() && ran.path("json", "earlier").exists());
    Ok(())
}

fn states_the_loss(ran: &Ran) -> Result<()> {
    let report = &ran.report(DEFAULT_NAME)?;
    let count = |name| number(&named(&report["spans"], name)["count"]);
    let lost = number(&report["health"]["lost_events"]);
    assert!(count("crowd") < 100 && count("section 1") == 128, "{report}");
    assert_eq!(lost, 2 * (300 - count("crowd") - count("section 1")));
    let warnings = entries(&report["health"]["warnings"]).iter().filter_map(Value::as_str);
    let losses: Vec<_> = warnings.filter(|warning| warning.contains("dropped")).collect();
    assert_eq!(losses.len(), 2, "{report}");
    let outputs = ["json", "csv", "flamegraph"].map(|kind| ran.output(kind, DEFAULT_NAME));
    for text in outputs.into_iter().chain([Ok(ran.errors.clone())]) {
        let text = text?;
        let start =
            |loss: &&str| loss.split(['\'', '"']).next().is_some_and(|it| text.contains(it));
        assert!(losses.iter().all(start), "{losses:?} in {text}");
    }
    Ok(())
}

fn sets_up(library: &Installed, program: &Path) -> Result<()> {
    let with = |text: &[u8], sensors, awaited: &[&str]| {
        let command = library.rig.shell.cmd(program).args(awaited);
        run(library, command, sensors, &[(SETUP_FILE, text)])
            .inspect(|ran| assert_eq!(ran.printed, "0 \n", "{}", ran.errors))
    };
    let utf16 = format!("\u{feff}{SETUP}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        SETUP.to_owned(),
        format!("\u{feff}{}", SETUP.replace('\n', "\r\n")),
        SETUP.to_lowercase().replace('#', "//"),
        SETUP.replace(':', " :\t").replace('\n', "  \n\n\t").trim_end().to_owned(),
    ];
    for text in variants.map(String::into_bytes).into_iter().chain([utf16]) {
        let ran = with(&text, &SENSORS, &["work"])?;
        let timeline = &ran.timeline(DEFAULT_NAME)?;
        assert_eq!(values(timeline, "frequency.0"), [1.8e9; 2]);
        assert_eq!(values(timeline, "frequency.1"), [2.4e9; 2]);
        named(timeline, "nothing is attached to CDSP");
        assert!(ran.errors.contains("CDSP"), "{}", ran.errors);
    }

    let ran = with(SETUP.as_bytes(), &[], &["work"])?;
    let report = ran.report(DEFAULT_NAME)?;
    assert_eq!(named(&report["counters"], "frequency.0")["status"], "unavailable");
    for text in [ran.output("csv", DEFAULT_NAME)?, ran.output("json", DEFAULT_NAME)?, ran.errors] {
        assert!(text.contains("unavailable: this machine shows no cpufreq"), "{text}");
    }

    let sets = b"PF:0\nD:CPU\nLS:0\nPE:1000\nS:clock\nfrequency.0\nS:\nmemory\nS\ntemperature\n";
    let ran = with(sets, &SENSORS, &["frequency.0", "memory", "temperature"])?;
    assert!(values(&ran.timeline(DEFAULT_NAME)?, "temperature").iter().all(|&it| it == -5.5));

    let ran = with(b"RF: out/run#1 # a comment\nD:CPU\nLS:0x100000\n", &[], &[])?;
    assert!(ran.folder.join("out/json/run#1.json").exists());
    assert!(!ran.folder.join("itrace_results").exists());
    Ok(())
}

fn refuses_mistakes(library: &Installed, program: &Path) -> Result<()> {
    for (text, code, sentence) in [
        ("LS:100", 3, "line 1: a domain, such as D:CPU, must come first"),
        ("\r\n# c\r\nD:GPU", 3, "line 3: D takes CPU"),
        ("D:CPU\nLS:1\nD:CDSP\n0x50", 3, "line 3: D:CDSP needs a log size"),
        ("D:CPU\nLS:1 MB", 3, "line 2: LS takes a number of bytes, not \"1 MB\""),
        ("D:CPU\nLS:1\nLS:2", 3, "line 3: LS was given another value"),
        ("D:CPU\nLS:1\nPE:1", 3, "line 3: PE is at least 10"),
        ("D:CPU\nLS:1\nEP:1000", 3, "line 3: \"EP\" is none of"),
        ("D:CPU\nLS:1\ncycels", 6, "line 3: no event is named \"cycels\""),
        ("D:CDSP\nLS:1", 8, "line 1: nothing is attached to CDSP"),
        ("ET:absent.txt", 9, "line 1: cannot read absent.txt"),
    ] {
        let files = [(SETUP_FILE, text.as_bytes())];
        let ran = run(library, library.rig.shell.cmd(program), &[], &files)?;
        let expected = format!("{code} {SETUP_FILE}, {sentence}");
        assert!(ran.printed.starts_with(&expected), "{text:?} gave {}", ran.printed);
        assert!(ran.errors.contains(sentence), "{}", ran.errors);
        assert!(!ran.folder.join("itrace_results").exists());
    }
    let ran = run(library, library.rig.shell.cmd(program), &[], &[])?;
    assert!(ran.printed.starts_with(&format!("9 cannot read {SETUP_FILE}")), "{}", ran.printed);
    Ok(())
}

/// It is strict C99 and C++11, and so are the headers with no C library.
fn runs_the_manuals_example(library: &Installed) -> Result<()> {
    let (shell, prefix) = (library.rig.shell, &library.prefix);
    let source = &super::native::manuals_example(library.rig, "itrace", "c")?;
    for [compiler, language, standard] in [["cc", "c", "c99"], ["c++", "c++", "c++11"]] {
        succeed(cmd!(
            shell,
            "{compiler} -fsyntax-only -ffreestanding -x {language} -std={standard} {STRICT...}
            -I{prefix}/include {source}"
        ))?;
    }
    let ran = run(library, shell.cmd(library.build_file(source, Linkage::Shared)?), &[], &[])?;
    assert_eq!(rows(&ran.report(DEFAULT_NAME)?, "spans", &["name", "count"]), ["frame 100"]);
    Ok(())
}
