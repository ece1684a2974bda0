//! Gives the analysis's rule for a wait what it needs: a frame's last few stages, and which stages
//! run side by side. It takes no lock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use lateframe_analysis::in_process::{is_parallel, is_too_early, wait_start};

const STAGES: usize = 4;
const PAIRS: usize = 512;
/// A stage's tag is its name's hash, with its thread's number in these bits.
const THREAD: u64 = 0xffff;
const RUNNING: u64 = u64::MAX;

static THREADS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static OWN_THREAD: u64 = THREADS.fetch_add(1, Relaxed) & THREAD;
}

fn tag(stage: u64) -> u64 {
    stage << THREAD.count_ones() | OWN_THREAD.with(|&thread| thread)
}

/// The last stages of one frame, each as its tag, start and end.
#[derive(Default)]
pub(super) struct LastStages {
    stages: [[AtomicU64; 3]; STAGES],
    count: AtomicUsize,
    /// The frame's begin, or the last end of a kernel or of a stage that is no longer listed.
    floor_ns: AtomicU64,
}

/// For pairs of stages on different threads: a key, the frames that had both, and in how many the
/// later one started too early to have waited for the other.
pub(super) struct StageOrder([[AtomicU64; 3]; PAIRS]);

impl LastStages {
    pub(super) fn reset(&self, begin_ns: u64) {
        self.count.store(0, Relaxed);
        self.floor_ns.store(begin_ns, Relaxed);
    }

    fn listed(&self) -> &[[AtomicU64; 3]] {
        &self.stages[..self.count.load(Relaxed).min(STAGES)]
    }

    fn all(&self) -> impl Iterator<Item = [u64; 3]> {
        self.listed().iter().map(|stage| stage.each_ref().map(|word| word.load(Relaxed)))
    }

    fn find(&self, tag: u64) -> Option<&[AtomicU64; 3]> {
        self.listed().iter().find(|[own, ..]| own.load(Relaxed) == tag)
    }

    /// Every later stage follows this time.
    pub(super) fn follow(&self, end_ns: u64) {
        self.floor_ns.fetch_max(end_ns, Relaxed);
    }

    /// Notes that a stage starts on this thread, and gives the time when its wait began.
    pub(super) fn start(
        &self,
        (order, run): (&StageOrder, u64),
        stage: u64,
        ready_ns: Option<u64>,
        now_ns: u64,
    ) -> u64 {
        let own = tag(stage);
        let is_followed = |&[tag, ..]: &[u64; 3]| {
            let pair = || order.pair(run, tag, own, false);
            let counts = |pair: &[AtomicU64; 3]| [1, 2].map(|at| pair[at].load(Relaxed) as u32);
            (tag ^ own) & THREAD == 0
                || pair().map(counts).is_none_or(|[all, early]| !is_parallel(all, early))
        };
        let ends = self.all().filter(is_followed).map(|[.., end_ns]| end_ns);
        let since_ns = wait_start(now_ns, ready_ns, self.floor_ns.load(Relaxed), ends);

        let place = self.find(own).unwrap_or_else(|| {
            let count = self.count.fetch_add(1, Relaxed);
            let (place, end_ns) =
                (&self.stages[count % STAGES], self.stages[count % STAGES][2].load(Relaxed));
            (count >= STAGES && end_ns != RUNNING).then(|| self.follow(end_ns));
            place
        });
        place
            .iter()
            .zip([own, now_ns, RUNNING])
            .for_each(|(word, value)| word.store(value, Relaxed));
        since_ns
    }

    pub(super) fn end(&self, stage: u64, now_ns: u64) {
        match self.find(tag(stage)) {
            Some([.., end_ns]) => end_ns.store(now_ns, Relaxed),
            None => self.follow(now_ns),
        }
    }
}

impl StageOrder {
    pub(super) fn new() -> Self {
        Self(std::array::from_fn(|_| Default::default()))
    }

    pub(super) fn clear(&self) {
        self.0.iter().flatten().for_each(|word| word.store(0, Relaxed));
    }

    fn pair(&self, run: u64, earlier: u64, later: u64, may_add: bool) -> Option<&[AtomicU64; 3]> {
        let key = super::flights::tag(run ^ (earlier & !THREAD), later >> THREAD.count_ones());
        let mut places = self.0.iter().cycle().skip((key >> 32) as usize % PAIRS).take(8);
        let place = places.find(|[own, ..]| [0, key].contains(&own.load(Relaxed)))?;
        may_add.then(|| place[0].compare_exchange(0, key, Relaxed, Relaxed));
        (place[0].load(Relaxed) == key).then_some(place)
    }

    /// Counts the stages of a frame that has ended.
    pub(super) fn learn(&self, run: u64, frame: &LastStages) {
        for [later, start_ns, _] in frame.all() {
            for [earlier, from_ns, to_ns] in
                frame.all().filter(|it| (it[0] ^ later) & THREAD != 0 && it[2] != RUNNING)
            {
                let Some([_, all, early]) = self.pair(run, earlier, later, true) else { continue };
                // The counts stop well before they could overflow.
                if all.load(Relaxed) < 1 << 30 {
                    all.fetch_add(1, Relaxed);
                    early.fetch_add(
                        is_too_early(start_ns as i64, [from_ns as i64, to_ns as i64]).into(),
                        Relaxed,
                    );
                }
            }
        }
    }
}
