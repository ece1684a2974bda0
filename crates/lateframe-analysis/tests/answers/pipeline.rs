//! A pipeline of first-come, first-served tracks, with faults at known places.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde_json::{Value, json};

use crate::{capture, span};

/// Frames between faults, which is long enough for a backlog to drain.
const CALM: u64 = 50;

#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub(crate) name: &'static str,
    pub(crate) track: usize,
    pub(crate) micros: f64,
    /// Places in the list of stages.
    pub(crate) after: &'static [usize],
    pub(crate) layers: usize,
}

pub(crate) const fn stage(
    name: &'static str,
    track: usize,
    micros: f64,
    after: &'static [usize],
) -> Stage {
    Stage { name, track, micros, after, layers: 0 }
}

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub(crate) stages: Vec<Stage>,
    pub(crate) runs: &'static [&'static str],
    pub(crate) period: f64,
    /// How many frames come together.
    pub(crate) burst: u64,
    pub(crate) frames: u64,
    /// How long each fault lasts, or 0 for none.
    pub(crate) fault: f64,
    /// How much of a stage's deviation is still there at the next frame.
    pub(crate) memory: f64,
}

impl Pipeline {
    pub(crate) fn of(stages: &[Stage]) -> Self {
        Self {
            stages: stages.into(),
            runs: &["cam"],
            period: 20_000.0,
            burst: 1,
            frames: 600,
            fault: 35_000.0,
            memory: 0.0,
        }
    }

    pub(crate) fn linear() -> Self {
        let network = Stage { layers: 4, ..stage("infer", 1, 14_000.0, &[0]) };
        Self::of(&[stage("pre", 0, 4000.0, &[]), network, stage("post", 2, 3000.0, &[1])])
    }

    /// The events, and each fault's time and cause.
    pub(crate) fn play(&self, seed: u64) -> (Vec<Value>, Vec<(f64, Value)>) {
        let (mut random, mut events, mut faults) =
            (fastrand::Rng::with_seed(seed), Vec::new(), Vec::new());
        let (mut free_at, mut drift) = ([0.0f64; 16], vec![0.0; self.stages.len()]);
        let (runs, mut ready) = (self.runs.len() as u64, BinaryHeap::new());
        let mut done = vec![vec![None; self.stages.len()]; (self.frames * runs) as usize];
        let tag = |frame: u64| (self.runs[(frame % runs) as usize], frame / runs);
        for frame in 0..self.frames * runs {
            let (first, behind) = (frame - frame % self.burst, frame % self.burst);
            let time = (first as f64 * self.period / runs as f64).round() + behind as f64;
            events.push(capture(time, tag(frame)));
            ready.push(Reverse((time as u64, frame, 0)));
        }
        while let Some(Reverse((time, frame, at))) = ready.pop() {
            let (Stage { name, track, micros, layers, .. }, (run, id)) =
                (self.stages[at], tag(frame));
            let mut start = free_at[track].max(time as f64) + f64::from(random.u8(5..60));
            let turn = (id / CALM) as usize;
            let is_struck = self.fault > 0.0
                && id % CALM == CALM / 2
                && turn % self.stages.len() == at
                && frame % runs == turn as u64 % runs;
            let kind = is_struck.then(|| ["run", "other_work", "gap"][random.usize(..3)]);
            if kind == Some("other_work") {
                events.push(span("flush", track, start, self.fault, None));
                faults.push((start, json!({"kind": "other_work", "name": "flush"})));
            } else if kind == Some("gap") {
                faults.push((start, json!({"kind": "gap", "stage": name})));
            }
            start += kind.filter(|&kind| kind != "run").map_or(0.0, |_| self.fault);

            let shock = (random.f64() - 0.5) * 0.14 * (1.0 - self.memory * self.memory).sqrt();
            drift[at] = drift[at] * self.memory + shock;
            let (mut end, slow) = (start, random.usize(..layers.max(1)));
            for layer in 0..layers.max(1) {
                let own = if layers > 0 { format!("{name}_{layer}") } else { name.into() };
                let mut length = (micros / layers.max(1) as f64 * (1.0 + drift[at])).round();
                if kind == Some("run") && layer == slow {
                    length += self.fault;
                    faults.push((
                        start,
                        json!({"kind": "run", "name": own, "frame": {"run": run, "id": id}}),
                    ));
                }
                events.extend(
                    (layers > 0).then(|| span(&own, track, end + 1.0, length, Some((run, id)))),
                );
                end += length + 2.0;
            }
            events.push(span(name, track, start, end - start, Some((run, id))));
            (free_at[track], done[frame as usize][at]) = (end, Some(end as u64));
            for (later, stage) in
                self.stages.iter().enumerate().filter(|it| it.1.after.contains(&at))
            {
                let ends: Option<Vec<_>> =
                    stage.after.iter().map(|&it| done[frame as usize][it]).collect();
                ready.extend(
                    ends.map(|ends| Reverse((ends.into_iter().max().unwrap(), frame, later))),
                );
            }
        }
        (events, faults)
    }
}
