//! Follows the frames that are open, in all processes.

use lateframe_core::format::{FrameRef, RunKey};
use lateframe_pool::Pool;
use rustc_hash::FxHashMap;

use super::usual::Usual;

const MOST_OPEN: usize = 4096;
const MOST_RUNS: usize = 1024;
/// A frame that has been overdue for this long may never end, and is forgotten.
const PATIENCE_NS: u64 = 2_000_000_000;
/// With no deadline, a frame is late at this many times the median, and this much more.
const LATE_TIMES: u64 = 2;
const LATE_NS: u64 = 2_000_000;

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Lateness {
    None,
    /// A frame is past its usual time.
    Overdue,
    PastDeadline,
}

#[derive(Default)]
struct Run {
    usual: Usual,
    deadline_ns: Option<u64>,
}

#[derive(Default)]
pub(super) struct Frames {
    runs: FxHashMap<RunKey, Run>,
    open: FxHashMap<(RunKey, u64), u64>,
    /// The ends that have been read in this round and the last, since another stream may have the begin.
    ends: [Vec<(FrameRef, u64)>; 2],
    has_late_end: bool,
    /// The last frame to end was late.
    pub(super) was_last_late: bool,
}

impl Frames {
    pub(super) fn begin(&mut self, frame: FrameRef, at_ns: u64, pool: &Pool) {
        if self.runs.len() >= MOST_RUNS || self.open.len() >= MOST_OPEN {
            (self.runs, self.open) = Default::default();
        }
        self.runs
            .entry(frame.run)
            .or_insert_with(|| Run { deadline_ns: pool.deadline_ns(frame.run), ..Run::default() });
        self.open.insert((frame.run, frame.id), at_ns);
    }

    /// For a run that is defined among the events, as all are under `--keep-late`.
    pub(super) fn define(&mut self, run: RunKey, deadline_ns: u64) {
        if deadline_ns > 0 && (self.runs.len() < MOST_RUNS || self.runs.contains_key(&run)) {
            self.runs.entry(run).or_default().deadline_ns = Some(deadline_ns);
        }
    }

    pub(super) fn end(&mut self, frame: FrameRef, at_ns: u64) {
        (!self.close(frame, at_ns)).then(|| self.ends[0].push((frame, at_ns)));
    }

    fn close(&mut self, frame: FrameRef, at_ns: u64) -> bool {
        let begin_ns = self.open.remove(&(frame.run, frame.id));
        let Some((begin_ns, run)) = begin_ns.zip(self.runs.get_mut(&frame.run)) else {
            return false;
        };
        let ns = at_ns.saturating_sub(begin_ns);
        let limit_ns =
            run.deadline_ns.or(run.usual.median_ns().map(|it| LATE_TIMES * it + LATE_NS));
        self.was_last_late = limit_ns.is_some_and(|limit_ns| ns > limit_ns);
        self.has_late_end |= self.was_last_late;
        run.usual.add(ns);
        true
    }

    /// Some records went unread, and may have ended any frame.
    pub(super) fn forget(&mut self) {
        self.open.clear();
    }

    /// Comes once all streams have been read. Also says whether a frame has just ended late.
    pub(super) fn settle(&mut self, now_ns: u64) -> (Lateness, bool) {
        let [mut new, old] = std::mem::take(&mut self.ends);
        old.into_iter().for_each(|(frame, at_ns)| _ = self.close(frame, at_ns));
        new.retain(|&(frame, at_ns)| !self.close(frame, at_ns));
        self.ends[1] = new;
        let mut worst = Lateness::None;
        self.open.retain(|(run, _), begin_ns| {
            let (Some(run), age_ns) = (self.runs.get(run), now_ns.saturating_sub(*begin_ns)) else {
                return false;
            };
            let overdue_ns = run.usual.overdue_ns(age_ns);
            let past_ns = run.deadline_ns.and_then(|ns| age_ns.checked_sub(ns));
            worst = worst.max(
                past_ns
                    .map(|_| Lateness::PastDeadline)
                    .or(overdue_ns.map(|_| Lateness::Overdue))
                    .unwrap_or(Lateness::None),
            );
            past_ns.or(overdue_ns).is_none_or(|ns| ns < PATIENCE_NS)
        });
        (worst, std::mem::take(&mut self.has_late_end))
    }
}
