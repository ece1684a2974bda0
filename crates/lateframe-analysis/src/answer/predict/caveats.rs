//! What a prediction assumes, and where the recording cannot support it.

use itertools::Itertools;

use super::changes::Named;
use super::play::{Played, Workers};
use crate::answer::analysis::Analysis;
use crate::model::NameId;
use crate::model::units::{count, duration, percent, printable, shortened, three_digits};

/// Workers or cores that are busy for this share of the time have none to spare.
const SATURATED: f64 = 0.95;
const CROWDED_CORES: f64 = 0.85;
/// A stage needs a core for each worker if it is on one for this share of its time.
const ON_CPU: f64 = 0.5;
/// A replay with no change may be this far from the recording before that is worth a word.
const TOLERANCE: f64 = 0.05;

/// The assumptions, and the warnings.
pub(super) fn of(
    analysis: &Analysis,
    changes: &Named,
    unchanged: &Played,
    changed: &Played,
) -> (Vec<String>, Vec<String>) {
    let (tables, figures, facts) = (analysis.tables, &analysis.pass.figures, &changed.facts);
    let name = |name: NameId| shortened(&printable(&tables[name]), 60);
    let is_device =
        |workers: &Workers| workers.track.is_some_and(|track| tables[track].thread.is_none());
    let cores = tables.sources.iter().filter_map(|source| source.cores).min().map(|it| it as usize);
    let mut warnings: Vec<_> = figures.doubts().cloned().collect();
    let mut assumptions = vec![
        "Every other stage takes as long as it did, slow runs included, however busy the machine gets".to_owned(),
        match facts.chained {
            0 if changes.rate == 1.0 => "Frames come when they did, however long earlier ones take".into(),
            0 => "Frames come in the same pattern as they did, only sooner or later".into(),
            _ => "Each frame begins as long after the one before it ends as it did".into(),
        },
    ];
    assumptions.extend(
        facts.has_batches.then(|| "Batches keep their largest size and their timeout".into()),
    );
    let dropping =
        facts.workers.iter().filter(|it| it.1.drops_when_full).map(|it| name(*it.0)).join(" and ");
    assumptions.push(match dropping.is_empty() {
        true => "No queue drops a frame that it did not drop in the recording".into(),
        false => format!(
            "The queue before {dropping} drops frames when it is as full as it was at its drops"
        ),
    });
    if facts.unexplained_drops > 0 {
        warnings.push(format!(
            "no full queue explains {}, so the prediction leaves those as they were",
            count(facts.unexplained_drops, "dropped frame")
        ));
    }

    for &(stage, workers) in &changes.workers {
        let Some(own) = facts.workers.values().find(|it| it.stages.contains(&stage)) else {
            continue;
        };
        let others = own
            .stages
            .iter()
            .filter(|&&it| it != stage)
            .map(|&it| name(it))
            .sorted()
            .take(5)
            .join(", ");
        let also = if others.is_empty() { others } else { format!(", and runs {others} too") };
        let kind = if is_device(own) { "a device of its own that is" } else { "" };
        assumptions.push(format!("Each worker of {} is {kind} as fast as those recorded, takes frames from one queue{also}", name(stage)).replace("  ", " "));
        let used =
            figures.spans.iter().find(|it| it.name == tables[stage]).and_then(|it| it.thread);
        let is_on_cpu = !is_device(own)
            && used
                .is_none_or(|it| it.cpu_ns as f64 >= ON_CPU * (it.cpu_ns + it.off_cpu_ns) as f64);
        let is_python = own
            .track
            .and_then(|it| tables[it].process())
            .is_some_and(|it| tables[it].name.starts_with("python"));
        match cores.filter(|_| is_on_cpu && workers > 1) {
            Some(cores) if workers > cores => warnings.push(format!(
                "{} runs on the CPU, and {workers} workers are more than the {} of the recording; they would slow each other, which it cannot show",
                name(stage), count(cores as u64, "core")
            )),
            Some(_) if is_python => warnings.push(format!("{} runs on the CPU in Python, so more threads help only if it releases the GIL", name(stage))),
            None if is_on_cpu && workers > 1 => assumptions.push(format!("Each worker of {} has a core of its own; the trace does not say how many there were", name(stage))),
            _ => {}
        }
    }
    let cores_used = |played: &Played| played.facts.cpu_ns / played.facts.elapsed_ns.max(1.0);
    if let Some(cores) = cores.filter(|&it| {
        cores_used(changed) > (CROWDED_CORES * it as f64).max(1.1 * cores_used(unchanged))
    }) {
        warnings.push(format!(
            "the stages would keep {} of {} busy, so they would take longer than they did",
            three_digits(cores_used(changed)),
            count(cores as u64, "core")
        ));
    }
    for (stage, before) in
        unchanged.facts.workers.iter().filter(|it| !it.1.is_unlimited && facts.chained == 0)
    {
        let Some(after) = facts.workers.get(stage) else { continue };
        if before.busy() >= SATURATED && is_device(before) {
            warnings.push(format!(
                "the device that runs {} was already busy {} of the time, so the recording cannot show how it would behave with more work or more queues",
                name(*stage), percent(before.busy())
            ));
        }
        if after.busy() >= SATURATED && !after.drops_when_full {
            warnings.push(format!(
                "{} would be busy {} of the time, so its queue may grow without end; a longer recording would give worse latencies",
                name(*stage), percent(after.busy())
            ));
        }
    }
    if facts.chained > 0 && (changes.rate != 1.0 || !changes.workers.is_empty()) {
        warnings.push("the program begins a frame only when the one before has ended, so the recording cannot show another rate, or work for more workers".into());
    }
    let [recorded, replayed] = [&figures.frames, &unchanged.frames]
        .map(|it| [("p50", it.latency.p50_ns), ("p99", it.latency.p99_ns)]);
    for ((figure, recorded), (_, replayed)) in recorded.into_iter().zip(replayed) {
        if let Some((recorded, replayed)) =
            recorded.zip(replayed).filter(|(a, b)| a.abs_diff(*b) as f64 > TOLERANCE * *a as f64)
        {
            warnings.push(format!(
                "with no change the replay gives a {figure} of {} where the recording has {}, so it lacks some of what held frames up",
                duration(replayed), duration(recorded)
            ));
        }
    }
    (assumptions, warnings)
}
