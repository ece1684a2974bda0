//! Counters: perf's software events for real, and the system's files against a fixture.

use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::thread::sleep;
use std::time::Duration;

use lateframe::counters::{Counter, Counters, Kind, Mode, Reading};
use lateframe::{Run, span, stage};
use serde_json::{Value, json};

use crate::harness::{Report, Sandbox, await_success, command_line, fork, run, tests};

tests![
    page_faults_are_the_pages_touched,
    every_stage_and_each_named_span_is_counted_in_threads_and_children,
    a_program_with_no_recorder_is_sampled,
    own_counters_come_in_each_mode,
    frames_that_share_an_id_have_their_own_counts,
    closed_descriptors_are_told_and_not_read,
    a_number_that_the_program_took_over_is_neither_read_nor_closed,
    counted_stages_on_many_threads_take_no_descriptor,
    threads_past_the_share_of_descriptors_have_no_value_and_a_reason,
    counters_of_code_keep_to_the_share_and_give_it_back,
    sensors_past_the_share_are_still_read,
    the_systems_files_give_frequency_temperature_and_energy,
    a_throttled_clock_is_mentioned_in_the_late_frame,
    what_the_machine_lacks_is_null_with_a_reason,
    sifting_keeps_the_figures_of_counters,
    bad_lists_are_refused_before_the_command_runs,
];

const PAGE: usize = 4096;

/// Faults in `count` new pages.
pub(crate) fn touch(count: usize) {
    // SAFETY: the mapping is new, and each write is inside it.
    unsafe {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
        let step = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let start = libc::mmap(std::ptr::null_mut(), count * step, access, kind, -1, 0);
        libc::madvise(start, count * step, libc::MADV_NOHUGEPAGE);
        (0..count).for_each(|at| start.cast::<u8>().add(at * step).write_volatile(1));
    }
}

fn of_thread(list: &str) -> Counters {
    Counters::of_this_thread(Counter::list(list).unwrap()).unwrap()
}

/// A container or a hardened kernel may allow no perf events, which only CI takes for a failure.
pub(crate) fn lacks_perf() -> bool {
    let Some(problem) = of_thread("page-faults").problem(0).map(str::to_owned) else {
        return false;
    };
    assert!(std::env::var_os("CI").is_none(), "{problem}");
    eprintln!("skipped a test of perf events: {problem}");
    true
}

#[track_caller]
pub(crate) fn figure(report: &Report, span: &str, counter: &str, field: &str) -> f64 {
    report.span(span).row("/counters", counter).0[field].as_f64().unwrap()
}

fn table(sandbox: &Sandbox, name: &str) -> Vec<std::collections::HashMap<String, String>> {
    let export = format!("export trace.lft --format csv --table {name} -o -");
    let text = run(&mut sandbox.lateframe(&export)).expect(0).stdout;
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn page_faults_are_the_pages_touched(sandbox: &Sandbox) {
    if lacks_perf() {
        return;
    }
    let report = sandbox.record("", || {
        let counters = of_thread("Page-Faults, task-clock, memory:delta");
        for _ in 0..5 {
            let _outer = counters.span("outer");
            touch(100);
            let _inner = counters.span("inner");
            touch(1000);
        }
        let all = Counters::of_process(Counter::list("page-faults").unwrap()).unwrap();
        let _span = all.span("with another thread");
        std::thread::spawn(|| touch(2000)).join().unwrap();
    });
    report.assert_whole();
    assert_eq!(figure(&report, "inner", "page-faults", "min"), 1000.0);
    assert_eq!(figure(&report, "outer", "page-faults", "min"), 1100.0);
    assert!(figure(&report, "inner", "page-faults", "total") < 5020.0);
    assert_eq!(report.span("inner").row("/counters", "page-faults").0["status"], "exact");
    // The kernel adds up resident pages in batches.
    assert!(figure(&report, "outer", "memory:delta", "total") > (5000 * PAGE) as f64);
    assert!((2000.0..2200.0).contains(&figure(
        &report,
        "with another thread",
        "page-faults",
        "mean"
    )));

    let spans = table(sandbox, "spans");
    let last = spans.iter().rfind(|row| row["name"] == "inner").unwrap();
    assert_eq!(serde_json::from_str::<Value>(&last["counters"]).unwrap()["page-faults"], 1000);
    run(&mut sandbox.lateframe("export trace.lft --format chrome -o -"))
        .prints("\"page-faults\":1100");
    run(&mut sandbox.lateframe("report trace.lft")).prints("Counters by span").prints("1,100");
}

fn every_stage_and_each_named_span_is_counted_in_threads_and_children(sandbox: &Sandbox) {
    if lacks_perf() {
        return;
    }
    let report = sandbox.record("--counters page-faults --count-spans conv_*,decode", || {
        let camera = Run::new("camera");
        for _ in 0..10 {
            let frame = camera.begin_frame();
            let first = stage!("first", frame);
            for (name, pages) in [("conv_1", 10), ("other", 20)] {
                let _span = span!(name);
                touch(pages);
            }
            drop((span!("conv_2"), touch(30)));
            lateframe::begin!("decode");
            drop((span!("other"), touch(40)));
            lateframe::end();
            drop(first);
            std::thread::spawn(move || drop((stage!("second", frame), touch(200)))).join().unwrap();
            await_success(fork(|| drop((stage!("third", frame), touch(300)))));
            frame.finish();
        }
    });
    report.assert_whole();
    // After a fork, each page of the stack and of the recorder faults once more.
    let pages = [
        ("conv_1", 10),
        ("conv_2", 30),
        ("decode", 40),
        ("first", 100),
        ("second", 200),
        ("third", 300),
    ];
    for (name, pages) in pages {
        let row = report.span(name).row("/counters", "page-faults").0;
        let extra = row["min"].as_f64().unwrap() - f64::from(pages);
        assert!(row["count"] == 10 && (0.0..30.0).contains(&extra), "{name}: {row}");
    }
    assert_eq!(report.span("other").0["counters"], json!([]));
    let each = report.row("/frame_counters", "page-faults").0;
    assert!(
        each["count"] == 10 && (600.0..660.0).contains(&each["min"].as_f64().unwrap()),
        "{each}"
    );
    assert!(table(sandbox, "frames")[9]["counters"].starts_with("{\"page-faults\":6"));
}

fn a_program_with_no_recorder_is_sampled(sandbox: &Sandbox) {
    if lacks_perf() {
        return;
    }
    let mut command = sandbox.lateframe("record --counters page-faults,memory --sample 2ms --");
    command.args(command_line(|| {
        let mut unrecorded = crate::harness::command(|| {
            touch(20_000);
            sleep(Duration::from_millis(200));
        });
        panic!("{}", unrecorded.env_remove("LATEFRAME_JOIN").exec());
    }));
    run(&mut command).expect(0);
    let report = sandbox.report("trace.lft");
    let [faults, memory] = ["page-faults", "memory"].map(|name| report.row("/counters", name).0);
    assert!((20_000.0..22_000.0).contains(&faults["total"].as_f64().unwrap()), "{faults}");
    assert!(
        memory["max"].as_f64().unwrap() > (20_000 * PAGE) as f64 && memory["min"] != 0,
        "{memory}"
    );
    assert!(memory["count"].as_u64() > Some(10) && memory["unit"] == "B", "{memory}");
    assert!(report.list("/spans").is_empty());
}

fn own_counters_come_in_each_mode(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        static BYTES: AtomicU64 = AtomicU64::new(7);
        let sent = Counter::custom("sent", "B", Kind::Running, || BYTES.load(Relaxed));
        let modes = [Mode::Delta, Mode::Raw, Mode::Normalised].map(|it| sent.clone().with_mode(it));
        let counters = Arc::new(Counters::of_this_thread(modes.into()).unwrap());
        let (sampler, before) =
            (Arc::clone(&counters).sample_every(Duration::from_millis(1)), counters.read());
        for _ in 0..3 {
            let _span = counters.span("send");
            BYTES.fetch_add(1 << 40, Relaxed);
            sleep(Duration::from_millis(50));
        }
        drop(sampler.unwrap());
        let after = counters.read();
        let expected = [3u64 << 40, (3 << 40) + 7].map(|it| Reading::Exact(it as f64));
        assert!(counters.between(&before, &after).take(2).eq(expected));
    });
    let step = (1u64 << 40) as f64;
    assert_eq!(figure(&report, "send", "sent", "mean"), step);
    assert_eq!(figure(&report, "send", "sent:raw", "min"), step + 7.0);
    let seconds = step / figure(&report, "send", "sent:normalised", "max");
    assert!(
        (0.05..report.span("send").at("/max_ns") as f64 / 1e9 + 0.05).contains(&seconds),
        "{seconds}"
    );
    assert_eq!(report.row("/counters", "sent").0["total"], 3.0 * step);
    assert_eq!(report.row("/counters", "sent:normalised").0["unit"], "B/s");
}

const CORES: &str = "sys/devices/system/cpu";
const PACKAGE: &str = "sys/class/powercap/intel-rapl:0";

/// In place and at one width, since the file is being read meanwhile.
fn set(path: &str, value: i64) {
    let file = fs::File::options().write(true).open(path).unwrap();
    file.write_all_at(format!("{value:<12}\n").as_bytes(), 0).unwrap();
}

fn set_frequency(kilohertz: i64) {
    let cores = fs::read_dir(CORES).unwrap().map(|core| core.unwrap().path());
    cores.for_each(|core| set(&format!("{}/cpufreq/scaling_cur_freq", core.display()), kilohertz));
}

/// As the kernel's documents for cpufreq, thermal and powercap lay them out.
fn with_fixture(sandbox: &Sandbox, mut command: Command) -> Command {
    let write = |path: &str, text: &str| {
        fs::create_dir_all(sandbox.path(path).parent().unwrap()).unwrap();
        fs::write(sandbox.path(path), format!("{text}\n")).unwrap();
    };
    // SAFETY: the call only reads.
    for core in 0..unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) } {
        write(&format!("{CORES}/cpu{core}/cpufreq/scaling_cur_freq"), "1800000");
    }
    for (zone, name, value) in [(0, "battery", "-2500"), (1, "CPU-therm", "61500")] {
        write(&format!("sys/class/thermal/thermal_zone{zone}/type"), name);
        write(&format!("sys/class/thermal/thermal_zone{zone}/temp"), value);
    }
    let zones = [
        ("rapl:0", "package-0"),
        ("rapl:0:0", "core"),
        ("rapl:1", "psys"),
        ("rapl-mmio:0", "package-0"),
    ];
    for (folder, name) in zones {
        for (file, text) in
            [("name", name), ("energy_uj", "900000"), ("max_energy_range_uj", "999999")]
        {
            write(&format!("sys/class/powercap/intel-{folder}/{file}"), text);
        }
    }
    command.env("LATEFRAME_SYSFS", sandbox.path("sys"));
    command
}

fn the_systems_files_give_frequency_temperature_and_energy(sandbox: &Sandbox) {
    let list = "frequency,frequency.0,temperature,temperature.battery,energy,energy.core";
    let application = || {
        let camera = Run::new("camera");
        // Start-up uses energy too, which is no frame's.
        set(&format!("{PACKAGE}/energy_uj"), 400_000);
        sleep(Duration::from_secs(1));
        for count in 1..=20 {
            let frame = camera.begin_frame();
            let stage = stage!("infer", frame);
            sleep(Duration::from_millis(10));
            set(&format!("{PACKAGE}/energy_uj"), (400_000 + count * 70_000) % 1_000_000);
            sleep(Duration::from_millis(10));
            drop(stage);
            frame.finish();
        }
    };
    let recorder = sandbox.recorder(&format!("--counters {list} --sample 1ms"), application);
    run(&mut with_fixture(sandbox, recorder)).expect(0);
    let report = sandbox.report("trace.lft");
    let means = list.split(',').map(|name| figure(&report, "infer", name, "max"));
    assert_eq!(Vec::from_iter(means), [1.8e9, 1.8e9, 61.5, -2.5, 0.07, 0.0]);
    let watts = figure(&report, "infer", "power", "mean");
    assert!(
        (watts * report.span("infer").at("/mean_ns") as f64 / 1e9 - 0.07).abs() < 1e-6,
        "{watts}"
    );
    let energy = report.row("/counters", "energy").0;
    assert!((energy["total"].as_f64().unwrap() - 1.9).abs() < 1e-9, "{energy}");
    assert!((energy["per_frame"].as_f64().unwrap() - 0.07).abs() < 0.005, "{energy}");
    run(&mut sandbox.lateframe("report trace.lft"))
        .prints("1.80 GHz")
        .prints("61.5 °C")
        .prints("70.0 mJ");

    let listed =
        run(&mut with_fixture(sandbox, sandbox.lateframe("counters --format json"))).expect(0);
    let listed = Report(serde_json::from_str(&listed.stdout).unwrap());
    for name in
        ["frequency.0", "temperature.cpu-therm", "energy.package-0", "energy.psys", "memory"]
    {
        assert_eq!(listed.row("/counters", name).0["available"], true, "{name}");
    }
}

fn a_throttled_clock_is_mentioned_in_the_late_frame(sandbox: &Sandbox) {
    if lacks_perf() {
        return;
    }
    let application = || {
        let camera = Run::new("camera").with_deadline(Duration::from_millis(250));
        for id in 0..30 {
            let frame = camera.begin_frame();
            let stage = stage!("infer", frame);
            if id == 20 {
                set_frequency(600_000);
                touch(500);
            }
            sleep(Duration::from_millis(if id == 20 { 500 } else { 5 }));
            drop(stage);
            frame.finish();
            set_frequency(1_800_000);
        }
    };
    for mode in ["", "--keep-late 200kB"] {
        let options = format!("{mode} --counters frequency,temperature,page-faults --sample 2ms");
        run(&mut with_fixture(sandbox, sandbox.recorder(&options, application))).expect(0);
        let found = sandbox.explain("trace.lft --id 20");
        let counters = found.list("/late_frames/0/counters");
        let of_stage =
            |name| counters.iter().find(|it| it["name"] == name && it["span"] == "infer").unwrap();
        assert_eq!(
            [&of_stage("frequency")["value"], &of_stage("frequency")["typical"]],
            [6e8, 1.8e9]
        );
        assert!(of_stage("page-faults")["value"].as_f64() >= Some(500.0));
        let sampled = counters.iter().find(|it| it["name"] == "frequency" && it["span"].is_null());
        assert!(sampled.unwrap()["value"].as_f64() < Some(7e8));
        assert!(counters.iter().all(|it| it["name"] != "temperature"));
        run(&mut sandbox.lateframe("explain trace.lft")).prints("read 600 MHz instead of 1.80 GHz");
    }
}

fn what_the_machine_lacks_is_null_with_a_reason(sandbox: &Sandbox) {
    let mut recorder = sandbox.recorder("--counters energy,temperature.gpu,memory", || {
        let counters = of_thread("energy");
        assert!(counters.problem(0).unwrap().contains("powercap"));
        assert!(counters.totals(&counters.read()).eq([Reading::Unavailable]));
        drop(stage!("infer", Run::new("camera").begin_frame()));
    });
    recorder = with_fixture(sandbox, recorder);
    fs::remove_dir_all(sandbox.path("sys/class/powercap")).unwrap();
    run(&mut recorder).expect(0).says("energy is unavailable: this machine shows no powercap");
    let report = sandbox.report("trace.lft");
    let energy = report.row("/counters", "energy").0;
    assert_eq!(
        [&energy["status"], &energy["mean"], &energy["total"]],
        [&json!("unavailable"), &json!(null), &json!(null)]
    );
    report.assert_warns("temperature.gpu is unavailable: name one that this machine has after the dot: battery, cpu-therm");
    assert_eq!(report.span("infer").list("/counters").len(), 1);

    let mut listing = sandbox.lateframe("counters");
    listing.env("LATEFRAME_SYSFS", Path::new("nowhere"));
    run(&mut listing).expect(0).prints("Unavailable: this machine shows no cpufreq");
}

fn sifting_keeps_the_figures_of_counters(sandbox: &Sandbox) {
    let report = sandbox.record("--keep-late 200kB", || {
        static WORK: AtomicU64 = AtomicU64::new(0);
        let work = Counter::custom("work", "", Kind::Running, || WORK.load(Relaxed));
        let (counters, camera) =
            (Counters::of_this_thread(vec![work]).unwrap(), Run::new("camera"));
        for id in 0..10_000 {
            let (frame, before) = (camera.begin_frame(), counters.read());
            for (name, amount) in [("first", id), ("second", 1)] {
                let _stage = counters.stage(name, frame);
                WORK.fetch_add(amount, Relaxed);
            }
            counters.sample(&before, &counters.read());
            frame.finish();
        }
    });
    assert!(report.at("/health/discarded_events") > 10_000);
    let figures =
        |row: Report| ["count", "min", "max", "total"].map(|field| row.0[field].as_f64().unwrap());
    assert_eq!(
        figures(report.span("first").row("/counters", "work")),
        [1e4, 0.0, 9999.0, 49_995_000.0]
    );
    for list in ["/frame_counters", "/counters"] {
        assert_eq!(figures(report.row(list, "work")), [1e4, 1.0, 1e4, 50_005_000.0], "{list}");
    }
}

fn bad_lists_are_refused_before_the_command_runs(sandbox: &Sandbox) {
    let many: Vec<_> = (1..=33).map(|code| format!("r{code}")).collect();
    for (options, words) in [
        ("--counters cycle", "no counter is named \"cycle\""),
        ("--counters cycles:sum", "raw, delta and normalised"),
        (&format!("--counters {}", many.join(",")), "at most 32"),
        ("--counters cycles --sample 5", "give a number and its unit"),
        ("--counters cycles --sample 1ns", "from 10us"),
        ("--sample 1ms", "--counters"),
    ] {
        run(&mut sandbox.lateframe(&format!("record {options} -- touch ran")))
            .expect(2)
            .says(words);
        assert_eq!(sandbox.files(), [""; 0]);
    }
}

fn frames_that_share_an_id_have_their_own_counts(sandbox: &Sandbox) {
    let report = sandbox.record("", || {
        static TILES: AtomicU64 = AtomicU64::new(0);
        let tiles = Counter::custom("tiles", "", Kind::Running, || TILES.load(Relaxed));
        let (camera, counters) =
            (Run::new("camera"), Counters::of_this_thread(vec![tiles]).unwrap());
        for count in [10, 30] {
            sleep(Duration::from_millis(1100));
            let frame = camera.frame(7).begin();
            drop((counters.stage("infer", frame), TILES.fetch_add(count, Relaxed)));
            frame.finish();
        }
    });
    let tiles = report.row("/frame_counters", "tiles").0;
    assert_eq!([&tiles["min"], &tiles["max"]], [10.0, 30.0]);
}

fn closed_descriptors_are_told_and_not_read(sandbox: &Sandbox) {
    if lacks_perf() {
        return;
    }
    let report = sandbox.record("", || {
        let counters = std::mem::ManuallyDrop::new(of_thread("page-faults"));
        // SAFETY: only the counters have any, and they are never dropped.
        (3..1024).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        drop(counters.span("work"));
    });
    assert!(report.span("work").list("/counters").is_empty());
    report.assert_warns("when the program closes its descriptor");
}

fn a_number_that_the_program_took_over_is_neither_read_nor_closed(sandbox: &Sandbox) {
    if lacks_perf() {
        return;
    }
    let mut application = sandbox.application(|| {
        let counters = of_thread("page-faults,task-clock");
        let file = fs::File::open(std::env::current_exe().unwrap()).unwrap();
        // SAFETY: only the counters have these numbers, and the calls touch no memory.
        unsafe {
            assert_eq!([512, 513].map(|number| libc::close(number)), [0; 2]);
            counters.read();
            assert_eq!([512, 513].map(|number| libc::dup2(file.as_raw_fd(), number)), [512, 513]);
            counters.read();
            drop(counters);
            assert_eq!([512, 513].map(|number| libc::lseek(number, 0, libc::SEEK_CUR)), [0; 2]);
        }
    });
    run(&mut application).expect(0);
}

const OPEN_FILES: usize = 256;
const SHARE: usize = OPEN_FILES / 8;
const THREADS: usize = 100;

fn limit_open_files() {
    let limit = libc::rlimit { rlim_cur: OPEN_FILES as _, rlim_max: OPEN_FILES as _ };
    // SAFETY: the call only reads the limit.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
}

/// The descriptors whose file has `part` in its name.
fn held(part: &str) -> usize {
    let files = fs::read_dir("/proc/self/fd").unwrap().flat_map(|it| fs::read_link(it?.path()));
    files.filter(|file| file.to_string_lossy().contains(part)).count()
}

/// Runs `work` on one new thread after another, and then `check` while each still has its result.
fn with_live_threads<T>(work: impl Fn() -> T + Sync, check: impl FnOnce()) {
    let (worked, checked) = (Barrier::new(2), Barrier::new(THREADS + 1));
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| (work(), worked.wait(), checked.wait()).2);
            worked.wait();
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(check));
        checked.wait();
        outcome.unwrap();
    });
}

/// Each thread has a stage that faults in 50 pages and sleeps once.
fn serve_on_many_threads(expected_descriptors: usize) {
    limit_open_files();
    let requests = Run::new("requests");
    let serve = || {
        let frame = requests.begin_frame();
        drop((stage!("serve", frame), touch(50), sleep(Duration::from_millis(10))));
        frame.finish();
    };
    with_live_threads(serve, || assert_eq!(held("perf_event"), expected_descriptors));
}

fn counted_stages_on_many_threads_take_no_descriptor(sandbox: &Sandbox) {
    let list = "task-clock,page-faults,minor-faults,major-faults,context-switches";
    let report = sandbox.record(&format!("--counters {list}"), || serve_on_many_threads(0));
    for name in list.split(',') {
        let row = report.span("serve").row("/counters", name).0;
        assert!(row["count"] == THREADS && row["status"] == "exact", "{row}");
    }
    let [clock, faults, minor, major, switches] =
        ["task-clock", "page-faults", "minor-faults", "major-faults", "context-switches"]
            .map(|name| ["min", "total"].map(|field| figure(&report, "serve", name, field)));
    // A new thread's stack and its first chunk may fault too.
    assert!((50.0..60.0).contains(&minor[0]), "{minor:?}");
    assert_eq!(faults[1], minor[1] + major[1]);
    // Most of each sleep is in the stage's time and not in its CPU time, however slow the machine.
    let asleep_ns = report.span("serve").at("/total_ns") as f64 - clock[1];
    assert!(clock[0] >= 1.0 && asleep_ns > 5e6 * THREADS as f64, "{clock:?}, {asleep_ns}");
    assert!(switches[1] >= THREADS as f64, "{switches:?}");
}

fn threads_past_the_share_of_descriptors_have_no_value_and_a_reason(sandbox: &Sandbox) {
    if lacks_perf() {
        return;
    }
    let report =
        sandbox.record("--counters alignment-faults,page-faults", || serve_on_many_threads(SHARE));
    let [perf, own] = ["alignment-faults", "page-faults"]
        .map(|name| report.span("serve").row("/counters", name).0);
    assert!(perf["count"] == SHARE && perf["status"] == "scaled", "{perf}");
    assert!((perf["coverage"].as_f64().unwrap() - SHARE as f64 / THREADS as f64).abs() < 1e-6);
    assert!(own["count"] == THREADS && own["status"] == "exact", "{own}");
    report.assert_warns("alignment-faults is unavailable: counters take at most an eighth");
}

fn counters_of_code_keep_to_the_share_and_give_it_back(sandbox: &Sandbox) {
    if lacks_perf() {
        return;
    }
    let report = sandbox.record("", || {
        limit_open_files();
        let of_process = || Counters::of_process(Counter::list("page-faults").unwrap()).unwrap();
        let assert_refused = |counters: Counters| {
            assert!(counters.problem(0).unwrap().contains("ulimit -n"));
            assert!(counters.totals(&counters.read()).eq([Reading::Unavailable]));
        };
        let count = || {
            let counters = of_thread("page-faults");
            drop((counters.span("serve"), touch(50)));
            counters
        };
        with_live_threads(count, || assert_eq!(held("perf_event"), SHARE));
        with_live_threads(|| {}, || assert_refused(of_process()));
        assert_eq!((held("perf_event"), of_thread("page-faults").problem(0)), (0, None));

        let mut files: Vec<_> = std::iter::from_fn(|| fs::File::open(".").ok()).collect();
        files.truncate(files.len() - 5);
        assert_refused(of_thread("page-faults"));
    });
    let row = report.span("serve").row("/counters", "page-faults").0;
    assert!(
        row["count"] == SHARE && row["status"] == "scaled" && row["min"].as_f64() >= Some(50.0),
        "{row}"
    );
}

fn sensors_past_the_share_are_still_read(sandbox: &Sandbox) {
    let application = sandbox.application(|| {
        limit_open_files();
        let all: Vec<_> = (0..THREADS).map(|_| of_thread("temperature")).collect();
        assert_eq!(held("thermal_zone"), SHARE);
        set("sys/class/thermal/thermal_zone1/temp", 70_000);
        assert!(all.iter().all(|it| it.totals(&it.read()).eq([Reading::Exact(70.0)])));
    });
    run(&mut with_fixture(sandbox, application)).expect(0);
}
