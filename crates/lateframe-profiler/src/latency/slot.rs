//! Where profilers live, and how an event finds those that follow its run.
//!
//! A slot is never freed, only emptied for the next profiler, so an event needs no count of
//! references. Its tallies are in shards, and a thread takes any that is free, so none waits for
//! another thread or for a report.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use lateframe::{Run, tap};

use super::flights::Flights;
use super::listener::Listener;
use super::shard::Shard;
use super::summing::Totals;
use super::waits::StageOrder;
use super::{AttachError, Options, Report, lock};

const SHARDS: usize = 16;
/// A run's key has fewer bits than this. The slot's place goes above them.
const KEY_BITS: u32 = 56;
/// Stages beyond this many have no times between arrivals.
const ARRIVALS: usize = 512;

static SLOTS: [OnceLock<Box<Slot>>; 64] = [const { OnceLock::new() }; _];
static WATCHES: [Watch; 256] = [const { Watch::new() }; _];
/// No watch from here on is in use.
static WATCHES_END: AtomicUsize = AtomicUsize::new(0);
/// A bit for each slot in use. Watches change only under this lock.
static TAKEN: Mutex<u64> = Mutex::new(0);

thread_local! {
    /// The shard that this thread last found free.
    static HOME: Cell<usize> = const { Cell::new(0) };
}

#[derive(Clone, Debug)]
pub(super) struct RunInfo {
    key: u64,
    pub(super) name: String,
    /// 0 for none.
    pub(super) deadline_ns: u64,
}

impl RunInfo {
    pub(super) fn of(run: &Run) -> Self {
        let (key, name, deadline_ns) = tap::describe(run);
        Self { key, name: name.into(), deadline_ns }
    }
}

/// One profiler's hold on one run.
pub(super) struct Watch {
    /// The run's key and the slot's place, or 0.
    word: AtomicU64,
    pub(super) deadline_ns: AtomicU64,
    /// Frames that have begun, and how many of the first are warm-up.
    pub(super) begun: AtomicU64,
    pub(super) warmup_frames: AtomicU64,
    /// The least and greatest id of all frames, and of those in warm-up. A kernel may come after its
    /// frame has ended, when nothing else says which it was.
    pub(super) ids: [AtomicU64; 2],
    pub(super) warmup_ids: [AtomicU64; 2],
    /// 1 once the warm-up has been ended by a call.
    pub(super) is_marked: AtomicU64,
}

impl Watch {
    const fn new() -> Self {
        const fn zero() -> AtomicU64 {
            AtomicU64::new(0)
        }
        let (ids, warmup_ids) = ([zero(), zero()], [zero(), zero()]);
        let (word, deadline_ns, begun, warmup_frames) = (zero(), zero(), zero(), zero());
        Self { word, deadline_ns, begun, warmup_frames, ids, warmup_ids, is_marked: zero() }
    }
}

pub(super) fn set_range(range: &[AtomicU64; 2], [least, greatest]: [u64; 2]) {
    range[0].store(least, Relaxed);
    range[1].store(greatest, Relaxed);
}

pub(super) const NO_IDS: [u64; 2] = [u64::MAX, 0];

/// Apart in memory, so that two threads' shards share no cache line.
#[derive(Default)]
#[repr(align(128))]
struct Locked(Mutex<(Options, Shard)>);

pub(super) struct Slot {
    shards: [Locked; SHARDS],
    pub(super) flights: Flights,
    pub(super) order: StageOrder,
    /// For each stage of each run, a tag and when it last began.
    arrivals: [[AtomicU64; 2]; ARRIVALS],
    totals: Mutex<Totals>,
}

/// A watch, as an event found it.
#[derive(Clone, Copy)]
pub(super) struct Follower {
    pub(super) place: usize,
    pub(super) watch: &'static Watch,
    pub(super) slot: &'static Slot,
    word: u64,
}

#[inline]
pub(super) fn followers(run: u64) -> impl Iterator<Item = Follower> {
    let watches = WATCHES.iter().take(WATCHES_END.load(Acquire)).enumerate();
    watches.filter_map(move |(place, watch)| {
        let word = Some(watch.word.load(Acquire))
            .filter(|word| word % (1 << KEY_BITS) == run && run != 0)?;
        Some(Follower { place, watch, slot: SLOTS.get((word >> KEY_BITS) as usize)?.get()?, word })
    })
}

impl Follower {
    pub(super) fn slot_place(self) -> u64 {
        self.word >> KEY_BITS
    }

    /// Runs `work` on a free shard, unless the profiler has been dropped meanwhile.
    #[inline]
    pub(super) fn tally(self, work: impl FnOnce(&mut Shard, &Options)) {
        let mut at = HOME.get();
        let mut held = loop {
            match self.slot.shards[at % SHARDS].0.try_lock() {
                Ok(held) => break held,
                Err(std::sync::TryLockError::Poisoned(held)) => break held.into_inner(),
                Err(_) => at = move_on(at),
            }
        };
        if self.watch.word.load(Relaxed) == self.word {
            let (options, shard) = &mut *held;
            work(shard, options);
        }
    }

    /// Notes that a stage begins, and gives the time when it last did.
    pub(super) fn arrive(self, stage: u64, now_ns: u64) -> Option<u64> {
        let tag = super::flights::tag(self.word, stage);
        let places = self.slot.arrivals.iter().cycle().skip((tag >> 32) as usize % ARRIVALS);
        let is_ours = |[own, _]: &&[AtomicU64; 2]| match own.load(Relaxed) {
            0 => own
                .compare_exchange(0, tag, Relaxed, Relaxed)
                .err()
                .is_none_or(|other| other == tag),
            other => other == tag,
        };
        Some(places.take(32).find(is_ours)?[1].swap(now_ns, Relaxed)).filter(|&ns| ns > 0)
    }

    pub(super) fn end_warmup(self) {
        let Self { place, watch, slot, .. } = self;
        let mut totals = lock(&slot.totals);
        watch.warmup_frames.store(watch.begun.load(Relaxed), Relaxed);
        watch.is_marked.store(1, Relaxed);
        set_range(&watch.warmup_ids, watch.ids.each_ref().map(|id| id.load(Relaxed)));
        let in_flight = slot.flights.all().filter(|it| it.watch.load(Relaxed) == place);
        in_flight.for_each(|flight| flight.is_warmup.store(true, Relaxed));
        slot.arrivals.iter().for_each(|[_, last_ns]| last_ns.store(0, Relaxed));
        slot.shards.iter().for_each(|shard| lock(&shard.0).1.forget(place));
        totals.forget(place);
    }
}

#[cold]
fn move_on(from: usize) -> usize {
    let next = (from + 1) % SHARDS;
    if next == 0 {
        std::thread::yield_now();
    }
    HOME.set(next);
    next
}

/// A profiler's slot and watches, which it gives up when this is dropped.
#[derive(Debug, Default)]
pub(super) struct Attachment {
    options: Options,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    slot: Option<usize>,
    /// The process that took it. In a forked child, a thread that is gone may hold its locks.
    pid: u32,
    /// Each with the place of its watch.
    runs: Vec<(usize, RunInfo)>,
}

impl State {
    fn slot(&self) -> Option<&'static Slot> {
        SLOTS[self.slot.filter(|_| self.pid == std::process::id())?].get().map(|slot| &**slot)
    }
}

impl Attachment {
    pub(super) fn new(options: Options) -> Self {
        Self { options, state: Mutex::default() }
    }

    pub(super) fn watch(&self, run: &RunInfo) -> Result<(), AttachError> {
        let (mut state, mut taken) = (lock(&self.state), lock(&TAKEN));
        if state.runs.iter().any(|(_, known)| known.key == run.key) {
            return Ok(());
        }
        let place = WATCHES.iter().position(|it| it.word.load(Relaxed) == 0).ok_or(AttachError)?;
        let at = state.slot.unwrap_or(taken.trailing_ones() as usize);
        let slot = SLOTS.get(at).ok_or(AttachError)?.get_or_init(|| {
            let (shards, totals) = Default::default();
            let arrivals = std::array::from_fn(|_| Default::default());
            Box::new(Slot {
                shards,
                flights: Flights::new(),
                order: StageOrder::new(),
                arrivals,
                totals,
            })
        });
        if state.slot.replace(at).is_none() {
            *taken |= 1 << at;
            state.pid = std::process::id();
            slot.shards.iter().for_each(|shard| lock(&shard.0).0 = self.options);
        }
        let watch = &WATCHES[place];
        watch.deadline_ns.store(run.deadline_ns, Relaxed);
        watch.warmup_frames.store(self.options.warmup_frames, Relaxed);
        [&watch.begun, &watch.is_marked].iter().for_each(|word| word.store(0, Relaxed));
        [&watch.ids, &watch.warmup_ids].iter().for_each(|range| set_range(range, NO_IDS));
        watch.word.store((at as u64) << KEY_BITS | run.key, Release);
        WATCHES_END.fetch_max(place + 1, Release);
        state.runs.push((place, run.clone()));
        tap::switch(&Listener, true);
        Ok(())
    }

    pub(super) fn end_warmup(&self) {
        let state = lock(&self.state);
        for (place, run) in state.runs.iter().filter(|_| state.slot().is_some()) {
            followers(run.key).filter(|it| it.place == *place).for_each(Follower::end_warmup);
        }
    }

    pub(super) fn report(&self) -> Report {
        let state = lock(&self.state);
        let Some(slot) = state.slot() else { return Report::default() };
        let mut totals = lock(&slot.totals);
        let shards = slot.shards.each_ref().map(|shard| std::mem::take(&mut lock(&shard.0).1));
        // A frame leaves the table before it is tallied, so in this order none is counted twice.
        let has_deadline = state.runs.iter().any(|(_, run)| run.deadline_ns > 0);
        let open = has_deadline.then(|| slot.flights.ages(lateframe::now_ns()).collect());
        let open: Vec<_> = open.unwrap_or_default();
        let mut report = totals.report(shards.into(), &open, &state.runs, &self.options);
        for (place, _) in &state.runs {
            let Watch { begun, warmup_frames, .. } = &WATCHES[*place];
            report.frames_total += begun.load(Relaxed);
            report.warmup_frames += warmup_frames.load(Relaxed).min(begun.load(Relaxed));
        }
        report
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let state = lock(&self.state);
        let Some((at, slot)) = state.slot.zip(state.slot()) else { return };
        let mut taken = lock(&TAKEN);
        state.runs.iter().for_each(|(place, _)| WATCHES[*place].word.store(0, Release));
        let last = WATCHES.iter().rposition(|watch| watch.word.load(Relaxed) != 0);
        WATCHES_END.store(last.map_or(0, |last| last + 1), Release);
        tap::switch(&Listener, last.is_some());

        *lock(&slot.totals) = Totals::default();
        slot.shards.iter().for_each(|shard| *lock(&shard.0) = Default::default());
        slot.arrivals.iter().flatten().for_each(|word| word.store(0, Relaxed));
        slot.flights.clear();
        slot.order.clear();
        *taken &= !(1 << at);
    }
}
