//! Pairs and sums the plain spans of many chunks side by side, ahead of the one thread that nests.
//!
//! A stretch of plain records depends on nothing but its chunk. So helpers take the chunks in any
//! order, and leave for each stretch only what the nesting needs to step over it.

use std::io;
use std::mem::replace;
use std::sync::Mutex;

use lateframe_core::format::{Records, Ticks};

use super::index::Piece;
use super::plain::Pairer;
use super::source::{Recorder, Source};
use super::stream::Stream;
use crate::model::{DomainId, Helper, NameId, PlainSpan, Summed, Time};
use crate::read::nesting::Paired;

/// The chunks between two meetings of the helpers.
pub(super) const WINDOW: usize = 256;

/// It bounds the memory. The rest of such a chunk is left to the nesting.
const MOST_STRETCHES: usize = 512;

/// The stretches of one chunk, the last first.
#[derive(Default)]
pub(super) struct Digest {
    stretches: Vec<Stretch>,
    open: Vec<PlainSpan>,
    names: Vec<NameId>,
}

#[derive(Clone)]
pub(super) struct Stretch {
    /// How many of the chunk's bytes are left at its start, and after it.
    left: usize,
    pub(super) left_after: usize,
    pub(super) ticks_after: Ticks,
    pub(super) from: Time,
    pub(super) origin: Time,
    open: std::ops::Range<usize>,
    names: std::ops::Range<usize>,
    summed: Summed<'static>,
    self_ns: u32,
    end: u32,
}

impl Digest {
    /// The stretch that starts where `left` bytes are left.
    #[inline]
    pub(super) fn take(&mut self, left: usize) -> Option<Stretch> {
        self.stretches.pop_if(|it| it.left == left)
    }

    pub(super) fn is_used_up(&self) -> bool {
        self.stretches.is_empty()
    }

    /// What is left open after `stretch`, and what was finished in it.
    pub(super) fn parts(&self, stretch: &Stretch) -> (Paired<'_>, Summed<'_>) {
        let Stretch { self_ns, end, .. } = *stretch;
        let paired = Paired { finished: &[], open: &self.open[stretch.open.clone()], self_ns, end };
        (paired, Summed { names: &self.names[stretch.names.clone()], ..stretch.summed })
    }
}

/// One stream, and who recorded it.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    pub(super) source: &'a Source,
    pub(super) recorder: &'a Recorder,
    pub(super) domain: DomainId,
    pub(super) name_count: usize,
}

impl Work<'_> {
    /// For each of `chunks` in order, its digest, unless it lacks its start.
    pub(super) fn digest(
        self,
        chunks: Vec<&[Piece]>,
        mut helpers: Vec<&mut dyn Helper>,
    ) -> io::Result<Vec<Digest>> {
        let mut digests: Vec<_> = chunks.iter().map(|_| None).collect();
        let jobs = Mutex::new(chunks.into_iter().zip(&mut digests));
        let work = |helper: &mut dyn Helper| {
            let (mut pairer, mut seen) = (Pairer::new(), vec![false; self.name_count]);
            while let Some((pieces, digest)) = jobs.lock().ok().and_then(|mut jobs| jobs.next()) {
                let mut stream = Stream::of_chunks(pieces);
                if stream.next_chunk(&self.source.input)? {
                    *digest = Some(self.digest_chunk(&mut stream, &mut pairer, &mut seen, helper));
                }
            }
            io::Result::Ok(())
        };
        std::thread::scope(|scope| {
            let own = helpers.pop();
            // The others take the share of one that the system gives no thread.
            let spawn = |helper| std::thread::Builder::new().spawn_scoped(scope, || work(helper));
            let others: Vec<_> = helpers.into_iter().flat_map(spawn).collect();
            own.map_or(Ok(()), work)?;
            let panicked = |panic| std::panic::resume_unwind(panic);
            others.into_iter().try_for_each(|other| other.join().unwrap_or_else(panicked))
        })?;
        Ok(digests.into_iter().flatten().collect())
    }

    /// `seen` is all false between calls.
    fn digest_chunk(
        self,
        stream: &mut Stream,
        pairer: &mut Pairer,
        seen: &mut [bool],
        helper: &mut dyn Helper,
    ) -> Digest {
        let (clock, segment) = (&self.source.clocks[self.recorder.clock], &mut stream.segment);
        let (mut records, mut ticks) = (Records::new(&stream.chunk), Ticks(0));
        let mut digest = Digest::default();
        while digest.stretches.len() < MOST_STRETCHES {
            let left = records.rest().len();
            if let Some((mut watch, origin)) = segment.stopwatch(ticks, Time::MAX)
                && let from = origin.after(watch.now())
                && let Some(paired) = pairer.pair(&mut records, &mut watch, &self.recorder.names)
            {
                ticks = segment.ticks(watch);
                helper.plain_spans(self.domain, paired.finished);
                let (first_open, first_name) = (digest.open.len(), digest.names.len());
                digest.open.extend_from_slice(paired.open);
                let mut previous = None;
                for name in paired.finished.iter().map(|span| span.name) {
                    if previous.replace(name) != Some(name)
                        && !replace(&mut seen[name.index()], true)
                    {
                        digest.names.push(name);
                    }
                }
                digest.names[first_name..].iter().for_each(|name| seen[name.index()] = false);
                digest.stretches.push(Stretch {
                    left,
                    left_after: records.rest().len(),
                    ticks_after: ticks,
                    from,
                    origin,
                    open: first_open..digest.open.len(),
                    names: first_name..digest.names.len(),
                    summed: Summed::of(paired.finished),
                    self_ns: paired.self_ns,
                    end: paired.end,
                });
            }
            let Some(Ok((delta, _))) = records.next() else { break };
            ticks = Ticks(ticks.0.saturating_add(delta));
            clock.time(ticks, segment);
        }
        digest.stretches.reverse();
        digest
    }
}
