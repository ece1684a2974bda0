//! Groups late and dropped frames by cause.

use std::collections::BTreeMap;

use serde::Serialize;

use super::account::FrameName;
use super::ledger::Class;
use super::{Explanation, Extent, Finding, Kind, State, Verdict};
use crate::analyse::FrameNo;

/// `docs/explain.md` describes each field.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct CauseRow {
    /// `None` for frames that were dropped with nothing holding the pipeline up.
    pub(crate) kind: Option<Kind>,
    pub(crate) name: String,
    pub(crate) stage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) state: Option<State>,
    pub(crate) late: u64,
    pub(crate) dropped: u64,
    /// Those that are in both of the counts above.
    pub(crate) late_dropped: u64,
    /// The frames, or batches, in which it arose.
    pub(crate) occurrences: Option<u64>,
    pub(crate) worst: FrameName<String>,
    pub(crate) worst_latency_ns: Option<u64>,
    pub(crate) extent: Extent,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) paced: bool,
    /// Places among the findings, the worst first.
    #[serde(skip)]
    pub(crate) members: Vec<u32>,
}

pub(super) fn rank(explanation: &Explanation) -> Vec<CauseRow> {
    let (findings, scene) = (&explanation.findings, &explanation.scene);
    let mut groups = BTreeMap::<_, Vec<u32>>::new();
    for (finding, at) in findings
        .iter()
        .zip(0..)
        .filter(|(it, _)| matches!(it.verdict, Verdict::Late | Verdict::Dropped))
    {
        let class = finding.cause.map(|cause| match explanation.is_paced(&cause) {
            true => (Class { kind: Kind::Gap, name: None, ..cause.class }, Extent::Whole),
            false => (cause.class, cause.extent),
        });
        groups.entry(class).or_default().push(at);
    }
    let badness = |finding: &Finding| {
        let frame = &scene.frames[finding.frame];
        let over_ns =
            frame.age_ns().saturating_sub(explanation.limits.of(frame).map_or(0, |it| it.ns));
        std::cmp::Reverse((finding.verdict == Verdict::Late, over_ns))
    };
    let row = |(class, mut members): (Option<_>, Vec<u32>)| {
        members.sort_by_cached_key(|&at| badness(&findings[at as usize]));
        let all = || members.iter().map(|&at| &findings[at as usize]);
        let (class, worst) = (class.map(|(class, _)| class), &findings[members[0] as usize]);
        let text =
            |name: Option<_>| name.map(|name: crate::model::NameId| scene.tables[name].to_owned());
        let late = all().filter(|finding| finding.verdict == Verdict::Late).count() as u64;
        let dropped = all().filter(|finding| explanation.is_dropped(finding)).count() as u64;
        let mut arose: Vec<FrameNo> = all()
            .filter_map(|finding| {
                finding.cause.map(|cause| cause.job.map_or(cause.frame, |job| scene[job].frame))
            })
            .collect();
        arose.sort_unstable();
        arose.dedup();
        let class: Option<Class> = class;
        let is_countable =
            class.is_some_and(|it| !matches!(it.kind, Kind::Overload | Kind::OtherWork));
        CauseRow {
            kind: class.map(|it| it.kind),
            name: text(class.and_then(|it| it.name)).unwrap_or_default(),
            stage: text(class.and_then(|it| it.stage)),
            state: class.and_then(|it| it.state),
            late,
            dropped,
            late_dropped: late + dropped - members.len() as u64,
            occurrences: is_countable.then_some(arose.len() as u64),
            worst: explanation.name(worst.frame).owned(),
            worst_latency_ns: (worst.verdict == Verdict::Late)
                .then(|| scene.frames[worst.frame].age_ns()),
            extent: worst.cause.map_or(Extent::Whole, |cause| cause.extent),
            paced: worst.cause.is_some_and(|cause| explanation.is_paced(&cause)),
            members,
        }
    };
    let mut rows: Vec<_> = groups.into_iter().map(row).collect();
    rows.sort_by_key(|row| std::cmp::Reverse((row.members.len(), row.worst_latency_ns)));
    rows
}
