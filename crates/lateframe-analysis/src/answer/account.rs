//! One frame's parts and cause by name, as JSON has them. `docs/explain.md` describes each field.

use serde::Serialize;

use super::analysis::Analysis;
use super::host_limit::HostLimit;
use super::reason::ReasonView;
use crate::baseline::{UnusualCounter, unusual_counters};
use crate::cause::{BatchFill, Cause, Finding, Load, Verdict};
use crate::figures::{Attributes, wall_clock_time};
use crate::frames::{Ending, for_each_leg};
use crate::graph::Graph;
use crate::model::{FrameName, Kind, LegKind, NameId, Scope, State, Time, TrackId, Usage};
use crate::path::{Behind, Part, parts};
use crate::reason::Detail;
use crate::window::{Form, FrameNo, Job};

#[derive(Serialize)]
pub(crate) struct Account<'a> {
    pub(crate) run: &'a str,
    pub(crate) instance: u32,
    pub(crate) id: u64,
    pub(crate) outcome: &'static str,
    pub(crate) start_ns: u64,
    pub(crate) time: Option<String>,
    pub(crate) attributes: Attributes,
    /// Up to its drop, or to when it was last observed, where it did not finish.
    pub(crate) latency_ns: u64,
    pub(crate) limit_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<&'a str>,
    /// The id of its process, where its service has several workers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) worker: Option<u32>,
    pub(crate) parts: Vec<PartView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) milestone: Option<MilestoneView<'a>>,
    pub(crate) cause: Option<CauseView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) host_limit: Option<HostLimit<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sampling_ns: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) sampled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) counters: Vec<UnusualCounter<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) doubts: Vec<String>,
    #[serde(skip)]
    pub(crate) verdict: Verdict,
    /// It is known to have been open for all of its latency, and never ended.
    #[serde(skip)]
    pub(crate) is_open: bool,
    #[serde(skip)]
    pub(crate) is_deadline: bool,
}

/// The leg that missed its deadline by most. The cause is of this.
#[derive(Serialize)]
pub(crate) struct MilestoneView<'a> {
    pub(crate) name: &'a str,
    pub(crate) kind: LegKind,
    /// Counts the frame's milestones of this name from 1.
    pub(crate) number: u64,
    pub(crate) reached: bool,
    pub(crate) start_ns: u64,
    pub(crate) ns: u64,
    pub(crate) limit_ns: Option<u64>,
    /// How many of the frame's legs were late.
    pub(crate) late: usize,
    pub(crate) parts: Vec<PartView<'a>>,
}

impl<'a> Account<'a> {
    /// The length, the limit and the parts of what the cause explains: the late leg, or else the frame.
    pub(crate) fn explained(&self) -> (u64, Option<u64>, &[PartView<'a>]) {
        self.milestone.as_ref().map_or((self.latency_ns, self.limit_ns, &self.parts), |it| {
            (it.ns, it.limit_ns, &it.parts)
        })
    }
    pub(crate) fn name(&self) -> FrameName<&'a str> {
        FrameName { run: self.run, instance: self.instance, id: self.id }
    }
}

/// JSON has only its name.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(transparent)]
pub(crate) struct TrackView<'a> {
    pub(crate) name: &'a str,
    /// The domain, for a device's track.
    #[serde(skip)]
    pub(crate) device: Option<&'a str>,
    #[serde(skip)]
    pub(crate) is_task: bool,
}

impl TrackView<'_> {
    /// As a sentence names it.
    pub(crate) fn label(self) -> String {
        match self.device {
            Some(domain) if !self.name.contains(domain) => format!("{domain} ({})", self.name),
            None if !self.name.to_lowercase().starts_with("thread") => {
                format!("{} {}", if self.is_task { "task" } else { "thread" }, self.name)
            }
            _ => self.name.into(),
        }
    }
}

#[derive(Clone, Serialize)]
pub(crate) struct PartView<'a> {
    pub(crate) kind: Kind,
    pub(crate) name: &'a str,
    pub(crate) ns: u64,
    pub(crate) typical_ns: Option<u64>,
    pub(crate) stage: Option<&'a str>,
    pub(crate) track: Option<TrackView<'a>>,
    #[serde(flatten)]
    pub(crate) queue: Option<QueueView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resource: Option<&'a str>,
    #[serde(flatten)]
    pub(crate) thread: Option<ThreadView>,
    #[serde(skip)]
    pub(crate) calls: u64,
    /// The time is what the spans within it leave over.
    #[serde(skip)]
    pub(crate) has_children: bool,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct QueueView<'a> {
    pub(crate) behind: FrameName<&'a str>,
    pub(crate) ahead: usize,
    pub(crate) via: Behind,
    pub(crate) inferred: bool,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct ThreadView {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) state: Option<State>,
    pub(crate) cpu_ns: u64,
    pub(crate) blocks: u32,
    pub(crate) preemptions: u32,
    pub(crate) minor_faults: u32,
    pub(crate) major_faults: u32,
}

impl ThreadView {
    fn new(state: Option<State>, usage: Usage) -> Self {
        let Usage { cpu_ns, blocks, preemptions, minor_faults, major_faults, .. } = usage;
        Self { state, cpu_ns, blocks, preemptions, minor_faults, major_faults }
    }
}

#[derive(Clone, Serialize)]
pub(crate) struct CauseView<'a> {
    pub(crate) kind: Kind,
    pub(crate) name: &'a str,
    pub(crate) frame: FrameName<&'a str>,
    #[serde(skip_serializing_if = "Attributes::is_empty")]
    pub(crate) attributes: Attributes,
    pub(crate) stage: Option<&'a str>,
    pub(crate) track: Option<TrackView<'a>>,
    pub(crate) ns: u64,
    pub(crate) typical_ns: Option<u64>,
    #[serde(rename = "extent")]
    pub(crate) scope: Scope,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) recovered_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<ReasonView<'a>>,
    #[serde(flatten)]
    pub(crate) load: Option<Load>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) batch: Option<BatchFill>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resource: Option<&'a str>,
    #[serde(flatten)]
    pub(crate) thread: Option<ThreadView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) meanwhile: Option<Rival<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) paced: bool,
    /// What the stage's thread usually counts.
    #[serde(skip)]
    pub(crate) usual: Usage,
    #[serde(skip)]
    pub(crate) also_overloaded: Option<&'a str>,
    #[serde(skip)]
    pub(crate) is_one_of_many: bool,
    #[serde(skip)]
    pub(crate) has_layers: bool,
    /// It is a batch that the frame was in.
    #[serde(skip)]
    pub(crate) is_own_batch: bool,
    #[serde(skip)]
    pub(crate) calls: u64,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Rival<'a> {
    pub(crate) track: &'a str,
    pub(crate) name: &'a str,
}

impl<'a> Analysis<'a> {
    fn text(&self, name: Option<NameId>) -> Option<&'a str> {
        name.map(|name| &self.tables[name])
    }

    fn track(&self, id: TrackId) -> TrackView<'a> {
        let (track, is_task) = (&self.tables[id], self.tables.hosts.contains_key(&id));
        TrackView {
            name: &track.name,
            device: track.thread.is_none().then(|| &self.tables[track.domain]),
            is_task,
        }
    }

    pub(crate) fn account(&self, graph: &Graph<'a>, finding: &Finding) -> Account<'a> {
        let (window, frame) = (&graph.window, graph.window.frame(finding.frame));
        let (FrameName { run, instance, id }, limit) =
            (self.tables.frame_name(frame.id), self.limits.of_frame(frame));
        let (outcome, reason) = match frame.ending {
            Ending::Finished => ("finished", None),
            Ending::Dropped(reason) => ("dropped", Some(self.text(reason).unwrap_or_default())),
            Ending::Cancelled => ("cancelled", None),
            Ending::Open | Ending::Unfinished => ("unfinished", None),
            Ending::Unmeasured => ("unmeasured", None),
        };
        let (explained, place) = finding.place(graph);
        let start_ns = |time: Time| {
            time.ns_since(self.pass.first_times[self.tables[frame.id.run].source.index()])
        };
        let milestone = explained.window.legs.get(place).and_then(|it| it.leg).map(|leg| {
            let (run, mut late) = (&self.tables[frame.id.run], 0);
            let times = (frame.begin, frame.ending.is_waiting().then_some(frame.end));
            for_each_leg(run, times, window.milestones_of(finding.frame), |it| {
                late += usize::from(it.over_ns() > 0)
            });
            MilestoneView {
                name: &self.tables[leg.name],
                kind: leg.kind(),
                number: u64::from(leg.index) + 1,
                reached: leg.is_reached,
                start_ns: start_ns(leg.from),
                ns: leg.ns(),
                limit_ns: leg.deadline_ns,
                late,
                parts: self.parts(explained, place),
            }
        });
        let counters = |cause: Cause| {
            let arose = window.frames.binary_search_by_key(&cause.number, |it| it.number).ok()?;
            Some(unusual_counters(window, arose, cause.class.stage, &self.baseline))
        };
        let parts = self.parts(graph, finding.frame);
        Account {
            host_limit: HostLimit::of(graph, finding.frame, &parts),
            run,
            instance,
            id,
            outcome,
            start_ns: start_ns(frame.begin),
            time: wall_clock_time(frame.id.run, frame.begin, self.tables),
            attributes: Attributes::new(
                window.attributes_of(window.frames[finding.frame].number),
                self.tables,
            ),
            worker: self.tables[frame.id.run].pid.filter(|_| self.tables[frame.id.run].has_peers),
            latency_ns: frame.age_ns(),
            limit_ns: limit.map(|limit| limit.ns),
            reason,
            parts,
            milestone,
            cause: finding.cause.map(|cause| self.cause(&cause, graph, finding)),
            sampling_ns: Some(finding.sampling_ns).filter(|&ns| ns > 0),
            sampled: frame.is_sampled(),
            counters: finding.cause.and_then(counters).unwrap_or_default(),
            doubts: self.doubts(graph, finding).map(|doubt| doubt.words(self.tables)).collect(),
            verdict: finding.verdict,
            is_open: frame.ending == Ending::Open,
            is_deadline: limit.is_some_and(|limit| limit.is_deadline),
        }
    }

    fn parts(&self, graph: &Graph, frame: FrameNo) -> Vec<PartView<'a>> {
        let run = graph.window.frame(frame).id.run;
        parts(graph, &self.baseline, frame)
            .iter()
            .map(|part| self.part(graph, part, self.baseline.has_typical(run, part.kind)))
            .collect()
    }

    fn part(&self, graph: &Graph, part: &Part, has_typical: bool) -> PartView<'a> {
        let (job, said) = (
            &graph.window[part.job],
            graph.arrivals[part.job].said.filter(|_| !part.kind.is_work()),
        );
        let queue = part.ahead.map(|ahead| QueueView {
            behind: self.tables.frame_name(ahead.frame),
            ahead: ahead.count,
            via: ahead.how,
            inferred: said.is_none() || ahead.how != Behind::Track,
        });
        let held_by =
            part.ahead.filter(|ahead| ahead.how != Behind::Batch).map(|ahead| ahead.track);
        let track = held_by.or((job.form != Form::End).then_some(job.track));
        PartView {
            kind: part.kind,
            name: self
                .text(part.name.or(part.stage.filter(|_| part.kind == Kind::Queue)))
                .unwrap_or_default(),
            ns: part.ns,
            typical_ns: has_typical.then_some(part.typical_ns),
            stage: self.text(part.stage),
            track: track.map(|track| self.track(track)),
            queue,
            resource: self.text(said.and_then(|ready| ready.resource)),
            thread: part.off_cpu.map(|(state, usage)| ThreadView::new(Some(state), usage)),
            calls: part.calls,
            has_children: part.has_children,
        }
    }

    /// What the frame was said to be waiting on, if that was so for most of the gap that is its cause.
    fn queue_in_gap(&self, cause: &Cause, graph: &Graph, frame: FrameNo) -> Option<NameId> {
        let all = parts(graph, &self.baseline, frame);
        let mut gaps =
            all.iter().filter(|it| (it.kind, it.stage) == (Kind::Gap, cause.class.stage));
        gaps.find_map(|gap| {
            let ready = graph.arrivals[gap.job].said?;
            ready
                .resource
                .filter(|_| graph.window[gap.job].start.ns_since(ready.time) > cause.ns / 2)
        })
    }

    fn cause(&self, cause: &Cause, graph: &Graph<'a>, finding: &Finding) -> CauseView<'a> {
        let (Graph { window, .. }, place) = finding.place(graph);
        // A cause that was carried from an earlier window has its place there.
        let is_the_job = |job: &&Job| {
            cause.class.kind.is_work()
                && cause.why.is_some_and(|it| (it.1.from, it.1.to) == (job.start, job.end))
        };
        let own_batch = window.jobs.get(cause.place.1).filter(is_the_job).and_then(|job| job.batch);
        let (Cause { class, ns, typical_ns, load, batch, has_layers, .. }, tables) =
            (*cause, self.tables);
        let (name, usage) = (
            self.text(class.name).unwrap_or_default(),
            cause.usage.filter(|_| class.kind.is_work()),
        );
        let is_own_gap =
            class.kind == Kind::Gap && cause.frame == graph.window.frame(finding.frame).id;
        let queue = is_own_gap.then(|| self.queue_in_gap(cause, graph, finding.frame)).flatten();
        CauseView {
            kind: class.kind,
            name,
            frame: tables.frame_name(cause.frame),
            attributes: Attributes::new(window.attributes_of(cause.number), tables),
            stage: self.text(class.stage),
            track: cause.track.map(|track| self.track(track)),
            ns,
            typical_ns: self
                .baseline
                .has_typical(cause.frame.run, class.kind)
                .then_some(typical_ns),
            scope: class.scope,
            recovered_ns: finding.recovered_ns,
            reason: ReasonView::new(cause, window.frames[place].number, window),
            load,
            batch,
            resource: self.text(batch.map_or(queue, |it| it.resource)),
            thread: usage.map(|[own, _]| ThreadView::new(class.state, own)),
            meanwhile: cause.why.and_then(|(why, _)| match why.detail {
                Detail::Board(board) => {
                    Some(Rival { track: &tables[board.other?], name: &tables[board.span?] })
                }
                _ => None,
            }),
            paced: class.is_paced,
            usual: usage.map(|[_, usual]| usual).unwrap_or_default(),
            also_overloaded: self.text(cause.also_overloaded),
            is_one_of_many: finding.is_one_of_many,
            has_layers,
            is_own_batch: own_batch.is_some()
                && window.jobs[window.spans_of(place)].iter().any(|job| job.batch == own_batch),
            calls: cause.calls,
        }
    }
}
