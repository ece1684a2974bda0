//! Work that grew with an argument, an attribute or a counter.
//!
//! A value is the reason if it is far beyond that of any quick frame nearby, or if the stage's time
//! follows it closely in those frames and it accounts for half of the excess.

use std::cmp::Ordering;

use heck::ToSnakeCase;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::delay::Delay;
use super::why::{Detail, Why};
use crate::baseline::{Baseline, Measured};
use crate::graph::Graph;
use crate::model::{NameId, Reason, Time};
use crate::window::{FrameNo, InputName, Window, input_name};

/// A frame is compared with up to this many on each side.
const NEAR: usize = 128;
const LEAST_QUICK: usize = 5;
/// Far beyond is this many times the largest.
const FAR_TIMES: f64 = 2.0;
const LEAST_CORRELATION: f64 = 0.7;
/// A value that rises with the frames' numbers goes with any change that lasts, so the time must follow it this closely.
const TREND_CORRELATION: f64 = 0.93;
const LEAST_CORRELATED: usize = 16;
/// Only this many names are looked at in a window.
const MOST_NAMES: usize = 64;
/// An argument with one of these words in its name measures the delay, or counts on, and causes nothing.
const EFFECTS: &str = "ns us ms nanos micros millis sec secs seconds dur duration elapsed latency lag age \
    delay wait time timestamp ts pts id correlation stream";
/// One whose name ends in one of these, as `batch_num` and `status_code` do, is a label and no amount.
const LABELS: &str =
    "num number frame iteration iter epoch request index idx status code port pid tid version";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    /// With the span that has it.
    Argument(NameId),
    Counter,
    /// An attribute of a frame, for all the kernels that it launched.
    Launcher,
    /// The greatest among the frames that a job of this stage served.
    Attribute(NameId),
    /// The same among those that had yet to reach their first milestone, as a prompt that is being read.
    NewAttribute(NameId),
}

#[derive(Clone, Copy)]
struct Reading {
    frame: FrameNo,
    value: f64,
    time: Time,
    /// For a batch, the frame whose attribute it is.
    mate: Option<FrameNo>,
}

/// Each frame's largest, in order.
type Readings = IndexMap<(Source, InputName), Vec<Reading>, FxBuildHasher>;

pub(super) struct Inputs(Readings);

fn note(all: &mut Readings, key: (Source, InputName), reading: Reading) {
    if all.len() < MOST_NAMES || all.contains_key(&key) {
        let readings = all.entry(key).or_default();
        match readings.last_mut().filter(|last| last.frame == reading.frame) {
            Some(last) if reading.value > last.value => *last = reading,
            Some(_) => {}
            None => readings.push(reading),
        }
    }
}

/// A batch counts once, with its first frame.
fn note_attributes(window: &Window, all: &mut Readings) {
    let jobs = || window.jobs.iter().filter(|job| window.has_attributes() && job.is_recorded());
    let batches = jobs().filter_map(|job| Some((job.batch?.0, job.frame?))).into_group_map();
    for (job, frame) in jobs().filter(|job| !job.is_copy).filter_map(|job| Some((job, job.frame?)))
    {
        let members = job.batch.map_or(std::slice::from_ref(&frame), |it| &batches[&it.0]);
        for &member in members {
            let is_new =
                window.legs.get(member).and_then(|it| it.leg).is_some_and(|it| it.index == 0);
            for attribute in window.attributes_of(window.frames[member].number) {
                let Some(value) = attribute.value.number() else { continue };
                let name = input_name(&window.tables[attribute.name]);
                let reading =
                    Reading { frame, value, time: job.start, mate: job.batch.map(|_| member) };
                if job.launched().is_some() {
                    note(all, (Source::Launcher, name), reading);
                    continue;
                }
                note(all, (Source::Attribute(job.stage), name), reading);
                is_new.then(|| note(all, (Source::NewAttribute(job.stage), name), reading));
            }
        }
    }
}

impl Inputs {
    pub(super) fn new(graph: &Graph) -> Self {
        let (window, mut all) = (&graph.window, Readings::default());
        note_attributes(window, &mut all);
        let jobs = window.jobs.iter().filter(|job| !window.inputs.is_empty() && job.is_recorded());
        for (job, frame) in jobs.filter_map(|job| Some((job, job.frame?))) {
            let later = &window.inputs[window
                .inputs
                .partition_point(|it| (it.track, it.time) < (job.track, job.start))..];
            for input in later.iter().take_while(|it| it.track == job.track && it.time < job.end) {
                let reading = Reading { frame, value: input.value, time: input.time, mate: None };
                note(
                    &mut all,
                    (input.span.map_or(Source::Counter, Source::Argument), input.name),
                    reading,
                );
            }
        }
        let is_effect = |name: &str| {
            let words = name.to_snake_case();
            words.split('_').any(|word| EFFECTS.split(' ').contains(&word))
                || words.rsplit('_').next().is_some_and(|last| LABELS.split(' ').contains(&last))
        };
        all.retain(|key, _| !is_effect(&key.1));
        Self(all)
    }

    pub(super) fn find(&self, graph: &Graph, baseline: &Baseline, delay: &Delay) -> Option<Why> {
        let (window, job) = (&graph.window, &graph.window[delay.job]);
        // A larger input may bring other kernels, so then it is the frames that are compared.
        let is_kernel = job.launched().is_some() && delay.kind.is_work();
        if self.0.is_empty() || delay.period.stage.is_none() && !is_kernel {
            return None;
        }
        // Where a frame is a span, its stages are all in that span's job.
        let stage = job.stage;
        let run_of = |frame| window.tables.whole_run(window.frame(frame).id.run);
        let time = |frame, is_whole: bool| {
            let own = window.jobs[window.spans_of(frame)].iter().filter(|job| job.stage == stage);
            let ns = if is_whole {
                Some(window.frame(frame).age_ns() as i64)
            } else {
                own.map(|job| job.ns()).max()
            };
            ns.map(|ns| ns as f64).filter(|_| run_of(frame) == run_of(delay.frame))
        };
        let judge = |(&(source, name), readings): (&(Source, InputName), &Vec<Reading>)| {
            let (span, is_attribute) = match source {
                Source::Argument(span) => (Some(span), false),
                Source::Counter => (None, false),
                Source::Launcher => is_kernel.then_some((None, true))?,
                Source::Attribute(own) | Source::NewAttribute(own) => {
                    (own == stage).then_some((None, true))?
                }
            };
            let is_whole = source == Source::Launcher;
            let time = |frame| time(frame, is_whole);
            let own_ns = time(delay.frame)?;
            let measured = if is_whole { Measured::Latency } else { Measured::LongestJob(stage) };
            let typical_ns = baseline.of(window.frame(delay.frame).id.run, measured).median;
            let typical_ns = typical_ns.min(own_ns - delay.excess_ns as f64 / 2.0);
            let at = readings.binary_search_by_key(&delay.frame, |it| it.frame).ok()?;
            let Reading { value, mate, .. } =
                Some(readings[at]).filter(|it| it.time <= delay.period.to)?;
            let near = readings[at.saturating_sub(NEAR)..readings.len().min(at + NEAR)].iter();
            let series: Vec<_> = near.clone().map(|it| [it.frame as f64, it.value]).collect();
            let counts_on = slope(&series, TREND_CORRELATION).is_some();
            let pairs: Vec<_> = near.filter_map(|it| Some([it.value, time(it.frame)?])).collect();
            let quick =
                pairs.iter().filter(|it| it[1] < typical_ns.midpoint(own_ns)).map(|it| it[0]);
            let quick: Vec<_> = quick.sorted_by(f64::total_cmp).collect();
            let (typical, most) = (
                *quick.get(quick.len() / 2).filter(|_| quick.len() >= LEAST_QUICK)?,
                *quick.last()?,
            );
            let is_far = !counts_on && value > 0.0 && value >= FAR_TIMES * most;
            let follows =
                slope(&pairs, if counts_on { TREND_CORRELATION } else { LEAST_CORRELATION })
                    .is_some_and(|slope| slope * (value - typical) >= (own_ns - typical_ns) / 2.0);
            // Of those that quick frames have none of, the largest says most.
            let strength = if most > 0.0 { (false, value / most) } else { (true, value) };
            let detail = Detail::Input { name, span, value, typical, is_attribute };
            let mate = mate.map(|it| (window.frame(it).id, window.frames[it].number));
            (is_far || follows).then_some((
                strength,
                Why { detail, mate, ..Why::new(Reason::Input, delay.excess_ns) },
            ))
        };
        // That a batch was large says less than whose input made it so.
        let rank = |it: &((bool, f64), Why)| (it.1.mate.is_some(), it.0);
        let found = self.0.iter().rev().filter_map(judge);
        Some(found.max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal))?.1)
    }
}

/// How the second of each pair grows with the first, if it follows that closely.
fn slope(pairs: &[[f64; 2]], least_correlation: f64) -> Option<f64> {
    let means = [0, 1].map(|at| pairs.iter().map(|it| it[at]).sum::<f64>() / pairs.len() as f64);
    let moment = |a: usize, b: usize| {
        pairs.iter().map(|it| (it[a] - means[a]) * (it[b] - means[b])).sum::<f64>()
    };
    let correlation = moment(0, 1) / (moment(0, 0) * moment(1, 1)).sqrt();
    (pairs.len() >= LEAST_CORRELATED && correlation >= least_correlation)
        .then(|| moment(0, 1) / moment(0, 0))
}
