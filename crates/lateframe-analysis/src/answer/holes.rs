//! Gives each of the longest holes in a run's cadence its cause.

use super::account::Account;
use super::analysis::Analysis;

use crate::Error;
use crate::cause::Judge;
use crate::graph::{Backlog, Context, Graph};
use crate::model::{Selection, Time};
use crate::window::Purpose;

/// A place among the figures' holes, with the account of the frame that stands for it. A hole has
/// none where the thread began its frames on time, and only their own times show it.
pub(crate) type HoleAccount<'a> = (usize, Option<Account<'a>>);

impl<'a> Analysis<'a> {
    /// Adds the causes to the figures, and gives the holes that are selected, the longest first.
    pub(crate) fn explain_holes(
        &mut self,
        selection: &Selection,
    ) -> Result<Vec<HoleAccount<'a>>, Error> {
        let holes = &self.pass.figures.holes;
        let mut found: Vec<_> = holes.iter().map(|_| None).collect();
        if let Some(windows) = self.windows.as_ref().filter(|_| !holes.is_empty()) {
            let context = Context {
                order: &self.pass.order,
                baseline: &self.baseline,
                purpose: Purpose::Holes,
            };
            windows.for_each(Purpose::Holes, &[], |mut window| {
                let subjects = window.add_holes(holes);
                let graph = Graph::new(window, context, Backlog::default());
                for finding in Judge::new(&self.baseline, &self.limits).judge(&graph, |_| true) {
                    if let Some(&(_, hole)) = subjects.iter().find(|it| it.0 == finding.frame) {
                        found[hole] = self.row_of(&graph, &finding);
                    }
                }
                Ok(())
            })?;
        }
        let ((from, to), mut selected) = (selection.times(), Vec::new());
        for (at, (row, found)) in self.pass.figures.holes.iter_mut().zip(found).enumerate() {
            let (cause, account) = found.unzip();
            row.cause = cause.filter(|it| it.kind.is_some());
            let [start, end] = [0, row.ns]
                .map(|ns| Time(0i64.saturating_add_unsigned(row.start_ns.saturating_add(ns))));
            if selection.names(row.frame, self.tables) && end >= from && start <= to {
                selected.push((at, account));
            }
        }
        Ok(selected)
    }
}
