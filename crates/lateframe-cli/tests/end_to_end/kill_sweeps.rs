//! `SIGKILL` at each named step and at random moments, against a count kept outside the process.
//!
//! `KILL_ROUNDS` and `KILL_SEED` set how many moments, and which. `cargo xtask test-kills` takes 1,000.

use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use lateframe::{Name, span};
use lateframe_pool::Step;

use crate::harness::{Sandbox, await_that, kill, run, tests};

tests![at_each_named_step, at_random_moments];

/// Enough for many chunks, and for several siftings.
const SPANS: u64 = 150_000;
const POOL: &str = "512KiB";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Stream,
    Ring,
    Capped,
    KeepLate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Application,
    Record,
    Both,
    /// The application, which is its own drain.
    Unsupervised,
}

const MODES: [Mode; 4] = [Mode::Stream, Mode::Ring, Mode::Capped, Mode::KeepLate];

/// Counts each finished span in a file, where the count outlives the process.
fn application() {
    fs::write("pid", std::process::id().to_string()).unwrap();
    let file = fs::File::options().read(true).write(true).open("count").unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the file is 8 bytes long, and the mapping is never removed.
    let count = unsafe {
        let start =
            libc::mmap(std::ptr::null_mut(), 8, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        AtomicU64::from_ptr(start.cast())
    };
    let is_endless = fs::exists("endless").unwrap();
    for batch in 0.. {
        let name = Name::new(format!("work {}", batch % 10));
        for _ in 0..1000 {
            drop(span!(name));
            count.fetch_add(1, SeqCst);
        }
        if !is_endless && count.load(SeqCst) >= SPANS || fs::exists("stop").unwrap() {
            break;
        }
        // The drain must get its turns, however busy the machine is.
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn count(sandbox: &Sandbox) -> u64 {
    u64::from_ne_bytes(fs::read(sandbox.path("count")).unwrap().try_into().unwrap())
}

fn command(sandbox: &Sandbox, mode: Mode, is_supervised: bool) -> Command {
    fs::write(sandbox.path("count"), [0; 8]).unwrap();
    let (option, variable) = match mode {
        Mode::Stream => ("", ("LATEFRAME_RING", "0")),
        Mode::Ring => ("--ring", ("LATEFRAME_RING", "1")),
        Mode::Capped => ("--max-size 200kB", ("LATEFRAME_MAX_SIZE", "200kB")),
        Mode::KeepLate => ("--keep-late 200kB", ("LATEFRAME_RING", "0")),
    };
    let mut command = sandbox.recorder(&format!("--pool-size {POOL} {option}"), application);
    if !is_supervised {
        command = sandbox.application(application);
        command.envs([variable, ("LATEFRAME_OUTPUT", "trace.lft"), ("LATEFRAME_POOL_SIZE", POOL)]);
    }
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null());
    command
}

/// Gives the status as a shell does. The pipe closes once all of the group is dead.
fn await_all(child: Child) -> i32 {
    let status = child.wait_with_output().unwrap().status;
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap()
}

/// Before recovery and after it.
fn assert_accounted_for(sandbox: &Sandbox, case: &str) {
    let figures = || {
        let report = sandbox.report("trace.lft");
        let health = |name| report.at(&format!("/health/{name}_events"));
        let attempted = report.attempted() + health("discarded");
        let spans = report.list("/spans").iter().map(|row| row["count"].as_u64().unwrap());
        let named = report.list("/spans").iter().all(|it| it["name"].to_string().contains("work"));
        assert!(health("missing") == 0 && named, "{case}: {:#}", report.0);
        (attempted, spans.sum::<u64>(), health("lost"))
    };
    // The span that was under way has up to two events that the count lacks.
    let (counted, (attempted, spans, lost)) = (count(sandbox), figures());
    assert!((2 * counted..=2 * counted + 2).contains(&attempted), "{case}: {attempted}, {counted}");
    assert!(lost > 0 || spans == attempted / 2, "{case}: {spans} spans of {attempted} events");

    if !sandbox.pools().is_empty() {
        run(&mut sandbox.lateframe("recover trace.lft")).expect(0);
    }
    let recovered = figures();
    assert!(recovered.0 == attempted, "{case}: {recovered:?}, and {attempted} before");
    assert!(
        recovered.1 == spans || recovered.2 > lost,
        "{case}: {recovered:?}, and {spans} before"
    );
    assert_eq!(sandbox.pools(), [] as [std::path::PathBuf; 0], "{case}");
}

fn at_each_named_step(_: &Sandbox) {
    if !cfg!(debug_assertions) {
        return eprintln!("skipped: only a debug build has the named steps");
    }
    let is_thorough = std::env::var_os("KILL_ROUNDS").is_some();
    for &step in Step::ALL {
        let is_writers = (step as u8) < Step::BlocksWritten as u8;
        let is_siftings = step as u8 >= Step::DraftWritten as u8;
        let is_of_set_up = matches!(step, Step::PoolCreated | Step::PoolRegistered);
        let visit = match step {
            Step::RecordWritten | Step::RecordCommitted => 100_001,
            Step::PoolRetired | Step::TraceClosed => 1,
            _ if is_of_set_up => 1,
            Step::TableGrown => 2,
            _ if is_writers => 5,
            _ => 2,
        };
        let mut cases: Vec<_> =
            MODES.iter().flat_map(|&mode| [(mode, true), (mode, false)]).collect();
        cases.retain(|&(mode, is_supervised)| match mode {
            Mode::KeepLate => is_supervised,
            // A ring's writers take their slots back themselves.
            Mode::Ring => !is_siftings && !matches!(step, Step::SlotDrained | Step::SlotFreed),
            _ => !is_siftings,
        });
        let chosen = step as usize % cases.len();
        for (mode, is_supervised) in
            cases.drain(if is_thorough { 0..cases.len() } else { chosen..chosen + 1 })
        {
            let (sandbox, case) = (Sandbox::new(), format!("{step:?}, {mode:?}, {is_supervised}"));
            let mut command = command(&sandbox, mode, is_supervised);
            let child =
                command.env("LATEFRAME_DIE_AT", format!("{step:?}:{visit}")).spawn().unwrap();
            assert_eq!(await_all(child), 128 + libc::SIGKILL, "{case} was never reached");
            if is_of_set_up {
                // A pool that was never listed is found by the next recording.
                let _ = run(&mut sandbox.lateframe("recover trace.lft"));
                run(&mut sandbox.lateframe("record -o next.lft -- true")).expect(0);
            }
            assert_accounted_for(&sandbox, &case);
        }
    }
}

fn at_random_moments(_: &Sandbox) {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("KILL_SEED", 7));
    let victims = [Victim::Application, Victim::Record, Victim::Both, Victim::Unsupervised];
    let cases = MODES.into_iter().flat_map(|mode| victims.map(|victim| (mode, victim)));
    let cases = cases.filter(|&case| case != (Mode::KeepLate, Victim::Unsupervised));
    for (round, (mode, victim)) in (0..setting("KILL_ROUNDS", 30)).zip(cases.cycle()) {
        // There is an odd number of cases, so each meets both.
        let sandbox = if round % 2 == 0 { Sandbox::new() } else { Sandbox::with_pools_in_files() };
        fs::write(sandbox.path("endless"), "").unwrap();
        let child = command(&sandbox, mode, victim != Victim::Unsupervised).spawn().unwrap();
        await_that(|| count(&sandbox) > 0);
        std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
        let pid = match victim {
            Victim::Application => {
                fs::read_to_string(sandbox.path("pid")).unwrap().parse().unwrap()
            }
            Victim::Record | Victim::Unsupervised => child.id(),
            Victim::Both => child.id().wrapping_neg(),
        };
        kill(pid, libc::SIGKILL);
        std::thread::sleep(Duration::from_micros(random.u64(..5000)));
        fs::write(sandbox.path("stop"), "").unwrap();
        await_all(child);
        assert_accounted_for(&sandbox, &format!("round {round}, {mode:?}, {victim:?}"));
    }
}
