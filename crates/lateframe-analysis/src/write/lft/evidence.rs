//! Copies the samples of the times that are kept, and a few ordinary ones to compare them with.

use itertools::Itertools;
use lateframe_core::format::{Block, Record};
use lateframe_pool::EvidenceChunk;

use crate::answer::Keep;
use crate::model::{ClockReading, NameId, Sample, StackId, Tables, Throttle, Time, TrackId};
use crate::read::{Raw, push_block as push};

/// One ordinary sample is kept for each this many bytes of the file, the newest first, up to `MOST_ORDINARY`.
const BYTES_A_SAMPLE: u64 = 4000;
const MOST_ORDINARY: u64 = 1000;
/// The same for the readings of clocks in on-time frames, which are far smaller.
const BYTES_A_CLOCK: u64 = 1000;
/// A new part starts after this many bytes, which leaves room in a block for the largest sample.
const PART_LEN: usize = 24 << 10;
/// A quota is read up to this long after the time that it stopped.
const THROTTLE_NS: i64 = 200_000_000;

pub(super) fn write(raw: Raw, tables: &Tables, keep: &Keep, max_len: u64, out: &mut Vec<u8>) {
    let (evidence, mut parts) = (&tables.evidence, Vec::<EvidenceChunk>::new());
    let is_ordinary = |it: &Sample| it.is_routine && !it.is_slow;
    let ordinary = evidence.samples.iter().filter(|it| is_ordinary(it));
    let since = before_newest(ordinary.map(|it| it.time), max_len / BYTES_A_SAMPLE);
    let is_kept = |it: &&Sample| {
        is_ordinary(it) && it.time > since || keep.windows.touches(it.start(), it.time)
    };
    let thread = |track: TrackId| tables[track].thread.map_or(0, |it| it.1);
    let mut add = |describe: &dyn Fn(&mut EvidenceChunk) -> Record<'static>| {
        parts.extend(
            parts.last().is_none_or(|it| it.bytes.len() > PART_LEN).then(|| EvidenceChunk::new(0)),
        );
        if let Some(part) = parts.last_mut() {
            let record = describe(part);
            part.push(&record);
        }
    };
    for sample in evidence.samples.iter().filter(is_kept) {
        add(&|part| record(sample, thread(sample.track), tables, part));
    }
    for &Throttle { track, recorder, time, ns, quota_us, period_us } in
        evidence.throttles.iter().filter(|it| keep.windows.touches(it.time + -THROTTLE_NS, it.time))
    {
        add(&|_| Record::Throttled {
            at_ns: time.0 as u64,
            ns,
            recorder,
            thread: thread(track),
            quota_us,
            period_us,
        });
    }
    let on_time = evidence.clocks.readings.iter().filter(|it| it.on_time_ns > 0);
    let since = before_newest(on_time.map(|it| it.time), max_len / BYTES_A_CLOCK);
    for reading in &evidence.clocks.readings {
        let ClockReading { time, on_time_ns, .. } = *reading;
        if on_time_ns > 0 && time > since || keep.windows.touches(time, time) {
            add(&|part| clock(reading, thread(reading.track), tables, part));
        }
    }
    // The first stream takes them all. Each ends with the names that its next records may use.
    for own in raw.evidence() {
        let (recorder, stream, parts) = (own.recorder, own.number, std::mem::take(&mut parts));
        push(out, Block::Evidence { recorder });
        let all =
            parts.iter().map(|it| (&it.bytes, (0, 0))).chain([(&own.definitions, own.reached)]);
        for (part, (records, (sequence, len))) in (0..).zip(all) {
            push(out, Block::Abridged { recorder, stream, part, sequence, len, records });
        }
    }
}

/// The time after which the newest `count` of `times` lie, or the newest `MOST_ORDINARY`.
fn before_newest(times: impl Iterator<Item = Time>, count: u64) -> Time {
    times.sorted_unstable().nth_back(count.min(MOST_ORDINARY) as usize).unwrap_or(Time::MIN)
}

fn clock(
    reading: &ClockReading,
    thread: u64,
    tables: &Tables,
    part: &mut EvidenceChunk,
) -> Record<'static> {
    let ClockReading {
        on_time_ns, recorder, kilohertz, top_kilohertz, millidegrees, slowdown, ..
    } = *reading;
    let (at_ns, stage) = (reading.time.0 as u64, part.name(&tables[reading.stage]));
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

fn record(
    sample: &Sample,
    thread: u64,
    tables: &Tables,
    part: &mut EvidenceChunk,
) -> Record<'static> {
    let Sample { recorder, ns, cpu_ns, is_slow, is_routine, activity, obstacle, other, .. } =
        *sample;
    let text = |name: Option<NameId>| name.map_or("", |it| &tables[it]);
    let [stack, other_stack] = [sample.stack, other.stack].map(|stack: Option<StackId>| {
        let calls = tables.evidence.calls(stack).into_iter();
        part.stack(
            calls.map(|(_, it)| (&tables[it.function], text(it.file), it.line, it.is_library)),
        )
    });
    let [stage, call, other_thread, other_process, other_span] =
        [sample.stage, sample.call, other.thread, other.process, other.span]
            .map(|name| part.name(text(name)));
    let (at_ns, other_runnable) = (sample.time.0 as u64, other.runnable);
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
