//! Chooses the frames to explain, those to compare them with, and so the times to look at closely.

use crate::analyse::{Ending, FrameNo, Limits, Outline, Outlines, Survey, Windows};
use crate::model::{Selection, Tables, Time};

/// A late frame's cause may lie with one of this many frames before it, although those were on time.
const LEAD_IN: usize = 16;
/// Typical times come from up to this many on-time frames, and from about this many spans.
const SAMPLE_FRAMES: u64 = 10_000;
const SAMPLE_SPANS: u64 = 500_000;
const LEAST_SAMPLE: u64 = 32;

/// Whether all that happened during `frame` was kept.
pub(crate) fn is_kept(frame: &Outline, tables: &Tables) -> bool {
    let kept = &tables.source_of(frame.id.run).kept;
    kept.as_ref().is_none_or(|kept| kept.covers(frame.begin, frame.end))
}

/// A well-mixed number, so that a sample keeps in step with no pattern in what it is drawn from.
#[inline]
pub(crate) fn mixed(number: u64) -> u64 {
    let once = |it: u64| (it ^ it >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    once(once(once(number.wrapping_add(1))))
}

pub(crate) fn lot(frame: &Outline) -> u64 {
    mixed(frame.id.id)
}

pub(super) struct Subjects {
    /// To explain, as they began.
    pub(super) frames: Vec<FrameNo>,
    /// On time, or of a run that has no such frame. By run.
    pub(super) sample: Vec<FrameNo>,
    /// Those that the windows touch, as they began.
    pub(super) cast: Vec<FrameNo>,
    pub(super) windows: Windows,
}

impl Subjects {
    /// `is_asked` picks frames to explain although they are neither late nor dropped.
    pub(super) fn choose(
        survey: &Survey,
        limits: &Limits,
        tables: &Tables,
        is_asked: impl Fn(&Outline) -> bool,
    ) -> Self {
        let outlines = &survey.outlines;
        let order = outlines.in_time_order(tables);
        let timeline = |no: FrameNo| tables.timeline_of(outlines[no].id.run);
        let (mut frames, mut windows) = (Vec::new(), Vec::new());
        for order in order.chunk_by(|&a, &b| timeline(a) == timeline(b)) {
            for (at, &no) in order.iter().enumerate() {
                let frame = &outlines[no];
                if limits.is_late(frame)
                    || frame.is_dropped()
                    || frame.is_held_up()
                    || is_asked(frame)
                {
                    frames.push(no);
                    let lead_in = outlines[order[at.saturating_sub(LEAD_IN)]].begin;
                    windows.push((timeline(no), lead_in, frame.end));
                }
            }
        }
        let spans = survey.figures.spans.iter().map(|row| row.count).fold(1, u64::saturating_add);
        let frames_for_spans = SAMPLE_SPANS.saturating_mul(outlines.len() as u64) / spans;
        let sample = sample(outlines, limits, frames_for_spans.min(SAMPLE_FRAMES), tables);
        windows
            .extend(sample.iter().map(|&no| (timeline(no), outlines[no].begin, outlines[no].end)));
        let windows = Windows::new(windows, tables);
        let cast = order.into_iter().filter(|&no| windows.touches(&outlines[no], tables)).collect();
        Self { frames, sample, cast, windows }
    }
}

fn sample(outlines: &Outlines, limits: &Limits, size: u64, tables: &Tables) -> Vec<FrameNo> {
    let finished = outlines.iter().filter(|(_, frame)| frame.ending == Ending::Finished);
    let finished: Vec<_> = finished.map(|(no, _)| no).collect();
    let mut sample = Vec::new();
    for run in finished.chunk_by(|&a, &b| outlines[a].id.run == outlines[b].id.run) {
        let rank = |no: FrameNo| {
            let frame = &outlines[no];
            (limits.is_on_time(frame), is_kept(frame, tables), !frame.is_apart())
        };
        let best = run.iter().map(|&no| rank(no)).max();
        let mut fit: Vec<_> = run.iter().copied().filter(|&no| Some(rank(no)) == best).collect();
        let share = (size * run.len() as u64 / finished.len() as u64).max(LEAST_SAMPLE) as usize;
        if share < fit.len() {
            fit.select_nth_unstable_by_key(share, |&no| lot(&outlines[no]));
            fit.truncate(share);
            fit.sort_unstable();
        }
        sample.extend(fit);
    }
    sample
}

/// Says whether a frame is in `selection`, whose window counts from each source's origin.
pub(super) fn is_selected(
    frame: &Outline,
    selection: &Selection,
    (from, to): (Time, Time),
    origins: &[Time],
    tables: &Tables,
) -> bool {
    let origin = origins[tables[frame.id.run].source.index()];
    let since = |time: Time| Time(time.0.saturating_sub(origin.0));
    selection.names(frame.id, tables) && since(frame.end) >= from && since(frame.begin) <= to
}
