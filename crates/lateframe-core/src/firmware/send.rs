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
/// and counted.
pub fn flush(sink: Sink) {
    send(true, sink);
}

fn send(is_flush: bool, sink: Sink) {
    let begun = look(|recorder| {
        let is_stream = recorder.header.mode() == Mode::STREAM;
        if recorder.is_sending || !is_stream && !is_flush {
            return false;
        }
        (recorder.is_sending, recorder.is_frozen) = (true, !is_stream);
        if is_flush {
            recorder.advance();
        }
        if !is_stream {
            recorder.header.count_flush();
        } else if is_flush {
            recorder.seal();
        }
        true
    });
    let Some(view) = begun else { return };
    if view.header.mode() == Mode::STREAM {
        stream(&view, is_flush, sink);
    } else {
        view.send_all(sink);
    }
    look(|recorder| {
        // A drop ends its chunk.
        if recorder.is_frozen && recorder.header.dropped != view.header.dropped {
            recorder.interrupt_chunk();
        }
        (recorder.is_sending, recorder.is_frozen) = (false, false);
        false
    });
}

/// Sends what was sealed when it began, so that it ends although the sink records.
fn stream(view: &View, is_flush: bool, sink: Sink) {
    let (mut at, mut is_due) = (0, false);
    let mut next = |has_sent: bool| {
        let view = look(|recorder| {
            if has_sent {
                (recorder.sent, recorder.unsent_at) =
                    (recorder.sent.wrapping_add(1), recorder.after(recorder.unsent_at));
            }
            let is_open = recorder.chunk_end != 0
                && recorder.chunk_at == recorder.unsent_at
                && recorder.header.sequence == recorder.sent.wrapping_add(1);
            if recorder.sent == view.header.sequence || is_open {
                return false;
            }
            at = recorder.unsent_at;
            is_due = recorder.sent % CHUNKS_BETWEEN == 0
                || recorder.names_sent != recorder.header.names_end;
            recorder.names_sent = recorder.header.names_end;
            true
        });
        view.map(|view| (view, at, is_due))
    };
    // A reader takes names or a sequence that go back for a restart. So the names are the newest,
    // and the sequence stays that of the last chunk which this call answers for.
    let (mut has_sent, sequence) = (false, view.header.sequence);
    while let Some((mut view, at, is_due)) = next(has_sent) {
        if is_due {
            view.header.sequence = sequence;
            view.send_definitions(sink);
        }
        view.send_chunk(at, sink);
        has_sent = true;
    }
    if let Some(mut view) = look(|_| is_flush) {
        view.header.sequence = sequence;
        view.send_definitions(sink);
    }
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
    let mut len = LINE_MARK.len();
    let mut put = |byte: Option<u8>| {
        if let Some((byte, place)) = byte.zip(text.get_mut(len..).and_then(<[u8]>::first_chunk_mut))
        {
            *place = [byte >> 4, byte & 15]
                .map(|digit| digit + if digit < 10 { b'0' } else { b'a' - 10 });
            len += 2;
        }
        if len == text.len() || byte.is_none() && len > LINE_MARK.len() {
            // SAFETY: all of it is ASCII.
            line(unsafe { core::str::from_utf8_unchecked(text.get(..len).unwrap_or_default()) });
            len = LINE_MARK.len();
        }
    };
    let result = send(&mut |bytes| bytes.iter().for_each(|&byte| put(Some(byte))));
    put(None);
    result
}
