//! Runs both passes on the newest events, and gives what has not been said yet.

use super::count::Counter;
use super::due::Due;
use super::freezes::{self, Freezes};
use super::{LateFrame, StuckFrame, Update, late};
use crate::answer::{Analysis, Missed};
use crate::baseline::Limits;
use crate::cause::Verdict;
use crate::frames::FrameSummary;
use crate::model::{Time, UNKNOWN_RUN};
use crate::window::Purpose;
use crate::{Error, Trace};

/// How many frames show what is typical.
pub(super) const SAMPLE_FRAMES: u64 = 512;
const MOST_STUCK: usize = 32;

pub(super) struct Found<'a> {
    pub(super) counter: Counter<'a>,
    pub(super) analysis: Analysis<'a>,
    pub(super) due: Due,
    pub(super) late: Vec<LateFrame>,
    /// The same frames, for choosing what to keep.
    pub(super) missed: Vec<Missed>,
    /// The times that holes need, of which it is too early to say whether they are freezes.
    pub(super) unconfirmed: Vec<(Time, Time)>,
    pub(super) now: Time,
    freezes: Vec<LateFrame>,
}

impl<'a> Found<'a> {
    /// The trace has every frame since `whole_from`. Without a `now`, that is the time of its last event.
    pub(super) fn new(
        trace: &'a Trace,
        mut counter: Counter<'a>,
        freezes: &mut Freezes,
        (whole_from, now): (Time, Option<Time>),
        most_detailed: usize,
    ) -> Result<Self, Error> {
        let tables = &trace.tables;
        let mut pass = trace.first_pass_with(None, &mut counter)?;
        let unconfirmed = freezes.choose(&mut pass, counter.horizon(), tables)?;
        let now = now.unwrap_or(pass.time_range.1);
        let due = Due::find(&mut counter, &pass.summaries, &Limits::new(&pass, trace), now)?;
        // The others are looked at too, since a backlog may begin with them.
        let is_subject = |frame: &FrameSummary, limits: &Limits| {
            let is_amiss = limits.is_late(frame) || frame.is_dropped() || frame.is_held_up();
            is_amiss
                && !due.late.is_empty()
                && (frame.last >= whole_from || due.late.contains_key(&counter.key(frame)))
        };
        let mut analysis = Analysis::new(trace, pass, (Purpose::Explain, false), is_subject)?;
        let freezes = freezes::explain(&mut analysis)?;
        let (mut late, mut missed) = (Vec::new(), Vec::new());
        let plain = due.late.len().saturating_sub(most_detailed);
        analysis.judge(
            |frame| due.late.contains_key(&counter.key(frame)),
            |graph, findings| {
                for finding in findings.iter().filter(|it| it.verdict == Verdict::Late) {
                    let frame = graph.window.frame(finding.frame);
                    let Some(said) = due.late.get(&counter.key(frame)) else { continue };
                    let detail = (late.len() >= plain)
                        .then(|| late::detail(&analysis, graph, finding))
                        .flatten();
                    let (is_new, is_final) = (!said.is_late, said.is_final);
                    late.push(LateFrame {
                        is_new,
                        is_final,
                        detail,
                        ..LateFrame::new(frame, finding.cause.as_ref(), tables)
                    });
                    missed.push(Missed::new(graph, finding));
                }
                Ok(())
            },
        )?;
        Ok(Self { counter, analysis, due, late, missed, unconfirmed, now, freezes })
    }

    /// Without its times.
    pub(super) fn into_update(self) -> Update {
        let Self { counter, analysis, due, late, freezes, .. } = self;
        let tables = analysis.tables;
        let mut runs = counter.finish();
        let mut stuck = Vec::new();
        for (frame, own, is_stuck) in due.open {
            let (run, id, age_ns) = (&tables[frame.id.run].name, frame.id.id, frame.age_ns());
            runs[run].in_flight += 1;
            runs[run].stuck += u64::from(is_stuck);
            let stage = own.open_stage.map(|name| tables[name].into());
            stuck.extend((is_stuck && stuck.len() < MOST_STUCK).then(|| StuckFrame {
                run: run.clone(),
                id,
                age_ns,
                stage,
            }));
        }
        runs.retain(|name, run| name != UNKNOWN_RUN || run.in_flight > 0 || !run.ended.is_empty());
        Update { runs, late, freezes, stuck, ..Update::default() }
    }
}
