//! Finds recorders' buffers anywhere in a dump of RAM.

use std::ops::Range;

use lateframe_core::format::Mode;
use lateframe_core::format::board::{ChunkHeader, Commit, FIRST_MAGIC, Header, MAGIC, TOO_SMALL};

use super::recording::{Chunk, Recording};
use crate::model::units::{count, number};

/// More headers than this are chance or mischief.
const MOST_HEADERS: usize = 64;

fn find_words(bytes: &[u8], words: [u32; 2]) -> impl Iterator<Item = usize> {
    let mark = words.map(u32::to_le_bytes).concat();
    memchr::memmem::find_iter(bytes, &mark).collect::<Vec<_>>().into_iter()
}

/// What a buffer that was too small says that it needs.
pub(super) fn needed_len(bytes: &[u8]) -> Option<u32> {
    find_words(bytes, TOO_SMALL).find_map(|at| {
        let [_, _, len, check] = *bytes[at..].as_chunks().0.first_chunk()?;
        Some(u32::from_le_bytes(len)).filter(|&len| len == !u32::from_le_bytes(check))
    })
}

/// By core. A header inside one of `blocks`, which are in order, was being sent.
pub(super) fn recordings(bytes: &[u8], blocks: &[Range<u64>]) -> Vec<Recording> {
    let is_sent = |at: u64| {
        blocks.get(blocks.partition_point(|it| it.end <= at)).is_some_and(|it| it.start <= at)
    };
    let places = [MAGIC, FIRST_MAGIC]
        .into_iter()
        .flat_map(|magic| find_words(bytes, magic))
        .filter(|&at| !is_sent(at as u64));
    let mut found: Vec<_> = places.filter_map(|at| read(&bytes[at..])).take(MOST_HEADERS).collect();
    // A stack may hold a copy of a header, with nothing behind it.
    found.sort_by_key(|it| (it.header.core, it.header.check, std::cmp::Reverse(it.chunks.len())));
    found.dedup_by(|copy, own| copy.header.check == own.header.check && copy.chunks.is_empty());
    found.sort_by_key(|it| (it.header.boot, it.header.core));
    found
}

fn read(buffer: &[u8]) -> Option<Recording> {
    let header = Header::read(buffer)?;
    let len = header.buffer_len().filter(|_| header.hertz > 0)? as usize;
    let part = |from: u32, to: u32| {
        buffer.get(from as usize..buffer.len().min(to as usize)).unwrap_or_default()
    };
    let mut recording = Recording {
        header,
        name_bytes: part(Header::LEN, header.names_end.min(header.statistics_at)).into(),
        statistics: part(header.statistics_at, header.chunks_at).into(),
        input_len: buffer.len().min(len) as u64,
        ..Recording::default()
    };
    let mut torn = 0;
    for at in (0..header.chunks).map(|number| header.chunks_at + number * header.chunk_len) {
        let Some(mut own) =
            ChunkHeader::read(part(at, at + ChunkHeader::LEN)).filter(|it| it.sequence != 0)
        else {
            continue;
        };
        if own.commit == 0 && own.sequence == header.sequence {
            own.commit = header.commit;
        }
        let (first, end) = (at + ChunkHeader::LEN, Commit::offset(own.commit));
        let chunk = Chunk { header: own, records: part(first, end).into() };
        let is_whole =
            end as usize > buffer.len() || chunk.timed(&header).count() == chunk.events() as usize;
        match (first..=at + header.chunk_len).contains(&end) && is_whole {
            true => _ = recording.chunks.insert(own.sequence, chunk),
            false => torn += 1,
        }
    }
    // Where RAM was read while the core ran, a chunk's records may be newer than its header.
    let overruns = |chunk: &&Chunk| {
        let next = recording.chunks.range(chunk.header.sequence..).nth(1).map(|(_, next)| next);
        next.zip(chunk.timed(&header).last()).is_some_and(|(next, (ticks, _))| ticks > next.base())
    };
    let overrun: Vec<_> =
        recording.chunks.values().filter(overruns).map(|it| it.header.sequence).collect();
    overrun.iter().for_each(|sequence| _ = recording.chunks.remove(sequence));
    torn += overrun.len() as u64;

    if buffer.len() < len {
        let missing = number((len - buffer.len()) as u64);
        recording.faults.push(format!(
            "the dump ends {missing} bytes before the buffer does; what lay there is gone"
        ));
    }
    if torn > 0 {
        recording.faults.push(format!(
            "{} left out, being written while the dump was taken; halt the core first",
            count(torn, "chunk")
        ));
    }
    if header.flags & Header::BUSY != 0 {
        let statistics = if header.mode() == Mode::WORST {
            ", and the statistics may have only part of it"
        } else {
            ""
        };
        recording.faults.push(format!(
            "the dump was taken in the middle of a write, so one event is missing{statistics}"
        ));
    }
    Some(recording)
}
