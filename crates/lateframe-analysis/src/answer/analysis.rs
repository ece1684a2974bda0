//! The second pass, from choosing windows to the findings in each.

use std::mem::take;

use rustc_hash::FxHashSet;

use crate::baseline::{Baseline, Limits, Samples, use_board_means};
use crate::cause::{Finding, Judge, Remedy, learn};
use crate::figures::{FirstPass, HoleRow};
use crate::frames::FrameSummary;
use crate::graph::{Backlog, Context, Graph};
use crate::model::{NameId, Tables};
use crate::window::{Choice, Plan, Purpose, Windows};
use crate::{Error, Trace};

pub(crate) struct Analysis<'a> {
    pub(crate) tables: &'a Tables,
    pub(crate) pass: FirstPass,
    pub(crate) limits: Limits,
    pub(crate) baseline: Baseline,
    /// `None` where no frame needs a closer look.
    pub(super) windows: Option<Windows<'a>>,
}

impl<'a> Analysis<'a> {
    /// Reads the frames that `is_subject` picks for `purpose`, and a sample to compare them with. With
    /// `needs_sample`, it reads the sample even if there are no such frames.
    pub(crate) fn new(
        trace: &'a Trace,
        pass: FirstPass,
        (purpose, needs_sample): (Purpose, bool),
        mut is_subject: impl FnMut(&FrameSummary, &Limits) -> bool,
    ) -> Result<Self, Error> {
        let (tables, limits) = (&trace.tables, Limits::new(&pass, trace));
        let (mut plan, mut is_needed) =
            (Plan::new(pass.spans_a_frame(), pass.has_numbers, tables), needs_sample);
        let (mut number, mut fit) = (0, vec![0; tables.runs.len()]);
        let holes = pass.figures.holes.iter().filter(|_| purpose == Purpose::Explain);
        let holes: FxHashSet<_> = holes.map(HoleRow::subject).collect();
        is_needed |= !holes.is_empty();
        pass.summaries.for_each(|frame| {
            let own =
                Choice { is_subject: is_subject(&frame, &limits), is_calm: limits.is_calm(&frame) };
            plan.add(purpose, number, &frame, own);
            if !holes.is_empty() {
                let is_subject = holes.contains(&(frame.id, frame.begin));
                plan.add(Purpose::Holes, number, &frame, Choice { is_subject, ..own });
            }
            plan.add(
                Purpose::Sample,
                number,
                &frame,
                Choice { is_subject: limits.is_in_sample(&frame, &mut fit), ..own },
            );
            (number, is_needed) = (number + 1, is_needed || own.is_subject);
        })?;
        let windows = is_needed.then(|| plan.read(trace, &pass.observation)).transpose()?;
        let (analysis, mut samples) = (
            Self { tables, pass, limits, baseline: Baseline::default(), windows },
            Samples::default(),
        );
        analysis.for_each_graph(Purpose::Sample, &[], |graph| {
            [graph]
                .into_iter()
                .chain(&graph.legs)
                .for_each(|it| learn(it, &analysis.limits, &mut samples));
            Ok(())
        })?;
        let mut baseline = samples.finish();
        use_board_means(&mut baseline, tables);
        Ok(Self { baseline, ..analysis })
    }

    /// In order. Each segment says which of the names in `watched` it is inside.
    pub(crate) fn for_each_graph(
        &self,
        purpose: Purpose,
        watched: &[NameId],
        mut visit: impl FnMut(&Graph<'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let context = Context { order: &self.pass.order, baseline: &self.baseline, purpose };
        let (Some(windows), mut backlog) = (&self.windows, Backlog::default()) else {
            return Ok(());
        };
        windows.for_each(purpose, watched, |window| {
            let graph = Graph::new(window, context, take(&mut backlog));
            visit(&graph).map(|()| backlog = graph.into_backlog())
        })
    }

    /// Calls `visit` with the findings for each window's selected subjects, as they began.
    pub(crate) fn judge(
        &self,
        is_selected: impl Fn(&FrameSummary) -> bool,
        mut visit: impl FnMut(&Graph<'a>, &[Finding]) -> Result<(), Error>,
    ) -> Result<Vec<Remedy>, Error> {
        let mut judge = Judge::new(&self.baseline, &self.limits);
        self.for_each_graph(Purpose::Explain, &[], |graph| {
            visit(graph, &judge.judge(graph, &is_selected))
        })?;
        Ok(judge.remedies())
    }
}
