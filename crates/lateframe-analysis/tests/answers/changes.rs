//! Whether `diff` tells change from noise.

use lateframe_analysis::AnswerFormat;
use serde_json::Value;

use crate::pipeline::{Pipeline, stage};
use crate::{deadline, open};

fn diff(before: &Pipeline, after: &Pipeline, seed: u64) -> (Value, String) {
    let [before, after] = [before.play(2 * seed), after.play(2 * seed + 1)]
        .map(|it| open(&it.events, &deadline(33_000)));
    let (diff, mut json, mut text) = (before.diff(&after).unwrap(), Vec::new(), Vec::new());
    diff.write(AnswerFormat::Json, &mut json).unwrap();
    diff.write(AnswerFormat::Text, &mut text).unwrap();
    (serde_json::from_slice(&json).unwrap(), String::from_utf8(text).unwrap())
}

fn changed(found: &Value, table: &str) -> Vec<String> {
    let rows = found[table]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| !["same", "unknown"].contains(&row["verdict"].as_str().unwrap()));
    rows.map(|row| ["name", "figure", "verdict"].map(|key| row[key].as_str().unwrap()).join(" "))
        .collect()
}

#[test]
fn one_workload_is_seldom_called_different_however_much_neighbours_are_alike() {
    let stages = [stage("pre", 0, 4000.0, &[]), stage("infer", 1, 14_000.0, &[0])];
    for memory in [0.0, 0.97] {
        let pipeline = Pipeline { memory, ..Pipeline::of(&stages) };
        let different =
            (0..40).filter(|&seed| diff(&pipeline, &pipeline, seed).0["different"] == true);
        assert!(different.count() <= 2, "with a memory of {memory}");
    }
}

#[test]
fn nor_is_it_with_few_frames() {
    for frames in [10, 30, 50] {
        let pipeline = Pipeline { frames, ..Pipeline::of(&[stage("infer", 0, 14_000.0, &[])]) };
        let different =
            (0..40).filter(|&seed| diff(&pipeline, &pipeline, seed).0["different"] == true);
        assert!(different.count() <= 2, "with {frames} frames");
    }
}

#[test]
fn three_times_the_latency_is_never_called_no_change() {
    for (frames, seed) in [8, 10, 15, 20, 30, 60].into_iter().zip(0..) {
        let [before, after] = [3000.0, 9000.0]
            .map(|us| Pipeline { frames, ..Pipeline::of(&[stage("infer", 0, us, &[])]) });
        let (found, text) = diff(&before, &after, seed);
        assert!(found["different"] == true || frames < 60 && text.contains("too little"), "{text}");
    }
}

#[test]
fn a_stage_that_is_a_tenth_slower_is_found_among_faults_with_its_layers() {
    let (before, mut after) = (Pipeline::linear(), Pipeline::linear());
    after.stages[1].micros *= 1.1;
    let (found, text) = diff(&before, &after, 0);
    let stages = changed(&found, "stages");
    assert!(
        stages.contains(&"infer p50_ns worse".into())
            && stages.iter().all(|row| row.starts_with("infer")),
        "{text}"
    );
    assert_eq!(
        changed(&found, "spans").iter().filter(|row| row.contains("p50")).count(),
        4,
        "{text}"
    );
    let row =
        found["stages"].as_array().unwrap().iter().find(|row| row["name"] == "infer").unwrap();
    assert!(
        (row["low"].as_i64().unwrap()..row["high"].as_i64().unwrap()).contains(&1_400_000),
        "{row}"
    );
    assert!(
        text.contains("Different.") && text.lines().all(|line| line.chars().count() <= 100),
        "{text}"
    );
    assert!(changed(&diff(&after, &before, 1).0, "stages").contains(&"infer p50_ns better".into()));
}

/// As the command gives it, with every row of every table. `--nocapture` prints the figures.
#[test]
#[ignore = "slow without optimisation"]
fn whole_comparisons_are_seldom_wrong_and_find_small_shifts() {
    let count = |label: &str, before: &Pipeline, after: &Pipeline, pairs, row: Option<&str>| {
        let is_found = |&seed: &u64| {
            let found = diff(before, after, seed).0;
            row.map_or(found["different"] == true, |it| {
                changed(&found, "frames").contains(&it.into())
            })
        };
        let found = (0..pairs).filter(is_found).count() as u64;
        println!("{label}: {found} of {pairs}");
        found as f64 / pairs as f64
    };
    let short = Pipeline { frames: 200, fault: 0.0, ..Pipeline::linear() };
    let queued = Pipeline { is_random: true, fault_chance: 0.03, fault: 35_000.0, ..short.clone() };
    let alike = Pipeline { memory: 0.97, ..short.clone() };
    for (label, pipeline) in [("steady", &short), ("alike", &alike), ("queued", &queued)] {
        assert!(count(label, pipeline, pipeline, 100, None) <= 0.05);
    }
    let slowed = |pipeline: &Pipeline, factor| {
        let mut slowed = Pipeline { period: 40_000.0, ..pipeline.clone() };
        slowed.stages.iter_mut().for_each(|stage| stage.scale = factor);
        slowed
    };
    let [before, after] = [1.0, 1.1].map(|factor| slowed(&short, factor));
    assert!(count("p50", &before, &after, 100, Some(" p50_ns worse")) >= 0.95);

    let before =
        Pipeline { frames: 5000, fault: 0.0, ..Pipeline::of(&[stage("infer", 0, 5000.0, &[])]) };
    let after = Pipeline { fault: 5400.0, fault_chance: 0.02, ..before.clone() };
    assert!(count("p99", &before, &after, 20, Some(" p99_ns worse")) >= 0.95);
}

#[test]
fn stages_that_come_and_go_are_listed_and_a_few_frames_prove_nothing() {
    let (before, mut after) = (Pipeline::linear(), Pipeline::linear());
    after.stages[2].name = "track";
    let stages = changed(&diff(&before, &after, 0).0, "stages");
    assert!(
        stages.contains(&"post p50_ns removed".into())
            && stages.contains(&"track p50_ns added".into())
    );

    let few = Pipeline { frames: 5, ..before };
    assert!(diff(&few, &few, 0).1.contains("too little to tell"));
}
