//! Lays a recording out in the caller's buffer.

use core::mem::{MaybeUninit, offset_of, transmute};
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Relaxed, Release};

use super::config::Config;
use super::interrupts::CAN_MASK;
use super::names::Name;
use super::state::{self, CORES, HOT, OFF, Recorder, State, THIS_CORE, in_order};
use super::tasks::SWITCH_UNIT;
use super::word::{AtomicPtr, AtomicU32};
use crate::format::Mode;
use crate::format::board::{Commit, FIRST_NAME, Header, MAGIC, TOO_SMALL};
use crate::format::notes::NAMES;
use crate::format::record::SHORT_BEGIN;

const BYTES_A_NAME: u32 = 16;
/// Their text, and their statistics, each fit one block.
const MOST_NAMES: u32 = 1024;
const LEAST_CHUNK_LEN: u32 = 56;
/// Shorter chunks are mostly header, so only a buffer without room for two has them.
const SHORT_CHUNK_LEN: u32 = 96;
pub(super) const LONGEST_CHUNK_LEN: u32 = 1024;
/// A listener sees nothing of a chunk until it is full, and loses all of it to one bad byte.
const LONGEST_SENT_LEN: u32 = 512;
/// A watch crystal ticks several times in this many readings by the fastest of cores.
const READINGS: u32 = 100_000;

/// How many recordings each core has started.
static STARTS: [AtomicU32; CORES] = [const { AtomicU32::new(0) }; CORES];
static ON_START: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

/// Why a recording did not start. Every call then does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StartError {
    /// The buffer needs about this many bytes, or room for fewer names or frames. A dump says so too.
    BufferTooSmall(u32),
    /// The clock does not move. A dump of the buffer says so too.
    StuckClock,
    /// The clock has a rate of 0, or not 8 to 32 bits.
    BadClock,
    /// The recorder cannot mask interrupts on this processor, so it needs a [`Lock`](super::Lock).
    NoLock,
    /// The calling core's number is not below 4.
    BadCore,
    /// This core is recording already.
    AlreadyStarted,
}

impl StartError {
    /// What is wrong, without its figure.
    #[doc(hidden)]
    pub fn message(self) -> &'static core::ffi::CStr {
        match self {
            Self::BufferTooSmall(_) => {
                c"the buffer is too small for its names, its mode and two chunks"
            }
            Self::StuckClock => c"the clock does not move; start its timer, or choose another",
            Self::BadClock => c"the clock needs a rate above 0, and 8 to 32 bits",
            Self::NoLock => c"this processor needs a lock from the board",
            Self::BadCore => c"a core's number must be below 4",
            Self::AlreadyStarted => c"this core is recording already",
        }
    }
}

impl core::fmt::Display for StartError {
    fn fmt(&self, out: &mut core::fmt::Formatter) -> core::fmt::Result {
        out.write_str(self.message().to_str().unwrap_or_default())?;
        match self {
            Self::BufferTooSmall(len) => write!(out, "; it needs {len} bytes"),
            _ => Ok(()),
        }
    }
}

impl core::error::Error for StartError {}

/// Where the state lies in `buffer`, and how many bytes there are from its header on.
pub(super) fn place(buffer: *mut [MaybeUninit<u8>]) -> (*mut State, u32) {
    let skipped = buffer.cast::<u8>().addr().wrapping_neg() % align_of::<State>();
    let len = buffer.len().saturating_sub(skipped + offset_of!(State, header));
    (
        buffer.cast::<u8>().wrapping_add(skipped).cast(),
        len.min(Commit::MAX_BUFFER_LEN as usize) as u32,
    )
}

/// The header that `state` holds from an earlier recording, and that buffer's length.
///
/// # Safety
/// `len` bytes from its header on can be read.
pub(super) unsafe fn previous<'a>(state: *mut State, len: u32) -> Option<&'a Header> {
    // SAFETY: the caller's promise. RAM that a reset left alone has some value, whatever the
    // compiler knows of it, and `black_box` makes it forget.
    let header =
        (len >= Header::LEN).then(|| unsafe { &(*core::hint::black_box(state)).header })?;
    header.buffer_len().is_some_and(|own| own <= len).then_some(header)
}

/// Starts recording on the calling core. At most 4 MiB of `buffer` are used.
///
/// It overwrites what the buffer held, so [`send_previous`](super::send_previous) comes first.
pub fn start(buffer: &'static mut [MaybeUninit<u8>], config: &Config) -> Result<(), StartError> {
    let Config { clock, mode, lock, this_core, .. } = *config;
    if clock.hertz == 0 || !(8..=32).contains(&clock.bits) {
        return Err(StartError::BadClock);
    }
    if lock.is_none() && !CAN_MASK {
        return Err(StartError::NoLock);
    }
    if let Some(this_core) = this_core {
        THIS_CORE.store(this_core as *mut (), Relaxed);
    }
    let number = state::this_core();
    let (slot, starts) =
        state::slot().zip(STARTS.get(number as usize)).ok_or(StartError::BadCore)?;
    if !slot.load(Relaxed).is_null() {
        return Err(StartError::AlreadyStarted);
    }

    let (state, len) = place(buffer);
    let names = u32::from(config.names).clamp(1, MOST_NAMES);
    let statistics_at = Header::LEN + names * BYTES_A_NAME;
    let chunks_at =
        statistics_at + mode.observer.map_or(0, |it| (it.statistics_len)(names, mode.frames + 2));
    let (room, least_chunks) = (len.saturating_sub(chunks_at), mode.frames + 2);
    if room < least_chunks * LEAST_CHUNK_LEN {
        let needed = (offset_of!(State, header) + align_of::<State>()) as u32
            + chunks_at
            + least_chunks * LEAST_CHUNK_LEN;
        if let Some(room) = buffer.first_chunk_mut::<16>() {
            // SAFETY: there is room, and the write may be unaligned.
            unsafe {
                room.as_mut_ptr().cast::<[u32; 4]>().write_unaligned([
                    TOO_SMALL[0],
                    TOO_SMALL[1],
                    needed,
                    !needed,
                ])
            };
        }
        return Err(StartError::BufferTooSmall(needed));
    }
    let (chunk_len, chunks) = match mode.observer {
        Some(observer) => ((observer.chunk_len)(room, least_chunks), least_chunks),
        None => {
            cut(room, if mode.kind == Mode::STREAM { LONGEST_SENT_LEN } else { LONGEST_CHUNK_LEN })
        }
    };

    // SAFETY: the buffer is ours for good, and has room for the state and all of these offsets. As
    // in `previous`, the header from before a reset has some value.
    let (boot, mut recorder) = unsafe {
        let before = &(*core::hint::black_box(state)).header;
        let boot = if before.magic_low == MAGIC[0] { before.boot.wrapping_add(1) } else { 0 };
        let words = (offset_of!(State, header) + (chunks_at + chunks * chunk_len) as usize) / 4;
        // Volatile, so that this does not become a call to `memset`.
        (0..words).for_each(|at| state.cast::<u32>().add(at).write_volatile(0));
        (boot, Recorder(NonNull::new_unchecked(state)))
    };
    starts.store(starts.load(Relaxed).wrapping_add(1), Relaxed);
    let generation = (starts.load(Relaxed) << 2 | number) << 16;
    (recorder.generation, recorder.switch) = (generation, SWITCH_UNIT);
    recorder.begin_bias = generation.wrapping_sub(SHORT_BEGIN.into());
    recorder.switch_bias = generation.wrapping_sub(SWITCH_UNIT);
    (recorder.register, recorder.read, recorder.lock) = (clock.register, clock.read, lock);
    (recorder.flip, recorder.mask) =
        (if clock.counts_down { u32::MAX } else { 0 }, u32::MAX >> (32 - clock.bits));
    (recorder.observer, recorder.next_name) = (mode.observer, FIRST_NAME);
    recorder.max_names = if mode.observer.is_some() { FIRST_NAME + names } else { NAMES };
    (recorder.chunk_at, recorder.unsent_at) = (chunks_at + (chunks - 1) * chunk_len, chunks_at);

    recorder.restart_counter();
    let moves = (0..READINGS).any(|_| recorder.ticks_since_reading() != 0);
    recorder.restart_counter();

    let header = &mut recorder.header;
    (header.mode, header.core) = (mode.kind.0, this_core.map_or(config.core.into(), |_| number));
    (header.boot, header.hertz, header.flags) =
        (boot, clock.hertz, if moves { 0 } else { Header::STUCK });
    (header.statistics_at, header.chunks_at, header.names_end) =
        (statistics_at, chunks_at, Header::LEN);
    (header.chunk_len, header.chunks) = (chunk_len, chunks);
    if !config.domain.is_empty() {
        recorder.header.domain = recorder.name(&Name::from_bytes(config.domain), None);
    }
    mode.observer.inspect(|observer| (observer.start)(&mut recorder, names));
    recorder.header.check = recorder.header.digest();
    in_order();
    [recorder.header.magic_low, recorder.header.magic_high] = MAGIC;
    if !moves {
        return Err(StartError::StuckClock);
    }

    slot.store(state, Release);
    if this_core.is_none() && lock.is_none() && clock.read.is_none() && mode.observer.is_none() {
        HOT.store(state, Release);
    }
    // SAFETY: it is null or was stored from a function of this type.
    let hook = unsafe { transmute::<*mut (), Option<extern "C" fn()>>(ON_START.load(Relaxed)) };
    hook.inspect(|hook| hook());
    Ok(())
}

/// For a port: has `hook` called whenever a recording has started, to say which task is running.
#[inline]
pub fn on_start(hook: extern "C" fn()) {
    ON_START.store(hook as *mut (), Relaxed);
}

/// The length and number of chunks: at least eight where they fit, so that a ring loses little at
/// a time. It does without division, which the smallest cores would have to link.
fn cut(room: u32, longest: u32) -> (u32, u32) {
    let chunk_len = (room / 8).max(SHORT_CHUNK_LEN).min(longest).min(room / 2) & !3;
    let (mut chunks, mut used) = (0, chunk_len);
    while core::hint::black_box(used) <= room {
        (chunks, used) = (chunks + 1, used + chunk_len);
    }
    (chunk_len, chunks)
}

/// Ends the calling core's recording, so that its buffer stays as it is. [`flush`](super::flush)
/// comes first, if that is wanted. Another may then be started, in another buffer.
pub fn stop() {
    let Some((slot, mut locked)) = state::slot().zip(state::lock()) else { return };
    locked.recorder.advance();
    locked.recorder.is_frozen = true;
    slot.store(ptr::null_mut(), Release);
    HOT.store(OFF, Release);
}
