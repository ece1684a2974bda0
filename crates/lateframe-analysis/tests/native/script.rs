//! Writes the trace of a small program with several threads, and asks each command about it.

use std::collections::BTreeMap;
use std::io::Write;

use lateframe_analysis::{
    AnswerFormat, Budget, ExportFormat, Options, ReportFormat, Selection, Table, Trace,
};
use lateframe_core::format::{
    self, Block, FrameRef, NameId, Outcome, Record, RecorderId, RunKey, SUMMARY_LEN, Ticks, Totals,
};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::builder::{Builder, END, chunk_on, name};

pub(crate) const MS: u64 = 1_000_000;
pub(crate) const CAMERA: RunKey = RunKey(7);
/// The recorder of a second process, whose only thread has this number too.
pub(crate) const CHILD: u32 = 3;

/// Each with its time in milliseconds.
pub(crate) type Steps = Vec<(u64, Record<'static>)>;

pub(crate) fn frame(id: u64) -> FrameRef {
    FrameRef { run: CAMERA, id }
}

pub(crate) fn begin_frame(frame: FrameRef) -> Record<'static> {
    Record::FrameBegin { frame, at_ns: 0 }
}

pub(crate) fn stage(letter: char, frame: FrameRef) -> Record<'static> {
    Record::Stage { name: name(letter), frame }
}

pub(crate) fn end_frame(frame: FrameRef, dropped: bool) -> Record<'static> {
    Record::FrameEnd { frame, outcome: Outcome(dropped.into()), reason: NameId::NONE }
}

pub(crate) fn cancel(frame: FrameRef) -> Record<'static> {
    Record::FrameEnd { frame, outcome: Outcome::CANCELLED, reason: NameId::NONE }
}

pub(crate) fn attribute(
    frame: FrameRef,
    letter: char,
    value: format::Value<'static>,
) -> Record<'static> {
    Record::Attribute { frame, name: name(letter), offset: 0, goes_on: false, value }
}

/// A frame that is all one stage `a`, and finishes.
pub(crate) fn served(frame: FrameRef, at: u64, ms: u64) -> Steps {
    let (begin, finish) = (begin_frame(frame), end_frame(frame, false));
    vec![(at, begin), (at, stage('a', frame)), (at + ms, END), (at + ms, finish)]
}

pub(crate) struct Script {
    pub(crate) trace: Builder,
    pub(crate) totals: Totals,
    chunks: BTreeMap<u32, u32>,
}

impl Script {
    /// With the run `camera`. A deadline of 0 is none.
    pub(crate) fn new(deadline_ms: u64) -> Self {
        let mut trace = Builder::new();
        trace.recorder(RecorderId(CHILD), CHILD);
        let mut script = Self { trace, totals: Totals::default(), chunks: BTreeMap::new() };
        script.run(CAMERA, "camera", deadline_ms);
        script
    }

    pub(crate) fn run(&mut self, key: RunKey, name: &str, deadline_ms: u64) -> &mut Self {
        self.run_of(key, name, deadline_ms, ("", 0))
    }

    /// With its milestones' deadlines as the block has them, and the process that made it.
    pub(crate) fn run_of(
        &mut self,
        key: RunKey,
        name: &str,
        deadline_ms: u64,
        (milestones, pid): (&str, u32),
    ) -> &mut Self {
        let deadline_ns = deadline_ms * MS;
        self.trace.block(Block::Run {
            key,
            started_ns: key.0,
            deadline_ns,
            joins: false,
            name,
            milestones,
            pid,
        });
        self
    }

    fn recorder(thread: u32) -> RecorderId {
        RecorderId(if thread == CHILD { CHILD } else { 1 })
    }

    /// Adds a chunk. Only a thread's last may leave a span open.
    pub(crate) fn on(&mut self, thread: u32, steps: Steps) -> &mut Self {
        let records: Vec<_> = steps.into_iter().map(|(ms, record)| (ms * MS, record)).collect();
        self.totals.committed += records.iter().filter(|it| it.1.is_event()).count() as u64;
        let sequence = *self.chunks.entry(thread).and_modify(|it| *it += 1).or_default();
        let (recorder, records) =
            (Self::recorder(thread), &chunk_on(thread.into(), records[0].0, &records));
        self.trace.block(Block::Events { recorder, stream: thread, sequence, offset: 0, records });
        self
    }

    /// The thread's process was last known to be running then.
    pub(crate) fn observed_until(&mut self, thread: u32, ms: u64) -> &mut Self {
        let recorder = Self::recorder(thread);
        self.trace.block(Block::Left {
            recorder,
            at_ns: ms * MS,
            whole_from_ns: 0,
            paused_until_ns: 0,
            is_end_unseen: false,
        });
        self
    }

    /// `track` is a device's, or none for the thread's own.
    pub(crate) fn lose(
        &mut self,
        thread: u32,
        track: NameId,
        count: u64,
        ms: [u64; 2],
    ) -> &mut Self {
        self.totals.dropped += count;
        let (recorder, [from, to]) = (Self::recorder(thread), ms.map(|ms| Ticks(ms * MS)));
        let (thread, total) = (thread.into(), self.totals.dropped);
        self.trace.block(Block::Lost { recorder, thread, track, count, total, from, to });
        self
    }

    pub(crate) fn finish(&self) -> Recorded {
        let (mut trace, offset) = (Builder(self.trace.0.clone()), self.trace.0.len() as u64);
        trace.block(Block::Summary { offset, closed: true, totals: self.totals });
        Recorded(trace.0)
    }
}

/// A trace's bytes, in any format.
pub(crate) struct Recorded(pub(crate) Vec<u8>);

pub(crate) fn file(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut text = Vec::new();
    write(&mut text);
    String::from_utf8(text).unwrap()
}

pub(crate) fn json<E: std::fmt::Debug>(write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>) -> Value {
    serde_json::from_str(&written(|out| write(out).unwrap())).unwrap()
}

/// With one space between any two words.
fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Recorded {
    pub(crate) fn open(&self, options: &Options) -> Trace {
        Trace::open(file(&self.0).path(), options).unwrap()
    }

    pub(crate) fn refuses_a_new_deadline(&self) -> bool {
        let options = Options::new().deadline(std::time::Duration::from_secs(9));
        Trace::open(file(&self.0).path(), &options)
            .is_err_and(|it| it.to_string().contains("cannot be changed"))
    }

    /// With only the frames that meet all of the conditions.
    pub(crate) fn only(&self, conditions: &[&str]) -> Result<Trace, lateframe_analysis::Error> {
        let options = conditions
            .iter()
            .try_fold(Options::new(), |all, it| it.parse().map(|it| all.only(it)))?;
        Trace::open(file(&self.0).path(), &options)
    }

    pub(crate) fn report_as(&self, format: ReportFormat) -> String {
        let report = self.open(&Options::new()).report().unwrap();
        words(&written(|out| report.write(format, out).unwrap()))
    }

    pub(crate) fn report(&self) -> Value {
        serde_json::from_str(&self.report_as(ReportFormat::Json)).unwrap()
    }

    /// Some of the counts in the report's `frames`.
    pub(crate) fn counts<const N: usize>(&self, keys: [&str; N]) -> [u64; N] {
        let frames = &self.report()["frames"];
        keys.map(|key| frames.pointer(&format!("/{key}")).and_then(Value::as_u64).expect(key))
    }

    pub(crate) fn explain_as(&self, format: AnswerFormat) -> String {
        let trace = self.open(&Options::new());
        words(&written(|out| trace.explain(&Selection::all()).unwrap().write(format, out).unwrap()))
    }

    pub(crate) fn explain(&self) -> Value {
        serde_json::from_str(&self.explain_as(AnswerFormat::Json)).unwrap()
    }

    pub(crate) fn export(&self, format: ExportFormat) -> Self {
        let mut bytes = Vec::new();
        self.open(&Options::new()).export(format, &Selection::all(), &mut bytes).unwrap();
        Self(bytes)
    }

    /// These columns of the frames table, for each frame.
    pub(crate) fn table(&self, columns: &[&str]) -> Vec<String> {
        let text = String::from_utf8(self.export(ExportFormat::Csv(Table::Frames)).0).unwrap();
        let rows: Vec<Vec<_>> = text.lines().map(|line| line.split(',').collect()).collect();
        let place = |column| rows[0].iter().position(|it| it == column).unwrap();
        let row =
            |row: &Vec<&str>| columns.iter().map(|it| row[place(it)]).collect::<Vec<_>>().join(",");
        rows[1..].iter().map(row).collect()
    }

    /// The status that the command would have, and its text or its error.
    pub(crate) fn check(&self, budget: &str) -> (u8, String) {
        self.check_with(budget, |options| options)
    }

    pub(crate) fn check_with(
        &self,
        budget: &str,
        more: impl Fn(Options) -> Options,
    ) -> (u8, String) {
        let budget = Budget::open(file(budget.as_bytes())).unwrap();
        match self.open(&more(budget.options())).check(&budget) {
            Ok(check) => {
                let text = written(|out| check.write(AnswerFormat::Text, out).unwrap());
                (u8::from(!check.is_met()), words(&text))
            }
            Err(error) => (2, error.to_string()),
        }
    }

    #[track_caller]
    pub(crate) fn assert_checks(&self, cases: &[(&str, u8, &str)]) {
        for &(budget, status, expected) in cases {
            let (found, text) = self.check(budget);
            assert!(found == status && text.contains(expected), "{budget}\ngave {found}: {text}");
        }
    }

    /// As `record --keep-late` would leave it.
    pub(crate) fn sifted(&self, max_len: u64) -> Self {
        let (bytes, summary) = self.0.split_at(self.0.len() - SUMMARY_LEN);
        let trace = file(bytes);
        let (trace, trace_len) = (trace.as_file(), bytes.len() as u64);
        let sifting = lateframe_pool::Sifting {
            trace,
            trace_len,
            pending: summary,
            live: &[],
            surroundings: &Default::default(),
            max_len,
            is_last: true,
        };
        let mut sifted = Builder(lateframe_analysis::sift(&sifting).unwrap());
        let health = &self.report()["health"];
        let committed = ["events", "discarded_events"].iter().flat_map(|key| health[key].as_u64());
        let sifted = Self(sifted.close(committed.sum()));
        assert!(sifted.report()["health"]["discarded_events"].as_u64() > Some(0));
        sifted
    }
}

/// The ids in one of an explanation's lists.
pub(crate) fn ids(list: &Value) -> Vec<u64> {
    list.as_array().unwrap().iter().map(|frame| frame["id"].as_u64().unwrap()).collect()
}
