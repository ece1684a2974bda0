//! Reads the samples that `lateframe record` took, all of which are held in memory.

use std::io;

use lateframe_core::format::{self, Record, Records};
use rustc_hash::FxHashMap;

use super::clock::reference_time;
use super::source::Source;
use super::stream::Stream;
use crate::model::{
    Call, ClockReading, NameId, Other, Sample, SlowedBy, StackId, Tables, Throttle, TrackId,
};

/// No recorder writes a deeper stack, and walking one takes time.
const MOST_CALLS: usize = 256;

/// Comes once the source has its threads. What is of no thread in it is left out.
pub(super) fn gather(source: &mut Source, tables: &mut Tables) -> io::Result<()> {
    let streams = source
        .threads
        .iter()
        .flat_map(|thread| thread.streams.iter().map(|it| (it.0, thread.track)));
    let key = |(place, track): (usize, TrackId)| {
        Some(((source.recorders[place].id, tables[track].thread?.1), track))
    };
    let tracks: FxHashMap<_, _> =
        streams.filter(|_| !source.evidence.is_empty()).filter_map(key).collect();
    for own in &mut source.evidence {
        let mut stream = Stream::new(&own.pieces);
        let (mut names, mut calls) = (
            FxHashMap::<format::NameId, NameId>::default(),
            FxHashMap::<u32, (StackId, usize)>::default(),
        );
        while stream.next_chunk(&source.input)? {
            let mut records = Records::new(&stream.chunk);
            while let (rest, Some(Ok((_, record)))) = (records.rest(), records.next()) {
                let (name, stack) =
                    (|id| names.get(&id).copied(), |id| calls.get(&id).map(|it| it.0));
                let place = |recorder, thread, at_ns| {
                    let time = Some(reference_time(at_ns)).filter(|&it| it >= source.since)?;
                    Some((*tracks.get(&(recorder, thread))?, time))
                };
                match record {
                    Record::Start { dropped, .. } => {
                        (names, calls, own.definitions, own.dropped) =
                            (FxHashMap::default(), FxHashMap::default(), Vec::new(), dropped);
                    }
                    Record::Name { id, text, .. } => _ = names.insert(id, tables.name(text)),
                    Record::Call { id, caller, function, file, line, is_library } => {
                        let (function, depth) = (
                            name(function).unwrap_or(source.placeholders.name),
                            calls.get(&caller).map_or(0, |it| it.1),
                        );
                        let call = Call {
                            caller: stack(caller),
                            function,
                            file: name(file),
                            line,
                            is_library,
                        };
                        calls.extend(
                            (depth < MOST_CALLS)
                                .then(|| (id, (tables.evidence.add_call(call), depth + 1))),
                        );
                    }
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
                        stack: own,
                        obstacle,
                        other_thread,
                        other_process,
                        other_span,
                        other_stack,
                        other_runnable,
                        helper_ns,
                    } => {
                        let Some((track, time)) = place(recorder, thread, at_ns) else { continue };
                        let [stage, call, thread, process, span] =
                            [stage, call, other_thread, other_process, other_span].map(name);
                        let other = Other {
                            thread,
                            process,
                            span,
                            stack: stack(other_stack),
                            runnable: other_runnable,
                        };
                        let [ns, cpu_ns] = [ns, cpu_ns].map(|it| it.min(time.0 as u64));
                        tables.evidence.samples.push(Sample {
                            track,
                            recorder,
                            time,
                            ns,
                            cpu_ns,
                            stage,
                            is_slow,
                            is_routine,
                            activity,
                            call,
                            stack: stack(own),
                            obstacle,
                            other,
                            helper_ns,
                        });
                        continue;
                    }
                    Record::Throttled { at_ns, ns, recorder, thread, quota_us, period_us } => {
                        let throttle = |(track, time)| Throttle {
                            track,
                            recorder,
                            time,
                            ns,
                            quota_us,
                            period_us,
                        };
                        tables
                            .evidence
                            .throttles
                            .extend(place(recorder, thread, at_ns).map(throttle));
                        continue;
                    }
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
                    } => {
                        let Some((track, time)) = place(recorder, thread, at_ns) else { continue };
                        // Late frames are grouped by names, and none can be added once reading is over.
                        tables.name(SlowedBy::new(slowdown).subject());
                        let reading = ClockReading {
                            track,
                            source: tables[track].source,
                            recorder,
                            time,
                            on_time_ns,
                            stage: name(stage).unwrap_or(source.placeholders.name),
                            kilohertz,
                            top_kilohertz,
                            millidegrees,
                            slowdown,
                        };
                        tables.evidence.clocks.readings.push(reading);
                        continue;
                    }
                    _ => continue,
                }
                own.definitions.extend_from_slice(&rest[..rest.len() - records.rest().len()]);
            }
        }
        own.reached = stream.reached;
    }
    (!source.evidence.is_empty()).then(|| tables.evidence.sort());
    Ok(())
}
