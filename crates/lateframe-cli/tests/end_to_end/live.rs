//! What the tests of `top`, metrics and OTLP share: a service, and a recording of it that goes on.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use lateframe::{Run, span, stage};

use crate::harness::{Sandbox, rendezvous, spans};

pub(crate) const FRAMES: u64 = 3000;
pub(crate) const LATE_IDS: [u64; 3] = [700, 1500, 2900];
pub(crate) const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

/// The late frames run `retry` 300 times instead of once, and the first has a `traceparent`. Each
/// hundredth frame is dropped. It records more than the smallest file takes.
pub(crate) fn service() {
    let camera = Run::new("camera").with_deadline(Duration::from_millis(250));
    for id in 0..FRAMES {
        let frame = camera.begin_frame();
        (id == LATE_IDS[0]).then(|| frame.attribute("traceparent", TRACEPARENT));
        drop((stage!("prepare", frame), spans("layer", 10)));
        frame.milestone("token");
        let infer = stage!("infer", frame);
        for _ in 0..if LATE_IDS.contains(&id) { 300 } else { 1 } {
            let _retry = span!("retry");
            sleep(Duration::from_micros(900));
        }
        drop(infer);
        if id % 100 == 99 { frame.discard("busy") } else { frame.finish() }
    }
    rendezvous();
}

/// Its last frame stays in `infer` until it is told to go on.
pub(crate) fn hang() {
    let camera = Run::new("camera").with_deadline(Duration::from_millis(300));
    for id in 0..20 {
        let frame = camera.begin_frame();
        let infer = stage!("infer", frame);
        (id == 19).then(rendezvous);
        drop(infer);
        frame.finish();
    }
    crate::harness::await_that(|| fs::exists("end").unwrap());
}

/// A `record` whose application waits for the files `go` and `end`.
pub(crate) struct Running<'a> {
    sandbox: &'a Sandbox,
    child: Child,
    stderr: BufReader<ChildStderr>,
    /// That of its metrics.
    pub(crate) address: String,
}

impl<'a> Running<'a> {
    pub(crate) fn start(sandbox: &'a Sandbox, options: &str, application: fn()) -> Self {
        Self::of(
            sandbox,
            sandbox.recorder(&format!("--metrics 127.0.0.1:0 {options}"), application),
        )
    }

    pub(crate) fn of(sandbox: &'a Sandbox, mut command: Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        let address = line.split('/').nth(2).unwrap_or_else(|| panic!("{line}")).into();
        Self { sandbox, child, stderr, address }
    }

    pub(crate) fn scrape(&self) -> Scrape {
        Scrape(get(&self.address, "/metrics"))
    }

    /// The first scrape in which the series that match `labels` sum to `count`.
    #[track_caller]
    pub(crate) fn await_sum(&self, name: &str, labels: &[&str], count: u64) -> Scrape {
        let start = Instant::now();
        loop {
            let found = self.scrape();
            if found.sum(name, labels) == count {
                return found;
            }
            assert!(
                start.elapsed() < Duration::from_secs(60),
                "{name} {labels:?} is not {count} in\n{}",
                found.0
            );
            sleep(Duration::from_millis(50));
        }
    }

    pub(crate) fn tell(&self, file: &str) {
        fs::write(self.sandbox.path(file), "").unwrap();
    }

    /// Waits for `record` to exit, and returns what it said.
    pub(crate) fn wait(&mut self) -> String {
        let mut said = String::new();
        self.stderr.read_to_string(&mut said).unwrap();
        assert!(self.child.wait().unwrap().success(), "{said}");
        said
    }

    pub(crate) fn finish(mut self) -> String {
        ["go", "end"].iter().for_each(|file| self.tell(file));
        self.wait()
    }
}

/// The body of the answer.
pub(crate) fn get(address: &str, path: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer.split_once("\r\n\r\n").unwrap().1.into()
}

pub(crate) struct Scrape(pub(crate) String);

impl Scrape {
    /// The lines of the metric `lateframe_NAME` that have all of `labels`, each as `name="value"`.
    pub(crate) fn series(&self, name: &str, labels: &[&str]) -> Vec<&str> {
        let is_it =
            |line: &&str| line.split(['{', ' ']).next() == Some(&format!("lateframe_{name}"));
        self.0
            .lines()
            .filter(is_it)
            .filter(|line| labels.iter().all(|it| line.contains(it)))
            .collect()
    }

    pub(crate) fn sum(&self, name: &str, labels: &[&str]) -> u64 {
        self.series(name, labels)
            .iter()
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    }
}
