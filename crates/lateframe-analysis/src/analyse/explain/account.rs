//! One frame's parts and cause by name, as JSON has them. `docs/explain.md` describes each field.

use serde::Serialize;

use super::ledger::Origin;
use super::part::Part;
use super::scene::{Holder, Job, JobId};
use super::{Behind, Explanation, Extent, Finding, Kind, Oddity, Scratch, State, Verdict};
use crate::analyse::{Ending, FrameNo};
use crate::model::{NameId, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct FrameName<T> {
    pub(crate) run: T,
    #[serde(skip_serializing_if = "is_one")]
    pub(crate) instance: u32,
    pub(crate) id: u64,
}

fn is_one(count: &u32) -> bool {
    *count == 1
}

impl FrameName<&str> {
    pub(super) fn owned(self) -> FrameName<String> {
        FrameName { run: self.run.into(), instance: self.instance, id: self.id }
    }
}

#[derive(Serialize)]
pub(crate) struct Account<'a> {
    pub(crate) run: &'a str,
    pub(crate) instance: u32,
    pub(crate) id: u64,
    pub(crate) outcome: &'static str,
    pub(crate) start_ns: u64,
    /// Up to its drop, or to when it was last observed, where it did not finish.
    pub(crate) latency_ns: u64,
    pub(crate) limit_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<&'a str>,
    pub(crate) parts: Vec<PartView<'a>>,
    pub(crate) cause: Option<CauseView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sampling_ns: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) sampled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) counters: Vec<Oddity<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) doubts: Vec<String>,
    #[serde(skip)]
    pub(crate) verdict: Verdict,
    /// It is known to have been open for all of its latency, and never ended.
    #[serde(skip)]
    pub(crate) is_open: bool,
    #[serde(skip)]
    pub(crate) is_deadline: bool,
    /// The trace says which of its spans are a network's operators.
    #[serde(skip)]
    pub(crate) has_operators: bool,
}

#[derive(Clone, Serialize)]
pub(crate) struct PartView<'a> {
    pub(crate) kind: Kind,
    pub(crate) name: &'a str,
    pub(crate) ns: u64,
    pub(crate) typical_ns: Option<u64>,
    pub(crate) stage: Option<&'a str>,
    pub(crate) track: Option<&'a str>,
    #[serde(flatten)]
    pub(crate) queue: Option<QueueView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resource: Option<&'a str>,
    #[serde(flatten)]
    pub(crate) thread: Option<ThreadView>,
    /// The time is what the spans within it leave over.
    #[serde(skip)]
    pub(crate) is_parent: bool,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct QueueView<'a> {
    pub(crate) behind: FrameName<&'a str>,
    pub(crate) ahead: u32,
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

#[derive(Clone, Copy, Serialize)]
pub(crate) struct CauseView<'a> {
    pub(crate) kind: Kind,
    pub(crate) name: &'a str,
    pub(crate) frame: FrameName<&'a str>,
    pub(crate) stage: Option<&'a str>,
    pub(crate) track: Option<&'a str>,
    pub(crate) ns: u64,
    pub(crate) typical_ns: Option<u64>,
    pub(crate) extent: Extent,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) load: Option<f32>,
    #[serde(flatten)]
    pub(crate) thread: Option<ThreadView>,
    /// On a board: the task that had the core the longest meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) meanwhile: Option<Rival<'a>>,
    /// The stage waits on the resource `clock`, and so is held back on purpose.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) paced: bool,
    /// What the stage's thread usually counts.
    #[serde(skip)]
    pub(crate) usual: Usage,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Rival<'a> {
    pub(crate) track: &'a str,
    pub(crate) name: &'a str,
}

impl<'a> Explanation<'a> {
    fn rival(&self, job: &Job) -> Option<Rival<'a>> {
        let (scene, tables) = (&self.scene, self.scene.tables);
        let own =
            Some(&tables[job.track]).filter(|own| tables[own.source].core_busy_ns.is_some())?;
        let others = tables
            .tracks
            .iter()
            .zip(&scene.lanes)
            .filter(|(it, _)| it.process() == own.process() && it.thread != own.thread);
        let stints = others.flat_map(|(track, lane)| {
            let later = &lane.stints[lane.stints.partition_point(|it| it.end <= job.start)..];
            // One that is open throughout was itself switched out.
            later
                .iter()
                .take_while(|it| it.start < job.end)
                .filter(|it| it.start > job.start || it.end < job.end)
                .map(move |it| (track, it))
        });
        let (track, stint) =
            stints.max_by_key(|(_, it)| it.end.min(job.end).ns_since(it.start.max(job.start)))?;
        let name = match stint.holder {
            Holder::Job(job) | Holder::Backpressure(job) => scene[job].name,
            Holder::Other(name) => name,
        };
        Some(Rival { track: &track.name, name: &tables[name] })
    }

    pub(crate) fn name(&self, frame: FrameNo) -> FrameName<&'a str> {
        let id = self.scene.frames[frame].id;
        let run = &self.scene.tables[id.run];
        FrameName { run: &run.name, instance: run.instance, id: id.id }
    }

    fn text(&self, name: Option<NameId>) -> Option<&'a str> {
        name.map(|name| &self.scene.tables[name])
    }

    fn track(&self, job: Option<JobId>) -> Option<&'a str> {
        job.map(|job| self.scene.tables[self.scene[job].track].name.as_str())
    }

    pub(crate) fn account(&self, finding: &Finding, scratch: &mut Scratch) -> Account<'a> {
        let (scene, frame) = (&self.scene, finding.frame);
        let (outline, FrameName { run, instance, id }) = (&scene.frames[frame], self.name(frame));
        let has_typical = self.typical_of(frame).on_time > 0;
        let doubts = self.doubts(finding);
        let (outcome, reason) = match outline.ending {
            Ending::Finished => ("finished", None),
            Ending::Dropped(reason) => ("dropped", Some(self.text(reason).unwrap_or_default())),
            Ending::Open | Ending::Unfinished => ("unfinished", None),
            Ending::Unmeasured => ("unmeasured", None),
        };
        let limit = self.limits.of(outline);
        Account {
            run,
            instance,
            id,
            outcome,
            start_ns: outline
                .begin
                .ns_since(self.origins[scene.tables[outline.id.run].source.index()]),
            latency_ns: outline.age_ns(),
            limit_ns: limit.map(|limit| limit.ns),
            reason,
            parts: self
                .parts(frame, scratch)
                .iter()
                .map(|part| self.part(part, has_typical))
                .collect(),
            cause: finding.cause.as_ref().map(|cause| self.cause(cause)),
            sampling_ns: Some(finding.sampling_ns).filter(|&ns| ns > 0),
            sampled: outline.is_sampled(),
            counters: finding
                .cause
                .map(|cause| self.oddities.of(&cause, &scene.frames, scene.tables))
                .unwrap_or_default(),
            doubts: doubts
                .into_iter()
                .map(|it| it.words(scene, self.doubter.clock_error_ns))
                .collect(),
            verdict: finding.verdict,
            is_open: outline.ending == Ending::Open,
            has_operators: !self.figures.operators.is_empty(),
            is_deadline: limit.is_some_and(|limit| limit.is_deadline),
        }
    }

    fn part(&self, part: &Part, has_typical: bool) -> PartView<'a> {
        let queue = part.ahead.map(|ahead| QueueView {
            behind: self.name(self.scene[ahead.job].frame),
            ahead: ahead.count,
            via: ahead.how,
            inferred: !part.is_recorded || ahead.how != Behind::Track,
        });
        let held_by = part.ahead.filter(|ahead| ahead.how != Behind::Batch).map(|ahead| ahead.job);
        PartView {
            kind: part.kind,
            name: self
                .text(part.name.or(part.stage.filter(|_| part.kind == Kind::Queue)))
                .unwrap_or_default(),
            ns: part.ns,
            typical_ns: has_typical.then_some(part.typical_ns),
            stage: self.text(part.stage),
            track: self.track(held_by.or(part.job)),
            queue,
            resource: self.text(part.resource),
            is_parent: part.name.is_some_and(|name| self.scene.parents.contains(&name)),
            thread: part.off_cpu.map(|(state, usage)| ThreadView::new(Some(state), usage)),
        }
    }

    /// Whether the frame spent more of that track's time waiting on a clock than being worked on.
    pub(super) fn is_paced(&self, cause: &Origin) -> bool {
        let (scene, class) = (&self.scene, cause.class);
        let is_meant = |job: &&Job| match class.kind {
            Kind::Gap => Some(job.stage) == class.stage,
            Kind::Overload => cause.job.is_some_and(|own| scene[own].track == job.track),
            _ => false,
        };
        let jobs = scene.jobs_of.of(cause.frame).iter().map(|&job| &scene[job]).filter(is_meant);
        let on_clock_ns = |job: &Job| {
            let mut readies = scene.readies.of(cause.frame).iter();
            let ready =
                readies.find(|it| it.stage == job.name && self.text(it.resource) == Some("clock"));
            ready.map_or(0, |ready| job.start.ns_since(ready.time))
        };
        jobs.map(|job| i128::from(on_clock_ns(job)) - i128::from(job.duration_ns())).sum::<i128>()
            > 0
    }

    fn cause(&self, cause: &Origin) -> CauseView<'a> {
        let (class, typical) = (cause.class, self.typical_of(cause.frame));
        let job = cause.job.map(|job| &self.scene[job]).filter(|_| class.kind.is_work());
        let load = cause.job.filter(|_| class.kind == Kind::Overload).map(|job| self.loads.at(job));
        CauseView {
            kind: class.kind,
            name: self.text(class.name).unwrap_or_default(),
            frame: self.name(cause.frame),
            stage: self.text(class.stage),
            track: self.track(cause.job),
            ns: cause.ns,
            typical_ns: (typical.on_time > 0).then_some(cause.typical_ns),
            extent: cause.extent,
            paced: self.is_paced(cause),
            load: load.map(|load| load.offered).filter(|&load| load > 0.0),
            thread: job.and_then(|job| Some(ThreadView::new(class.state, job.usage?))),
            meanwhile: job.filter(|_| class.kind == Kind::OffCpu).and_then(|job| self.rival(job)),
            usual: job.map(|job| typical.usage(job.name)).unwrap_or_default(),
        }
    }
}
