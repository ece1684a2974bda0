//! Gives each hole in a run's cadence a late frame that stands for it, so that it is explained as frames are.
//!
//! An overrun is the frame before it, held to its usual length. Any other hole is a frame of its own, which
//! begins when the next one was due and needs only a moment of the thread that began that one.

use super::contents::{Form, FrameNo, Job, Member, Segment, Window};
use crate::figures::HoleRow;
use crate::frames::{Ending, FrameSummary, Hole, HoleKind};

/// It is on time once half of what it lost is recovered.
fn late_by(frame: FrameSummary, lost_ns: u64) -> FrameSummary {
    let own_deadline_ns = Some(frame.age_ns().saturating_sub(lost_ns / 2).max(1));
    FrameSummary { is_late: true, own_deadline_ns, missed_ns: 0, ..frame }
}

fn stand_in(next: FrameSummary, hole: &Hole) -> FrameSummary {
    let (begin, end) = (hole.due(), hole.interval.next.woke);
    let frame = FrameSummary {
        begin,
        end,
        first: begin,
        last: end,
        lag_ns: 0,
        ending: Ending::Finished,
        has_milestones: false,
        is_scheduled: false,
        paradox: None,
        sampling: None,
        ..next
    };
    late_by(frame, frame.age_ns())
}

impl Window<'_> {
    /// Makes those frames its only subjects. Gives each with its hole's place in `holes`.
    pub(crate) fn add_holes(&mut self, holes: &[HoleRow]) -> Vec<(FrameNo, usize)> {
        let (mut frames, mut places, mut subjects) = (Vec::new(), Vec::new(), Vec::new());
        let mut moments = Vec::new();
        for (at, &member) in self.frames.iter().enumerate() {
            let mut own = Member { is_subject: false, ..member };
            let is_it =
                |it: &HoleRow| member.is_subject && it.subject() == (own.frame.id, own.frame.begin);
            let find = |is_overrun| {
                holes
                    .iter()
                    .position(|it| is_it(it) && (it.kind == HoleKind::Overrun) == is_overrun)
            };
            let [before, after] = [false, true].map(find);
            let is_late = |&it: &usize| holes[it].hole.interval.next.woke > holes[it].hole.due();
            if let Some(hole) = before.filter(is_late) {
                let frame = stand_in(member.frame, &holes[hole].hole);
                let mut on_thread = self.jobs[self.spans_of(at)].iter();
                let first = on_thread.find(|job| Some(job.track) == frame.track);
                moments.extend(first.map(|job| (frames.len(), job.name, job.stage, job.track)));
                subjects.push((frames.len(), hole));
                frames.push(Member { frame, ..member });
                own.follows_skip = false;
            }
            if let Some(hole) = after {
                (own.frame, own.is_subject) =
                    (late_by(own.frame, holes[hole].hole.overrun_ns()), true);
                subjects.push((frames.len(), hole));
            }
            places.push(frames.len());
            frames.push(own);
        }
        (self.frames, self.cut) = (frames, None);
        self.renumber(&places);
        for (frame, name, stage, track) in moments {
            let (time, first) = (self.frame(frame).end, self.segments.len());
            // By a coarse clock the next frame's work starts at the same time, and would seem to run beside it.
            for job in self.jobs.iter_mut().filter(|it| (it.track, it.start) == (track, time)) {
                job.start = (time + 1).min(job.end);
            }
            let (calls, watched, has_children, is_layer) = Default::default();
            let (start, end) = (time, time);
            self.segments.push(Segment {
                start,
                end,
                name,
                stage,
                calls,
                watched,
                has_children,
                is_layer,
            });
            let job = Job::new(Form::Nested, name, track, start, end);
            self.jobs.push(Job { stage, frame: Some(frame), segments: first..first + 1, ..job });
        }
        self.add_begins_and_ends();
        subjects
    }

    /// `places` has each frame's new place. The jobs that are begins and ends must be added again.
    fn renumber(&mut self, places: &[FrameNo]) {
        self.jobs.retain(|job| !matches!(job.form, Form::Begin | Form::End));
        self.jobs.iter_mut().for_each(|job| job.frame = job.frame.map(|it| places[it]));
        self.readies.iter_mut().for_each(|it| it.0 = places[it.0]);
        self.sampled.iter_mut().for_each(|it| it.0 = places[it.0]);
        self.milestones = self.milestones.drain().map(|(at, all)| (places[at], all)).collect();
        self.measures = self.measures.drain().map(|(at, all)| (places[at], all)).collect();
    }
}
