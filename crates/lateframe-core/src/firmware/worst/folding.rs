//! Folds a scheduler's notes where they repeat, so that an interrupt storm fits the room for a frame.
//!
//! Notes wait in the free places for open spans until some other event comes. Whenever the newest
//! few are the same as those just before them, the two series become one, with the sums of their
//! times. Between two other events each task then still runs, and waits, for as long as it did.

use super::{DEPTH, OpenSpan, Progress, Statistics, Wide};
use crate::firmware::state::Recorder;
use crate::format::Numeric;
use crate::format::notes::{HANDLER, READY, SWITCH};

#[derive(Clone, Copy)]
#[repr(C)]
struct Note {
    /// The note, below the track that ran when it came.
    key: u32,
    count: u32,
    /// Up to the next note.
    ticks: u32,
}

const NOTES_A_SPAN: usize = size_of::<OpenSpan>() / size_of::<Note>();
/// This many places are left for spans that begin and are not written.
const SPARE: u32 = 1;

/// The notes that have not been written.
#[repr(C)]
pub(super) struct Waiting {
    /// The place among the open spans from which they lie.
    pub(super) at: u32,
    pub(super) len: u32,
    first: Wide,
    last: Wide,
}

impl Progress {
    fn notes(&mut self) -> &mut [Note] {
        let free = self.open.get_mut(self.waiting.at as usize..).unwrap_or_default();
        // SAFETY: both have the alignment of a word, any bits are a `Note`, and a span that takes
        // the place again is written whole.
        unsafe {
            core::slice::from_raw_parts_mut(free.as_mut_ptr().cast(), free.len() * NOTES_A_SPAN)
        }
    }
}

impl Statistics<'_> {
    pub(super) fn add_note(&mut self, note: u32, recorder: &mut Recorder) {
        let ticks = recorder.now.wrapping_sub(self.progress.waiting.last.get());
        let mut len = self.progress.waiting.len as usize;
        let notes = self.progress.notes();
        let room = notes.len();
        if let Some(notes) = notes.get_mut(..len).filter(|_| ticks <= u32::MAX.into()) {
            notes.last_mut().into_iter().for_each(|last| last.ticks = ticks as u32);
            let folded = fold(notes);
            recorder.count_events(folded as u32);
            len -= folded;
            self.progress.waiting.len = len as u32;
        }
        if len == room || ticks > u32::MAX.into() {
            self.write_notes(recorder);
            len = 0;
        }
        let Progress { waiting, depth, .. } = &mut *self.progress;
        waiting.last = Wide::new(recorder.now);
        if len == 0 {
            (waiting.first, waiting.at) = (waiting.last, (*depth + SPARE).min(DEPTH as u32));
        }
        match self.progress.notes().get_mut(len) {
            Some(place) => {
                *place = Note { key: recorder.track() << 16 | note, count: 1, ticks: 0 };
                self.progress.waiting.len += 1;
            }
            None => self.write(Numeric::note(note), recorder.now, recorder),
        }
    }

    #[inline(never)]
    pub(super) fn write_notes(&mut self, recorder: &mut Recorder) {
        let mut time = self.progress.waiting.first.get();
        for at in 0..core::mem::take(&mut self.progress.waiting.len) as usize {
            let Some(&Note { key, count, ticks }) = self.progress.notes().get(at) else { break };
            let note = key & 0xffff;
            if count > 1 && (SWITCH..READY).contains(&note) && note != HANDLER {
                self.write(Numeric::repeats(count), time, recorder);
            }
            self.write(Numeric::note(note), time, recorder);
            time = time.wrapping_add(ticks.into());
        }
    }
}

/// Returns how many of the last notes have been added to those before them.
fn fold(notes: &mut [Note]) -> usize {
    for len in 1..=notes.len() / 2 {
        let Some((earlier, newest)) = notes.split_at_mut_checked(notes.len() - len) else { break };
        let pairs = earlier.iter().rev().zip(newest.iter().rev());
        let fits = |(old, new): (&Note, &Note)| {
            old.key == new.key && old.ticks.checked_add(new.ticks).is_some()
        };
        if pairs.into_iter().all(fits) {
            for (old, new) in earlier.iter_mut().rev().zip(newest.iter().rev()) {
                (old.count, old.ticks) =
                    (old.count.saturating_add(new.count), old.ticks + new.ticks);
            }
            return len;
        }
    }
    0
}
