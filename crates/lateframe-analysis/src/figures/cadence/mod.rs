//! Sums up the intervals between each run's frames, and keeps the longest holes among them.

mod blind_spots;
mod figures;
mod tally;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use blind_spots::BlindSpots;
pub(crate) use figures::{Cadence, HoleRow, Intervals};
use tally::Tally;

use super::latency::{Frames, RunFrames};
use crate::Error;
use crate::frames::{
    Arrival, Ending, FrameSummary, Hole, HoleFinder, Interval, Observation, Summaries, is_freeze,
};
use crate::model::{Aggregate, Count, Health, RunId, Statistic, Subject, Tables, Time};

/// This many holes are listed and explained. All are counted.
const MOST_HOLES: usize = 100;

#[derive(Default)]
struct OfRun {
    finder: Option<HoleFinder>,
    /// Its last frame, and whether a profiler slowed that one.
    last: Option<(Arrival, bool)>,
    /// When its first frame after warm-up began, and its last such frame.
    ends: Option<(Time, Arrival)>,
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

fn count_hole(hole: Hole, run: RunId, tally: &mut Tally, holes: &mut Vec<(RunId, Hole)>) {
    tally.add_hole(&hole);
    holes.push((run, hole));
    (holes.len() >= 2 * MOST_HOLES).then(|| keep_longest(holes));
}

/// The median interval is no period where most intervals are holes, like `longest`.
fn period_ns(frames: &Frames, longest: Option<&Hole>) -> Option<u64> {
    let (median_ns, skipped) = (frames.cadence.period_ns?, frames.cadence.skipped_periods);
    let is_losing = skipped > frames.interval.count.map(|it| it / 2);
    let pace = longest.map(|it| it.pace).filter(|it| is_losing && it.is_long(median_ns));
    Some(pace.map_or(median_ns, |it| it.period_ns))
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
        for (&run, own) in &mut all.runs {
            // A sifting may have counted holes before the run was known to be a service.
            HoleFinder::is_service(&tables[run]).then(|| own.tally.forget_holes());
            own.tally.is_discarded = own.sifted_deadline_ns.is_some() && own.sifted_at.is_none();
        }
        summaries.for_each(|frame| all.add(&frame, &blind_spots, tables))?;
        for (&run, OfRun { finder, tally, .. }) in &mut all.runs {
            let Some(finder) = finder else { continue };
            let steadiness = finder.finish(&mut |it| count_hole(it, run, tally, &mut all.holes));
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
        let OfRun { finder, last, ends, sifted_at, sifted_deadline_ns, tally } =
            self.runs.entry(run).or_default();
        if frame.is_warmup || frame.ending == Ending::Unmeasured {
            // What a sifting leaves of a discarded frame has no begin, and is not where that began.
            *last = last.filter(|_| !frame.is_warmup && tables.source_of(run).is_sifted());
            return;
        }
        let deadline_ns = sifted_deadline_ns.unwrap_or(tables[run].deadline_ns);
        let finder =
            finder.get_or_insert_with(|| HoleFinder::new(&tables[run], deadline_ns, next.woke));
        *ends = Some((ends.map_or(next.begin, |it| it.0), next));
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
        let interval = Interval { last, next, may_hide_frames, is_chosen: frame.is_chosen(tables) };
        let is_suspect =
            may_hide_frames && finder.pace().is_some_and(|it| it.is_long(interval.ns()));
        if !is_suspect && interval.is_chosen {
            tally.intervals.add(interval.ns());
        }
        if !is_slowed {
            finder.add(interval, &mut |it| count_hole(it, run, tally, &mut self.holes));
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

    /// For each run that no later one of its name has taken over from: how long its process went on
    /// after its last frame began, and its period then, or 0.
    fn silences(&self, observation: &Observation, tables: &Tables) -> BTreeMap<RunId, [u64; 2]> {
        let name = |run: RunId| (tables.timeline_of(run), &*tables[run].name);
        let all = || self.runs.iter().filter_map(|(&run, own)| Some((run, own, own.ends?)));
        let mut latest_starts = FxHashMap::default();
        for (run, _, (first, _)) in all() {
            let latest = latest_starts.entry(name(run)).or_insert(first);
            *latest = first.max(*latest);
        }
        let silences = all().filter_map(|(run, own, (_, last))| {
            let from = own.sifted_at.map_or(last.woke, |it| it.0.max(last.woke));
            let until = observation.running_until(run, last.track, tables)?;
            let period_ns = own.finder.as_ref()?.pace().map_or(0, |it| it.period_ns);
            (latest_starts[&name(run)] <= from && until > tables.source_of(run).since)
                .then_some((tables[run].service, [until.ns_since(from), period_ns]))
        });
        silences.collect()
    }

    /// Fills in the figures of all frames and of each run. Gives the holes, the longest first.
    pub(super) fn finish(
        mut self,
        (all, runs): (&mut Frames, &mut [RunFrames]),
        first_times: &[Time],
        observation: &Observation,
        tables: &Tables,
    ) -> Vec<HoleRow> {
        let (mut services, mut pooled) = (BTreeMap::<_, Tally>::new(), Tally::default());
        self.holes.retain(|it| self.runs[&it.0].tally.is_periodic());
        keep_longest(&mut self.holes);
        let silences = self.silences(observation, tables);
        for (run, own) in self.runs {
            services.entry(tables[run].service).or_default().merge(&own.tally);
        }
        for run in &mut *runs {
            let tally = services.remove(&run.id).unwrap_or_default();
            pooled.merge(&tally);
            (run.frames.interval, run.frames.cadence) = tally.finish();
            let longest = self.holes.iter().find(|it| it.0 == run.id).map(|it| &it.1);
            run.frames.cadence.period_ns = period_ns(&run.frames, longest);
            let cadence = &mut run.frames.cadence;
            if let Some(&[ns, last_period_ns]) = cadence.freezes.and(silences.get(&run.id)) {
                let period_ns = last_period_ns.max(cadence.period_ns.unwrap_or(0));
                cadence.silence_ns = is_freeze(ns, period_ns).then_some(ns);
            }
        }
        all.interval = pooled.finish().0;
        all.cadence = Cadence::of_all(runs.iter().map(|run| &run.frames.cadence));
        self.holes
            .into_iter()
            .map(|(run, hole)| HoleRow::new(run, hole, first_times, tables))
            .collect()
    }
}
