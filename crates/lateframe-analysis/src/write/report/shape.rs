//! Says in words that a run's latency steps, drifts, has a spell or has two peaks.

use std::io::{self, Write};

use crate::figures::{Figures, Shape, ShapeFigure, ShapeKind};
use crate::model::units::{duration, number, percent, run_label, shortened};
use crate::write::table::{line, paragraph};

const MOST_SHAPES: usize = 5;
/// A summary has only the shapes with this factor between their sides, or this difference in the
/// share that is late.
const BRIEF_FACTOR: f64 = 1.5;
const BRIEF_LATE_DIFFERENCE: f64 = 0.05;

pub(super) fn write(report: &Figures, is_brief: bool, out: &mut impl Write) -> io::Result<()> {
    let mut shapes = report.shapes.iter().filter(|it| !is_brief || is_important(it));
    shapes.by_ref().take(MOST_SHAPES).try_for_each(|it| paragraph(out, &sentences(it, report)))?;
    match shapes.count() as u64 {
        0 => Ok(()),
        more => line(out, &format!("JSON has the shapes of {} more of the runs.", number(more))),
    }
}

fn is_important(Shape { from, to, .. }: &Shape) -> bool {
    let (times, late) = (from.latency_ns.zip(to.latency_ns), from.late_share.zip(to.late_share));
    times.is_some_and(|(from, to)| from.max(to) as f64 >= from.min(to) as f64 * BRIEF_FACTOR)
        || late.is_some_and(|(from, to)| (to - from).abs() >= BRIEF_LATE_DIFFERENCE)
}

pub(in crate::write) fn sentences(shape: &Shape, report: &Figures) -> String {
    let Shape { kind, figure, from, to, .. } = shape;
    let both = |from: Option<u64>, to: Option<u64>| Some((duration(from?), duration(to?)));
    let (from_time, to_time) = both(from.latency_ns, to.latency_ns).unwrap_or_default();
    let late = from.late_share.zip(to.late_share).filter(|(from, to)| from != to);
    let late = late.map(|(from, to)| (percent(from), percent(to)));
    let rises = (to.latency_ns, to.late_share) > (from.latency_ns, from.late_share);
    let run = shortened(&run_label(&shape.run, shape.instance), 60);
    let subject =
        if report.runs.len() > 1 { format!("Latency of {run}") } else { "Latency".into() };

    let change = match kind {
        ShapeKind::Step | ShapeKind::Spell => {
            let moment = |ns: Option<u64>, id: Option<u64>| {
                ns.zip(id).map(|(ns, id)| format!("{} (frame {id})", duration(ns)))
            };
            let start = moment(shape.at_ns, shape.frame_id).unwrap_or_default();
            let name = if *figure == ShapeFigure::P90 { "p90" } else { "p50" };
            let figures = match (figure, late) {
                (ShapeFigure::LateShare, Some((from, to))) => {
                    format!("late frames go from {from} to {to}")
                }
                (_, Some((from, to))) => format!(
                    "{name} goes from {from_time} to {to_time}, and late frames from {from} to {to}"
                ),
                (_, None) => format!("{name} goes from {from_time} to {to_time}"),
            };
            let way = if rises { "up" } else { "down" };
            match moment(shape.until_ns, shape.last_frame_id) {
                Some(end) => format!("is {way} for one spell, from {start} to {end}: {figures}"),
                None => format!("steps {way} at {start}: {figures}"),
            }
        }
        ShapeKind::Drift => {
            let late = late.map(|(from, to)| format!(", and late frames go from {from} to {to}"));
            let way = if rises { "climbs" } else { "falls" };
            format!("{way} over the run from {from_time} to {to_time}{}", late.unwrap_or_default())
        }
        ShapeKind::TwoPeaks => format!(
            "has two peaks, at {from_time} and {to_time}, with {} of frames in the upper",
            percent(to.share)
        ),
    };
    let stage = shape.stage.as_ref().map(|stage| {
        let (what, verb, link) = match kind {
            ShapeKind::TwoPeaks => ("difference", "takes", "and"),
            _ => ("change", "goes from", "to"),
        };
        let times = both(from.stage_ns, to.stage_ns)
            .map(|(from, to)| format!(", which {verb} {from} {link} {to}"));
        let wait = if shape.is_wait { "the wait for " } else { "" };
        format!(" The {what} is in {wait}{}{}.", shortened(stage, 60), times.unwrap_or_default())
    });
    format!("{subject} {change}.{}", stage.unwrap_or_default())
}
