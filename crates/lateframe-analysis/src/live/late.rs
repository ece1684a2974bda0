//! A late frame as data that outlives the trace that it was found in.

use std::cmp::Reverse;

use itertools::Itertools;

use super::count::reference_ns;
use super::{Detail, LateFrame, StageRun, Told};
use crate::answer::Analysis;
use crate::cause::{Cause, Finding};
use crate::frames::FrameSummary;
use crate::graph::Graph;
use crate::model::{Reason, Tables};
use crate::write::cause_label;

/// The bars leave room for their labels in 80 columns.
pub(super) const BAR_WIDTH: u64 = 24;
/// Of a frame with more stages or kernels than this, the longest are given.
const MOST_STAGES: usize = 256;

/// Every kind of reason.
pub fn reasons() -> impl Iterator<Item = String> {
    Reason::ALL.into_iter().map(Some).map(word)
}

/// As JSON has it.
pub(super) fn word(reason: Option<Reason>) -> String {
    serde_json::json!(reason.unwrap_or(Reason::Unknown)).as_str().unwrap_or_default().into()
}

impl LateFrame {
    pub(super) fn new(frame: &FrameSummary, cause: Option<&Cause>, tables: &Tables) -> Self {
        Self {
            run: tables[frame.id.run].name.clone(),
            id: frame.id.id,
            begin_ns: reference_ns(frame.begin),
            age_ns: frame.age_ns(),
            stage: cause.and_then(|it| it.class.stage).map_or("", |name| &tables[name]).into(),
            reason: word(cause.and_then(|it| it.why).map(|why| why.0.kind)),
            is_outlier: !frame.is_late,
            is_new: true,
            is_final: true,
            detail: None,
        }
    }
}

pub(super) fn detail<'a>(
    analysis: &Analysis<'a>,
    graph: &Graph<'a>,
    finding: &Finding,
) -> Option<Box<Detail>> {
    let (tables, window, frame) =
        (analysis.tables, &graph.window, graph.window.frame(finding.frame));
    let (row, mut account) = analysis.row_of(graph, finding)?;
    let told = Told::new(&account, true, BAR_WIDTH);
    account.parts.clear();
    account.milestone.iter_mut().for_each(|leg| leg.parts.clear());
    let jobs = window.jobs[window.spans_of(finding.frame)].iter().filter(|job| job.is_recorded());
    let longest = jobs.k_smallest_by_key(MOST_STAGES, |job| Reverse(job.ns()));
    let stages = longest.sorted_by_key(|job| (job.start, Reverse(job.end))).map(|job| StageRun {
        name: tables[job.name].into(),
        track: tables[job.track].name.clone(),
        start_ns: job.start - frame.begin,
        ns: job.end.ns_since(job.start),
    });
    let process = frame.track.and_then(|track| tables[track].process()).map(|it| &tables[it]);
    Some(Box::new(Detail {
        label: cause_label(&row),
        told,
        account: serde_json::json!(account),
        begin_unix_ns: tables.source_of(frame.id.run).unix_ns(frame.begin),
        pid: process.map(|it| it.pid),
        stages: stages.collect(),
    }))
}
