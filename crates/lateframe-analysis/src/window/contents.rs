//! What a window holds: its frames, and what each track did for them.

use std::ops::{Index, Range};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::frames::{FrameSummary, Reached};
use crate::model::{
    Attribute, Collection, DomainId, FrameId, Measure, NameId, SourceId, Tables, Time, TrackId,
    Usage,
};

/// With no context switch, less time off the CPU than this is only the cost of measuring it.
const METERING_NS: u64 = 20_000;

/// A place in [`Window::frames`].
pub(crate) type FrameNo = usize;
/// A place in [`Window::jobs`].
pub(crate) type JobId = usize;

#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct Member {
    pub(crate) frame: FrameSummary,
    /// Its place among all the trace's frames, as they began.
    pub(crate) number: u64,
    /// The window was cut for this frame. The others show what it waited for.
    pub(crate) is_subject: bool,
    /// Every frame that it could have waited behind is in the window, or in the one before.
    pub(crate) has_context: bool,
    /// The frame that began just before it is not in the window.
    pub(crate) follows_skip: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    /// The instant at which a frame begins.
    Begin,
    /// A span on a thread.
    Nested,
    /// A network's layer that a runtime ran on one of its own threads.
    Layer,
    /// Work on a device, or one of many overlapping requests.
    Free,
    /// It describes time that other jobs account for, and holds no track.
    Overlay,
    /// The instant at which a frame ends, or is last seen.
    End,
    /// A stage that a dropped or open frame never reached, at its usual length.
    Expected,
    /// A track's work on the frames of earlier windows.
    Earlier,
    /// Its work on any frames of other windows, between those of this one.
    Others,
}

/// A frame's stay on a track, with all of that frame's spans inside it; or a span of no frame.
#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) name: NameId,
    /// Its own name, or that of the stage that it is part of.
    pub(crate) stage: NameId,
    pub(crate) track: TrackId,
    pub(crate) form: Form,
    pub(crate) frame: Option<FrameNo>,
    /// In [`Window::segments`]. They are in order, and fill it.
    pub(crate) segments: Range<usize>,
    /// For a batch, which has a job for each frame: a number that those share, and its size.
    pub(crate) batch: Option<(usize, u32)>,
    /// Another frame's job is the same work, and that job holds the track.
    pub(crate) is_copy: bool,
    pub(crate) launch: Option<(TrackId, Time)>,
    /// Without the CPU time of the jobs inside it.
    pub(crate) usage: Option<Usage>,
    /// Where it never ended, the innermost span that was still open in it.
    pub(crate) open_span: Option<NameId>,
}

impl Job {
    /// With no frame and no segments, to fill in from.
    pub(crate) fn new(form: Form, name: NameId, track: TrackId, start: Time, end: Time) -> Self {
        let (frame, segments, batch, is_copy, launch, usage, open_span) = Default::default();
        let stage = name;
        Self {
            start,
            end,
            name,
            stage,
            track,
            form,
            frame,
            segments,
            batch,
            is_copy,
            launch,
            usage,
            open_span,
        }
    }

    pub(crate) fn ns(&self) -> i64 {
        self.end - self.start
    }

    /// How much of `own_ns`, its time outside other jobs, its thread was off its core.
    pub(crate) fn off_cpu_ns(&self, own_ns: u64) -> u64 {
        let Some(usage) = self.usage else { return 0 };
        let has_switched = usage.blocks | usage.preemptions | usage.switches > 0;
        Some(own_ns.saturating_sub(usage.cpu_ns))
            .filter(|&ns| has_switched || ns > METERING_NS)
            .unwrap_or(0)
    }

    /// Whether it is a span of the trace.
    pub(crate) fn is_recorded(&self) -> bool {
        matches!(self.form, Form::Nested | Form::Layer | Form::Free | Form::Overlay)
    }

    /// The track and time of its launch, unless it was only recorded afterwards.
    pub(crate) fn launched(&self) -> Option<(TrackId, Time)> {
        self.launch.filter(|&(_, time)| time <= self.start && self.form != Form::Nested)
    }

    /// Whether the trace says what set it going, so that nothing need be inferred.
    pub(crate) fn has_known_origin(&self) -> bool {
        self.launched().or(self.caller()).is_some()
    }

    /// Where the trace names the span that called it: that one's track, and until when it waited.
    pub(crate) fn caller(&self) -> Option<(TrackId, Time)> {
        self.launch.filter(|_| self.form == Form::Nested)
    }
}

/// A time for which one span was the innermost of its job.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) name: NameId,
    pub(crate) stage: NameId,
    /// How many spans have their first segment here.
    pub(crate) calls: u32,
    /// A bit for each of the names to watch that this span has, or is inside.
    pub(crate) watched: u32,
    pub(crate) has_children: bool,
    pub(crate) is_layer: bool,
}

/// When a frame was said to be ready for a stage.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct Ready {
    pub(crate) time: Time,
    pub(crate) stage: NameId,
    pub(crate) resource: Option<NameId>,
    pub(crate) track: TrackId,
}

/// A span of a task during which no other task of its thread could run.
#[derive(Clone, Copy)]
pub(crate) struct ThreadHold {
    pub(crate) start: Time,
    pub(crate) end: Time,
    pub(crate) track: TrackId,
}

/// An argument's name, cut to a length that can be copied about.
pub(crate) type InputName = arrayvec::ArrayString<44>;

pub(crate) fn input_name(text: &str) -> InputName {
    InputName::from(lateframe_core::format::truncate(text, InputName::new().capacity()))
        .unwrap_or_default()
}

/// A number that a span had as an argument, or that the program gave a counter.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct Input {
    pub(crate) track: TrackId,
    pub(crate) time: Time,
    pub(crate) span: Option<NameId>,
    pub(crate) name: InputName,
    pub(crate) value: f64,
}

/// Which leg of which frame a member of a window of legs is.
#[derive(Clone, Copy)]
pub(crate) struct LegOf {
    /// In the window that it was cut from.
    pub(crate) frame: FrameNo,
    /// `None` for the rest of a frame after its last milestone, and for a frame that was not cut.
    pub(crate) leg: Option<crate::frames::Leg>,
    /// That frame is late by its own deadline too.
    pub(crate) is_whole_late: bool,
}

/// One track's samples of one counter: the time of the sample before, its own, and its value.
pub(crate) type Series = Vec<(Time, Time, f64)>;

/// A span's stage, its name, its domain and what its counters read.
type Readings = (NameId, NameId, DomainId, Vec<Measure>);

pub(crate) struct Window<'a> {
    pub(crate) tables: &'a Tables,
    pub(crate) timeline: SourceId,
    /// Where the next window goes on from this one, the first frame that it has.
    pub(crate) cut: Option<FrameNo>,
    /// As they began.
    pub(crate) frames: Vec<Member>,
    /// By frame and start, once they are [sorted](Window::sort_jobs). Those of no frame come first.
    pub(crate) jobs: Vec<Job>,
    /// For each frame and one more, its first job.
    first_jobs: Vec<JobId>,
    pub(crate) segments: Vec<Segment>,
    /// By frame and time.
    pub(crate) readies: Vec<(FrameNo, Ready)>,
    /// In order. None is after its frame's end.
    pub(crate) milestones: FxHashMap<FrameNo, Vec<Reached>>,
    /// By the frame's number in the trace, so that its legs have them too.
    pub(super) attributes: FxHashMap<u64, Vec<Attribute>>,
    /// Where frames have been cut into legs: for each, the frame that it is of.
    pub(crate) legs: Vec<LegOf>,
    /// When frames were marked as sampled by a profiler.
    pub(crate) sampled: Vec<(FrameNo, Time)>,
    pub(crate) holds: Vec<ThreadHold>,
    /// By the track and end of each job of [`Form::Others`]: its last frame, and how many it had.
    pub(crate) others: FxHashMap<(TrackId, Time), (FrameId, usize)>,
    pub(crate) series: IndexMap<(TrackId, NameId), Series, FxBuildHasher>,
    pub(crate) measures: FxHashMap<FrameNo, Vec<Readings>>,
    /// By track and time.
    pub(crate) inputs: Vec<Input>,
    /// By their ends.
    pub(crate) collections: Vec<Collection>,
}

impl Index<JobId> for Window<'_> {
    type Output = Job;

    #[inline]
    fn index(&self, job: JobId) -> &Job {
        &self.jobs[job]
    }
}

impl<'a> Window<'a> {
    pub(crate) fn new(tables: &'a Tables, timeline: SourceId, cut: Option<FrameNo>) -> Self {
        let (frames, jobs, first_jobs, segments, readies, sampled, holds, series, measures) =
            Default::default();
        Self {
            tables,
            timeline,
            cut,
            frames,
            jobs,
            first_jobs,
            segments,
            readies,
            sampled,
            holds,
            others: FxHashMap::default(),
            milestones: FxHashMap::default(),
            attributes: FxHashMap::default(),
            legs: Vec::new(),
            series,
            measures,
            inputs: Vec::new(),
            collections: Vec::new(),
        }
    }

    /// Comes after any change to the jobs. A frame's begin is its first job, and its end follows its spans.
    pub(crate) fn sort_jobs(&mut self) {
        self.jobs.sort_by_key(|job| {
            let rank = (job.form != Form::Begin, job.form == Form::Expected, job.form == Form::End);
            (job.frame, rank, job.start, std::cmp::Reverse(job.end))
        });
        let first = |frame| self.jobs.partition_point(|job| job.frame < Some(frame));
        self.first_jobs = (0..=self.frames.len()).map(first).collect();
    }

    pub(crate) fn frame(&self, frame: FrameNo) -> &FrameSummary {
        &self.frames[frame].frame
    }

    pub(crate) fn jobs_of(&self, frame: FrameNo) -> Range<JobId> {
        self.first_jobs[frame]..self.first_jobs[frame + 1]
    }

    pub(crate) fn end_of(&self, frame: FrameNo) -> JobId {
        let all = self.jobs_of(frame);
        all.clone().rfind(|&job| self[job].form == Form::End).unwrap_or(all.start)
    }

    /// Its recorded jobs.
    pub(crate) fn spans_of(&self, frame: FrameNo) -> Range<JobId> {
        self.first_jobs[frame] + 1..self.end_of(frame)
    }

    pub(crate) fn segments_of(&self, job: JobId) -> &[Segment] {
        &self.segments[self[job].segments.clone()]
    }

    /// The segment of `job` that ends at `time`, or is the first to end after it.
    pub(crate) fn segment_at(&self, job: JobId, time: Time) -> Option<&Segment> {
        let segments = self.segments_of(job);
        segments.get(segments.partition_point(|it| it.end < time))
    }

    pub(crate) fn milestones_of(&self, frame: FrameNo) -> &[Reached] {
        self.milestones.get(&frame).map_or(&[], Vec::as_slice)
    }

    /// Those of the frame with this number in the trace.
    pub(crate) fn attributes_of(&self, number: u64) -> &[Attribute] {
        self.attributes.get(&number).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn has_attributes(&self) -> bool {
        !self.attributes.is_empty()
    }

    /// Gives each frame the jobs that are its begin and its end, and sorts all.
    pub(super) fn add_begins_and_ends(&mut self) {
        for (frame, member) in self.frames.iter().enumerate() {
            for (form, time) in [(Form::Begin, member.frame.begin), (Form::End, member.frame.end)] {
                let job =
                    Job::new(form, NameId(0), member.frame.track.unwrap_or(TrackId(0)), time, time);
                self.jobs.push(Job { frame: Some(frame), ..job });
            }
        }
        self.sort_jobs();
    }

    pub(crate) fn readies_of(&self, frame: FrameNo) -> impl DoubleEndedIterator<Item = Ready> {
        let later = &self.readies[self.readies.partition_point(|it| it.0 < frame)..];
        later[..later.partition_point(|it| it.0 == frame)].iter().map(|it| it.1)
    }

    /// Those in the process of `track`, cut to the time between `from` and `to`.
    pub(crate) fn collections_in(
        &self,
        track: TrackId,
        from: Time,
        to: Time,
    ) -> impl Iterator<Item = Collection> + Clone {
        let later = &self.collections[self.collections.partition_point(|it| it.end <= from)..];
        // One process runs one collection at a time.
        let own = later
            .iter()
            .filter(move |it| self.tables[it.track].process() == self.tables[track].process());
        own.take_while(move |it| it.start < to).map(move |it| Collection {
            start: it.start.max(from),
            end: it.end.min(to),
            ..*it
        })
    }

    pub(crate) fn others_in(&self, job: &Job) -> Option<(FrameId, usize)> {
        (job.form == Form::Others).then(|| self.others.get(&(job.track, job.end)).copied())?
    }

    /// Those of the stages that ever serve several frames at once.
    pub(crate) fn batched_names(&self) -> FxHashSet<NameId> {
        self.jobs.iter().filter(|job| job.batch.is_some()).map(|job| job.name).collect()
    }

    pub(crate) fn is_on_thread(&self, job: JobId) -> bool {
        self.tables[self[job].track].thread.is_some()
    }

    pub(crate) fn is_on_task(&self, job: JobId) -> bool {
        self.tables.hosts.contains_key(&self[job].track)
    }

    /// Whether all that any track did during `frame` is known, so that an idle track was idle.
    pub(crate) fn is_whole(&self, frame: FrameNo) -> bool {
        let Member { frame, has_context, .. } = &self.frames[frame];
        *has_context
            && frame.begin >= self.tables.source_of(frame.id.run).whole_from
            && frame.is_kept(self.tables)
    }
}
