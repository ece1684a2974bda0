//! Work that grew with an argument or a counter.
//!
//! A value is the reason if it is far beyond that of any quick frame nearby, or if the stage's time
//! follows it closely in those frames and it accounts for half of the excess.

use heck::ToSnakeCase;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::delay::Delay;
use super::why::{Detail, Why};
use crate::baseline::{Baseline, Measured};
use crate::graph::Graph;
use crate::model::{NameId, Reason, Time};
use crate::window::{FrameNo, InputName};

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

/// The span that has it, and its name.
type Key = (Option<NameId>, InputName);
/// Each frame's largest value, and when that was.
type Values = Vec<(FrameNo, f64, Time)>;

pub(super) struct Inputs(IndexMap<Key, Values, FxBuildHasher>);

impl Inputs {
    pub(super) fn new(graph: &Graph) -> Self {
        let (window, mut all) = (&graph.window, IndexMap::<_, Values, FxBuildHasher>::default());
        let jobs = window.jobs.iter().filter(|job| !window.inputs.is_empty() && job.is_recorded());
        for (job, frame) in jobs.filter_map(|job| Some((job, job.frame?))) {
            let later = &window.inputs[window
                .inputs
                .partition_point(|it| (it.track, it.time) < (job.track, job.start))..];
            for input in later.iter().take_while(|it| it.track == job.track && it.time < job.end) {
                if all.len() == MOST_NAMES && !all.contains_key(&(input.span, input.name)) {
                    continue;
                }
                let values = all.entry((input.span, input.name)).or_default();
                match values.last_mut().filter(|last| last.0 == frame) {
                    Some(last) if input.value > last.1 => *last = (frame, input.value, input.time),
                    Some(_) => {}
                    None => values.push((frame, input.value, input.time)),
                }
            }
        }
        let is_effect = |name: &str| {
            name.to_snake_case().split('_').any(|word| EFFECTS.split(' ').any(|it| it == word))
        };
        all.retain(|key, _| !is_effect(&key.1));
        Self(all)
    }

    pub(super) fn find(&self, graph: &Graph, baseline: &Baseline, delay: &Delay) -> Option<Why> {
        let (window, stage) = (&graph.window, delay.period.stage.filter(|_| !self.0.is_empty())?);
        let run = window.frame(delay.frame).id.run;
        let time = |frame| {
            let own = window.jobs[window.spans_of(frame)].iter().filter(|job| job.stage == stage);
            Some(own.map(|job| job.ns() as f64).reduce(f64::max)?)
                .filter(|_| window.frame(frame).id.run == run)
        };
        let (own_ns, first) = (time(delay.frame)?, delay.frame.saturating_sub(NEAR));
        let times: Vec<_> =
            (first..window.frames.len().min(delay.frame + NEAR)).map(time).collect();
        let typical_ns = baseline
            .of(run, Measured::LongestJob(stage))
            .median
            .min(own_ns - delay.excess_ns as f64 / 2.0);
        let judge = |(&(span, name), values): (&Key, &Values)| {
            let near = values[values.partition_point(|it| it.0 < first)..]
                .iter()
                .take_while(|it| it.0 < first + times.len());
            let value = near.clone().find(|it| it.0 == delay.frame && it.2 <= delay.period.to)?.1;
            let series: Vec<_> = near.clone().map(|it| [it.0 as f64, it.1]).collect();
            let counts_on = slope(&series, TREND_CORRELATION).is_some();
            let pairs: Vec<_> = near.filter_map(|it| Some([it.1, times[it.0 - first]?])).collect();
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
            let strength = value / most.max(f64::MIN_POSITIVE);
            (is_far || follows).then_some((strength, Detail::Input { name, span, value, typical }))
        };
        let (_, detail) = self.0.iter().filter_map(judge).max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Why { detail, ..Why::new(Reason::Input, delay.excess_ns) })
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
