//! Scores causes and predictions against the simulator, played again with the one thing changed.
//! `cargo xtask bench-accuracy` prints the tables.

use lateframe_analysis::{AnswerFormat, Changes, Selection};
use serde_json::Value;

use crate::pipeline::Pipeline;
use crate::{deadline, explain, open, shapes};

/// `SEED` sets it, to score other draws than those of the test.
fn seed() -> u64 {
    std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap())
}

pub(crate) fn has_fields(cause: &Value, fields: &Value) -> bool {
    fields.as_object().unwrap().iter().all(|(key, value)| cause[key] == *value)
}

/// How many late frames the removal of exactly one fault cures, and those that were given another cause.
fn score(pipeline: &Pipeline, deadline_micros: u64) -> (usize, Vec<String>) {
    let (draws, limit) = (pipeline.draw(seed()), deadline_micros as f64);
    let played = pipeline.play_with(&draws, true);
    let mut cures = vec![Vec::new(); played.latencies.len()];
    for fault in &played.faults {
        let without = pipeline.play_with(&draws.without(fault.job), false).latencies;
        let cured =
            (0..cures.len()).filter(|&it| played.latencies[it] > limit && without[it] <= limit);
        cured.collect::<Vec<_>>().into_iter().for_each(|frame| cures[frame].push(&fault.cause));
    }
    let (found, _) = explain(&played.events, &deadline(deadline_micros), &Selection::all());
    let late = found["late_frames"].as_array().unwrap();
    let scored = cures.iter().enumerate().filter(|it| it.1.len() == 1);
    let wrong = scored.clone().filter_map(|(frame, planted)| {
        let (run, id) = pipeline.tag(frame);
        let own = late.iter().find(|it| it["run"] == run && it["id"] == id).unwrap();
        let problem = format!(
            "{run} {id} {}: {} is given as {}",
            own["latency_ns"], planted[0], own["cause"]
        );
        (!has_fields(&own["cause"], planted[0])).then_some(problem)
    });
    (scored.count(), wrong.collect())
}

#[test]
#[ignore = "slow without optimisation"]
fn the_one_fault_whose_removal_cures_a_frame_is_its_cause() {
    let (mut all, mut wrong) = (0, Vec::new());
    println!("| Pipeline | Frames that one fault explains | Given that cause |\n|---|---|---|");
    for (name, pipeline, deadline) in shapes::all() {
        let (count, problems) = score(&pipeline, deadline);
        println!("| {name} | {count} | {} |", count - problems.len());
        assert!(count >= 30, "{name}");
        all += count;
        wrong.extend(problems.into_iter().map(|it| format!("{name}: {it}")));
    }
    println!("| All | {all} | {} |", all - wrong.len());
    assert!(wrong.len() * 200 <= all, "{}", wrong.join("\n"));
}

/// p50, p99 and the late count, with percentiles by nearest rank.
fn figures(mut latencies: Vec<f64>, deadline: u64) -> [f64; 3] {
    latencies.sort_by(f64::total_cmp);
    let at = |percent: usize| latencies[(latencies.len() * percent).div_ceil(100) - 1];
    [at(50), at(99), latencies.iter().filter(|&&it| it > deadline as f64).count() as f64]
}

/// Each change to the stage `infer` or to the rate, with the pipeline that has it.
fn changes(pipeline: &Pipeline) -> Vec<(Changes, Pipeline)> {
    let scaled = |factor| {
        let mut changed = pipeline.clone();
        changed.stages[1].scale = factor;
        (Changes::new().scale("infer", factor), changed)
    };
    let faster = |rate: f64| {
        let changed = Pipeline { period: pipeline.period / rate, ..pipeline.clone() };
        (Changes::new().rate(rate), changed)
    };
    let count = pipeline.workers[1] + 1;
    let staffed = (Changes::new().workers("infer", count), pipeline.clone().with_workers(1, count));
    vec![scaled(1.0), scaled(0.5), scaled(1.15), faster(0.7), faster(1.15), staffed]
}

/// The worst error in p50, p99 and the late count over all changes, in percent.
fn worst_errors(pipeline: &Pipeline, limit: u64) -> [f64; 3] {
    let (draws, mut worst) = (pipeline.draw(seed()), [0.0f64; 3]);
    let trace = open(&pipeline.play_with(&draws, true).events, &deadline(limit));
    for (changes, changed) in changes(pipeline) {
        let mut json = Vec::new();
        trace.predict(&changes).unwrap().write(AnswerFormat::Json, &mut json).unwrap();
        let after = &serde_json::from_slice::<Value>(&json).unwrap()["after"];
        let micros = |key: &str| after["latency"][key].as_f64().unwrap() / 1e3;
        let found = [micros("p50_ns"), micros("p99_ns"), after["late"].as_f64().unwrap()];
        let real = figures(changed.play_with(&draws, false).latencies, limit);
        let error = |at: usize| 100.0 * (found[at] - real[at]).abs() / real[at].max(1.0);
        worst = [0, 1, 2].map(|at| worst[at].max(error(at)));
    }
    worst
}

#[test]
#[ignore = "slow without optimisation"]
fn a_prediction_is_within_3_percent_of_the_changed_pipeline() {
    let mut wrong = Vec::new();
    println!("| Pipeline | Worst error in p50 | In p99 | In the late count |\n|---|---|---|---|");
    for (name, pipeline, limit) in shapes::all() {
        let pipeline = Pipeline { frames: 5 * pipeline.frames, ..pipeline };
        let errors @ [p50, p99, late] = worst_errors(&pipeline, limit);
        println!("| {name} | {p50:.2}% | {p99:.2}% | {late:.2}% |");
        let is_bound = !shapes::AMBIGUOUS.contains(&name);
        wrong.extend((is_bound && errors.iter().any(|&it| it > 3.0)).then_some(name));
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}
