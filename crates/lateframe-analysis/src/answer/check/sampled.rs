//! Holds the sampled frames that a report sets apart to a limit, less what the profiler cost.

use super::bounds::{Times, Unseen};
use crate::figures::SampledFrame;
use crate::model::Tables;
use crate::model::units::count;

fn doubtful(frames: u64) -> Option<Unseen> {
    Unseen::counted(frames, |frames| {
        format!(
            "the trace does not show what the profiler added to {}",
            count(frames, "sampled frame")
        )
    })
}

/// Whether the frame, or a part of it that took `ns`, may have been over the limit with no profiler.
fn is_doubtful(frame: &SampledFrame, ns: u64, most_ns: u64) -> bool {
    match frame.cost_ns {
        None => ns > most_ns,
        // The layers of a frame that was discarded might have shown a greater cost.
        Some(_) => frame.mark.is_none() && frame.is_over(most_ns),
    }
}

fn sum<'a>(frames: impl Iterator<Item = &'a SampledFrame>) -> u64 {
    frames.map(|frame| frame.count).fold(0, u64::saturating_add)
}

pub(super) fn add_frames(frames: &[SampledFrame], most_ns: u64, times: &mut Times) {
    let over = frames.iter().filter(|it| it.mark.is_some() && it.is_over(most_ns));
    times.over.extend(over.map(|frame| (frame.age_ns, 1)));
    let unsure = frames.iter().filter(|it| is_doubtful(it, it.age_ns, most_ns));
    times.unseen.extend(doubtful(sum(unsure)));
}

/// Those that are known to be late are no longer set apart.
pub(super) fn perhaps_late(frames: &[SampledFrame], tables: &Tables) -> Option<Unseen> {
    let is_unsure = |it: &&SampledFrame| {
        tables[it.run].deadline_ns.is_some_and(|most_ns| is_doubtful(it, it.age_ns, most_ns))
    };
    doubtful(sum(frames.iter().filter(is_unsure)))
}

/// For the stage of this name and domain.
pub(super) fn add_stages(
    frames: &[&SampledFrame],
    key: (&str, &str),
    most_ns: u64,
    times: &mut Times,
    tables: &Tables,
) {
    let discarded = frames
        .iter()
        .copied()
        .filter(|it| it.mark.is_none() && is_doubtful(it, it.age_ns, most_ns));
    let mut unsure = sum(discarded);
    for frame in frames {
        for stage in frame.stages.iter().filter(|it| (&tables[it.name], &tables[it.domain]) == key)
        {
            match if stage.is_sampled { frame.cost_ns } else { Some(0) } {
                Some(cost_ns) if stage.ns.saturating_sub(cost_ns) > most_ns => {
                    times.over.push((stage.ns, 1))
                }
                Some(_) => {}
                None => unsure = unsure.saturating_add((stage.ns > most_ns).into()),
            }
        }
    }
    times.unseen.extend(doubtful(unsure));
}
