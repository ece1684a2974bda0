//! The block that all processes of a recording map: its settings, its pools and the drain's state.
//!
//! The drain keeps nothing elsewhere that matters, so any process can take over from a dead one.

use std::ffi::OsString;
use std::io;
use std::ops::Deref;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, fence};
use std::time::Duration;

use lateframe_core::format::{ClockSource, Mode, Ticks, Totals};

use super::phase::Phase;
use super::registry::Registry;
use super::{Settings, Surroundings};
use crate::clock::{self, Pair};
use crate::os::{self, Mapping};
use crate::store::Tokens;

/// Stands for the layout of this block and of a pool.
const LAYOUT: u64 = u64::from_le_bytes(*b"lfctrl06");
const PAIRS_KEPT: u64 = 256;
const ASLEEP: u32 = 1;
pub(super) const MAX_TEXT_LEN: usize = 4096;

/// What the trace holds for good, and the accounts of pools that are gone.
#[derive(Clone, Copy, Default)]
pub(super) struct Ledger {
    /// The length of the trace without its summary.
    pub(super) trace_len: u64,
    pub(super) pairs_written: u64,
    /// The pool last added to `totals`. If its file is still there, it must not count again.
    pub(super) last_retired: u64,
    pub(super) has_events: bool,
    /// Once the trace has been sifted: its inode, and the inode and length of the one before it.
    pub(super) inode: u64,
    pub(super) replaced: (u64, u64),
    pub(super) totals: Totals,
}

impl Ledger {
    /// As it holds for the file with this inode. It is committed before a sifted trace takes the
    /// name, so after a death in between, the file that was to be replaced is still the trace.
    pub(super) fn of_file(self, inode: u64) -> Option<Self> {
        match self.replaced {
            _ if self.inode == 0 || self.inode == inode => Some(self),
            (old, trace_len) => (old == inode).then_some(Self { inode, trace_len, ..self }),
        }
    }
}

#[repr(C)]
struct StoredLedger {
    head: [AtomicU64; 7],
    totals: [AtomicU64; Totals::FIELDS],
}

#[repr(C)]
pub(super) struct Shared {
    layout: AtomicU64,
    id: AtomicU64,
    pool_len: AtomicU64,
    max_trace_len: AtomicU64,
    kept_around_ns: [AtomicU64; 2],
    mode: AtomicU32,
    clock: AtomicU32,
    start_paused: AtomicU32,
    external_drain: AtomicU32,
    is_sifted: AtomicU32,
    pub(super) stack_timer: Flag,

    /// The user who started it, and the number by which another is let in.
    pub(super) owner: AtomicU32,
    pub(super) secret: AtomicU64,
    pub(super) started_unix_ns: AtomicU64,

    pub(super) phase: Phase,
    pub(super) tokens: Tokens,
    sleep: AtomicU32,
    /// Its command has ended, and it goes on only for the processes that that left.
    pub(super) is_lingering: Flag,
    pub(super) has_failed: Flag,
    /// When a drain was last at work.
    pub(super) alive_ns: AtomicU64,
    /// The process that `record` ran, and when it ended.
    pub(super) command_pid: AtomicU32,
    pub(super) command_ended_ns: AtomicU64,
    /// That of the process that started it from its environment, or 0.
    pub(super) family: AtomicU64,
    pub(super) recorders: AtomicU32,
    /// Changes when a pool appears.
    pub(super) arrivals: AtomicU32,
    pub(super) unrecorded_processes: AtomicU64,
    /// The system's error number for the last of those.
    pub(super) pool_error: AtomicU32,
    pub(super) pools: Registry,

    /// Its low bit picks the current ledger, so one store commits a whole new one.
    ledger_version: AtomicU64,
    ledgers: [StoredLedger; 2],
    pairs_taken: AtomicU64,
    pairs: [[AtomicU64; 3]; PAIRS_KEPT as usize],

    boot: AtomicU32,
    output: Text,
    counters: Text,
    counted_spans: Text,
    kept_markers: Text,
}

pub(super) const CONTROL_LEN: usize = size_of::<Shared>();

/// Unlike an `AtomicBool`, it is valid whatever another process has written there.
#[repr(C)]
pub(super) struct Flag(AtomicU32);

impl Flag {
    pub(super) fn get(&self) -> bool {
        self.0.load(SeqCst) != 0
    }

    pub(super) fn raise_if(&self, condition: bool) {
        self.0.fetch_or(condition.into(), SeqCst);
    }
}

#[repr(C)]
struct Text {
    len: AtomicU32,
    bytes: [AtomicU8; MAX_TEXT_LEN],
}

impl Text {
    fn store(&self, text: &[u8]) {
        self.len.store(text.len() as u32, Relaxed);
        self.bytes.iter().zip(text).for_each(|(place, &byte)| place.store(byte, Relaxed));
    }

    fn load(&self) -> Vec<u8> {
        let bytes = self.bytes.iter().take(self.len.load(Relaxed) as usize);
        bytes.map(|byte| byte.load(Relaxed)).collect()
    }

    fn string(&self) -> String {
        String::from_utf8(self.load()).unwrap_or_default()
    }
}

pub(super) struct Control(Mapping);

impl Deref for Control {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        // SAFETY: the mapping is as long as `Shared`, which is made of atomics.
        unsafe { &*self.0.start().cast() }
    }
}

impl Control {
    /// `mapping` is new, and [`CONTROL_LEN`] long.
    pub(super) fn create(
        mapping: Mapping,
        [id, secret]: [u64; 2],
        output: &Path,
        clock: ClockSource,
        settings: &Settings,
    ) -> Self {
        let control = Self(mapping);
        let started = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        control.started_unix_ns.store(started.as_nanos() as u64, Relaxed);
        control.alive_ns.store(clock::now_ns(), Relaxed);
        control.owner.store(os::user_id(), Relaxed);
        control.secret.store(secret, Relaxed);
        control.id.store(id, Relaxed);
        control.pool_len.store(settings.pool_len, Relaxed);
        control.max_trace_len.store(settings.max_trace_len.unwrap_or(u64::MAX), Relaxed);
        control.mode.store(settings.mode.0, Relaxed);
        control.clock.store(clock.0, Relaxed);
        control.start_paused.store(settings.start_paused.into(), Relaxed);
        control.external_drain.store(settings.external_drain.into(), Relaxed);
        control.is_sifted.store(settings.sifter.is_some().into(), Relaxed);
        control.stack_timer.raise_if(settings.stack_timer);
        control.boot.store(boot_digest(), Relaxed);
        control.output.store(output.as_os_str().as_bytes());
        control.counters.store(settings.counters.as_bytes());
        control.counted_spans.store(settings.counted_spans.as_bytes());
        let Surroundings { before_ns, after_ns, ref markers } = settings.surroundings;
        control.kept_around_ns[0].store(before_ns, Relaxed);
        control.kept_around_ns[1].store(after_ns, Relaxed);
        control.kept_markers.store(markers.as_bytes());
        control.layout.store(LAYOUT, Release);
        control
    }

    /// `mapping` is [`CONTROL_LEN`] long.
    pub(super) fn open(mapping: Mapping) -> io::Result<Self> {
        let control = Self(mapping);
        (control.layout.load(Acquire) == LAYOUT)
            .then_some(control)
            .ok_or(io::ErrorKind::NotFound.into())
    }
}

fn boot_digest() -> u32 {
    crc32fast::hash(crate::clock::boot_id().as_bytes())
}

impl Shared {
    pub(super) fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    /// A trace that is sifted has to hold each live pool's table, so those must stay a small part of it.
    pub(super) fn text_limit(&self) -> usize {
        let limit = if self.is_sifted() { self.max_trace_len() / 128 } else { u64::MAX };
        limit.try_into().unwrap_or(usize::MAX)
    }

    pub(super) fn pool_len(&self) -> u64 {
        self.pool_len.load(Relaxed)
    }

    pub(super) fn max_trace_len(&self) -> u64 {
        self.max_trace_len.load(Relaxed)
    }

    pub(super) fn mode(&self) -> Mode {
        Mode(self.mode.load(Relaxed))
    }

    pub(super) fn clock(&self) -> ClockSource {
        ClockSource(self.clock.load(Relaxed))
    }

    pub(super) fn start_paused(&self) -> bool {
        self.start_paused.load(Relaxed) != 0
    }

    pub(super) fn external_drain(&self) -> bool {
        self.external_drain.load(Relaxed) != 0
    }

    pub(super) fn is_sifted(&self) -> bool {
        self.is_sifted.load(Relaxed) != 0
    }

    /// Pools on a disk outlive a reboot, after which the clocks mean something else.
    pub(super) fn is_of_this_boot(&self) -> bool {
        self.boot.load(Relaxed) == boot_digest()
    }

    pub(super) fn output(&self) -> PathBuf {
        OsString::from_vec(self.output.load()).into()
    }

    pub(super) fn counters(&self) -> (String, String) {
        (self.counters.string(), self.counted_spans.string())
    }

    pub(super) fn surroundings(&self) -> Surroundings {
        let [before_ns, after_ns] = self.kept_around_ns.each_ref().map(|ns| ns.load(Relaxed));
        Surroundings { before_ns, after_ns, markers: self.kept_markers.string() }
    }

    pub(super) fn count_unrecorded(&self, why: &io::Error) {
        self.pool_error.store(why.raw_os_error().unwrap_or(0) as u32, Relaxed);
        self.unrecorded_processes.fetch_add(1, Relaxed);
    }

    /// Makes a system call only if the drain is in a long sleep.
    pub(super) fn wake_drain(&self) {
        if self.sleep.load(SeqCst) == ASLEEP && self.sleep.swap(0, SeqCst) == ASLEEP {
            os::wake(&self.sleep);
        }
    }

    /// Whoever makes `interrupted` true calls [`Shared::wake_drain`] afterwards.
    pub(super) fn sleep(&self, longest: Duration, interrupted: impl Fn() -> bool) {
        self.sleep.store(ASLEEP, SeqCst);
        if !interrupted() {
            os::wait(&self.sleep, ASLEEP, longest);
        }
        self.sleep.store(0, SeqCst);
    }

    pub(super) fn ledger(&self) -> Ledger {
        loop {
            let version = self.ledger_version.load(Acquire);
            let stored = &self.ledgers[version as usize % 2];
            let load = |word: &AtomicU64| word.load(Relaxed);
            let [trace_len, pairs_written, last_retired, has_events, inode, old, old_len] =
                stored.head.each_ref().map(load);
            let totals = Totals::from_array(stored.totals.each_ref().map(load));
            fence(Acquire);
            if self.ledger_version.load(Relaxed) == version {
                return Ledger {
                    trace_len,
                    pairs_written,
                    last_retired,
                    has_events: has_events != 0,
                    inode,
                    replaced: (old, old_len),
                    totals,
                };
            }
        }
    }

    /// Only the drain calls this.
    pub(super) fn commit(&self, ledger: &Ledger) {
        let version = self.ledger_version.load(Relaxed).wrapping_add(1);
        let stored = &self.ledgers[version as usize % 2];
        let Ledger { trace_len, pairs_written, last_retired, has_events, inode, replaced, .. } =
            *ledger;
        let head = [
            trace_len,
            pairs_written,
            last_retired,
            has_events.into(),
            inode,
            replaced.0,
            replaced.1,
        ];
        let values = head.into_iter().chain(ledger.totals.to_array());
        fence(Release);
        for (word, value) in stored.head.iter().chain(&stored.totals).zip(values) {
            word.store(value, Relaxed);
        }
        crate::Step::LedgerFilled.reached();
        self.ledger_version.store(version, Release);
    }

    /// Only the drain calls this. Pairs wait here until there are events to write with them, so an
    /// idle recording or a ring does not grow its file.
    pub(super) fn keep_pair(&self, pair: Pair) {
        let taken = self.pairs_taken.load(Relaxed);
        let values = [pair.before.0, pair.width_ticks, pair.reference_ns];
        for (word, value) in self.pairs[(taken % PAIRS_KEPT) as usize].iter().zip(values) {
            word.store(value, Relaxed);
        }
        self.pairs_taken.store(taken.wrapping_add(1), Release);
    }

    /// The pairs still kept from number `first` on, and how many have been taken in all.
    pub(super) fn pairs_from(&self, first: u64) -> (impl Iterator<Item = Pair>, u64) {
        let taken = self.pairs_taken.load(Acquire);
        // The drain may be overwriting the oldest, but takes seconds to reach the next few.
        let pairs = (first.max(taken.saturating_sub(PAIRS_KEPT - 4))..taken).map(|number| {
            let words = &self.pairs[(number % PAIRS_KEPT) as usize];
            let [before, width_ticks, reference_ns] =
                words.each_ref().map(|word| word.load(Relaxed));
            Pair { before: Ticks(before), width_ticks, reference_ns }
        });
        (pairs, taken)
    }
}
