//! A recorder's state, which lies at the start of its buffer, and how a call finds and locks it.

use core::mem::offset_of;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed};

use super::clock::Ratio;
use super::config::Lock;
use super::interrupts;
use super::sleep::Sleep;
use super::word::AtomicPtr;
pub(super) use super::word::in_order;
use super::worst::Observer;
use crate::format::board::{ChunkHeader, Header};

pub(super) const CORES: usize = 4;

/// The recorder that the hot path may use: the only one, with a register for a clock and no lock.
/// Until there is one it is [`OFF`], which spares each event a test.
pub(super) static HOT: AtomicPtr<State> = AtomicPtr::new(OFF);
/// As much of a state as the hot path reads before it finds that the limit keeps it out.
pub(super) const OFF: *mut State = ZEROS.as_ptr().cast_mut().cast();
static ZEROS: [u64; offset_of!(State, begin_bias).div_ceil(8)] = [0; _];
pub(super) static RECORDERS: [AtomicPtr<State>; CORES] =
    [const { AtomicPtr::new(ptr::null_mut()) }; CORES];
/// An `extern "C" fn() -> u32`, or null where the program has one core.
pub(super) static THIS_CORE: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

/// All zeros is a valid one. It is only ever reached through a pointer to the whole buffer.
#[repr(C)]
pub(super) struct State {
    // The hot path loads and stores its fields several at a time, in this order.
    /// The counter at the last reading, extended to 32 bits.
    pub(super) last: u32,
    /// Where the commit's offset points, while there is a limit.
    pub(super) place: *mut u16,
    /// The hot path writes while `place` is below this. Null keeps it out.
    pub(super) limit: *mut u16,
    pub(super) register: *const u32,
    /// All ones for a counter that runs down.
    pub(super) flip: u32,
    pub(super) mask: u32,
    /// What to take from a name's cache to get the first unit of a switch, and of a begin.
    pub(super) switch_bias: u32,
    pub(super) begin_bias: u32,
    /// The first unit of the last switch, which names the running task.
    pub(super) switch: u32,
    /// What is added to a name's id where a site remembers it.
    pub(super) generation: u32,

    /// `last` as it was when `now` was brought up to date.
    pub(super) counted: u32,
    /// The innermost handler with a track, or 0.
    pub(super) handler: u32,
    /// In ticks at the first rate, from the start.
    pub(super) now: u64,
    /// The time of the last record.
    pub(super) written: u64,
    /// The counter's own ticks since the last wrap that `clock_wrapped` was told of.
    pub(super) turns: u64,
    /// Ticks at the first rate for each at the present one. 0 for 1.
    pub(super) scale: Ratio,
    pub(super) remainder: u32,
    /// The most ticks that have been between two readings outside the hot path.
    pub(super) longest_step: u32,
    pub(super) sleep: Sleep,
    pub(super) read: Option<extern "C" fn() -> u32>,
    pub(super) lock: Option<Lock>,
    pub(super) observer: Option<&'static Observer>,

    pub(super) chunk_at: u32,
    /// Where the open chunk ends, or 0 if none is open.
    pub(super) chunk_end: u32,
    pub(super) events: u32,
    pub(super) next_name: u32,
    pub(super) max_names: u32,
    /// The sequence number of the last chunk that was sent, and where the next lies.
    pub(super) sent: u32,
    pub(super) unsent_at: u32,
    /// Where the names ended when they were last sent, or 0 if they are due again.
    pub(super) names_sent: u32,
    /// The sequence number of the last chunk that a drain or a flush has been asked for.
    pub(super) goal: u32,
    /// Counts the blocks that a stream has begun to send.
    pub(super) turn: u32,
    /// A sink has been given part of a block, or in another mode of the buffer.
    pub(super) is_sending: bool,
    /// A stream owes the definitions that end a flush.
    pub(super) is_flush_due: bool,
    /// Nothing may change, because the buffer is being sent or the recording has stopped.
    pub(super) is_frozen: bool,

    pub(super) header: Header,
}

/// Access to a recorder, for as long as its core's lock is held.
pub(super) struct Recorder(pub(super) NonNull<State>);

impl core::ops::Deref for Recorder {
    type Target = State;

    #[inline(always)]
    fn deref(&self) -> &State {
        // SAFETY: the lock is held, so nothing else uses the state.
        unsafe { self.0.as_ref() }
    }
}

impl core::ops::DerefMut for Recorder {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State {
        // SAFETY: as for `deref`.
        unsafe { self.0.as_mut() }
    }
}

impl Recorder {
    /// The byte at `offset` from the header.
    #[inline(always)]
    pub(super) fn at(&self, offset: u32) -> *mut u8 {
        self.0.as_ptr().cast::<u8>().wrapping_add(offset_of!(State, header) + offset as usize)
    }

    /// # Safety
    /// A chunk starts at `offset`, and the result is the only reference to its header.
    #[inline(always)]
    pub(super) unsafe fn chunk<'a>(&self, offset: u32) -> &'a mut ChunkHeader {
        // SAFETY: the caller's promise. `start` zeroed every chunk.
        unsafe { &mut *self.at(offset).cast() }
    }
}

/// The calling core's place in `RECORDERS`.
pub(super) fn slot() -> Option<&'static AtomicPtr<State>> {
    RECORDERS.get(this_core() as usize)
}

#[inline(always)]
pub(super) fn this_core() -> u32 {
    // SAFETY: it is null or was stored from a function of this type.
    let this_core = unsafe {
        core::mem::transmute::<*mut (), Option<extern "C" fn() -> u32>>(THIS_CORE.load(Relaxed))
    };
    this_core.map_or(0, |this_core| this_core())
}

/// The calling core's recorder, locked until this is dropped.
pub(super) struct Locked {
    pub(super) recorder: Recorder,
    key: u32,
}

#[inline(never)]
pub(super) fn lock() -> Option<Locked> {
    let state = NonNull::new(slot()?.load(Acquire))?;
    // SAFETY: the field is not written once the pointer is published.
    let key =
        unsafe { (*state.as_ptr()).lock }.map_or_else(interrupts::mask, |lock| (lock.acquire)());
    Some(Locked { recorder: Recorder(state), key })
}

impl Drop for Locked {
    #[inline(never)]
    fn drop(&mut self) {
        match self.recorder.lock {
            Some(lock) => (lock.release)(self.key),
            None => interrupts::restore(self.key),
        }
    }
}

/// For the C library: runs `work` under the lock of this core's recording, or else with interrupts masked.
pub fn with_lock<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: the field is not written once the pointer is published.
    let lock =
        slot().and_then(|slot| unsafe { (*NonNull::new(slot.load(Acquire))?.as_ptr()).lock });
    let key = lock.map_or_else(interrupts::mask, |lock| (lock.acquire)());
    let result = work();
    lock.map_or_else(|| interrupts::restore(key), |lock| (lock.release)(key));
    result
}
