//! Runs a function of this program as an application, in a folder of its own.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;

pub(crate) const LATEFRAME: &str = env!("CARGO_BIN_EXE_lateframe");
const RUN: &str = "--be-application";

/// Lists a module's tests, each of which is given a new [`Sandbox`].
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub(crate) fn tests() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().trim_start_matches("end_to_end::");
            vec![$(libtest_mimic::Trial::test(format!("{module}::{}", stringify!($test)), || {
                $test(&$crate::harness::Sandbox::new());
                Ok(())
            })),*]
        }
    };
}
pub(crate) use tests;

fn anchor() -> isize {
    become_application_if_asked as fn() as usize as isize
}

/// The command line that runs `application`, which it names by its distance from another function.
pub(crate) fn command_line(application: fn()) -> [OsString; 3] {
    let offset = application as usize as isize - anchor();
    [std::env::current_exe().unwrap().into(), RUN.into(), offset.to_string().into()]
}

pub(crate) fn command(application: fn()) -> Command {
    let [program, arguments @ ..] = command_line(application);
    let mut command = Command::new(program);
    command.args(arguments);
    command
}

pub(crate) fn become_application_if_asked() {
    if let [_, flag, offset] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == RUN
    {
        let address = anchor() + offset.parse::<isize>().unwrap();
        // SAFETY: `command_line` took the offset of a `fn()` in this same executable.
        let application = unsafe { std::mem::transmute::<isize, fn()>(address) };
        application();
        std::process::exit(0);
    }
}

pub(crate) struct Sandbox {
    folder: tempfile::TempDir,
    /// Without this, pools are in segments, and the test's thread has a namespace of those to itself.
    pools: Option<tempfile::TempDir>,
}

/// Only root may.
fn isolate_segments() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: the call touches no memory.
    return unsafe { libc::unshare(libc::CLONE_NEWIPC) } == 0;
    #[cfg(not(target_os = "linux"))]
    false
}

/// Says so where the test cannot run, which in CI is a failure.
pub(crate) fn skips(is_possible: bool, why: &str) -> bool {
    assert!(is_possible || std::env::var_os("CI").is_none(), "{why}");
    if !is_possible {
        eprintln!("skipped: {why}");
    }
    !is_possible
}

impl Sandbox {
    /// With pools in segments, as by default, where what is left of those can be told from others'.
    pub(crate) fn new() -> Self {
        match isolate_segments() {
            true => Self { folder: tempfile::tempdir().unwrap(), pools: None },
            false => Self::with_pools_in_files(),
        }
    }

    pub(crate) fn with_pools_in_files() -> Self {
        let pools = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        Self { folder: tempfile::tempdir().unwrap(), pools: Some(pools) }
    }

    /// For a test of segments, of namespaces or of a second user.
    pub(crate) fn lacks_root(&self) -> bool {
        skips(self.pools.is_none(), "it takes root to make namespaces and to become a second user")
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The folders or the segments that recordings have, or have left.
    pub(crate) fn pools(&self) -> Vec<PathBuf> {
        match &self.pools {
            Some(pools) => {
                fs::read_dir(pools).unwrap().map(|entry| entry.unwrap().path()).collect()
            }
            None => segments().into_iter().map(|segment| segment[1].clone().into()).collect(),
        }
    }

    pub(crate) fn inside(&self, mut command: Command) -> Command {
        command.current_dir(self.folder.path()).env_remove("LATEFRAME_POOL_DIR");
        command.envs(self.pools.iter().map(|pools| ("LATEFRAME_POOL_DIR", pools.path())));
        command
    }

    pub(crate) fn application(&self, application: fn()) -> Command {
        self.inside(command(application))
    }

    /// The arguments are split at spaces.
    pub(crate) fn lateframe(&self, arguments: &str) -> Command {
        let mut command = self.inside(Command::new(LATEFRAME));
        command.args(arguments.split_whitespace());
        command
    }

    pub(crate) fn recorder(&self, options: &str, application: fn()) -> Command {
        let mut command = self.lateframe(&format!("record {options} --"));
        command.args(command_line(application));
        command
    }

    /// Records to `trace.lft`, and reports on it.
    pub(crate) fn record(&self, options: &str, application: fn()) -> Report {
        run(&mut self.recorder(options, application)).expect(0);
        self.report("trace.lft")
    }

    pub(crate) fn report(&self, arguments: &str) -> Report {
        let ran = run(&mut self.lateframe(&format!("report --format json {arguments}"))).expect(0);
        Report(serde_json::from_str(&ran.stdout).unwrap())
    }

    /// Every frame's parts are checked to sum to its latency.
    pub(crate) fn explain(&self, arguments: &str) -> Report {
        let ran = run(&mut self.lateframe(&format!("explain --format json {arguments}"))).expect(0);
        let found = Report(serde_json::from_str(&ran.stdout).unwrap());
        for frame in ["/late_frames", "/dropped_frames", "/other_frames"]
            .into_iter()
            .flat_map(|list| found.list(list))
        {
            let parts = frame["parts"].as_array().unwrap().iter();
            assert_eq!(
                frame["latency_ns"],
                parts.map(|part| part["ns"].as_u64().unwrap()).sum::<u64>()
            );
        }
        found
    }

    pub(crate) fn await_file(&self, name: &str) {
        await_that(|| self.path(name).exists());
    }
}

/// The columns of each segment in this thread's namespace.
fn segments() -> Vec<Vec<String>> {
    let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
    table.lines().skip(1).map(|row| row.split_whitespace().map(Into::into).collect()).collect()
}

/// The memory that all of them take.
pub(crate) fn segment_bytes() -> u64 {
    const RESIDENT: usize = 14;
    segments().iter().map(|segment| segment[RESIDENT].parse::<u64>().unwrap()).sum()
}

/// What `cargo xtask test-slow` gives through the environment.
pub(crate) fn given(variable: &str) -> OsString {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"))
}

pub(crate) fn await_that(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// In an application: does `work`, which fills chunks, and waits until the drain has taken some.
pub(crate) fn with_drain_keeping_up(work: impl FnOnce()) {
    let size = || fs::metadata("trace.lft").map_or(0, |found| found.len());
    let before = size();
    work();
    await_that(|| size() > before);
}

/// In an application: tells the test that it has got this far, and waits for the file `go`.
pub(crate) fn rendezvous() {
    fs::write("ready", "").unwrap();
    await_that(|| fs::exists("go").unwrap());
}

pub(crate) fn spans(name: &str, count: u64) {
    let name = lateframe::Name::new(name);
    (0..count).for_each(|_| drop(lateframe::span(&name)));
}

/// Frames of the run `camera`, with one stage each.
pub(crate) fn frames(count: u64) {
    let camera = lateframe::Run::new("camera");
    for _ in 0..count {
        let frame = camera.begin_frame();
        drop(lateframe::stage!("infer", frame));
        frame.finish();
    }
}

/// Has `command` start with this soft and hard limit on a resource.
pub(crate) fn limit(command: &mut Command, resource: i32, most: u64) -> &mut Command {
    let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
    // SAFETY: the call is safe between fork and exec, and only reads `limit`.
    unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(resource as _, &limit))) }
}

pub(crate) fn spin(micros: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(micros) {}
}

/// For frames that began in the past. The clock counts from boot, which may be moments ago.
pub(crate) fn await_uptime(seconds: u64) {
    let uptime = Duration::from_nanos(lateframe::now_ns());
    std::thread::sleep(Duration::from_secs(seconds).saturating_sub(uptime));
}

pub(crate) fn kill(pid: u32, signal: i32) {
    // SAFETY: sending a signal touches no memory.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

/// Runs `child` in a forked process that then exits without running any exit handler.
pub(crate) fn fork(child: impl FnOnce()) -> i32 {
    // SAFETY: the C library makes its allocator usable in the child.
    match unsafe { libc::fork() } {
        0 => {
            child();
            // SAFETY: it does not return.
            unsafe { libc::_exit(0) }
        }
        pid => pid,
    }
}

pub(crate) fn await_success(pid: i32) {
    let mut status = -1;
    // SAFETY: the call writes only to `status`.
    unsafe { libc::waitpid(pid, &mut status, 0) };
    assert_eq!(status, 0);
}

pub(crate) fn on_signal(signal: i32, handler: extern "C" fn(i32)) {
    // SAFETY: the handlers do nothing but record and count.
    unsafe { libc::signal(signal, handler as usize) };
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

pub(crate) fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

impl Ran {
    #[track_caller]
    pub(crate) fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:?}");
        self
    }

    /// However the lines are wrapped.
    #[track_caller]
    pub(crate) fn prints(self, words: &str) -> Self {
        assert!(self.stdout.replace('\n', " ").contains(words), "no {words:?} in {self:?}");
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no {words:?} in {self:?}");
        self
    }
}

#[derive(Debug)]
pub(crate) struct Report(pub(crate) Value);

impl Report {
    /// The number at a JSON pointer, such as `/frames/count`.
    #[track_caller]
    pub(crate) fn at(&self, pointer: &str) -> u64 {
        let found = self.0.pointer(pointer).and_then(Value::as_u64);
        found.unwrap_or_else(|| panic!("no number at {pointer} in {:#}", self.0))
    }

    pub(crate) fn list(&self, pointer: &str) -> &[Value] {
        self.0.pointer(pointer).unwrap().as_array().unwrap()
    }

    #[track_caller]
    pub(crate) fn row(&self, list: &str, name: &str) -> Self {
        let found = self.list(list).iter().find(|row| row["name"] == name);
        Self(found.unwrap_or_else(|| panic!("no {name} in {list} of {:#}", self.0)).clone())
    }

    #[track_caller]
    pub(crate) fn span(&self, name: &str) -> Self {
        self.row("/spans", name)
    }

    pub(crate) fn count(&self, name: &str) -> u64 {
        let rows = self.list("/spans").iter().filter(|row| row["name"] == name);
        rows.map(|row| row["count"].as_u64().unwrap()).sum()
    }

    /// The events read and the events lost.
    #[track_caller]
    pub(crate) fn attempted(&self) -> u64 {
        self.at("/health/events") + self.at("/health/lost_events")
    }

    #[track_caller]
    pub(crate) fn assert_whole(&self) {
        let health = &self.0["health"];
        let faults =
            ["lost_events", "unfinished_spans", "surplus_ends"].map(|key| health[key].as_u64());
        assert!(faults == [Some(0); 3] && health["intact"] == true, "{health:#}");
    }

    #[track_caller]
    pub(crate) fn assert_warns(&self, words: &str) {
        let warnings = self.list("/health/warnings");
        assert!(warnings.iter().any(|it| it.as_str().unwrap().contains(words)), "{warnings:#?}");
    }
}
