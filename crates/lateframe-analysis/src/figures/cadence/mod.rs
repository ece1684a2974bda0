//! Sums up the intervals between each run's frames, and keeps the longest holes among them.

mod blind_spots;
mod figures;
mod tally;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use blind_spots::BlindSpots;
pub(crate) use figures::{Cadence, HoleRow, Intervals};
use tally::Tally;

use super::latency::{Frames, RunFrames};
use crate::Error;
use crate::frames::{Arrival, Ending, FrameSummary, Hole, HoleFinder, Interval, Summaries};
use crate::model::{Aggregate, Count, FrameId, Health, RunId, Statistic, Subject, Tables, Time};

/// This many holes are listed and explained. All are counted.
const MOST_HOLES: usize = 100;

#[derive(Default)]
struct OfRun {
    finder: Option<HoleFinder>,
    /// Its last frame, and whether a profiler slowed that one.
    last: Option<(Arrival, bool)>,
    /// The begin and the id of its last frame at the last sifting, which may have discarded that frame.
    sifted_at: Option<(Time, u64)>,
    /// The deadline by which a sifting judged it. The frames that were kept must be judged alike.
    sifted_deadline_ns: Option<Option<u64>>,
    tally: Tally,
}

pub(super) struct Cadences {
    runs: BTreeMap<RunId, OfRun>,
    holes: Vec<(RunId, Hole)>,
}

fn keep_longest(holes: &mut Vec<(RunId, Hole)>) {
    holes.sort_by_key(|it| Reverse(it.1.ns()));
    holes.truncate(MOST_HOLES);
}

fn count_hole(
    hole: Hole,
    run: RunId,
    (tally, holes): (&mut Tally, &mut Vec<(RunId, Hole)>),
    tables: &Tables,
) {
    let Arrival { id, woke, .. } = hole.interval.next;
    if tables.is_chosen(FrameId { run, id }, woke) {
        tally.add_hole(&hole);
        holes.push((run, hole));
        (holes.len() >= 2 * MOST_HOLES).then(|| keep_longest(holes));
    }
}

impl Cadences {
    pub(super) fn of(
        summaries: &Summaries,
        health: &Health,
        tables: &Tables,
    ) -> Result<Self, Error> {
        let (mut all, blind_spots) =
            (Self { runs: BTreeMap::new(), holes: Vec::new() }, BlindSpots::new(health, tables));
        for source in tables.sources.iter().filter(|_| tables.chosen.is_none()) {
            all.absorb(
                &source.aggregates,
                &super::latency::all_warmup_runs(&source.aggregates, tables),
            );
        }
        for own in all.runs.values_mut() {
            own.tally.is_discarded = own.sifted_deadline_ns.is_some() && own.sifted_at.is_none();
        }
        summaries.for_each(|frame| all.add(&frame, &blind_spots, tables))?;
        for (&run, OfRun { finder, tally, .. }) in &mut all.runs {
            let Some(finder) = finder.take() else { continue };
            let steadiness =
                finder.finish(&mut |it| count_hole(it, run, (tally, &mut all.holes), tables));
            tally.add_steadiness(steadiness);
        }
        Ok(all)
    }

    fn absorb(&mut self, aggregates: &[Aggregate], all_warmup: &FxHashSet<RunId>) {
        for (subject, statistic) in aggregates {
            match *subject {
                Subject::Intervals(run) if !all_warmup.contains(&run) => {
                    self.runs.entry(run).or_default().tally.absorb(statistic)
                }
                Subject::LastBegin(run) if !all_warmup.contains(&run) => {
                    let last = (Time(statistic.max as i64), statistic.min);
                    self.runs.entry(run).or_default().sifted_at = Some(last);
                }
                Subject::Frames(run, Count::Finished { deadline_ns })
                    if statistic.count > 0 && !all_warmup.contains(&run) =>
                {
                    self.runs.entry(run).or_default().sifted_deadline_ns = Some(deadline_ns)
                }
                _ => {}
            }
        }
    }

    #[inline]
    fn add(&mut self, frame: &FrameSummary, blind_spots: &BlindSpots, tables: &Tables) {
        let (run, next) = (frame.id.run, Arrival::of(frame));
        let OfRun { finder, last, sifted_at, sifted_deadline_ns, tally } =
            self.runs.entry(run).or_default();
        if frame.is_warmup || frame.ending == Ending::Unmeasured {
            // What a sifting leaves of a discarded frame has no begin, and is not where that began.
            *last = last.filter(|_| !frame.is_warmup && tables.source_of(run).is_sifted());
            return;
        }
        let deadline_ns = sifted_deadline_ns.unwrap_or(tables[run].deadline_ns);
        let finder =
            finder.get_or_insert_with(|| HoleFinder::new(&tables[run], deadline_ns, next.woke));
        let mut before = last.replace((next, frame.is_apart()));
        let sifted = sifted_at.take_if(|it| it.0 < next.begin);
        if let Some((begin, id)) = sifted.filter(|it| before.is_none_or(|last| last.0.begin < it.0))
        {
            let woke = begin + (next.woke - next.begin);
            before = Some((Arrival { id, begin, woke, end: woke, track: next.track }, false));
        }
        let Some((last, is_slowed)) = before else { return };
        let is_kept = sifted.is_some() || blind_spots::is_kept(run, &last, &next, tables);
        let Some(may_hide_frames) =
            blind_spots.may_hide_frames(run, &last, &next, tables).filter(|_| is_kept)
        else {
            return;
        };
        let interval = Interval { last, next, may_hide_frames };
        let is_suspect =
            may_hide_frames && finder.pace().is_some_and(|it| it.is_long(interval.ns()));
        if !is_suspect && frame.is_chosen(tables) {
            tally.intervals.add(interval.ns());
        }
        if !is_slowed {
            finder.add(interval, &mut |it| count_hole(it, run, (tally, &mut self.holes), tables));
        }
    }

    pub(super) fn aggregates(&self) -> impl Iterator<Item = Aggregate> {
        self.runs.iter().filter(|it| !it.1.tally.is_discarded).flat_map(|(&run, own)| {
            let (intervals, last) =
                (own.tally.statistic(), own.last.map(|it| (it.0.begin, it.0.id)));
            let last = last.max(own.sifted_at).map(|(begin, id)| {
                let times = Statistic { min: id, max: begin.0 as u64, ..Statistic::default() };
                (Subject::LastBegin(run), times)
            });
            last.into_iter().chain([(Subject::Intervals(run), intervals)])
        })
    }

    /// Fills in the figures of all frames and of each run. Gives the holes, the longest first.
    pub(super) fn finish(
        mut self,
        (all, runs): (&mut Frames, &mut [RunFrames]),
        first_times: &[Time],
        tables: &Tables,
    ) -> Vec<HoleRow> {
        let (mut services, mut pooled) = (BTreeMap::<_, Tally>::new(), Tally::default());
        self.holes.retain(|it| self.runs[&it.0].tally.is_periodic());
        for (run, own) in self.runs {
            services.entry(tables[run].service).or_default().merge(&own.tally);
        }
        for run in &mut *runs {
            let tally = services.remove(&run.id).unwrap_or_default();
            pooled.merge(&tally);
            (run.frames.interval, run.frames.cadence) = tally.finish();
        }
        all.interval = pooled.finish().0;
        all.cadence = Cadence::of_all(runs.iter().map(|run| &run.frames.cadence));
        keep_longest(&mut self.holes);
        self.holes
            .into_iter()
            .map(|(run, hole)| HoleRow::new(run, hole, first_times, tables))
            .collect()
    }
}
