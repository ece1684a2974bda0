//! What is known of a run's frames as a whole, where the recording kept the detail of only some.

use std::ops::RangeInclusive;

use super::analysis::Analysis;
use crate::Error;
use crate::figures::RunFrames;
use crate::frames::{Ending, FrameSummary};
use crate::model::{RunId, Subject, Tables};

pub(crate) struct SiftedRun {
    /// Every frame that was counted, however it ended, and those of them whose detail was kept.
    pub(crate) frames: u64,
    pub(crate) kept: u64,
    /// The ids of all those, where the counts show that they have no gap.
    pub(crate) ids: Option<RangeInclusive<u64>>,
    /// Every latency, as the middle of each bucket of a histogram with its count.
    pub(crate) latencies: Vec<(u64, u64)>,
}

#[derive(Clone, Default)]
struct Seen {
    kept: u64,
    /// The least and the greatest.
    ids: Option<(u64, u64)>,
}

impl Seen {
    fn add_id(&mut self, id: u64) {
        let (least, most) = self.ids.unwrap_or((id, id));
        self.ids = Some((least.min(id), most.max(id)));
    }

    /// `None` if no frame is missing.
    fn finish(self, run: &RunFrames, tables: &Tables) -> Option<SiftedRun> {
        let frames = run.frames.all();
        (tables.source_of(run.id).is_sifted() && self.kept < frames).then_some(())?;
        let ids = self.ids.and_then(|(least, most)| {
            let first = most.checked_sub(frames - 1)?;
            (first <= least && (first == 0 || first == least)).then_some(first..=most)
        });
        let latencies = run.frames.times.latencies.statistic([]).buckets.into_iter().collect();
        Some(SiftedRun { frames, kept: self.kept, ids, latencies })
    }
}

impl Analysis<'_> {
    /// The place among the figures' runs of the service that `run` is a worker of.
    pub(crate) fn place_of(&self, run: RunId) -> Option<usize> {
        self.pass.figures.runs.binary_search_by_key(&self.tables[run].service, |it| it.id).ok()
    }

    /// Whether it is one of the figures' frames, and more than a stage left over from a discarded one.
    pub(crate) fn has_detail(&self, frame: &FrameSummary) -> bool {
        let is_sifted = self.tables.source_of(frame.id.run).is_sifted();
        frame.is_chosen(self.tables) && !(is_sifted && frame.ending == Ending::Unmeasured)
    }

    /// For each of the figures' runs. `None` for one that has all its frames.
    pub(crate) fn sifted_runs(&self) -> Result<Vec<Option<SiftedRun>>, Error> {
        let (tables, runs) = (self.tables, &self.pass.figures.runs);
        if !tables.is_sifted() {
            return Ok(runs.iter().map(|_| None).collect());
        }
        let mut seen = vec![Seen::default(); runs.len()];
        self.pass.summaries.for_each(|frame| {
            if let Some(at) = self.place_of(frame.id.run).filter(|_| self.has_detail(&frame)) {
                seen[at].kept += 1;
                seen[at].add_id(frame.id.id);
            }
        })?;
        for (subject, statistic) in tables.sources.iter().flat_map(|it| &it.aggregates) {
            if let Subject::LastBegin(run) = *subject
                && let Some(at) = self.place_of(run)
            {
                seen[at].add_id(statistic.min);
            }
        }
        Ok(seen.into_iter().zip(runs).map(|(seen, run)| seen.finish(run, tables)).collect())
    }
}
