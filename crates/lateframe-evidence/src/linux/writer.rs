//! Names the functions of each sample, and writes it to a pool of the watcher's own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use lateframe_core::format::{Block, Record};
use lateframe_pool::{EvidenceChunk, Need, OwnStream, Recording};

use super::clock_reader::Request;
use super::core_clock::CoreClock;
use super::names::{Call, Names};
use super::sample::{Finding, Sample};

/// Once the recording has ended, no further library is read for names after this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// A trace that is sifted has to keep all the names of the open chunk, so that ends after this many bytes.
const SIFTED_CHUNK_LEN: usize = 8 << 10;

struct Writer {
    stream: OwnStream,
    chunk: EvidenceChunk,
    /// How much of the chunk is left when it is to end.
    least_room: usize,
    is_sifted: bool,
}

pub(super) fn run(
    recording: &Arc<Recording>,
    findings: &Receiver<Finding>,
    dropped: &AtomicU64,
    is_stopped: &AtomicBool,
) {
    // SAFETY: the call touches no memory. On Linux it is of this thread alone, which then gives way to the program.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 19) };
    super::shrunk_files::guard_this_thread();
    let (mut names, mut writer, mut stopped) = (Names::new(), None, None);
    for finding in findings {
        let may_read = !is_stopped.load(SeqCst)
            || stopped.get_or_insert_with(Instant::now).elapsed() < PATIENCE;
        let stacks = match &finding {
            Finding::Sample(sample) => [&sample.stack, &sample.other.stack].map(|stack| {
                let named =
                    catch_unwind(AssertUnwindSafe(|| Some(names.of(stack.as_ref()?, may_read))));
                named.ok().flatten().unwrap_or_default()
            }),
            Finding::Clock(_) | Finding::Plain(_) => Default::default(),
        };
        writer = writer.or_else(|| Writer::new(recording));
        let is_written = writer
            .as_mut()
            .is_some_and(|it: &mut Writer| it.write(&finding, &stacks, dropped.load(Relaxed)));
        dropped.fetch_add((!is_written).into(), Relaxed);
    }
}

impl Writer {
    fn new(recording: &Arc<Recording>) -> Option<Self> {
        let stream = OwnStream::new(recording).ok()?;
        stream.pool.define(Block::Evidence { recorder: stream.pool.id() });
        stream.pool.declare_evidence();
        Some(Self {
            stream,
            chunk: EvidenceChunk::default(),
            least_room: 0,
            is_sifted: recording.is_sifted(),
        })
    }

    fn write(&mut self, finding: &Finding, stacks: &[Vec<Call>; 2], dropped: u64) -> bool {
        if self.stream.room() > self.least_room && self.append(finding, stacks) {
            return true;
        }
        self.stream.next_chunk(Need::Large);
        self.chunk = EvidenceChunk::new(dropped);
        self.least_room =
            if self.is_sifted { self.stream.room().saturating_sub(SIFTED_CHUNK_LEN) } else { 0 };
        let is_written = self.append(finding, stacks);
        // The chunk lacks the names that were to come with it.
        (!is_written).then(|| self.least_room = usize::MAX);
        is_written
    }

    fn append(&mut self, finding: &Finding, stacks: &[Vec<Call>; 2]) -> bool {
        let record = match finding {
            Finding::Sample(sample) => self.define(sample, stacks),
            Finding::Clock(found) => self.clock(&found.0, found.1),
            Finding::Plain(record) => *record,
        };
        self.chunk.push(&record);
        self.stream.append(&std::mem::take(&mut self.chunk.bytes), 0)
    }

    fn clock(&mut self, request: &Request, clock: CoreClock) -> Record<'static> {
        let Request { at_ns, on_time_ns, recorder, thread, .. } = *request;
        let CoreClock { kilohertz, top_kilohertz, millidegrees, slowdown } = clock;
        let stage = self.chunk.name(&request.stage);
        Record::Clock {
            at_ns,
            on_time_ns,
            recorder,
            thread,
            stage,
            kilohertz,
            top_kilohertz,
            millidegrees,
            slowdown,
        }
    }

    fn define(&mut self, sample: &Sample, stacks: &[Vec<Call>; 2]) -> Record<'static> {
        let Sample {
            at_ns,
            ns,
            cpu_ns,
            recorder,
            thread,
            is_slow,
            is_routine,
            activity,
            obstacle,
            ref other,
            ..
        } = *sample;
        let [stack, other_stack] = stacks.each_ref().map(|calls| {
            self.chunk
                .stack(calls.iter().map(|it| (&*it.function, &*it.file, it.line, it.is_library)))
        });
        let texts = [&*sample.stage, &sample.call, &other.thread, &other.process, &other.span];
        let [stage, call, other_thread, other_process, other_span] =
            texts.map(|text| self.chunk.name(text));
        let other_runnable = other.runnable;
        Record::Sample {
            at_ns,
            ns,
            cpu_ns,
            recorder,
            thread,
            stage,
            is_slow,
            is_routine,
            activity,
            call,
            stack,
            obstacle,
            other_thread,
            other_process,
            other_span,
            other_stack,
            other_runnable,
            helper_ns: sample.helper_ns,
        }
    }
}
