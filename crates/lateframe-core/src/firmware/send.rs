//! Sends a recording over any byte sink, as checksummed blocks that a listener can join at any time.
//!
//! The sink runs with interrupts enabled, and may itself record.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::start;
use super::state::{self, Recorder};
use crate::format::board::{ChunkHeader, Commit, Header, LINE_MARK, Section};
use crate::format::{Mode, send_board_block};

/// The definitions are sent again after this many chunks, for a listener that came late.
const CHUNKS_BETWEEN: u32 = 16;
const BYTES_A_LINE: usize = 32;

/// Takes bytes, such as for a UART or an RTT channel.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// What was there when the lock was last held.
struct View {
    /// Not locked, so only its bytes are read, where nothing changes them.
    recorder: Recorder,
    header: Header,
}

impl View {
    fn bytes(&self, from: u32, to: u32) -> &[u8] {
        // SAFETY: every caller stays within a header that was checked, or that `start` wrote.
        unsafe {
            core::slice::from_raw_parts(self.recorder.at(from), to.saturating_sub(from) as usize)
        }
    }

    fn send<T>(&self, section: u32, head: &T, rest: &[u8], sink: Sink) {
        // SAFETY: it is a struct of words or is empty, so it has no padding.
        let head = unsafe {
            core::slice::from_raw_parts(core::ptr::from_ref(head).cast(), size_of::<T>())
        };
        send_board_block([self.header.core, self.header.boot, section], [head, rest], sink);
    }

    fn send_definitions(&self, sink: Sink) {
        let names = self.bytes(Header::LEN, self.header.names_end.min(self.header.statistics_at));
        self.send(Section::DEFINITIONS, &self.header, names, sink);
    }

    /// A block's commit counts from its chunk, and not from the buffer's header.
    fn send_chunk(&self, at: u32, sink: Sink) {
        // SAFETY: a chunk starts there.
        let mut chunk = unsafe { self.recorder.at(at).cast::<ChunkHeader>().read_volatile() };
        let commit = if chunk.commit == 0 { self.header.commit } else { chunk.commit };
        let end = Commit::offset(commit);
        if chunk.sequence != 0
            && (at + ChunkHeader::LEN..=at + self.header.chunk_len).contains(&end)
        {
            chunk.commit = commit - at;
            self.send(Section::CHUNK, &chunk, self.bytes(at + ChunkHeader::LEN, end), sink);
        }
    }

    fn send_all(&self, sink: Sink) {
        let Header { statistics_at, chunks_at, chunk_len, chunks, .. } = self.header;
        self.send_definitions(sink);
        if statistics_at < chunks_at {
            self.send(Section::STATISTICS, &(), self.bytes(statistics_at, chunks_at), sink);
        }
        (0..chunks).for_each(|number| self.send_chunk(chunks_at + number * chunk_len, sink));
        // Twice, since nothing can be read without them.
        self.send_definitions(sink);
    }
}

/// Runs `change` under the lock, and returns what is there afterwards if that says to go on.
fn look(change: impl FnOnce(&mut Recorder) -> bool) -> Option<View> {
    let mut locked = state::lock()?;
    change(&mut locked.recorder)
        .then(|| View { recorder: Recorder(locked.recorder.0), header: locked.recorder.header })
}

/// In [`Mode::STREAM`](super::Mode::STREAM), sends the chunks that are full and frees them. Call it
/// from the idle loop or a task of low priority. In other modes it does nothing.
pub fn drain(sink: Sink) {
    send(false, sink);
}

/// Sends all that the buffer holds and has not been drained.
///
/// In a mode other than a stream the buffer keeps it too, and events that come meanwhile are dropped
/// and counted. If it has preempted a call that is inside its sink, that call sends all once it runs
/// again. [`try_flush`] tells when that is so.
pub fn flush(sink: Sink) {
    send(true, sink);
}

/// As [`flush`], and says if it could not send all before it returned.
pub fn try_flush(sink: Sink) -> Result<(), Unsent> {
    match send(true, sink) {
        0 => Ok(()),
        bytes => Err(Unsent { bytes }),
    }
}

/// A flush preempted a call that was inside its sink, and may not enter that. Let it run, and it
/// sends the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unsent {
    /// The most that is left to send.
    pub bytes: u32,
}

impl core::fmt::Display for Unsent {
    fn fmt(&self, out: &mut core::fmt::Formatter) -> core::fmt::Result {
        write!(out, "up to {} bytes wait for a preempted drain or flush", self.bytes)
    }
}

impl core::error::Error for Unsent {}

/// Returns the most bytes that are left for another call to send.
fn send(is_flush: bool, sink: Sink) -> u32 {
    let mut is_busy = false;
    let begun = look(|recorder| {
        let is_stream = recorder.header.mode() == Mode::STREAM;
        if is_flush {
            recorder.advance();
        }
        if is_stream {
            is_flush.then(|| recorder.seal());
            recorder.goal = recorder.header.sequence;
            recorder.is_flush_due |= is_flush;
        } else if is_flush {
            is_busy = core::mem::replace(&mut recorder.is_sending, true);
            if !is_busy {
                recorder.observer.inspect(|observer| (observer.settle)(recorder));
                recorder.is_frozen = true;
                recorder.header.count_flush();
            }
        }
        is_stream || is_flush
    });
    let Some(view) = begun else { return 0 };
    let Header { chunks_at, chunk_len, chunks, dropped, .. } = view.header;
    if view.header.mode() == Mode::STREAM {
        return stream(chunks, sink);
    } else if is_busy {
        return chunks_at + chunks * chunk_len;
    }
    view.send_all(sink);
    look(|recorder| {
        // A drop ends its chunk.
        if recorder.header.dropped != dropped {
            recorder.interrupt_chunk();
        }
        (recorder.is_sending, recorder.is_frozen) = (false, false);
        false
    });
    0
}

/// Sends blocks up to the recorder's goal, so that it ends although the sink records.
///
/// A call has the stream only while its sink has part of a block. At any other time one that
/// preempts it goes on from there, and the block that it had made ready is not sent.
fn stream(chunks: u32, sink: Sink) -> u32 {
    let mut left = 0;
    // A sink that flushes would otherwise move the goal for ever.
    for _ in 0..2 * chunks + 4 {
        let (mut chunk_at, mut turn, mut goal, mut is_last, mut is_busy) =
            (None, 0, 0, false, false);
        let next = look(|recorder| {
            let is_open = recorder.chunk_end != 0
                && recorder.header.sequence == recorder.sent.wrapping_add(1);
            (turn, goal, is_busy) = (recorder.turn, recorder.goal, recorder.is_sending);
            is_last = recorder.sent == goal || is_open;
            chunk_at = (!is_last && recorder.names_sent == recorder.header.names_end)
                .then_some(recorder.unsent_at);
            let unsent = goal.wrapping_sub(recorder.sent);
            left = unsent.wrapping_mul(recorder.header.chunk_len) + recorder.header.names_end;
            !is_last || recorder.is_flush_due || is_busy
        });
        let Some(mut view) = next else { return 0 };
        if is_busy {
            break;
        }
        let mut has_turn = None;
        let mut take_turn = |bytes: &[u8]| {
            let claim = |recorder: &mut Recorder| {
                let is_ours = (recorder.turn, recorder.goal) == (turn, goal);
                if is_ours {
                    (recorder.turn, recorder.is_sending) = (turn.wrapping_add(1), true);
                    recorder.is_flush_due &= !is_last;
                }
                is_ours
            };
            if *has_turn.get_or_insert_with(|| look(claim).is_some()) && !bytes.is_empty() {
                sink(bytes);
            }
        };
        // A reader takes a sequence that goes back for a restart, and one past the last chunk for a loss.
        view.header.sequence = goal;
        match chunk_at {
            Some(at) => view.send_chunk(at, &mut take_turn),
            None => view.send_definitions(&mut take_turn),
        }
        // A chunk that something has overwritten gives no block, and is passed over.
        take_turn(&[]);
        look(|recorder| {
            if has_turn == Some(true) {
                (recorder.is_sending, recorder.names_sent) = (false, view.header.names_end);
                if let Some(at) = chunk_at {
                    (recorder.sent, recorder.unsent_at) =
                        (recorder.sent.wrapping_add(1), recorder.after(at));
                    (recorder.sent % CHUNKS_BETWEEN == 0).then(|| recorder.names_sent = 0);
                }
            }
            false
        });
    }
    left
}

/// Sends the recording that `buffer` still holds from before a reset. False if it holds none.
///
/// The buffer must lie in a section that start-up code does not clear.
pub fn send_previous(buffer: &mut [MaybeUninit<u8>], sink: Sink) -> bool {
    let (state, len) = start::place(buffer);
    // SAFETY: `len` bytes from the header on are in the buffer.
    let found = unsafe { start::previous(state, len) }.zip(NonNull::new(state));
    let Some((&(mut header), state)) = found else { return false };
    header.count_flush();
    View { recorder: Recorder(state), header }.send_all(sink);
    true
}

/// Runs `send` with a sink that gives `line` lines of hexadecimal, without their ends, for a console
/// that carries other text too. Each is at most 68 characters.
///
/// ```
/// # use lateframe_core::firmware::{flush, hex_lines};
/// hex_lines(&mut |line| println!("{line}"), flush);
/// ```
pub fn hex_lines<R>(line: &mut dyn FnMut(&str), send: impl FnOnce(Sink) -> R) -> R {
    let mut text = [0; LINE_MARK.len() + 2 * BYTES_A_LINE];
    text.iter_mut().zip(LINE_MARK.bytes()).for_each(|(place, byte)| *place = byte);
    // No bytes wait here between calls, since a flush that preempts this would overtake them.
    send(&mut |bytes| {
        for part in bytes.chunks(BYTES_A_LINE) {
            let digit = |digit: u8| digit + if digit < 10 { b'0' } else { b'a' - 10 };
            let places = text[LINE_MARK.len()..].as_chunks_mut().0.iter_mut();
            places.zip(part).for_each(|(place, byte)| *place = [byte >> 4, byte & 15].map(digit));
            let text = text.get(..LINE_MARK.len() + 2 * part.len()).unwrap_or_default();
            // SAFETY: all of it is ASCII.
            line(unsafe { core::str::from_utf8_unchecked(text) });
        }
    })
}
