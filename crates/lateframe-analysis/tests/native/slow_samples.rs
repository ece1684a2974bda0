//! Sampled frames that are slow for another reason than the profiler.

use lateframe_analysis::AnswerFormat;
use lateframe_core::format::{Block, Record, RecorderId};

use crate::layers::{PROVIDER, layer};
use crate::script::{MS, Recorded, Script, frame, ids, served};

/// 2,000 frames of 5 ms. Each of `samples` is a sampled frame's id, its time, and where its layers
/// were recorded, their time.
fn model(deadline_ms: u64, samples: &[(u64, u64, Option<u64>)]) -> Recorded {
    let (mut script, recorder) = (Script::new(deadline_ms), RecorderId(1));
    script.trace.block(Block::Layered { recorder });
    script.trace.block(Block::Track { recorder, id: PROVIDER, domain: "npu", name: "layers" });
    for (id, at) in (0..2000).map(|id| (id, 1000 * id + 1)) {
        let sample = samples.iter().find(|it| it.0 == id);
        let mut steps = served(frame(id), at, sample.map_or(5, |it| it.1));
        if let Some(&(_, ms, layers_ms)) = sample {
            steps.insert(2, (at, Record::Sampled { frame: frame(id), is_held_up: false }));
            steps.insert(3, (at, Record::LayersFollow { ticket: id }));
            steps.extend(layers_ms.map(|it| (at + ms, layer((id, frame(id)), 'c', 0, it * MS))));
        }
        script.on(1, steps);
    }
    script.finish()
}

const MAX: &str = "[frames]\nmax = '80ms'";

#[test]
fn one_that_is_late_by_more_than_the_others_cost_is_late_sifted_or_not() {
    for layers in [None, Some(())] {
        let samples = [(1, 90, layers.map(|()| 6)), (101, 865, layers.map(|()| 780))];
        let whole = model(80, &samples);
        for trace in [whole.sifted(40_000).sifted(20_000), whole] {
            let counts =
                ["count", "late", "latency/max_ns", "sampled/count", "sampled/latency/max_ns"];
            assert_eq!(trace.counts(counts), [1999, 1, 865 * MS, 1, 90 * MS]);
            assert_eq!(ids(&trace.explain()["late_frames"]), [101]);
            assert_eq!(trace.explain()["late_frames"][0]["cause"]["kind"], "run");
            trace.assert_checks(&[(MAX, 1, "865 ms")]);
        }
        let whole = model(0, &samples);
        for trace in [whole.sifted(40_000).sifted(20_000), whole] {
            trace.assert_checks(&[
                (MAX, 1, "865 ms"),
                ("[stages.a]\nmax = '80ms'", 1, "865 ms"),
                ("deadline = '80ms'\n[frames]\nmiss_rate = '0%'", 1, ""),
                ("[frames]\nmax = '800ms'", 0, ""),
            ]);
        }
    }
}

#[test]
fn its_row_and_its_story_say_that_it_is_both() {
    let trace = model(80, &[(1, 90, None), (101, 865, None)]);
    let table = trace.table(&["late", "sampled"]);
    assert_eq!([&table[1], &table[101]], ["false,true", "true,true"]);
    assert!(trace.explain_as(AnswerFormat::Text).contains("late by more than that cost"));
}

#[test]
fn ordinary_ones_stay_apart_however_far_over_the_deadline() {
    let samples: Vec<_> = (0..20).map(|at| (100 * at + 1, 200 + 3 * at, None)).collect();
    let with_layers = [(1, 90, Some(5)), (101, 92, Some(5))];
    assert_eq!(model(1, &with_layers).counts(["late", "sampled/count"]), [1998, 2]);
    let whole = model(80, &samples);
    for trace in [whole.sifted(20_000), whole] {
        assert_eq!(trace.counts(["late", "sampled/count"]), [0, 20]);
        trace.assert_checks(&[(
            "[frames]\nmax = '6ms'\nmiss_rate = '0%'\n[stages.a]\nmax = '6ms'",
            0,
            "",
        )]);
    }
}

#[test]
fn time_outside_the_layers_is_the_profilers_and_time_inside_is_not() {
    let late = |samples: &[_]| model(80, samples).counts(["late"])[0];
    assert_eq!(late(&[(1, 865, Some(6))]), 0);
    assert_eq!(late(&[(1, 865, Some(780))]), 1);
    assert_eq!(late(&[(1, 20, Some(6)), (101, 865, Some(6))]), 0);
    assert_eq!(late(&[(1, 865, Some(780)), (101, 865, Some(780))]), 2);
}

#[test]
fn where_nothing_shows_the_cost_no_limit_that_it_is_over_passes() {
    let whole = model(80, &[(1, 865, None)]);
    for trace in [whole.sifted(20_000), whole] {
        let words = "does not show what the profiler added to 1 sampled frame";
        trace.assert_checks(&[
            (MAX, 2, words),
            ("[frames]\nmiss_rate = '0%'", 2, words),
            ("[stages.a]\nmax = '80ms'", 2, words),
            ("[frames]\nmax = '865ms'\np99 = '6ms'", 0, ""),
        ]);
    }
}

#[test]
fn time_lost_before_the_sampled_stage_is_not_the_profilers() {
    let mut script = Script::new(33);
    for (id, at) in (0..60).map(|id| (id, 1000 * id + 1)) {
        let is_sampled = id % 20 == 10;
        let start = at + if is_sampled { 300 } else { 1 };
        let mut steps = served(frame(id), start, 2);
        steps[0].0 = at;
        if is_sampled {
            steps.insert(2, (start, Record::Sampled { frame: frame(id), is_held_up: false }));
        }
        script.on(1, steps);
    }
    assert_eq!(ids(&script.finish().explain()["late_frames"]), [10, 30, 50]);
}
