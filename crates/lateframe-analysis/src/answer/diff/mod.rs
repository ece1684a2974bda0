//! What changed between two traces, told from noise. `docs/diff.md` gives the method.

mod functions;
mod hits;
mod interval;
mod readings;
mod recording_cost;
mod sample;
#[cfg(test)]
mod scores;
mod series;

use std::mem::take;

use serde::Serialize;

use interval::Margin;
use readings::{
    Evidence, Key, Reading, Readings, frame_readings, milestone_readings, span_readings,
};
use series::{AllSeries, is_sifted};

use crate::figures::FirstPass;
use crate::model::units::printable;
use crate::{Error, Trace};

/// The chance that any interval of a comparison misses its true value. The tables share it equally,
/// and so do the rows of each, but for medians.
const RISK: f64 = 0.03;
/// A median gets this many shares, since its interval is the one that holds best for few values.
const MEDIAN_SHARES: f64 = 4.0;
/// A smaller change than this is not called one, however sure it is.
const LEAST_SHARE: f64 = 0.02;
/// Nor is one that moves a frame's latency by less than this.
const LEAST_SHARE_OF_FRAME: f64 = 0.0002;
/// A rate is not known to be the same if it may have moved by more than this, and by more than half
/// of its way to 0 or to 1.
const SAME_RATE: f64 = 0.05;
/// An upper end of more than this many times a time says nothing about it.
const MOST_FACTOR: f64 = 10.0;
/// A name that came fewer times than this may be absent from the other trace by chance.
const REGULAR: u64 = 10;

/// How one trace differs from another. [`Diff::write`] renders it.
// `docs/diff.md` describes the JSON. Fields may be added, and never changed.
#[derive(Debug, Serialize)]
pub struct Diff {
    schema: u32,
    pub(crate) before: String,
    pub(crate) after: String,
    pub(crate) different: bool,
    pub(crate) frames: Vec<Change>,
    pub(crate) milestones: Vec<Change>,
    pub(crate) stages: Vec<Change>,
    pub(crate) spans: Vec<Change>,
    pub(crate) functions: Vec<functions::FunctionChange>,
    warnings: Vec<String>,
}

/// One figure of one thing.
#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) name: String,
    /// For a milestone or a stage, where the traces have several runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<String>,
    pub(crate) domain: Option<String>,
    pub(crate) figure: &'static str,
    pub(crate) before: Option<serde_json::Number>,
    pub(crate) after: Option<serde_json::Number>,
    pub(crate) before_count: u64,
    pub(crate) after_count: u64,
    /// The ends of the interval for after less before.
    pub(crate) low: Option<serde_json::Number>,
    pub(crate) high: Option<serde_json::Number>,
    pub(crate) verdict: Trend,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trend {
    Worse,
    Better,
    Added,
    Removed,
    /// No change can be told from noise.
    Same,
    /// The noise is not known, or could hide a large change.
    Unknown,
}

impl Trend {
    pub(crate) fn is_change(self) -> bool {
        !matches!(self, Self::Same | Self::Unknown)
    }
}

impl Diff {
    /// What makes the comparison doubtful, as a sentence each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl Trace {
    /// Compares this trace with a later one, by frame, stage and span.
    pub fn diff(&self, after: &Trace) -> Result<Diff, Error> {
        let passes = [self.first_pass()?, after.first_pass()?];
        let mut warnings = Vec::new();
        for (pass, trace) in passes.iter().zip([self, after]) {
            let (figures, label) = (&pass.figures, printable(&pass.figures.traces.join(", ")));
            if figures.spans.is_empty() && figures.runs.is_empty() {
                return Err(Error::request(format!(
                    "{label} has no spans and no frames, so there is nothing to compare"
                )));
            }
            let sifted = "only some frames were kept, so its intervals are wider than those of a whole recording";
            let own = figures.doubts().map(String::as_str);
            let own = own.chain(is_sifted(&trace.tables).then_some(sifted));
            warnings.extend(own.map(|it| format!("{label}: {it}")));
        }
        let [first, second] = passes.each_ref().map(|pass| &pass.figures.frames);
        let has_one_deadline =
            passes.each_ref().map(deadlines).windows(2).all(|two| two[0] == two[1]);
        if !has_one_deadline && first.measured() > 0 && second.measured() > 0 {
            warnings.push("the deadlines differ, so miss rates are not compared; --deadline sets one for both".into());
        }
        warnings.extend(recording_cost::warning(&passes[0].figures, &passes[1].figures));
        let by_run = passes.iter().all(|pass| pass.figures.runs.len() > 1);
        let by_name = passes.iter().all(|pass| pass.figures.has_unlike_runs());
        let read = |trace: &Trace, pass: &FirstPass| {
            let frames = frame_readings(pass, &trace.tables, by_run, has_one_deadline)?;
            let series = AllSeries::of(trace, pass, by_name)?;
            let [stages, spans] = span_readings(pass, &series, &trace.tables, by_name);
            Ok::<_, Error>([
                frames,
                milestone_readings(pass, &series, &trace.tables, by_run, has_one_deadline),
                stages,
                spans,
            ])
        };
        let (old, new) = (read(self, &passes[0])?, read(after, &passes[1])?);
        let frame = MedianFrame { ns: first.latency.p50_ns.unwrap_or(0), count: first.count };
        let [frames, milestones, stages, mut spans] = compare_tables(old, new, frame);
        spans.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
        let different = frames
            .iter()
            .chain(&milestones)
            .chain(&stages)
            .chain(&spans)
            .any(|change| change.verdict.is_change());
        let changed = stages.iter().filter(|it| it.is_median() && it.verdict.is_change());
        let functions = changed.filter_map(|it| {
            let [before_ns, after_ns, ..] = it.values();
            functions::find(&it.name, [&self.tables, &after.tables], [before_ns?, after_ns?])
        });
        let functions = functions.collect();
        let [before, after] = passes.map(|pass| pass.figures.traces.join(", "));
        Ok(Diff {
            schema: 1,
            before,
            after,
            different,
            frames,
            milestones,
            stages,
            spans,
            functions,
            warnings,
        })
    }
}

fn deadlines(pass: &FirstPass) -> std::collections::BTreeSet<Option<u64>> {
    let of_legs = pass
        .figures
        .milestones
        .iter()
        .flat_map(|it| it.legs().map(|it| it.1.deadline_ns))
        .flatten();
    pass.figures.runs.iter().map(|run| run.frames.deadline_ns).chain(of_legs.map(Some)).collect()
}

impl Change {
    pub(crate) fn values(&self) -> [Option<f64>; 4] {
        [&self.before, &self.after, &self.low, &self.high].map(|it| it.as_ref()?.as_f64())
    }

    pub(crate) fn is_median(&self) -> bool {
        self.figure == "p50_ns"
    }

    /// The time that it adds or saves in all.
    fn weight(&self) -> f64 {
        let [before, after, ..] = self.values();
        (after.unwrap_or(0.0) - before.unwrap_or(0.0)).abs()
            * self.before_count.max(self.after_count) as f64
    }
}

/// Of the earlier trace: the median latency, or 0, and the number of frames.
#[derive(Clone, Copy)]
struct MedianFrame {
    ns: u64,
    count: u64,
}

fn compare_tables<const N: usize>(
    mut before: [Readings; N],
    mut after: [Readings; N],
    frame: MedianFrame,
) -> [Vec<Change>; N] {
    let tables = (0..N).filter(|&at| before[at].len() + after[at].len() > 0).count();
    std::array::from_fn(|at| {
        compare(take(&mut before[at]), take(&mut after[at]), frame, RISK / tables as f64)
    })
}

fn compare(before: Readings, mut after: Readings, frame: MedianFrame, risk: f64) -> Vec<Change> {
    let mut pairs: Vec<_> =
        before.into_iter().map(|(key, old)| (after.swap_remove(&key), (key, Some(old)))).collect();
    after.sort_keys();
    pairs.extend(after.into_iter().map(|(key, new)| (Some(new), (key, None))));
    let shares = |figure| if figure == "p50_ns" { MEDIAN_SHARES } else { 1.0 };
    let risk = risk / pairs.iter().map(|(_, (key, _))| shares(key.figure)).sum::<f64>();
    let margin = |reading: &Reading, risk| match &reading.evidence {
        Evidence::Percentile(values, share) => interval::of_percentile(values, *share, risk),
        Evidence::Rate(hits) => interval::of_rate(hits, risk),
    };
    let change = |(new, (Key { name, run, domain, figure }, old)): (
        Option<Reading>,
        (Key, Option<Reading>),
    )| {
        let (both, risk) = (old.as_ref().zip(new.as_ref()), risk * shares(figure));
        let is_time = figure.ends_with("_ns");
        let latency_ns = if is_time { frame.ns as f64 } else { 0.0 };
        // A wait of microseconds comes and goes with the scheduler, and matters to no frame.
        let scale = match &old {
            Some(old) if !figure.starts_with("wait") => old.value,
            _ => latency_ns,
        };
        let ends = both.and_then(|(old, new)| {
            let Margin { below, above } =
                interval::of_difference(margin(old, risk)?, margin(new, risk)?);
            Some((new.value - old.value - below, new.value - old.value + above))
        });
        let is_large = both.is_some_and(|(old, new)| {
            let (step, per_frame) =
                ((new.value - old.value).abs(), old.count as f64 / frame.count.max(1) as f64);
            step > scale * LEAST_SHARE
                && step * per_frame.max(1.0) > latency_ns * LEAST_SHARE_OF_FRAME
        });
        let is_regular =
            |reading: &Option<Reading>| reading.as_ref().is_some_and(|it| it.count >= REGULAR);
        let is_narrow = |low: f64, high: f64| match is_time {
            // A time that may have halved or doubled is not known to be the same.
            true => low >= -scale / 2.0 && high <= scale,
            false => high.max(-low) <= SAME_RATE.max(scale.min(1.0 - scale) / 2.0),
        };
        let verdict = match ends {
            Some((low, _)) if low > 0.0 && is_large => Trend::Worse,
            Some((_, high)) if high < 0.0 && is_large => Trend::Better,
            Some((low, high)) if is_narrow(low, high) => Trend::Same,
            _ if old.is_none() && is_regular(&new) => Trend::Added,
            _ if new.is_none() && is_regular(&old) => Trend::Removed,
            _ => Trend::Unknown,
        };
        let [low, high] = ends.zip(both).map_or([None; 2], |((low, high), (old, new))| {
            let is_bound = match is_time {
                true => high <= MOST_FACTOR * scale.max(old.value).max(new.value),
                false => high < 1.0 - old.value || high == 0.0,
            };
            [(low >= -old.value).then_some(low), is_bound.then_some(high)]
        });
        let number = |value: f64| match is_time && value.is_finite() {
            true => Some((value.round() as i64).into()),
            false => serde_json::Number::from_f64(value),
        };
        Change {
            name,
            run,
            domain,
            figure,
            before: old.as_ref().and_then(|it| number(it.value)),
            after: new.as_ref().and_then(|it| number(it.value)),
            before_count: old.map_or(0, |it| it.count),
            after_count: new.map_or(0, |it| it.count),
            low: low.and_then(number),
            high: high.and_then(number),
            verdict,
        }
    };
    pairs.into_iter().map(change).collect()
}
