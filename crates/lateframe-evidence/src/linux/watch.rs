//! The watcher's loop: it reads the pools, and then gives each thread that serves frames its turn.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use lateframe_core::format::Record;
use lateframe_pool::{LivePool, Pool, Recording, clock};
use rustc_hash::{FxHashMap, FxHashSet};

use super::budget::Budget;
use super::clock_reader::ClockReader;
use super::follow::{Clock, Follower};
use super::frames::{Frames, Lateness};
use super::look::Surroundings;
use super::process::Process;
use super::quota::Quota;
use super::rival::Rivals;
use super::sample::{Finding, Outbox};
use super::stacks::Shared;
use super::thread::{CROWD, Concern, TICK_NS, Thread};

/// Once nothing has been recorded for `QUIET_NS`, or before there is any frame, it looks less often.
const QUIET_NS: u64 = 3_000_000_000;
const QUIET_TICK_NS: u64 = 8_000_000;
const MOST_DELAY_NS: f64 = 4e6;
/// A debt is slept off this much at a time, so that no end of a frame goes unseen for long.
const LONGEST_TICK_NS: u64 = 100_000_000;
/// How often each quota is read, and how often a process's quotas are looked for.
const QUOTA_NS: u64 = 10_000_000;
const GROUP_NS: u64 = 2_000_000_000;

struct Watched {
    live: LivePool,
    follower: Follower,
    /// It is sought when it first has a frame. Inside is `None` if it was not found.
    process: Option<Option<Process>>,
    threads: FxHashMap<u32, Thread>,
    quotas: (u64, Vec<Quota>),
}

struct Watch {
    clock: Clock,
    budget: Budget,
    clock_reader: Option<ClockReader>,
    frames: Frames,
    rivals: Rivals,
    shared: Shared,
    watched: Vec<Watched>,
    /// By group, how long it had been stopped when that was last read, and that time.
    throttled: (FxHashMap<PathBuf, u64>, u64),
    active_ns: u64,
    outbox: Outbox,
}

pub(super) fn run(
    recording: &Recording,
    takes_stacks: bool,
    outbox: Outbox,
    is_stopped: &AtomicBool,
) {
    // A `/proc` of another namespace has other processes under the same ids.
    if std::fs::read_link("/proc/self").ok() != Some(std::process::id().to_string().into()) {
        return;
    }
    super::shrunk_files::guard_this_thread();
    let mut watch = Watch {
        clock: Clock::new(recording.clock()),
        shared: Shared::new(takes_stacks),
        budget: Budget::new(clock::now_ns(), clock::thread_cpu_ns()),
        clock_reader: ClockReader::start(outbox.clone()),
        frames: Frames::default(),
        rivals: Rivals::new(),
        watched: Vec::new(),
        throttled: Default::default(),
        active_ns: 0,
        outbox,
    };
    while !is_stopped.load(SeqCst) {
        watch.watched.extend(recording.new_pools().into_iter().map(Watched::new));
        let lateness = watch.tick();
        let now_ns = clock::now_ns();
        watch.budget.charge(now_ns, clock::thread_cpu_ns());
        // In a virtual machine, waking is most of the cost, so it is put off while all is on time.
        let tick_ns = match lateness {
            Lateness::None if now_ns >= watch.active_ns + QUIET_NS => QUIET_TICK_NS,
            Lateness::None => TICK_NS + (watch.budget.spent() * MOST_DELAY_NS) as u64,
            _ => TICK_NS,
        };
        let sleep_ns = tick_ns.saturating_sub(now_ns - watch.clock.now_ns).max(TICK_NS / 4);
        std::thread::park_timeout(Duration::from_nanos(
            sleep_ns.max(watch.budget.debt_ns().min(LONGEST_TICK_NS)),
        ));
    }
    watch.throttled.1 = 0;
    watch.tick();
    watch.watched.iter_mut().for_each(|it| it.finish(&watch.outbox));
    watch.clock_reader.into_iter().for_each(ClockReader::finish);
}

impl Watched {
    fn new(live: LivePool) -> Self {
        let (follower, process, threads, quotas) = Default::default();
        Self { live, follower, process, threads, quotas }
    }

    fn finish(&mut self, outbox: &Outbox) {
        self.threads.drain().for_each(|(_, mut thread)| thread.finish(outbox));
    }
}

impl Watch {
    fn tick(&mut self) -> Lateness {
        self.clock.update();
        let (now_ns, mut pools) = (self.clock.now_ns, Vec::new());
        self.watched.retain_mut(|watched| {
            let Some(pool) = watched.live.pool.upgrade() else {
                watched.finish(&self.outbox);
                return false;
            };
            if watched.follower.read(&pool, &self.clock, &mut self.frames)
                && watched.process.is_some()
            {
                self.active_ns = now_ns;
            }
            pools.push(pool);
            true
        });
        let (lateness, has_late_end) = self.frames.settle(now_ns);
        (has_late_end || lateness == Lateness::PastDeadline)
            .then(|| self.budget.note_late_frame(now_ns));
        if let Some(reader) = &mut self.clock_reader {
            let is_troubled = lateness != Lateness::None || self.frames.was_last_late;
            reader.schedule.tick(now_ns, is_troubled, self.budget.follows_a_late_frame());
        }
        let streams = self.watched.iter().flat_map(|it| it.follower.streams.values());
        let concern = Concern {
            lateness,
            has_overdue_stage: self
                .watched
                .iter()
                .flat_map(|it| it.threads.values())
                .any(|it| it.is_overdue),
            is_crowded: streams.filter(|it| it.has_frames && it.stages().next().is_none()).count()
                > CROWD,
        };
        // Each copy of the recorder has a stream for a thread, which is looked at once.
        let mut seen = FxHashSet::default();
        for (at, pool) in pools.iter().enumerate() {
            // The libraries that read another process's memory may panic at what they find there.
            if catch_unwind(AssertUnwindSafe(|| self.give_turns(at, pool, concern, &mut seen)))
                .is_err()
            {
                (self.watched[at].process, self.watched[at].threads) =
                    (Some(None), FxHashMap::default());
            }
        }
        (now_ns >= self.throttled.1 + QUOTA_NS).then(|| self.read_quotas(&pools));
        lateness
    }

    fn give_turns(
        &mut self,
        at: usize,
        pool: &Pool,
        concern: Concern,
        seen: &mut FxHashSet<(u32, u64)>,
    ) {
        let Watched { live, follower, process, threads, quotas } = &mut self.watched[at];
        threads
            .extract_if(|id, _| !follower.streams.contains_key(id))
            .for_each(|(_, mut it)| it.finish(&self.outbox));
        let serving =
            follower.streams.iter().filter(|it| it.1.has_frames || it.1.stages().next().is_some());
        for (&id, stream) in serving {
            let Some(process) =
                process.get_or_insert_with(|| Process::find(pool, live.pid, &self.shared))
            else {
                return;
            };
            if seen.insert((process.pid, stream.thread)) || stream.stages().next().is_some() {
                let (clock, rivals, shared) = (&self.clock, &mut self.rivals, &mut self.shared);
                let mut around = Surroundings { clock, pool, follower, process, rivals, shared };
                let thread = threads.entry(id).or_default();
                thread.tick(stream, &mut around, (concern, &self.budget), &self.outbox);
                if let Some(reader) = &mut self.clock_reader {
                    thread.ask_for_clock(stream, &mut around, reader);
                }
            }
        }
        if let Some(Some(process)) = process {
            process.stacks.rest(self.clock.now_ns, &self.shared);
            if self.clock.now_ns >= quotas.0 {
                *quotas = (self.clock.now_ns + GROUP_NS, Quota::of_process(process.pid));
            }
        }
    }

    fn read_quotas(&mut self, pools: &[std::sync::Arc<Pool>]) {
        let at_ns = clock::now_ns();
        let (before, _) = std::mem::replace(&mut self.throttled, (FxHashMap::default(), at_ns));
        for (watched, pool) in self.watched.iter().zip(pools) {
            for quota @ &Quota { quota_us, period_us, .. } in &watched.quotas.1 {
                let total_ns = *self
                    .throttled
                    .0
                    .entry(quota.folder.clone())
                    .or_insert_with(|| quota.throttled_ns().unwrap_or(0));
                let ns = before
                    .get(&quota.folder)
                    .map_or(0, |&before_ns| total_ns.saturating_sub(before_ns));
                let thread =
                    watched.follower.streams.values().find(|it| it.has_frames).map(|it| it.thread);
                if let Some(thread) = thread.filter(|_| ns > 0) {
                    self.budget.note_throttling();
                    self.outbox.send(Finding::Plain(Record::Throttled {
                        at_ns,
                        ns,
                        recorder: pool.id(),
                        thread,
                        quota_us,
                        period_us,
                    }));
                }
            }
        }
    }
}
