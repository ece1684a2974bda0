//! A stage that is slow whenever its thread has long been idle, as when caches and clocks have gone cold.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::delay::Delay;
use super::why::{Detail, Why};
use crate::baseline::{Baseline, Measured};
use crate::graph::Graph;
use crate::model::{NameId, Reason};
use crate::window::JobId;

/// A long pause is at least this, and this many times the median.
const LEAST_NS: i64 = 20_000_000;
const TIMES: i64 = 4;
/// At least this many frames follow one. Of those `NEARLY_ALL` are slow, and as many of the slow ones follow one.
const LEAST_FRAMES: usize = 2;
const NEARLY_ALL: f64 = 0.8;
const NEAR_JOBS: usize = 256;

/// By the name of a job: each one, with the time since the last of that name ended; and the median of those.
#[derive(Default)]
pub(super) struct Pauses(FxHashMap<NameId, (Vec<(JobId, i64)>, i64)>, bool);

impl Pauses {
    fn learn(&mut self, graph: &Graph) {
        let (window, mut ends, mut stretch) = (&graph.window, FxHashMap::default(), 0);
        for (frame, member) in window.frames.iter().enumerate() {
            stretch += usize::from(member.follows_skip);
            for job in window.spans_of(frame).filter(|&it| !window[it].is_copy) {
                let own = &window[job];
                let last = ends.insert(own.name, (own.end, stretch)).filter(|it| it.1 == stretch);
                last.inspect(|it| {
                    self.0.entry(own.name).or_default().0.push((job, own.start - it.0))
                });
            }
        }
        for (pauses, median_ns) in self.0.values_mut() {
            *median_ns =
                pauses.iter().map(|it| it.1).sorted_unstable().nth(pauses.len() / 2).unwrap_or(0);
        }
        self.1 = true;
    }

    /// It keeps the stack of `why`.
    pub(super) fn find(
        &mut self,
        graph: &Graph,
        baseline: &Baseline,
        delay: &Delay,
        why: Why,
    ) -> Option<Why> {
        let (window, stage) = (&graph.window, delay.period.stage?);
        // Most frames come too soon after the one before, which spares the rest of the work.
        let pause_ns =
            window.frame(delay.frame).begin - window.frame(delay.frame.checked_sub(1)?).begin;
        (pause_ns >= LEAST_NS).then_some(())?;
        (!self.1).then(|| self.learn(graph));
        let (pauses, median_ns) = self.0.get(&window[delay.job].name)?;
        let at = pauses.binary_search_by_key(&delay.job, |it| it.0).ok()?;
        let (own_ns, least_ns) = (pauses[at].1, LEAST_NS.max(median_ns.saturating_mul(TIMES)));
        (own_ns >= least_ns).then_some(())?;
        let typical_ns =
            baseline.median(window.frame(delay.frame).id.run, Measured::LongestJob(stage));
        let near = &pauses[at.saturating_sub(NEAR_JOBS)..pauses.len().min(at + NEAR_JOBS)];
        let is_long = |it: &&(JobId, i64)| it.1 >= least_ns.max(own_ns / 2);
        let is_slow = |it: &&(JobId, i64)| {
            window[it.0].ns() as u64 >= typical_ns.saturating_add(delay.excess_ns / 3)
        };
        let (long, slow) = (near.iter().filter(is_long), near.iter().filter(is_slow));
        let both = slow.clone().filter(|it| it.1 >= least_ns).count() as f64;
        let is_it = long.clone().count() >= LEAST_FRAMES
            && long.clone().filter(is_slow).count() as f64 >= NEARLY_ALL * long.count() as f64
            && both >= NEARLY_ALL * slow.count() as f64;
        let detail = Detail::Idle { ns: own_ns as u64, typical_ns: (*median_ns).max(0) as u64 };
        is_it.then_some(Why { kind: Reason::Idle, ns: delay.excess_ns, detail, hint: None, ..why })
    }
}
